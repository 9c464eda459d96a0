import json
import sqlite3
from contextlib import closing

import pytest
from pi_lore.core.errors import StoreError
from pi_lore.memory.store import Store
from pi_lore.migrations import runner


@pytest.fixture
def later_steps(monkeypatch):
    """Two more journal steps, as a later release would have. Yields the names of those that have run."""
    ran = []
    real_names, real_load = runner.step_names, runner.load_step

    def load(part, name):
        def step(connection):
            ran.append(name)
            connection.execute(f"CREATE TABLE IF NOT EXISTS {name} (x)")

        return step if name.startswith("later") else real_load(part, name)

    def install():
        monkeypatch.setattr(runner, "step_names", lambda p: real_names(p) + ["later_a", "later_b"] * (p == "journal"))
        monkeypatch.setattr(runner, "load_step", load)
        return ran

    return install


def test_steps_run_in_order_after_a_backup_and_only_once(lore, later_steps):
    episode = lore.add_episode("keep me")
    before = runner.recorded_versions(lore.store.paths.schema_version)
    ran = later_steps()
    lore.restart()
    lore.restart()
    assert ran == ["later_a", "later_b"]
    assert runner.recorded_versions(lore.store.paths.schema_version) == before | {"journal": before["journal"] + 2}
    assert lore.store.journal.get(episode.id) == episode
    [backup] = lore.store.paths.backups.iterdir()
    with closing(sqlite3.connect(backup / "journal.db")) as copy:
        assert copy.execute("SELECT id FROM memories").fetchall() == [(episode.id,)]
        assert not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'later_a'").fetchall()


def test_a_crash_between_a_step_and_its_record_repeats_that_step(lore, later_steps, monkeypatch):
    episode = lore.add_episode("keep me")
    ran = later_steps()

    def crash(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "record_version", crash)
        lore.restart()
    lore.store = Store(lore.store.paths)
    assert ran == ["later_a", "later_a", "later_b"]
    assert lore.store.journal.get(episode.id) == episode


def test_every_real_step_is_safe_to_repeat(lore):
    episode = lore.add_episode("the heron nests in March")
    assert lore.run("recall", query="heron").results
    lore.close()
    lore.store.paths.schema_version.unlink()
    lore.store = Store(lore.store.paths)
    assert [result.id for result in lore.run("recall", query="heron").results] == [episode.id]


@pytest.mark.parametrize("part", [*runner.PARTS, "a part yet to come"])
def test_a_newer_store_is_refused_untouched(lore, part):
    lore.add_episode("keep me")
    lore.close()
    paths = lore.store.paths
    paths.schema_version.write_text(json.dumps({"journal": 1} | {part: 999}))
    before = {path: path.read_bytes() for path in paths.home.rglob("*") if path.is_file()}
    with pytest.raises(StoreError, match="newer pi-lore"):
        Store(paths)
    assert {path: path.read_bytes() for path in paths.home.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("damage", [None, b"", b"not a database " * 1000])
def test_a_damaged_journal_is_never_replaced_by_an_empty_one(lore, damage):
    lore.add_episode("keep me")
    lore.close()
    journal = lore.store.paths.journal
    journal.unlink() if damage is None else journal.write_bytes(damage)
    with pytest.raises(StoreError, match="pi-lore doctor"):
        Store(lore.store.paths)
    assert (journal.read_bytes() if journal.exists() else None) == damage

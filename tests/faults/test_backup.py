import os
import shutil
import time
from pathlib import Path

import pytest
from pi_lore.app.backup import WeeklyBackups
from pi_lore.app.restore import restore
from pi_lore.core.errors import BadInputError
from pi_lore.core.paths import find_store
from pi_lore.memory.store import Store

from tests.support.facts import current, teach
from tests.support.transcripts import Session

TOOLS = Path(__file__).parents[2] / ".tools" / "bin"


def restore_into(lore, folder, revive=False):
    lore.close()
    restore(lore.store.paths, Path(folder), revive=revive)
    lore.store = Store(lore.store.paths)


def test_a_backup_restores_everything_into_a_lost_store(lore, tmp_path):
    fact = teach(lore, "api", "port", "4000").fact
    note = lore.run("remember", text="Deploys go out on Tuesdays.").id
    lore.run("backup", folder=str(tmp_path / "sauvé ici"))
    lore.close()
    shutil.rmtree(lore.store.paths.home)
    restore_into(lore, tmp_path / "sauvé ici")
    assert current(lore) == {"4000": ""}
    assert fact.id in [hit.id for hit in lore.run("recall", query="api port").results]
    assert [hit.id for hit in lore.run("recall", query="Tuesdays", only="notes").results] == [note]
    assert "Tuesdays" in next(lore.store.paths.notes.rglob("*.md")).read_text()


def test_what_was_forgotten_stays_so_unless_revived_and_what_was_erased_always(lore, tmp_path):
    kept, forgotten, erased = (lore.add_episode(f"about the {name}") for name in ("heron", "otter", "walrus"))
    note = lore.run("remember", text="The narwhal holds the keys.").id
    backup = lore.run("backup", folder=str(tmp_path / "outside")).path
    lore.run("forget", id=forgotten.id)
    for memory_id in (erased.id, note):
        lore.run("forget", id=memory_id, erase=True, yes=True)
    for revive, expected in ((False, {kept.id}), (True, {kept.id, forgotten.id})):
        restore_into(lore, backup, revive)
        assert lore.store.journal.get_many([kept.id, forgotten.id, erased.id, note]).keys() == expected
        on_disk = b"".join(path.read_bytes() for path in lore.store.paths.home.rglob("*") if path.is_file())
        assert (b"heron" in on_disk, b"walrus" in on_disk, b"narwhal" in on_disk) == (True, False, False)


def test_erase_reaches_the_notes_in_a_backup(lore):
    note = lore.run("remember", text="The narwhal holds the keys.").id
    backup = Path(lore.run("backup").path)

    def holders():
        return [path.name for path in backup.rglob("*") if path.is_file() and b"narwhal" in path.read_bytes()]

    assert len(holders()) == 2
    lore.run("forget", id=note, erase=True, yes=True)
    assert holders() == []


def test_a_restore_can_itself_be_taken_back(lore):
    backup = lore.run("backup").path
    later = lore.add_episode("said after the backup")
    restore_into(lore, backup)
    assert lore.store.journal.get(later.id) is None
    restore_into(lore, next(lore.store.paths.backups.glob("*-before-restore")))
    assert lore.store.journal.get(later.id) == later


def test_a_folder_that_is_no_backup_changes_nothing(lore, project):
    episode = lore.add_episode("keep me")
    with pytest.raises(BadInputError, match="not a sound backup"):
        restore(lore.store.paths, project, revive=False)
    (project / "file").touch()
    with pytest.raises(BadInputError, match="in use"):
        lore.run("backup", folder=".")
    assert lore.store.journal.get(episode.id) == episode


def test_weekly_backups_keep_the_latest_two(lore):
    lore.add_episode("keep me")
    weekly, seen = lore.store.part(WeeklyBackups), []
    for _ in range(3):
        weekly.back_up_if_due()
        weekly.back_up_if_due()
        seen.append(max(lore.store.paths.backups.iterdir()))
        os.utime(seen[-1], (0, time.time() - 8 * 86400))
    assert sorted(lore.store.paths.backups.iterdir()) == seen[1:]


def test_doctor_names_each_problem_and_repairs_what_it_can(cli, monkeypatch):
    monkeypatch.setenv("PATH", f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    paths = find_store(cli.folder)
    model = '{"baseUrl": "http://127.0.0.1:9/v1", "api": "openai-completions", "apiKey": "x", "models": [{"id": "m"}]}'
    paths.config.with_name("models.json").write_text(f'{{"providers": {{"mock": {model}}}}}')
    cli.run("import", Session(cli.folder).turn("Where do herons nest?", "In the reeds.").save())
    cli.run("backup")
    cli.run("stop")
    paths.journal.write_bytes(b"garbled" * 1000)

    def findings(*flags):
        return {check["check"]: check for check in cli.json("doctor", *flags, check=False)["checks"]}

    problems = {name: check["detail"] for name, check in findings().items() if check["state"] == "problem"}
    assert problems.keys() == {"bridge", "journal", "daemon"}
    assert all("--fix" in detail for detail in problems.values())
    assert [name for name, check in findings("--fix").items() if check["state"] != "ok"] == ["bridge", "journal"]
    assert cli.json("recall", "herons")["results"]
    assert next(paths.damaged.rglob("journal.db")).read_bytes().startswith(b"garbled")
    paths.config.write_text('[learning]\nmodel = "mock/absent"')
    assert "no login for mock/absent" in cli.run("doctor", check=False).stdout

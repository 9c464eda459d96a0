import os
import shutil
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest
from pi_lore.app import doctor
from pi_lore.app.backup import WeeklyBackups
from pi_lore.app.restore import restore
from pi_lore.consolidation.ledger import SpendLedger
from pi_lore.consolidation.log import LearningLog, LogEntry
from pi_lore.core.errors import BadInputError, LoreError
from pi_lore.core.paths import find_store
from pi_lore.core.settings.embedding import EmbeddingSettings
from pi_lore.memory.embedding import model_files
from pi_lore.memory.locality import Locality, note_local_providers
from pi_lore.memory.notes.service import Notes
from pi_lore.memory.store import Store

from tests.formats.make_store import STORES, open_shop
from tests.support.facts import current, teach
from tests.support.learning import model
from tests.support.lore import git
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


def notes_of(lore):
    notes = lore.store.part(Notes)
    notes.refresh()
    assert notes.mirror.files.problems() == {}
    return {note.name: note.text for note in lore.store.journal.latest("note")}


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_restore_leaves_notes_as_they_have_become(lore, is_damaged):
    for name in ("moved", "forgotten", "undone"):
        lore.run("note-write", name=name, content=f"Old {name}")
    undone = lore.run("note-forget", name="undone").id
    backup = lore.run("backup").path
    lore.run("undo", id=undone)
    lore.run("note-edit", name="moved", content="New text")
    moved = lore.run("note-move", name="moved", new_name="elsewhere").id
    lore.run("note-forget", name="forgotten")
    lore.close()
    if is_damaged:
        lore.store.paths.journal.write_bytes(b"garbled" * 1000)
    restore(lore.store.paths, Path(backup), revive=False)
    lore.store = Store(lore.store.paths)
    assert notes_of(lore) == {"elsewhere": "New text", "undone": "Old undone"}
    assert lore.store.journal.get(moved).name == "elsewhere"


def test_reviving_a_reset_brings_its_notes_back(lore):
    for name in ("plan", "style"):
        lore.run("note-write", name=name, content=f"Old {name}")
    backup = lore.run("reset", yes=True).backup
    lore.run("note-write", name="plan", content="New plan")
    restore_into(lore, backup, revive=True)
    assert notes_of(lore) == {"plan": "New plan", "plan-2": "Old plan", "style": "Old style"}


def test_checkpoints_that_may_quote_erased_text_are_not_copied_back(lore, tmp_path):
    lore.run("checkpoint", action="save", task="The narwhal holds the keys")
    backup = lore.run("backup", folder=str(tmp_path / "outside")).path
    shutil.rmtree(lore.store.paths.checkpoints)
    restore_into(lore, backup)
    assert len(list(lore.store.paths.checkpoints.rglob("*.gz"))) == 1
    lore.run("forget", id=lore.run("remember", text="The narwhal holds the keys.").id, erase=True, yes=True)
    shutil.rmtree(lore.store.paths.checkpoints)
    restore_into(lore, backup)
    assert list(lore.store.paths.checkpoints.rglob("*.gz")) == []


def test_a_restore_does_not_take_back_what_was_spent(lore):
    lore.store.part(SpendLedger).open_call("mock/m", 100, automatic=False)
    backup = lore.run("backup").path
    lore.store.part(SpendLedger).open_call("mock/m", 20, automatic=False)
    restore_into(lore, backup)
    assert [(spend.calls, spend.input_tokens) for spend in lore.store.part(SpendLedger).since(0)] == [(2, 120)]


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
    (lore.store.paths.backups / "99999999-killed-halfway-weekly").mkdir(parents=True)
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
    assert all("--fix" in problems[name] for name in ("bridge", "journal"))
    assert [name for name, check in findings("--fix").items() if check["state"] != "ok"] == ["bridge", "journal"]
    assert cli.json("recall", "herons")["results"]
    assert next(paths.damaged.rglob("journal.db")).read_bytes().startswith(b"garbled")
    paths.config.write_text('[learning]\nmodel = "mock/absent"')
    assert "no login for mock/absent" in cli.run("doctor", check=False).stdout


def test_doctor_reports_a_failing_model_and_does_not_restart_for_a_broken_note(lore, cli):
    lore.store.part(LearningLog).record(
        lore.call().project.id, [LogEntry(at=1000, model="mock/m", action="failed", reason="401 bad key")]
    )
    (lore.store.part(Notes).repository.root / "global/odd.md").write_text("---\nimportance: huge\n---\nText")
    lore.close()
    found = {check["check"]: check for check in cli.json("doctor", check=False)["checks"]}
    lore.store = Store(lore.store.paths)
    assert (found["learning"]["state"], found["daemon"]["state"]) == ("problem", "problem")
    assert "mock/m" in found["learning"]["detail"]
    assert "401 bad key" in found["learning"]["detail"]
    assert "odd.md" in found["daemon"]["detail"]
    assert "--fix" not in found["daemon"]["detail"]


def test_doctor_fetches_a_damaged_model_again(tmp_path, monkeypatch):
    sound = model_files.fetch(EmbeddingSettings())
    folder = sound.tokenizer.parent
    copy = tmp_path / "cache" / "models" / folder.name
    monkeypatch.setenv("PI_LORE_CACHE", str(tmp_path / "cache"))
    damaged = shutil.copytree(folder, copy) / sound.model.relative_to(folder)
    os.truncate(damaged, 100_000)

    def finding(fix):
        return doctor._finding("model", doctor._embedding_model, fix)

    def offline(settings):
        raise ConnectionError("No route.")

    with pytest.raises(LoreError, match=r"cannot be loaded .* Add --fix"):
        finding(fix=False)
    monkeypatch.setattr(model_files, "_download", lambda settings: shutil.copytree(folder, copy, dirs_exist_ok=True))
    assert finding(fix=True).state == "fixed"
    assert damaged.read_bytes() == sound.model.read_bytes()
    damaged.unlink()
    monkeypatch.setattr(model_files, "_download", offline)
    with pytest.raises(LoreError, match="Check the network"):
        finding(fix=True)


@pytest.mark.usefixtures("warm_daemon")
def test_the_agents_shell_cannot_restore(cli):
    cli.run("backup")
    cli.run("remember", "Releases go out on Tuesdays.")
    refused = cli.run("restore", "--revive", "--yes", env={"PI_SESSION_ID": "s1"}, check=False)
    assert refused.returncode
    assert "Only the user" in refused.stderr
    assert len(list(find_store(cli.folder).backups.glob("*before-restore"))) == 0


@pytest.mark.parametrize("revive", [False, True])
def test_a_restore_keeps_revoked_trust_local_providers_and_known_secrets(lore, project, revive):
    git(project, "init")
    (project / ".pi" / "lore").mkdir(parents=True)
    (project / ".pi" / "lore" / "rule.md").write_text("Squash commits before merging.")
    lore.run("trust", yes=True)
    assert "Squash" in lore.run("brief").block
    turn = lore.add_episode("Try Wint3r01 first.")
    backup = lore.run("backup").path
    lore.run("trust", revoke=True)
    lore.run("remember", text="Staging has DB_PW=Wint3r01")
    note_local_providers(lore.store, model("attic/qwen", url="http://192.168.1.9"))
    restore_into(lore, backup, revive)
    assert "Squash" not in lore.run("brief").block
    assert Locality(lore.store).must_stay("attic", "qwen")
    assert lore.read(turn.id).prompt == "Try [secret] first."


def test_a_note_restored_under_another_name_keeps_its_hidden_text(lore):
    notes = lore.store.part(Notes)
    notes.open()
    typed = "why: DB_PW=Wint3r01\n---\n\nAsk <private>Dana</private>.\n"
    (notes.root / "global" / "plan.md").write_text(f"---\n{typed}")
    backup = lore.run("backup").path
    lore.close()
    shutil.rmtree(notes.root)
    lore.store = Store(lore.store.paths)
    lore.run("remember", text="Another plan.", name="plan", scope="global")
    restore_into(lore, backup)
    assert (notes.root / "global" / "plan-2.md").read_text().endswith(typed)


def test_restoring_a_backup_of_the_first_release_keeps_known_secrets(project):
    with tarfile.open(STORES / "journal1-episodes1-graph1.tar.xz") as archive:
        archive.extractall(find_store(project).home, filter="data")
    with closing(open_shop(project)) as lore:
        before_migration = min(lore.store.paths.backups.iterdir())
        lore.run("remember", text="Staging has DB_PW=Wint3r01")
        restore_into(lore, before_migration)
        assert lore.read(lore.run("remember", text="Try Wint3r01 again").id).text == "Try [secret] again"


@pytest.mark.parametrize("since", ["nothing", "another reset", "an erase", "no backup"])
def test_undoing_a_reset_brings_back_its_own_checkpoints(lore, since):
    def reset(task):
        note_id = lore.run("remember", text=f"{task} on Friday.").id
        lore.run("checkpoint", action="save", task=task)
        return note_id, lore.run("reset", yes=True).backup

    reset("Paint the shed")
    note_id, backup = reset("Port the importer")
    if since == "another reset":
        reset("Feed the heron")
    elif since == "an erase":
        lore.run("forget", id=lore.run("remember", text="The narwhal holds the keys.").id, erase=True, yes=True)
    elif since == "no backup":
        shutil.rmtree(backup)
    said = lore.run("undo", id=note_id).message.splitlines()[-1]
    tasks = [checkpoint.description for checkpoint in lore.run("checkpoint", action="list").checkpoints]
    if since in ("an erase", "no backup"):
        assert (tasks, "stay cleared" in said) == ([], True)
    else:
        assert (tasks, said) == (["Port the importer"], "Brought back 1 checkpoint.")

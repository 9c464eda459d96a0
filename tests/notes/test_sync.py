import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pi_lore.app.sync import AutoSync
from pi_lore.core.errors import ConfirmationNeededError, LoreError
from pi_lore.core.records.lesson import Cues
from pi_lore.memory.handoff import handoff_id, latest_handoff
from pi_lore.memory.marks import Marks
from pi_lore.memory.notes.keeper import NotesKeeper
from pi_lore.memory.store import Store

from tests.support.facts import taught
from tests.support.lore import git, wait_for
from tests.support.notes import Machine, all_objects

MONDAY, TUESDAY, WEDNESDAY = (f"2026-03-0{day}T09:00:00Z" for day in (2, 3, 4))


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def pair(tmp_path, remote):
    machines = [Machine(tmp_path / name, remote) for name in ("desk", "laptop")]
    yield machines
    for machine in machines:
        machine.close()


def sync(*machines):
    return [machine.run("sync") for machine in machines][-1]


def diverge(desk, laptop):
    for name in ("both", "forgotten", "moved"):
        desk.mcp("note-write", name=name, content=f"First {name}", at=MONDAY)
    sync(desk, laptop)
    laptop.mcp("note-edit", name="both", content="Earlier edit", at=TUESDAY)
    desk.mcp("note-edit", name="both", content="Later edit", at=WEDNESDAY)
    desk.mcp("note-forget", name="forgotten", at=TUESDAY)
    laptop.mcp("note-edit", name="forgotten", content="Edited unaware", at=WEDNESDAY)
    desk.mcp("note-move", name="moved", to_scope="acme/shop", at=TUESDAY)
    desk.mcp("note-write", name="desk", content="From the desk")
    laptop.mcp("note-write", name="laptop", content="From the laptop")
    sync(desk)
    return {"both": "Later edit", "moved": "First moved", "desk": "From the desk", "laptop": "From the laptop"}


def assert_equal_and_settled(desk, laptop):
    assert desk.files() == laptop.files()
    assert desk.texts() == laptop.texts()
    for machine in (desk, laptop):
        reply = sync(machine)
        assert (reply.pulled, reply.pushed, reply.problems) == (0, 0, [])
        assert git(machine.notes.root, "status", "--porcelain") == ""


def test_edits_on_both_sides_and_a_forget(pair):
    desk, laptop = pair
    expected = diverge(desk, laptop)
    said = sync(laptop).render()
    sync(desk)
    assert desk.texts() == expected
    assert_equal_and_settled(desk, laptop)
    assert "forgotten.md was forgotten on one machine" in said
    loser = said.partition("stays in history as ")[2].partition(".md")[0] + ".md"
    assert "Earlier edit" in git(desk.notes.root, "show", loser)


KILLED_SYNC = """
import os, signal, sys, threading, time
from pathlib import Path
from pi_lore.core.paths import StorePaths
from pi_lore.memory.notes import remote, repository, sharing
from pi_lore.memory.notes.sync import Sync
from pi_lore.memory.store import Store

folder, point = Path(sys.argv[1]), sys.argv[2]
def die_after(owner, name, when=lambda *arguments: True):
    real = getattr(owner, name)
    def dying(*arguments, **options):
        result = real(*arguments, **options)
        if when(*arguments):
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    setattr(owner, name, dying)
die_after(*{
    "merged": (repository.Repository, "commit_tree"),
    "first file": (repository, "write_atomically"),
    "index": (repository.Repository, "run", lambda *arguments: "--index-info" in arguments),
    "taken in": (sharing.Sharing, "receive"),
}[point])
Store(StorePaths(folder / "lore", folder / "lore.toml")).part(Sync).run(os.environ, time.time(), threading.Event())
"""


@pytest.mark.parametrize("point", ["merged", "first file", "index", "taken in"])
def test_a_kill_in_mid_sync_loses_nothing(pair, point):
    desk, laptop = pair
    expected = diverge(desk, laptop)
    paths = laptop.store.paths
    laptop.close()
    killed = subprocess.run([sys.executable, "-c", KILLED_SYNC, paths.home.parent, point], capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    if point == "index":  # as if git had died with it
        (paths.notes / ".git/index.lock").touch()
        os.utime(paths.notes / ".git/index.lock", (0, 0))
    (paths.notes / "global/laptop.md").write_text("Edited before the restart")
    laptop.store = Store(paths)
    sync(laptop, desk)
    assert desk.texts() == expected | {"laptop": "Edited before the restart"}
    assert_equal_and_settled(desk, laptop)
    assert b"Earlier edit" in all_objects(desk.notes.root)


def test_unrelated_histories_keep_both_notes_of_one_name(pair):
    desk, laptop = pair
    desk.mcp("note-write", name="plan", content="The desk's plan", at=MONDAY)
    laptop.mcp("note-write", name="plan", content="The laptop's plan", at=TUESDAY)
    git(desk.notes.root, "branch", "-m", "master")
    assert "Two different notes" in sync(desk, laptop).render()
    sync(desk)
    assert sorted(desk.texts().values()) == ["The desk's plan", "The laptop's plan"]
    assert desk.texts()["plan"] == "The laptop's plan"
    assert_equal_and_settled(desk, laptop)


def test_a_hand_edit_counts_from_when_it_was_saved_and_undo_travels(pair):
    desk, laptop = pair
    note = desk.notes.write("First", "", 1000, name="plan")
    sync(desk, laptop)
    desk.notes.update(note, 2000, "user", text="By tool")
    file = laptop.notes.root / "global/plan.md"
    file.write_text(file.read_text().replace("First", "By hand"))
    sync(desk, laptop, desk)
    assert desk.texts() == {"plan": "By hand"}
    desk.notes.delete(note, time.time())
    sync(desk, laptop)
    assert laptop.texts() == {}
    laptop.notes.restore(note, time.time())
    sync(laptop, desk)
    assert desk.texts() == {"plan": "First"}


def test_facts_and_handoffs_travel_and_other_episodes_do_not(pair, remote):
    desk, laptop = pair
    old = desk.learn("8080", at=1000)
    desk.store.part(Marks).pin(old, 1001)
    desk.add_episode("A turn that stays at the desk")
    desk.add_episode("", "Goal: move the API", form="handoff", id=handoff_id("s1"), session_id="s1")
    sync(desk, laptop)  # the laptop has yet to open the project
    project = laptop.call().project
    assert laptop.store.journal.get(old.id) == old.model_copy(update={"owner": project.id})
    assert laptop.store.part(Marks).is_pinned(old.id)
    assert latest_handoff(laptop.store, project).text == "Goal: move the API"
    readable = desk.files()[f"facts/acme/shop/{old.id}.md"].decode()
    assert all(part in readable for part in ("quote: put the API on 8080", "rank: 2", "pinned: true", old.text))
    assert b"stays at the desk" not in all_objects(remote)

    corrected = laptop.learn("9090", at=2000, speaker="correction", episode_id=None)
    desk.learn("7070", at=3000, speaker="assistant")
    sync(desk, laptop, desk, laptop)
    for machine in pair:
        assert [fact.id for fact in machine.store.journal.latest("fact") if fact.status == "current"] == [corrected.id]
    desk.run("forget", id=corrected.id, yes=True)
    sync(desk, laptop, desk)
    assert laptop.store.journal.has_tombstone(corrected.id)
    assert_equal_and_settled(desk, laptop)


def test_nothing_leaves_without_a_sync_and_the_setting_keeps_facts_home(pair, remote):
    desk, _ = pair
    keeper = desk.store.part(NotesKeeper)
    desk.learn("8080", at=1000)
    desk.mcp("note-write", content="A note")
    assert (keeper.status("")["unsynced"], all_objects(remote)) == (2, b"")
    desk.configure(f'[notes]\nremote = "{remote}"\nshare_learned = false\nauto_sync_minutes = 5')
    desk.store.part(AutoSync)
    wait_for(lambda: keeper.status("")["unsynced"] == 0)
    assert git(remote, "ls-tree", "-r", "--name-only", "main") == "global/a-note.md"


def test_a_link_in_the_remote_is_never_made(pair, remote, tmp_path):
    desk, _ = pair
    git(tmp_path, "clone", "--quiet", remote, "other")
    (tmp_path / "other/global").mkdir()
    (tmp_path / "other/global/link.md").symlink_to(tmp_path / "elsewhere.md")
    git(tmp_path / "other", "add", ".")
    git(tmp_path / "other", "commit", "-m", "Add a link")
    git(tmp_path / "other", "push", "--quiet", "origin", "HEAD:main")
    assert sync(desk).pulled == 1
    assert not (desk.notes.root / "global/link.md").is_symlink()


def test_a_token_is_sent_and_never_kept_and_nothing_prompts(pair, scratch_home, tmp_path):
    desk, _ = pair
    offered = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            offered.append(self.headers.get("Authorization"))
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="notes"')
            self.end_headers()

    asker = tmp_path / "ask"
    asker.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    asker.chmod(0o755)
    (scratch_home / ".gitconfig").write_text(f"[credential]\nhelper = store\n[core]\naskPass = {asker}\n")
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch_home), "GIT_ASKPASS": str(asker), "SSH_ASKPASS": str(asker)}
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        desk.configure(f'[notes]\nremote = "http://127.0.0.1:{server.server_port}/notes.git"')
        for token in ({}, {"PI_LORE_GIT_TOKEN": "plain-words-token"}):
            with pytest.raises(LoreError, match="PI_LORE_GIT_TOKEN") as failure:
                desk.run("sync", caller={"env": env | token})
        server.shutdown()
    assert "Basic " + base64.b64encode(b"x-access-token:plain-words-token").decode() in offered
    assert "plain-words-token" not in str(failure.value)
    assert not (tmp_path / "asked").exists()
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"plain-words-token" in file.read_bytes()]


def test_a_remote_that_never_answers_is_given_up_on(pair):
    desk, _ = pair
    desk.configure('[notes]\nremote = "git.example:notes"\nsync_timeout_seconds = 0.5')
    silent_ssh = {"PATH": os.environ["PATH"], "GIT_SSH_COMMAND": "sleep 600 #"}
    with pytest.raises(LoreError, match="did not answer"):
        desk.run("sync", caller={"env": silent_ssh})


def test_erase_rewrites_unpushed_history(pair):
    desk, laptop = pair
    desk.mcp("note-write", name="shared", content="Already pushed")
    sync(desk)
    secret = desk.mcp("note-write", content="Zanzibar is the codename")
    desk.mcp("note-write", name="kept", content="First version")
    desk.mcp("note-edit", name=secret.name, content="Zanzibar again")
    desk.mcp("note-move", name=secret.name, to_scope="acme")
    desk.mcp("note-edit", name="kept", content="Second version")
    (desk.notes.root / "global/by hand.md").write_text("Zanzibar, typed")
    by_hand = desk.notes.get("", "by-hand")
    assert b"zanzibar" in all_objects(desk.notes.root).lower()
    for note_id in (secret.id, by_hand.id):
        assert "history" not in desk.run("forget", id=note_id, erase=True, yes=True).render()
    assert b"zanzibar" not in all_objects(desk.notes.root).lower()
    assert not [f for f in desk.notes.root.rglob("*") if f.is_file() and b"zanzibar" in f.read_bytes().lower()]
    assert "First version" in git(desk.notes.root, "log", "-p")
    git(desk.notes.root, "fsck", "--strict")
    sync(desk, laptop)
    assert laptop.texts() == {"shared": "Already pushed", "kept": "Second version"}


def test_erase_says_what_was_pushed_and_reaches_the_other_machine(pair):
    desk, laptop = pair
    secret = desk.mcp("note-write", content="Zanzibar is the codename")
    sync(desk, laptop)
    assert "already synced" in desk.run("forget", id=secret.id, erase=True, yes=True).render()
    sync(desk, laptop)
    assert [memory for _, memory in laptop.store.journal.history(secret.id) if memory] == []
    sync(desk)
    assert_equal_and_settled(desk, laptop)


def test_an_export_round_trips(pair, tmp_path):
    desk, laptop = pair
    episode = desk.add_episode("Which port?\u2028", "Put the API on 8080.")
    desk.learn("8080", at=1000)
    fact = desk.learn("9090", at=2000)
    desk.store.part(Marks).pin(fact, 2001)
    kept = desk.notes.write("Kept", "acme/shop", 1, tags=["ops"])
    gone = desk.notes.write("Zanzibar", "", 1)
    desk.notes.delete(gone, 2)
    folder = desk.run("export").folder
    with pytest.raises(LoreError, match="not empty"):
        desk.run("export")
    assert not [file for file in (desk.folder / folder).rglob("*.*") if b"Zanzibar" in file.read_bytes()]

    cut = shutil.copytree(folder, tmp_path / "cut")
    (cut / "facts.jsonl").write_text(json.dumps({"id": "x"}))
    with pytest.raises(LoreError, match=r"Line 1 of .*facts\.jsonl"):
        laptop.run("import", paths=[str(cut)])
    bare = shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("notes"))
    with pytest.raises(LoreError, match="has 0 of its 1 notes"):
        laptop.run("import", paths=[str(bare)])
    assert laptop.store.journal.last_seq() == 0

    here = laptop.call().project.id
    assert [laptop.run("import", paths=[folder]).added for _ in range(2)] == [4, 0]
    for memory in (episode, *desk.store.journal.latest("fact")):
        assert laptop.store.journal.get(memory.id) == memory.model_copy(update={"owner": here})
    assert laptop.store.journal.latest("note") == [kept]
    assert laptop.store.part(Marks).is_pinned(fact.id)
    assert laptop.store.journal.has_tombstone(gone.id)


def test_a_remote_that_holds_other_work_is_left_alone(pair, remote):
    desk, _ = pair
    (desk.folder / "shop.py").write_text("print()")
    git(desk.folder, "add", ".")
    git(desk.folder, "commit", "-m", "Start")
    git(desk.folder, "push", "--quiet", remote, "main")
    desk.mcp("note-write", content="Private")
    with pytest.raises(LoreError, match=r"other work, such as shop\.py"):
        sync(desk)
    assert b"Private" not in all_objects(remote)


def test_a_lost_repository_is_refilled_and_what_was_forgotten_stays_so(pair):
    desk, _ = pair
    kept, gone = desk.learn("8080", at=2000), desk.learn("7070", at=1000, episode_id="f" * 32)
    desk.mcp("note-write", content="A note")
    sync(desk)
    desk.run("forget", id=gone.id, yes=True)
    sync(desk)
    before = desk.files().keys()
    shutil.rmtree(desk.notes.root)
    desk.restart()
    sync(desk)
    assert (desk.files().keys(), desk.texts()) == (before, {"a-note": "A note"})
    assert [fact.id for fact in desk.store.journal.latest("fact")] == [kept.id]
    assert desk.store.journal.has_tombstone(gone.id)


KEY = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.mark.parametrize("typed", [f"Use {KEY}", "Ask <private>the narwhal</private>"])
def test_a_typed_secret_is_held_back_until_it_is_taken_out(pair, remote, typed):
    desk, laptop = pair
    desk.mcp("note-write", name="password", content=f"password = hunter2hunter2 and {KEY}", tags=["token", "secret"])
    sync(desk)
    file = desk.notes.root / "global/deploy.md"
    file.write_text(f"Deploy on Tuesdays.\r\n{typed}\r\n", encoding="utf-16")
    with pytest.raises(ConfirmationNeededError, match=r"global/deploy\.md line \d") as refusal:
        sync(desk)
    assert KEY not in str(refusal.value)
    file.write_text("Deploy on Fridays.")
    sync(desk, laptop)
    assert laptop.texts()["deploy"] == "Deploy on Fridays."
    sent = all_objects(remote).replace(b"\0", b"")
    assert (b"Tuesdays" in sent, KEY.encode() in sent, b"narwhal" in sent) == (True, False, False)
    assert_equal_and_settled(desk, laptop)


@pytest.mark.parametrize(
    "header",
    [
        "why: because <private>Hv7quartzM2x left</private>",
        "password:\n  prod: Hv7quartzM2x",
        "# <private>\nclient: Hv7quartzM2x\n# </private>",
    ],
)
def test_what_is_hidden_in_front_matter_is_held_back_too(pair, remote, header):
    desk, _ = pair
    desk.notes.open()
    file = desk.notes.root / "global/deploy.md"
    file.write_text(f"---\n{header}\n---\nDeploy on Tuesdays.")
    with pytest.raises(ConfirmationNeededError, match=r"global/deploy\.md line [23]"):
        sync(desk)
    file.write_text("Deploy on Fridays.")
    sync(desk)
    assert (b"Fridays" in all_objects(remote), b"Hv7quartzM2x" in all_objects(remote)) == (True, False)


def test_a_secret_that_the_user_chose_to_send_is_not_asked_about_again(pair, remote):
    desk, _ = pair
    file = desk.notes.root / "global/deploy.md"
    desk.notes.open()
    file.write_text(f"Use {KEY}\n")
    desk.run("sync", yes=True)
    assert KEY.encode() in all_objects(remote)
    file.write_text(f"Use {KEY}\nOn Fridays.\n")
    assert sync(desk).pushed == 1
    with pytest.raises(LoreError, match="looks like a secret"):
        desk.mcp("note-move", name="deploy", new_name=KEY)


@pytest.mark.parametrize("erases", [False, True])
def test_a_conflict_is_still_told_when_the_push_after_it_fails(pair, remote, erases):
    desk, laptop = pair
    diverge(desk, laptop)
    git(remote, "config", "receive.maxInputSize", "1")
    with pytest.raises(LoreError):
        sync(laptop)
    git(remote, "config", "--unset", "receive.maxInputSize")
    if erases:
        laptop.run("forget", id=laptop.notes.find("", "both").id, erase=True, yes=True)
    said = sync(laptop).render()
    assert ("both.md changed on both sides" in said, "since been erased" in said) == (not erases, erases)
    assert sync(laptop).conflicts == []


def test_pins_travel_both_ways_and_an_excluded_project_sends_nothing(pair, remote):
    desk, laptop = pair
    fact = desk.learn("8080", at=1000)
    sync(desk, laptop)
    laptop.run("pin", id=fact.id)
    desk.run("feedback", id=fact.id, rating="incorrect")
    sync(desk, laptop, desk)
    assert [(m.store.part(Marks).is_pinned(fact.id), m.store.part(Marks).is_disputed(fact.id)) for m in pair] == [
        (True, True)
    ] * 2
    desk.run("unpin", id=fact.id)
    sync(desk, laptop)
    assert not laptop.store.part(Marks).is_pinned(fact.id)

    desk.learn("7171", at=2000)
    desk.configure(f"exclude = [{json.dumps(str(desk.folder))}]\n{desk.store.paths.config.read_text()}")
    sync(desk)
    assert [port in all_objects(remote) for port in (b"port 8080", b"port 7171")] == [True, False]


def test_a_lesson_travels_with_its_reason_cues_and_recurrence(pair):
    desk, laptop = pair
    cues = Cues(files=("db/",), commands=("make migrate",), errors=("error: lock held",), topics=("Sperre",))
    for _ in range(2):
        sent = taught(desk, "Migrate alone.", "fix", "tool", why="It locks.", cues=cues, standing=True, runs="make m")
    sync(desk, laptop)
    arrived = laptop.store.journal.get(sent.id)
    assert (arrived.why, arrived.cues, arrived.standing, arrived.runs) == ("It locks.", cues, True, "make m")
    assert (arrived.recurrence, arrived.basis) == (1, "observed")

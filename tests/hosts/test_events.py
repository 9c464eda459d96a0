"""Hook events that the real programs are slow to bring about, given to the real command."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing

import pytest
from pi_lore.app.dispatch import dispatch
from pi_lore.app.hosts.switch import HostSession
from pi_lore.core.address import Address
from pi_lore.core.hosts import CLAUDE_CODE
from pi_lore.core.launcher import probe
from pi_lore.core.paths import config_path, find_store
from pi_lore.memory.transcripts.host_files import claude_folder_name
from pi_lore.memory.transcripts.reader import read_transcript
from pi_lore.memory.transcripts.turns import turns_of

from tests.support.facts import taught
from tests.support.learning import NOTHING, answer, fact
from tests.support.lore import wait_for
from tests.support.model import ScriptedModel
from tests.support.pi import PATIENT
from tests.support.processes import is_running
from tests.support.transcripts import Rollout, iso


class Recorded:
    """A session of Claude Code."""

    def __init__(self, project, copy_of=None):
        self.id, self.project = str(uuid.uuid4()), project
        self.path = CLAUDE_CODE.home / "projects" / claude_folder_name(str(project)) / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(copy_of.path.read_text().replace(copy_of.id, self.id) if copy_of else "")

    def say(self, *texts):
        for role, text in zip(("user", "assistant"), texts, strict=False):
            time.sleep(0.002)  # times are in milliseconds, and order the turns and marks
            entry = {"type": role, "uuid": str(uuid.uuid4()), "sessionId": self.id, "cwd": str(self.project)}
            with self.path.open("a") as file:
                said = {"timestamp": iso(time.time() * 1000), "message": {"role": role, "content": text}}
                print(json.dumps(entry | said), file=file)
        time.sleep(0.002)

    def event(self, name, **fields):
        shared = {"session_id": self.id, "transcript_path": str(self.path), "cwd": str(self.project)}
        return shared | {"hook_event_name": name} | fields

    def own_answer(self, name, **fields):
        return HostSession("claude-code", self.event(name, **fields)).own_answer()

    def send(self, cli, name, env=None, **fields):
        return cli.json("hook", "claude-code", stdin=json.dumps(self.event(name, **fields)), env=env)

    def run(self, lore, name, **fields):
        caller = {"surface": "hook", "session_id": self.id}
        output = lore.run("claude-code-hook", caller, event=self.event(name, **fields)).output
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def turns(self):
        return turns_of(read_transcript(self.path))


def test_the_switch_needs_no_daemon_stops_the_tools_and_holds_in_a_fork_and_a_search(lore, project):
    session = Recorded(project)
    session.say("Before.", "Yes.")
    assert session.own_answer("UserPromptSubmit", prompt=" /Memory-off ")["decision"] == "block"
    session.say("While off.", "Yes.")
    denial = session.own_answer("PreToolUse", tool_name="mcp__pi-lore__remember")["hookSpecificOutput"]
    assert denial["permissionDecision"] == "deny" and session.own_answer("PostToolUse", agent_id="child") == {}
    os.utime(session.path, (time.time() - 1,) * 2)  # a file system's clock lags
    fork = Recorded(project, copy_of=session)
    assert "memory is off" in fork.own_answer("SessionStart", source="fork")["systemMessage"]
    fork.own_answer("UserPromptSubmit", prompt="memory-on")
    fork.say("After.", "Yes.")
    assert fork.own_answer("Stop") is None
    assert [turn.is_off for turn in fork.turns()] == [False, True, False]
    agent = {"surface": "mcp", "host_homes": {"claude-code": str(CLAUDE_CODE.home)}}
    assert [len(lore.run("sessions", agent, query=word).results) for word in ("Before", "While")] == [2, 0]


@pytest.mark.parametrize(
    ("env", "origin", "is_off", "provider"),
    [
        ({"PI_LORE_PARENT": "on", "CLAUDE_CODE_ENTRYPOINT": "cli"}, "user", False, "anthropic"),
        ({"PI_LORE_PARENT": "on"}, "subagent", False, "anthropic"),
        ({"PI_LORE_PARENT": "off"}, "subagent", True, "anthropic"),
        ({"CODEX_THREAD_ID": "a"}, "subagent", False, "anthropic"),
        (
            {"PI_LORE_SESSION": "a", "CLAUDE_CODE_ENTRYPOINT": "claude-vscode", "CLAUDE_CODE_SESSION_ATTENDED": "0"},
            *("subagent", False, "anthropic"),
        ),
        ({"ANTHROPIC_BASE_URL": "http://key@[::1]:11434/v1"}, "user", False, "localhost"),
        ({"ANTHROPIC_BASE_URL": "https://gateway.example"}, "user", False, "anthropic"),
    ],
)
def test_a_transcript_is_read_with_what_its_hooks_saw(project, monkeypatch, env, origin, is_off, provider):
    for name, value in ({"CLAUDE_PROJECT_DIR": str(project), "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"} | env).items():
        monkeypatch.setenv(name, value)
    session = Recorded(project)
    session.own_answer("SessionStart", source="startup")
    session.say("Always use tabs.", "Yes.")
    (turn,) = session.turns()
    assert (turn.origin, turn.is_off, turn.steps[-1].provider) == (origin, is_off, provider)


@pytest.mark.parametrize(("seconds", "is_off"), [(3600, True), (600, False)])
def test_a_fork_of_an_older_session_is_off_if_that_one_is(project, seconds, is_off):
    older = Recorded(project)
    older.own_answer("UserPromptSubmit", prompt="memory-off")
    then = time.time() - 3600
    older.path.write_text(json.dumps({"type": "assistant", "timestamp": iso(then * 1000)}))
    os.utime(older.path, (then, then))
    Recorded(project).say("The latest session.", "Yes.")
    told = Recorded(project).own_answer("SessionStart", source="fork", seconds_since_last_response=seconds)
    assert ("memory is off" in str(told)) == is_off


@pytest.mark.parametrize("is_excluded", [True, False])
def test_a_headless_host_that_works_elsewhere_is_off_if_its_parents_project_is_excluded(
    project, tmp_path, monkeypatch, is_excluded
):
    config_path().write_text(f'exclude = ["{project if is_excluded else tmp_path / "another"}"]')
    parent, child = Recorded(project), Recorded(tmp_path / "elsewhere")
    parent.own_answer("SessionStart", source="startup")
    monkeypatch.setenv("PI_LORE_SESSION", parent.id)
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
    child.own_answer("SessionStart", source="startup")
    child.say("Sum up the client's contract.", "Yes.")
    assert [turn.is_off for turn in child.turns()] == [is_excluded]


@pytest.mark.parametrize("prompt", ["Ask <PRIVATE>Walrus Holdings</PRIVATE>.", "Return an Optional<PrivateKey>."])
def test_a_headless_host_is_off_once_its_parent_or_the_source_of_that_fork_had_private_text(
    project, monkeypatch, prompt
):
    source, fork, child = Recorded(project), Recorded(project), Recorded(project)
    assert source.own_answer("UserPromptSubmit", prompt=prompt) is None
    source.path.write_text(json.dumps({"type": "assistant", "timestamp": iso(time.time() * 1000)}))
    os.utime(source.path, (1, 1))
    Recorded(project).say("The latest session.", "Yes.")
    assert fork.own_answer("SessionStart", source="fork", seconds_since_last_response=0) is None
    monkeypatch.setenv("PI_LORE_SESSION", fork.id)
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
    child.own_answer("SessionStart", source="startup")
    child.say("Look up Walrus Holdings.", "Yes.")
    assert [turn.is_off for turn in child.turns()] == ["Walrus" in prompt]


def test_a_turn_with_no_stop_is_stored_at_the_next_and_compaction_saves_a_checkpoint(lore, project):
    session, rule = Recorded(project), taught(lore, "Never deploy on Fridays.", "preference")
    assert rule.text in session.run(lore, "SessionStart", source="startup")
    for said in (["Move the invoices to RabbitMQ."], ["Keep the old queue too.", "Both run now."]):
        assert rule.text not in session.run(lore, "UserPromptSubmit", prompt=said[0])
        session.say(*said)
    session.run(lore, "Stop", last_assistant_message="Both run now.")
    assert lore.run("status").episodes == 3
    session.run(lore, "PreCompact")
    assert "Move the invoices" in lore.run("checkpoint", action="list").render()
    assert rule.text in session.run(lore, "SessionStart", source="compact")


def test_codexs_checkpoint_has_what_its_patches_and_commands_did(lore, project):
    patch = "*** Begin Patch\n*** Update File: tax.py\n*** Add File: vat.py\n*** End Patch"
    session = Rollout(project).begin("Round the tax.").call("apply_patch", input=patch).output("Success.")
    session.ran("echo 19 > rate.txt").ran("make test", "ValueError: no rate", 2).end().save()
    event = {"hook_event_name": "PreCompact", "transcript_path": str(session.path)}
    lore.run("codex-hook", {"surface": "hook", "session_id": session.id}, event=event)
    [saved] = lore.run("checkpoint", action="list").checkpoints
    assert saved.files == ["tax.py", "vat.py", "rate.txt"]
    assert "`make test` failed: ValueError: no rate" in saved.progress


def test_a_block_that_came_too_late_is_told_again(lore, project):
    session, rule = Recorded(project), taught(lore, "Never deploy on Fridays.", "preference")
    abandoned = lore.call(surface="hook", session_id=session.id)
    abandoned.cancelled.set()
    dispatch(abandoned, "claude-code-hook", {"event": session.event("SessionStart", source="startup")})
    assert rule.text in session.run(lore, "UserPromptSubmit", prompt="Hello.")


def test_an_excluded_project_starts_no_daemon_and_a_broken_config_is_named(cli, project):
    config_path().write_text(f'exclude = ["{project}"]\n{PATIENT}')
    session = Recorded(project)
    session.say("Use WebP.", "Yes.")
    assert [session.send(cli, name) for name in ("SessionStart", "Stop")] == [{}, {}]
    assert not find_store(project).home.exists()
    config_path().write_text("exclude = [")
    assert "lore.toml is not valid TOML" in session.send(cli, "SessionStart")["systemMessage"]
    config_path().unlink()


def test_a_daemon_that_hangs_is_ended_and_none_is_started_for_it(cli, project):
    os.kill(pid := cli.json("status")["pid"], signal.SIGSTOP)
    assert Recorded(project).send(cli, "PostToolUse") == {}
    wait_for(lambda: not is_running(pid))
    assert probe(Address.read(find_store(project))) == "gone"


@pytest.mark.usefixtures("warm_daemon")
def test_status_says_what_to_set_and_litellm_then_learns_with_the_hosts_key(cli, project):
    config_path().write_text(f"[learning]\nevery = 1\n{PATIENT}")
    session = Recorded(project)
    session.say("Remember that we never deploy on Fridays.", "Yes.")
    session.send(cli, "Stop")
    wait_for(lambda: cli.json("status")["facts"])
    assert "`learning.litellm`" in cli.run("status").stdout

    # With the daemon running, a step loads nothing that takes as long as Python does to start.
    script = "import sys; from pi_lore.app.cli.entry import main; main(); print(*sys.modules)"
    event = json.dumps(session.event("PostToolUse", tool_name="Bash", tool_input={"command": "ls"}))
    done = subprocess.run(
        [sys.executable, "-c", script, "hook", "claude-code"], input=event, capture_output=True, text=True
    )
    assert "_socket" in done.stdout and not {"click", "dataclasses", "tomllib", "typing"} & {*done.stdout.split()}

    with closing(ScriptedModel()) as model:
        said = "The invoice queue is RabbitMQ."
        model.side = lambda request: answer(fact(said, "RabbitMQ")) if said in request.text else NOTHING
        config_path().write_text(f'[learning]\nevery = 1\nlitellm = "openai/small"\n{PATIENT}')
        session.say(said, "Yes.")
        session.send(cli, "Stop", env={"OPENAI_API_KEY": "dummy", "OPENAI_API_BASE": model.url})
        wait_for(lambda: "RabbitMQ" in cli.run("list", "--kind", "fact").stdout)


@pytest.mark.usefixtures("warm_daemon")
def test_an_agent_outside_pi_is_not_sent_to_pis_slash_commands(cli):
    refused = cli.run("undo", env={"CODEX_THREAD_ID": "thread"}, check=False)
    assert "Ask them to run `pi-lore undo` in their own shell" in refused.stderr

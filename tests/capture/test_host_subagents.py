"""The sub-agents of Claude Code and Codex, which keep out whatever their parent keeps out."""

import json

import pytest
from pi_lore.core.session_marks import write_marks

from tests.support.transcripts import ClaudeSession, Rollout

PRIVATE = "Find the queue of <private>heron-12</private>."


def imported(lore, *paths):
    lore.run("import", paths=list(map(str, paths)))
    return sorted(lore.store.journal.latest("episode"), key=lambda episode: episode.at)


def child_of(parent):
    return Rollout(parent.cwd, parent.now, source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}})


def test_a_task_and_its_answer_do_not_repeat_what_was_private_in_the_parent(lore, project):
    parent = Rollout(project).turn(PRIVATE)
    child = child_of(parent).turn("Look up heron-12.", "heron-12 is on RabbitMQ.")
    parent.save()
    (episode,) = imported(lore, child.save())
    assert (episode.prompt, episode.reply) == ("Look up [private].", "[private] is on RabbitMQ.")


def test_a_plan_does_not_repeat_what_was_private(lore, project):
    session = ClaudeSession(project).turn(PRIVATE).turn("Implement the following plan:\nMove heron-12.")
    assert imported(lore, session.save())[-1].prompt.endswith("Move [private].")


def test_switching_off_reaches_a_sub_agent_that_is_running_and_its_own(lore, project):
    parent = Rollout(project).turn("Send a scout.")
    child = child_of(parent).turn("Before.")
    start = child.now + 1
    grandchild = child_of(child.turn("While off.")).turn("While off, further down.")
    write_marks(parent.id, [{"kind": "off", "value": "yes", "start": start, "end": grandchild.now + 1}])
    child.now = grandchild.now
    child.turn("After.")
    parent.save()
    assert [each.prompt for each in imported(lore, child.save(), grandchild.save())] == ["Before.", "After."]


@pytest.mark.parametrize(
    ("record", "is_off", "stored"),
    [
        ({"agentType": "Explore"}, False, [("Look up [private].", "subagent", "a1")]),
        ({"agentType": "Explore"}, True, []),
        ({"agentType": "fork"}, False, []),
        ({}, False, []),
    ],
)
def test_claude_codes_sub_agent_is_stored_if_it_had_a_task_and_memory_was_on(lore, project, record, is_off, stored):
    parent, child = ClaudeSession(project).turn(PRIVATE), ClaudeSession(project)
    child.id, child.path = parent.id, parent.save().with_suffix("") / "subagents" / "agent-a1.jsonl"
    side = {"isSidechain": True, "agentId": "a1"}
    child.add("user", "Look up heron-12.", **side).add("assistant", "Done.", **side).save()
    child.path.with_suffix(".meta.json").write_text(json.dumps(record))
    write_marks(parent.id, [{"kind": "off", "value": "yes", "start": 0, "end": None}] * is_off)
    assert [(each.prompt, each.origin, each.session_id) for each in imported(lore, child.path)] == stored


def test_a_forked_sub_agent_is_stored_from_its_directive_on_without_its_summaries(lore, project):
    parent, fork = ClaudeSession(project).turn(PRIVATE), ClaudeSession(project)
    fork.id, fork.path = parent.id, parent.save().with_suffix("") / "subagents" / "agent-a1.jsonl"
    side = {"isSidechain": True, "agentId": "a1"}
    directive = "<fork-boilerplate>\nYou are a worker fork.\n</fork-boilerplate>\n\nYour directive: Look up heron-12."
    started = {"type": "tool_result", "tool_use_id": "t1", "content": "Fork started."}
    fork.add("user", "The parent's prompt.", **side).add("assistant", "The parent's reply.", **side)
    fork.add("user", [started, {"type": "text", "text": directive}], **side).add("assistant", "On RabbitMQ.", **side)
    fork.add("user", "A bird's queue was sought.", isCompactSummary=True, **side).save()
    fork.path.with_suffix(".meta.json").write_text('{"agentType": "fork"}')
    stored = [(each.prompt, each.reply, each.origin) for each in imported(lore, fork.path)]
    assert stored == [("Look up [private].", "On RabbitMQ.", "subagent")]

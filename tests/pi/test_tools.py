"""The agent's tools, called by a model in real Pi."""

from pi_lore.core.manifest import read_manifest

from tests.support.lore import git
from tests.support.model import call_tool

DECLARED = {entry["tool"]["name"]: entry["tool"]["group"] for entry in read_manifest().values() if entry["tool"]}
SOURCE = '''def refund_order(order, amount):
    """Give money back to the customer."""
    order.balance -= amount
'''


def test_every_tool_in_the_manifest_answers(pi, cli, project):
    git(project, "init")
    (project / "refunds.py").write_text(SOURCE)
    outdated = cli.json("remember", "The office closes at five.")["id"]
    pi.print("The thumbnail worker crashes on animated WebP uploads.")
    # Each tool's arguments, and something that its result must hold.
    calls = {
        "memory_remember": ({"text": "Refunds over 500 euros need a manager's approval."}, ""),
        "memory_recall": ({"query": "who approves a large refund"}, "500 euros"),
        "memory_forget": ({"id": outdated}, outdated[:8]),
        "session_search": ({"query": "animated WebP"}, "thumbnail worker"),
        "code_search": ({"query": "refund_order"}, "refunds.py"),
        "memory_context": ({"query": "refund an order", "maxTokens": 800}, "refund_order"),
        "memory_compress": ({"path": "refunds.py"}, "def refund_order"),
        "memory_checkpoint": ({"action": "save", "task": "Partial refunds", "nextStep": "Write tests"}, "Saved"),
        "memory_stats": ({}, "okens"),
    }
    assert calls.keys() == DECLARED.keys()
    pi.model.say(*(call_tool(name, **arguments) for name, (arguments, _) in calls.items()))
    window = pi.rpc()
    window.prompt("Try each tool.")

    assert [event for event in window.events if event["type"] == "tool_execution_end" and event["isError"]] == []
    for (_, expected), result in zip(calls.values(), pi.model.requests[-1].tool_results, strict=True):
        assert expected in result
    assert "office closes" not in cli.run("recall", "when does the office close").stdout


def test_only_enabled_groups_are_declared_and_a_failure_goes_to_the_model(pi):
    pi.configure("[tools]\ncode = false\nworkspace = false")
    pi.model.say(call_tool("memory_forget", id="ffffffff"))
    assert pi.print("Forget that.").stdout == "Noted.\n"

    enabled = {name for name, group in DECLARED.items() if group in ("memory", "sessions")}
    assert set(pi.model.requests[0].tools) & DECLARED.keys() == enabled
    assert "ffffffff" in pi.model.requests[1].tool_results[0]

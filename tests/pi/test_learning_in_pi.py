"""Facts are learned with Pi's own models."""

import json
import threading

import pytest

from tests.support.lore import wait_for
from tests.support.model import Answer, text_of
from tests.support.stored import stored_episodes

DECISION = "We decided that the ledger service keeps its balances in CockroachDB."
CHORES = [f"Please add a docstring to the {name} module and explain it." for name in ("cart", "tax", "mail", "user")]


def extract(request):
    """What a model would answer: the decision, if the batch holds it."""
    turns = json.loads(text_of(request.messages[-1]))["turns"]
    fact = {
        "quote": DECISION,
        "kind": "decision",
        "text": "The ledger service keeps its balances in CockroachDB.",
        "subject": "ledger service",
        "attribute": "database",
        "value": "CockroachDB",
        "entities": ["ledger service", "CockroachDB"],
        "scope": "project",
        "confidence": 0.9,
    }
    said = [turn for turn in turns if DECISION in turn.get("user", "") and not turn.get("context_only")]
    return json.dumps({"facts": [fact | {"turn": turn["turn"]} for turn in said]})


def learned(cli):
    status = cli.json("status")
    return status["facts"] and not status["pending"]


def test_the_fifth_episode_makes_a_fact_that_its_entity_recalls(pi, cli, project):
    pi.model.side = extract
    window = pi.rpc()
    for prompt in [DECISION, *CHORES[:3]]:
        window.prompt(prompt)
    stored_episodes(project, 4)
    assert pi.model.side_requests == []
    window.prompt(CHORES[3])
    wait_for(lambda: learned(cli), "a fact")
    window.quit()

    assert "ledger service" in cli.run("graph", "CockroachDB").stdout
    entries = map(json.loads, pi.session_files()[0].read_text().splitlines())
    assert [entry["kind"] for entry in entries if entry["type"] == "usage"] == ["pi-lore"]
    pi.print("Tell me about CockroachDB")
    assert "The ledger service keeps its balances" in pi.model.requests[-1].blocks[0]


def test_a_rate_limit_moves_to_the_next_model_and_leaves_the_foreground_alone(pi, cli):
    pi.configure("[learning]\nevery = 1")
    limited = Answer(status=429, headers={"Retry-After": "3600"})
    pi.model.side = lambda request: limited if request.model == "m1" else extract(request)
    window = pi.rpc()
    window.prompt(DECISION)
    wait_for(lambda: learned(cli), "a fact")

    assert [request.model for request in pi.model.side_requests] == ["m1", "m2"]
    assert window.send("get_state")["model"]["id"] == "m1"


@pytest.mark.parametrize("leave", ["new", "fork", "reload", "quit"])
def test_leaving_a_session_during_a_slow_consolidation_loses_nothing(pi, cli, project, tmp_path, leave):
    pi.configure("[learning]\nevery = 1")
    (tmp_path / "reload.ts").write_text(
        'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });'
    )
    pi.model.side = lambda request: Answer(hold=threading.Event())
    window = pi.rpc("-e", tmp_path / "reload.ts")
    window.prompt(DECISION)
    wait_for(lambda: pi.model.side_requests, "consolidation to start")
    pi.model.side = extract

    if leave == "new":
        window.send("new_session")
    elif leave == "fork":
        window.send("fork", entryId=window.send("get_fork_messages")["messages"][0]["entryId"])
    elif leave == "reload":
        window.slash("/again")
    else:
        window.quit()
        window = pi.rpc()
    window.prompt(CHORES[0])

    wait_for(lambda: learned(cli), "the fact")
    assert [episode.prompt for episode in stored_episodes(project, 2)] == [DECISION, CHORES[0]]
    assert window.errors == []


def test_consolidate_starts_a_headless_pi_that_leaves_no_trace(pi, cli):
    pi.configure("[learning]\nenabled = false")
    pi.model.side = extract
    cli.run("setup")
    pi.print(DECISION)
    wait_for(lambda: cli.json("status")["pending"], "the episode")
    cli.run("consolidate", env=pi.env)

    status = cli.json("status")
    assert (status["episodes"], status["facts"], status["pending"]) == (1, 1, 0)
    assert len(pi.session_files()) == 1

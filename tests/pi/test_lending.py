"""The bridge lends Pi's model."""

import json

from tests.support.lore import wait_for
from tests.support.model import text_of

DECISION = "We decided that the ledger service keeps its balances in CockroachDB."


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


def test_a_lent_call_counts_in_pis_own_usage_and_stays_out_of_the_conversation(pi, cli):
    pi.configure("[learning]\nevery = 1")
    pi.model.side = extract
    window = pi.rpc()
    window.prompt(DECISION)
    wait_for(lambda: learned(cli), "a fact")

    entries = map(json.loads, pi.session_files()[0].read_text().splitlines())
    assert [(entry["kind"], entry["model"]) for entry in entries if entry["type"] == "usage"] == [("pi-lore", "m1")]
    assert "confidence" not in json.dumps(window.send("get_messages"))

"""Models that are called directly, through the real litellm."""

import os

import pytest
from pi_lore.core.errors import LoreError

from tests.support.learning import Lender, answer, fact, facts, pending, turn

DECISION = "We decided to keep orders in Postgres."
OPENAI = "https://api.openai.com/v1/chat/completions"
ANTHROPIC = "https://api.anthropic.com/v1/messages"
KEYS = {"OPENAI_API_KEY": "key-of-openai", "WORK_KEY": "key-of-anthropic"}
COMPLETION = {
    "id": "1",
    "object": "chat.completion",
    "created": 0,
    "model": "gpt-4o-mini",
    "choices": [
        {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": answer(fact(DECISION, "Postgres"))},
        }
    ],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
}


def test_a_429_from_the_first_model_ends_with_facts_from_the_next(lore, respx_mock):
    first = '{ model = "anthropic/claude-haiku-4-5", api_key_env = "WORK_KEY" }'
    lore.configure(f'[learning]\nbatch_tokens = 500\nlitellm = [{first}, "openai/gpt-4o-mini"]')
    error = {"type": "error", "error": {"type": "rate_limit_error", "message": "slow down, key-of-anthropic"}}
    limited = respx_mock.post(ANTHROPIC).respond(429, headers={"retry-after": "600"}, json=error)
    answering = respx_mock.post(OPENAI).respond(json=COMPLETION)
    turn(lore, DECISION)
    for _ in range(3):
        turn(lore, "Explain this. " + "word " * 500, "reply " * 500)

    reply = lore.run("consolidate", {"env": KEYS})

    assert [kept.value for kept in facts(lore)] == ["Postgres"]
    assert (limited.call_count, answering.call_count) == (1, reply.expected_calls)
    assert reply.expected_calls > 1 and reply.usage.cost > 0
    assert limited.calls[0].request.headers["x-api-key"] == KEYS["WORK_KEY"]
    assert answering.calls[0].request.headers["authorization"] == "Bearer key-of-openai"
    assert "OPENAI_API_KEY" not in os.environ
    stored = b"".join(path.read_bytes() for path in lore.store.paths.home.rglob("*") if path.is_file())
    assert b"slow down" in stored and b"key-of-" not in stored


def test_litellm_follows_pis_models_with_the_key_of_that_pi(lore, respx_mock):
    lore.configure('[learning]\nlitellm = ["openai/gpt-4o-mini"]')
    respx_mock.post(OPENAI, headers={"authorization": "Bearer key-of-openai"}).respond(json=COMPLETION)
    lender = Lender(lore, lambda job: {"stop_reason": "error", "error": "401: bad token"}, env=KEYS)
    turn(lore, DECISION)
    lore.run("consolidate")
    assert (len(lender.jobs), len(facts(lore))) == (1, 1)


def test_a_key_alone_sends_nothing_and_a_named_model_without_one_says_which(lore, respx_mock):
    turn(lore, DECISION)
    assert lore.run("consolidate", {"env": KEYS}).usage.calls == 0
    with pytest.raises(LoreError, match="MISTRAL_API_KEY"):
        lore.run("consolidate", {"env": KEYS}, model=["mistral/mistral-small"])
    assert (respx_mock.calls.call_count, pending(lore)) == (0, 1)


def test_a_rejected_key_is_an_error_and_never_nothing_found(lore, respx_mock):
    refused = respx_mock.post(OPENAI).respond(401, json={"error": {"message": "Incorrect API key"}})
    turn(lore, DECISION)
    with pytest.raises(LoreError, match="login"):
        lore.run("consolidate", {"env": KEYS}, model=["openai/gpt-4o-mini"])
    assert (refused.call_count, pending(lore), facts(lore)) == (1, 1, [])

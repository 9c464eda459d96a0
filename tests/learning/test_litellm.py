"""Models that are called directly, through the real litellm."""

import os

import pytest
from pi_lore.consolidation.models.through_litellm import DirectModel
from pi_lore.core.errors import LoreError
from pi_lore.core.settings.learning import LitellmModel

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


@pytest.mark.respx(assert_all_called=False)
@pytest.mark.parametrize(
    ("name", "advice"),
    [("lm_studio/qwen", "LM_STUDIO_API_BASE"), ("command-a-03-2025", "provider/id")],
)
def test_a_name_that_gives_no_address_sends_nothing(lore, respx_mock, name, advice):
    """litellm would send the first to OpenAI, and the OpenAI key to Cohere."""
    anywhere = respx_mock.route().respond(json=COMPLETION)
    turn(lore, DECISION)
    with pytest.raises(LoreError, match=advice):
        lore.run("consolidate", {"env": KEYS}, model=[name])
    assert anywhere.call_count == 0


def test_a_bare_name_goes_to_the_provider_whose_key_is_used(lore, respx_mock):
    lore.configure('[learning]\nlitellm = [{ model = "command-a-03-2025", api_base = "https://llm.example/v1" }]')
    respx_mock.post("https://llm.example/v1/chat/completions").respond(json=COMPLETION)
    turn(lore, DECISION)
    assert lore.run("consolidate", {"env": KEYS}).changes == {"added": 1}


def test_a_provider_that_only_pi_knows_goes_through_pi_though_its_key_is_set(lore, respx_mock):
    lender = Lender(lore)
    turn(lore, DECISION)
    lore.run("consolidate", {"env": {"ACME_API_KEY": "k"}}, model=["acme/big"])
    assert lender.asked == ["acme/big"]


def test_the_daemons_own_key_goes_only_to_an_address_in_the_config(lore, respx_mock, monkeypatch):
    """The address that belongs to it may have been in the environment of a Pi that has closed."""
    monkeypatch.setenv("WORK_KEY", "key-of-work")
    turn(lore, DECISION)
    lore.configure('[learning]\nlitellm = [{ model = "openai/x", api_key_env = "WORK_KEY" }]')
    assert lore.run("consolidate").usage.calls == 0

    respx_mock.post("https://llm.example/chat/completions").respond(json=COMPLETION)
    lore.configure(
        '[learning]\nlitellm = [{ model = "openai/x", api_key_env = "WORK_KEY", api_base = "https://llm.example" }]'
    )
    assert lore.run("consolidate").usage.calls == 1


def test_a_listed_price_is_in_the_estimate_and_stops_a_call_that_would_pass_the_cap(lore, respx_mock):
    answering = respx_mock.post(OPENAI).respond(json=COMPLETION)
    settings = '[learning]\nlitellm = ["openai/gpt-4o-mini"]\ndaily_cost = {:f}'
    lore.configure(settings.format(2))
    turn(lore, DECISION)
    expected = lore.run("consolidate", {"env": KEYS}, dry_run=True).expected_cost
    assert expected > 0

    lore.configure(settings.format(expected / 10))
    with pytest.raises(LoreError, match="daily_cost"):
        lore.run("consolidate", {"env": KEYS})
    assert not answering.called

    lore.configure(settings.format(2))
    lore.run("consolidate", {"env": KEYS})
    assert answering.called


def test_a_price_is_that_of_the_models_own_provider(lore):
    def price(name):
        return DirectModel(LitellmModel(model=name), {}, lore.store.settings.learning).route.price().input

    haiku = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
    assert price(f"bedrock/converse/{haiku}") == price(f"bedrock/{haiku}") > 0
    assert price("gpt-5") > price("github_copilot/gpt-5") == 0

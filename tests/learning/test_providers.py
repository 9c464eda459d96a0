"""What real litellm sends to providers, what is made of their answers, and which models may stand in for which."""

import time
from contextlib import closing, suppress

import pytest
from pi_lore.consolidation.ledger import SpendLedger
from pi_lore.consolidation.models.choice import ModelChoice
from pi_lore.consolidation.worker import Consolidator
from pi_lore.core.errors import LoreError
from pi_lore.memory.journal.learning import Ticket

from tests.support.learning import NOTHING, Lender, model, turn
from tests.support.providers import ERRORS, Providers

DECISION = "We decided to keep orders in Postgres."


@pytest.fixture
def providers(lore, respx_mock, monkeypatch):
    """Any other address is refused."""
    with closing(Providers()) as server:
        respx_mock.route(url__startswith=server.url).pass_through()
        monkeypatch.setenv("OLLAMA_API_BASE", server.url)  # litellm looks up prices there
        turn(lore, DECISION)
        yield server


def consolidate(lore, providers, name, **env):
    entry = f'{{ model = "{name}", api_base = "{providers.url}" }}'
    lore.configure(f"[learning]\nenabled = false\nretries = 0\nretry_seconds = 0\nlitellm = [{entry}]")
    return lore.run("consolidate", {"env": env}, all=True)


def test_errors_are_read_rightly(lore, providers):
    causes = {name: error[0] for name, error in ERRORS.items()} | {"filtered": "refusal", "truncating": "too long"}
    turn(lore, "Explain this. " + "Then explain the next part of it. " * 280)
    for name in causes:
        with suppress(LoreError):
            consolidate(lore, providers, f"{'groq' if 'groq' in name else 'openai'}/{name}")
    failures = lore.run("learning", limit=100).failures
    assert {each.model.partition("/")[2]: each.reason.partition(":")[0] for each in failures} == causes


def test_a_model_thinks_as_little_as_it_can_and_has_room_for_it(lore, providers):
    efforts = {"gpt-5": "minimal", "o3": "low", "gpt-5.1": "none", "gpt-4o-mini": None}
    for name in efforts:
        consolidate(lore, providers, f"openai/{name}")
    assert {name: body.get("reasoning_effort") for name, body in providers.bodies.items()} == efforts
    assert providers.bodies["o3"]["max_completion_tokens"] > 6000
    assert providers.bodies["gpt-4o-mini"]["max_tokens"] == 4000


def test_ollama_is_told_the_window_and_its_cost_is_not_made_up(lore, providers):
    reply = consolidate(lore, providers, "ollama_chat/qwen3")
    body = providers.bodies["qwen3"]
    assert (body["options"]["num_ctx"], body["think"]) == (16384, False)
    assert "at an unknown cost" in reply.describe_plan() and "cost unknown" in reply.render()


def test_a_key_is_found_under_the_names_that_litellm_reads(lore, providers):
    names = {
        "TOGETHER_API_KEY": "together_ai/a",
        "FIREWORKS_API_KEY": "fireworks_ai/b",
        "GOOGLE_API_KEY": "gemini/gemini-2.5-flash",
        "HF_TOKEN": "huggingface/c",
    }
    for name in names.values():
        consolidate(lore, providers, name, **{variable: variable for variable in names})
    assert [key.removeprefix("Bearer ") for key in providers.keys.values()] == list(names)


@pytest.mark.parametrize(
    ("first", "same", "others"),
    [
        ("anthropic/claude-sonnet-5", "anthropic/claude-haiku-4.5", ["openai/gpt-5", "anthropic-fan/claude-x"]),
        ("us.anthropic.claude-sonnet-5", "us.anthropic.claude-haiku-4-5", ["au.anthropic.claude-5", "us.meta.llama4"]),
        ("claude-sonnet-5", "claude-haiku-4.5", ["gpt-5.1", "glm-5", "claude-haiku-4.5:batch"]),
        ("muse-ember", "muse-spark-1.3", ["muse-spark-1.3-contributor", "muse-ember-contributor"]),
        ("gpt-5", "gpt-5.1-mini", ["gpt-5:batch", "gpt-5-image", "gpt-oss-safeguard-20b"]),
    ],
)
def test_a_fallback_keeps_to_the_vendor_and_region_and_costs_no_more_in_all(lore, first, same, others):
    prices = {first: (3, 15), same: (1, 5), f"{same}-wordy": (2, 60), f"{same}-unpriced": (0, 0)}
    prices |= dict.fromkeys(others, (2, 10))
    models = [model(f"acme/{name}", input_cost=cost[0], output_cost=cost[1]) for name, cost in prices.items()]
    lender = Lender(lore, lambda job: {"stop_reason": "error", "status": 404}, models)
    turn(lore, DECISION)
    with pytest.raises(LoreError, match="rejected"):
        lore.run("consolidate")
    assert [job["model"] for job in lender.jobs] == [first, same]


def test_a_fallback_is_not_sent_a_batch_that_it_would_cut(lore):
    lore.configure('[learning]\nenabled = false\nretries = 0\nallowed_models = ["ollama"]')
    models = [model("acme/big"), model("ollama/llama", url="")]
    lender = Lender(lore, lambda job: {"stop_reason": "error", "status": 404}, models)
    for part in "ab":
        turn(lore, f"Explain {part}. " + "Then explain the next part of it. " * 280)
    with pytest.raises(LoreError, match="does not fit a window of 4,096"):
        lore.run("consolidate")
    assert lender.asked == ["acme/big"]


def test_a_named_ollama_model_is_pis_unless_litellm_was_given_its_address(lore, providers):
    lore.configure("[learning]\nenabled = false")
    lender = Lender(lore, models=[model("ollama/qwen3", url=providers.url)])
    lore.run("consolidate", model=["ollama/qwen3"])
    assert (set(lender.asked), providers.bodies) == ({"ollama/qwen3"}, {})

    def route_for(name, **env):
        (route,) = ModelChoice(lore.store, env, [name]).routes(Ticket(0, "", lore.call().project.id))
        return "Pi" if route.context_window else "litellm"

    assert route_for("ollama/qwen3") == "Pi"
    assert route_for("ollama/qwen3", OLLAMA_API_BASE=providers.url) == route_for("ollama/other") == "litellm"


def test_a_monthly_limit_rests_a_model_for_a_day_or_until_it_answers_consolidate(lore):
    lore.configure("[learning]\nevery = 1")
    lender = Lender(lore, lambda job: {"stop_reason": "error", "status": 429, "error": ERRORS["monthly"][2]})
    resting = lore.store.part(SpendLedger).resting
    turn(lore, DECISION)
    lore.store.part(Consolidator).drain()
    assert len(lender.jobs) == 1 and resting["acme/big"] > time.time() + 23 * 3600
    lender.respond = lambda job: NOTHING
    lore.run("consolidate")
    assert resting == {}

"""What real Pi sends to providers for a learning call, and what is made of their answers."""

import base64
import json
from contextlib import closing

import pytest

from tests.support.lore import wait_for
from tests.support.providers import ERRORS, Providers

DECISION = "We decided to keep orders in Postgres."
SETTINGS = "[learning]\nenabled = false\nretries = 0\nretry_seconds = 0"
PRICE = {"input": 5000, "output": 5000, "cacheRead": 0, "cacheWrite": 0}


@pytest.fixture
def providers(pi):
    pi.configure(SETTINGS)
    with closing(Providers()) as server:
        yield server


def add_provider(pi, name, **fields):
    path = pi.agent_dir / "models.json"
    path.write_text(json.dumps({"providers": json.loads(path.read_text())["providers"] | {name: fields}}))


def test_each_model_gets_a_request_that_suits_it_and_its_errors_are_read_rightly(pi, cli, providers):
    answering = [
        {"id": "thinker", "reasoning": True, "thinkingLevelMap": {"off": None, "minimal": None}},
        {"id": "optional", "reasoning": True},
        {"id": "4k", "contextWindow": 4096},
        {"id": "8k", "contextWindow": 8192},
    ]
    causes = {name: error[0] for name, error in ERRORS.items()} | {"filtered": "refusal"}
    openai = {"baseUrl": providers.url, "api": "openai-completions", "apiKey": "x"}
    add_provider(pi, "acme", **openai, models=[*answering, *({"id": name} for name in causes)])
    add_provider(pi, "ollama", **openai, models=[{"id": "llama"}])
    add_provider(pi, "claude", **openai | {"api": "anthropic-messages"}, models=[{"id": "declining"}])
    window = pi.rpc()
    window.prompt(DECISION)
    wait_for(lambda: cli.json("status")["episodes"])

    pi.configure(f'{SETTINGS}\nmodel = "ollama/llama"')
    assert "cost unknown" in window.slash("/memory-consolidate --all")
    for model in answering:
        assert "cost unknown" in window.slash(f"/memory-consolidate --all --model acme/{model['id']}")
    for name in [*(f"acme/{name}" for name in causes), "claude/declining"]:
        window.slash(f"/memory-consolidate --all --model {name}")

    sent = providers.bodies
    limits = {name: body.get("max_completion_tokens") or body["max_tokens"] for name, body in sent.items()}
    assert (sent["thinker"]["reasoning_effort"], sent["optional"].get("reasoning_effort")) == ("low", None)
    assert limits["thinker"] > 6000
    assert [limits[name] for name in ("optional", "4k", "8k", "llama")] == [4000, 1365, 2730, 1365]
    assert "cache_control" not in json.dumps(sent["declining"])
    failures = cli.json("learning", "--limit", 100)["failures"]
    read = {each["model"].partition("/")[2]: each["reason"].partition(":")[0] for each in failures}
    assert read == causes | {"declining": "refusal"}


def test_a_call_on_a_codex_subscription_lets_pi_exit_and_leaves_the_dollar_cap_alone(pi, cli, providers):
    claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_account_id": "dummy"}})
    token = f"x.{base64.b64encode(claims.encode()).decode()}.x"
    login = {"type": "oauth", "access": token, "refresh": "dummy", "expires": 2**45, "accountId": "dummy"}
    (pi.agent_dir / "auth.json").write_text(json.dumps({"openai-codex": login}))
    models = [{"id": "dear", "api": "openai-codex-responses", "cost": PRICE}]
    add_provider(pi, "openai-codex", baseUrl=providers.url, models=models)

    pi.print(DECISION, *["/memory-consolidate --all --model openai-codex/dear"] * 2)

    assert "prompt_cache_key" not in providers.bodies["codex"]
    (spend,) = cli.json("spend")["today"]
    assert (spend["calls"], spend["failed_calls"], spend["unpriced_calls"], spend["cost"]) == (2, 0, 2, 0)

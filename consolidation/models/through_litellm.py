"""Calling a model directly. Keys come from a client's environment and are passed along with each call."""

import importlib
import os
import queue
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...core.api.bridge import ModelUsage
from ...core.settings.learning import LearningSettings, LitellmModel
from ...memory.litellm_loader import SELF_HOSTED, load_litellm
from ...memory.locality import runs_locally
from ..prompt import Prompt
from .route import (
    Cancelled,
    Cause,
    LeaseLostError,
    ModelOutput,
    Price,
    Route,
    failure_from,
    output_limit,
    usable_window,
)

_POLL_SECONDS = 0.1
_PROVIDER_OF_BARE_NAME = {"claude": "anthropic", "gemini": "gemini"} | dict.fromkeys(
    ("gpt", "o1", "o3", "o4"), "openai"
)
_OLLAMA = ("ollama", "ollama_chat")
_ON_LOCALHOST = (*_OLLAMA, "llamafile")
_OWN_LOGIN = ("bedrock", "vertex_ai", "sagemaker")
_CLOUD_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "aws_access_key_id",
    "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
    "AWS_SESSION_TOKEN": "aws_session_token",
    "AWS_PROFILE": "aws_profile_name",
    "AWS_REGION": "aws_region_name",
    "GOOGLE_APPLICATION_CREDENTIALS": "vertex_credentials",
}
# litellm's list of key names lacks these, which it reads only in the middle of a call, from the daemon's environment.
_UNLISTED_KEYS = {
    "cohere": "CO_API_KEY",
    "fireworks_ai": "FIREWORKS_API_KEY",
    "gemini": "GOOGLE_API_KEY",
    "huggingface": "HF_TOKEN",
    "perplexity": "PERPLEXITYAI_API_KEY",
}
_CAUSES_BY_CLASS: dict[str, Cause] = {
    "ContextWindowExceededError": "too long",
    "ContentPolicyViolationError": "refusal",
    "AuthenticationError": "login",
    "Timeout": "timeout",
}
# Overflow at xAI, Copilot, Groq, Kimi, Qwen and z.ai, which litellm takes for any bad request.
_OVERFLOW = re.compile(
    r"maximum prompt length|exceeds the limit of \d|reduce the length|model token limit|range of input length"
    r"|prompt (?:too long|exceeds max length)",
    re.IGNORECASE,
)
_WINDOW_STEP = 8192


@dataclass(frozen=True)
class DirectModel:
    config: LitellmModel
    env: Mapping[str, str] = field(repr=False)
    settings: LearningSettings
    may_be_pis: bool = False
    """It was named with `--model` and is not in the settings, so it may be one of Pi's."""

    @property
    def provider(self) -> str:
        """Empty when the name does not tell."""
        provider, slash, _ = self.config.model.partition("/")
        otherwise = "openai" if self.config.api_base else ""
        return provider if slash else _PROVIDER_OF_BARE_NAME.get(provider.partition("-")[0], otherwise)

    @property
    def key_variable(self) -> str:
        """The one that is set, or else the one to set. litellm is slow to import, so it is asked last."""
        usual = f"{self._prefix}_API_KEY"
        if self.config.api_key_env or self.env.get(usual) or self.provider in (*_ON_LOCALHOST, *_OWN_LOGIN):
            return self.config.api_key_env or usual
        keys = {name for name, value in self.env.items() if value and name.endswith(("_KEY", "_TOKEN"))}
        listed: tuple[str, ...] = load_litellm().utils._provider_api_key_env_vars(self.provider) if keys else ()
        return next((name for name in (*listed, _UNLISTED_KEYS.get(self.provider, "")) if name in keys), usual)

    @property
    def api_key(self) -> str | None:
        """The daemon's own copy serves only with an address in the config: a client may have had one beside the key."""
        named_in_settings = self.config.api_base and self.config.api_key_env and os.environ.get(self.config.api_key_env)
        return self.env.get(self.key_variable) or named_in_settings or None

    @property
    def api_base(self) -> str | None:
        return (
            self.config.api_base or self.env.get(f"{self._prefix}_API_BASE") or self.env.get(f"{self._prefix}_BASE_URL")
        )

    @property
    def obstacle(self) -> str:
        """Why it cannot be called, with the next step. Empty when it can."""
        if not self.provider:
            return "names no provider. Write it as provider/id."
        if self.provider in SELF_HOSTED and not self.api_base:
            return f"has no address. Set {self._prefix}_API_BASE, or `api_base` in `learning.litellm`."
        needs_no_key = self.api_base or self.provider in _ON_LOCALHOST or self.provider in _OWN_LOGIN
        if not self.api_key and (self.config.api_key_env or not needs_no_key):
            return f"has no key. Set {self.key_variable}."
        if self.may_be_pis and self.provider not in load_litellm().provider_list:
            return "litellm does not know its provider. `pi --list-models` shows Pi's names."
        return ""

    @property
    def is_usable(self) -> bool:
        return not (self.obstacle or self.defers_to_pi)

    @property
    def defers_to_pi(self) -> bool:
        """litellm would guess an address, while Pi may have the model at another. `ollama_chat` is litellm's own."""
        return (
            self.may_be_pis and self.provider in _ON_LOCALHOST and self.provider != "ollama_chat" and not self.api_base
        )

    @property
    def route(self) -> Route:
        is_local = runs_locally(self.provider, self.config.model, self.api_base)
        return Route(self.config.model, is_local, self._ask, self._window, Price() if is_local else self._price)

    @property
    def _window(self) -> int:
        """Zero for Ollama's own protocol, in which each call says how large a window it needs."""
        return 0 if self.provider in _OLLAMA else usable_window(self.provider, self.config.model, self.api_base)

    @property
    def _name(self) -> str:
        """For a bare name litellm would choose the provider, and send it the key of another."""
        return self.config.model if "/" in self.config.model else f"{self.provider}/{self.config.model}"

    @property
    def _prefix(self) -> str:
        return self.provider.removesuffix("_chat").upper()

    def _price(self) -> Price:
        listed = _providers_listing(self._name)
        read, written = (1e6 * (listed.get(f"{side}_cost_per_token") or 0) for side in ("input", "output"))
        thinks = bool(listed.get("supports_reasoning")) and _least_effort(self._name, listed) != "none"
        return Price(read, written, thinks)

    def _ask(self, prompt: Prompt, cancelled: Cancelled) -> ModelOutput:
        """The call gets a thread of its own, so that Ctrl-C and `stop` need not wait for it."""
        outcomes: queue.SimpleQueue[ModelOutput | Exception] = queue.SimpleQueue()
        threading.Thread(target=lambda: outcomes.put(self._attempt(prompt)), name="litellm", daemon=True).start()
        while not cancelled():
            try:
                outcome = outcomes.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        raise LeaseLostError

    def _attempt(self, prompt: Prompt) -> ModelOutput | Exception:
        try:
            return self._complete(prompt)
        except Exception as error:  # noqa: BLE001 (litellm's errors have no common base)
            headers: Any = getattr(error, "litellm_response_headers", None) or {}
            message = str(error).replace(self.api_key, "[key]") if self.api_key else str(error)
            classes: list[Cause | None] = [_CAUSES_BY_CLASS.get(each.__name__) for each in type(error).__mro__]
            known: Cause | None = "too long" if _OVERFLOW.search(message) else next(filter(None, classes), None)
            return failure_from(getattr(error, "status_code", None), message, headers.get("retry-after"), known)

    def _limits(self, prompt: Prompt) -> dict[str, object]:
        """How much it may read, think and write."""
        # For Ollama, litellm would ask a server. Any of its models may think.
        listed: Mapping[str, Any] = {} if self.provider in _OLLAMA else _listing(self._name)
        effort = _least_effort(self._name, listed)
        thinks = self.provider in _OLLAMA or bool(listed.get("supports_reasoning"))
        output = output_limit(prompt, self.settings.answer_tokens, self._window, thinks=thinks)
        limits: dict[str, object] = {"max_tokens": min(output, listed.get("max_output_tokens") or output)}
        if effort:
            limits["reasoning_effort"] = effort
        if self.provider in _OLLAMA:
            # Ollama reloads the model for each new size, so this is the same for all but an outsize request.
            needed = max(2 * self.settings.batch_tokens, prompt.tokens * 3 // 2) + self.settings.answer_tokens
            limits["num_ctx"] = -(-needed // _WINDOW_STEP) * _WINDOW_STEP
        return limits

    def _complete(self, prompt: Prompt) -> ModelOutput:
        own_login = self.provider in _OWN_LOGIN
        cloud = {option: self.env[name] for name, option in _CLOUD_VARIABLES.items() if own_login and name in self.env}
        response = load_litellm().completion(
            model=self._name,
            messages=[{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.text}],
            # Without a key here, litellm would take one from the daemon's own environment.
            api_key=self.api_key or (None if own_login else "none"),
            api_base=self.api_base,
            timeout=self.settings.timeout_seconds,
            max_retries=0,
            **self._limits(prompt),
            **cloud,
        )
        choice, usage = response.choices[0], getattr(response, "usage", None)
        spent = ModelUsage(
            input_tokens=getattr(usage, "prompt_tokens", 0),
            output_tokens=getattr(usage, "completion_tokens", 0),
            # Despite its name, this is where litellm documents the cost, which may be the provider's own figure.
            cost=getattr(response, "_hidden_params", {}).get("response_cost") or 0,
        )
        return ModelOutput(choice.message.content or "", choice.finish_reason or "stop", spent)


def _listing(name: str) -> Mapping[str, Any]:
    """What litellm's table says of a model. Empty for one that is not in it."""
    table: dict[str, dict[str, Any]] = load_litellm().model_cost
    return table.get(name) or table.get(name.partition("/")[2]) or {}


def _providers_listing(name: str) -> Mapping[str, Any]:
    """Only this provider's entry has its price. A name may have a route in the middle, as `bedrock/converse/…` has."""
    table: dict[str, dict[str, Any]] = load_litellm().model_cost
    provider, *parts = name.split("/")
    models = ["/".join(parts[first:]) for first in range(len(parts))]
    entries = (table.get(key, {}) for model in models for key in (f"{provider}/{model}", model))
    own = [entry for entry in entries if entry.get("litellm_provider", "").startswith(provider)]
    return own[0] if own else {}


def _least_effort(name: str, listed: Mapping[str, Any]) -> str | None:
    """None where no level is known to be accepted, since a wrong one has every call rejected."""
    provider, _, model = name.partition("/")
    if "gpt-oss" in model:
        return "low"  # it cannot stop thinking, and litellm lists no levels for most of its hosts
    if provider in _OLLAMA:
        return "none"
    if not listed.get("supports_reasoning"):
        return None
    capability = importlib.import_module("litellm.litellm_core_utils.reasoning_effort_capability")
    # A gateway's entry often lacks the levels that the vendor's own has.
    for entry in (listed, _listing(model.rpartition("/")[2])):
        if levels := capability.resolve_supported_reasoning_efforts(entry, deployment_is_mapped=True):
            return levels[0]
    # Where litellm turns "none" into the provider's own switch, it knows that there is one.
    sent = load_litellm().get_optional_params(model=model, custom_llm_provider=provider, reasoning_effort="none")
    return None if "reasoning_effort" in sent else "none"

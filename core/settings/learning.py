"""The `[learning]` table."""

from typing import cast

from pydantic import Field, field_validator

from .section import Section


class LitellmModel(Section):
    """Models that are called directly, through litellm, in order after Pi's. A name alone can stand for a table."""

    model: str = Field(min_length=1)
    """litellm's name for it, such as `openai/gpt-4o-mini` or `ollama_chat/llama3.2`."""
    api_base: str | None = None
    """The server's address, when it is not the provider's own."""
    api_key_env: str | None = None
    """The environment variable that holds the key. By default the provider's usual one, such as `OPENAI_API_KEY`."""


class LearningSettings(Section):
    """How facts are distilled from episodes, and what that may cost."""

    enabled: bool = True
    """Learn facts in the background. When off, no model is called, and `consolidate` still works."""
    every: int = Field(default=10, ge=1, le=200)
    """How many new episodes of a project start a batch."""
    model: str | None = None
    """A Pi model, as `provider/id`, to use in place of the active one. Name a cheap one."""
    allowed_models: list[str] | None = None
    """Pi models to fall back on, in order, as `provider/id` with `*` for any part. They may read episodes made with
    other providers. Unset: up to two of the same provider that are like it and no dearer. `[]`: none."""
    allow_local_to_hosted: bool = False
    """Let a hosted model read what was made with a local one: in blocks, through tools, to learn and to embed."""
    litellm: list[LitellmModel] = []
    """Models to try after Pi's, in order: names, or tables with `model`, `api_base` and `api_key_env`."""
    calls_per_hour: int = Field(default=30, ge=0)
    """The most background calls in any hour, failed ones included. `consolidate` is free of this cap."""
    daily_tokens: int = Field(default=500_000, ge=0)
    """No call starts that would pass this many tokens in a day. It holds for `consolidate` too."""
    daily_cost: float = Field(default=2.0, ge=0)
    """No call starts that is expected to pass this many US dollars in a day. It holds for `consolidate` too."""
    batch_tokens: int = Field(default=6000, ge=500, le=100_000)
    """The most conversation in one call. A longer turn is split."""
    answer_tokens: int = Field(default=4000, ge=100, le=32_000)
    """The longest answer. A model that has to think gets more. One that is cut off counts as a failure."""
    timeout_seconds: float = Field(default=120, gt=0, le=3600)
    """How long one call may take."""
    retries: int = Field(default=2, ge=0, le=10)
    """How often a batch with unusable answers is tried again, halved each time, before an episode that fails alone is
    parked. With 0 the whole batch is parked at once."""
    retry_seconds: float = Field(default=30, ge=0, le=3600)
    """The pause before a failed batch is tried again. It grows while an outage lasts."""

    @field_validator("litellm", mode="before")
    @classmethod
    def _names_alone(cls, models: object) -> object:
        listed = cast("list[object]", models) if isinstance(models, list) else [models]
        return [{"model": model} if isinstance(model, str) else model for model in listed]

    @field_validator("allowed_models", mode="before")
    @classmethod
    def _one_alone(cls, models: object) -> object:
        return [models] if isinstance(models, str) else models

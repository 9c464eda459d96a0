"""A way to ask one model, and the ways in which that fails."""

import email.utils
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...core.api.bridge import ModelUsage
from ...core.clock import DAY
from ...core.text import one_line, printable
from ...core.text.redact import mask_secrets
from ...memory.locality import runs_locally
from ..prompt import Prompt

Cause = Literal[
    "rate limit", "quota", "login", "unavailable", "rejected", "timeout", "too long", "refusal", "invalid answer"
]
Cancelled = Callable[[], bool]

_LONGEST_RETRY_AFTER = DAY
_LEAST_THINKING_TOKENS = 2048
# Output tokens for each input token. An answer is about a seventh as long as its request; the rest is a guess.
_ANSWER_SHARE = 1 / 7
_THINKING_SHARE = 1 / 4
_OLLAMA_PORT = 11434
_OLLAMA_DEFAULT_WINDOW = 4096
# Pi and litellm classify errors themselves. These are the distinctions that one of them does not make.
_OVER_A_MINUTES_TOKENS = re.compile(r"request too large", re.IGNORECASE)
_PER_MINUTE = re.compile(r"per.?min", re.IGNORECASE)
_QUOTA = re.compile(r"quota|billing|credit|balance|usage.?limit|monthly", re.IGNORECASE)
_MONTHLY = re.compile(r"monthly|per.?month", re.IGNORECASE)
_REFUSAL = re.compile(
    r"content.{0,12}(?:policy|filter|risk)|(?:inappropriate|sensitive) content|flagged", re.IGNORECASE
)
_LOGIN = re.compile(r"api.?key|authenticat|oauth|log ?in\b", re.IGNORECASE)


@dataclass(frozen=True)
class ModelOutput:
    text: str
    stop_reason: str
    usage: ModelUsage


class Price(NamedTuple):
    """Listed dollars for a million tokens; zero when there is no price."""

    input: float = 0
    output: float = 0
    always_thinks: bool = False

    @property
    def whole(self) -> float:
        """For a million input tokens and the output that they usually bring."""
        return max(self.input + (_ANSWER_SHARE + _THINKING_SHARE * self.always_thinks) * self.output, 0)


@dataclass(frozen=True)
class Route:
    name: str
    is_local: bool
    ask: Callable[[Prompt, Cancelled], ModelOutput]
    context_window: int = 0
    """Zero when unknown."""
    listed: Price | Callable[[], Price] = field(default_factory=Price)
    """A function where finding it takes seconds, as loading litellm does."""

    def price(self, *, at_once: bool = False) -> Price:
        if isinstance(self.listed, Price):
            return self.listed
        return Price() if at_once else self.listed()


def usable_window(provider: str, model: str, address: str | None, declared: int = 0) -> int:
    """Ollama's OpenAI endpoint takes no window size, and silently drops what does not fit the server's own."""
    is_ollama = provider == "ollama" or f":{_OLLAMA_PORT}/" in f"{address}/"
    if is_ollama and runs_locally(provider, model, address):
        return min(declared or _OLLAMA_DEFAULT_WINDOW, _OLLAMA_DEFAULT_WINDOW)
    return declared


def output_limit(prompt: Prompt, answer_tokens: int, window: int, *, thinks: bool) -> int:
    """Thinking counts as output, and grows with what there is to read."""
    wanted = answer_tokens + (_LEAST_THINKING_TOKENS + prompt.tokens if thinks else 0)
    return min(wanted, window // 3 or wanted)


class ModelError(Exception):
    def __init__(self, cause: Cause, detail: str, retry_after: float | None = None) -> None:
        super().__init__(f"{cause}: {one_line(mask_secrets(printable(detail[:4000])), 200)}")
        self.cause: Cause = cause
        self.retry_after = retry_after
        self.usage = ModelUsage()
        """What the provider says that the failed call used."""

    @property
    def blames_batch(self) -> bool:
        """Whether a smaller batch might succeed. Anything else is an outage."""
        return self.cause in ("timeout", "too long", "refusal", "invalid answer")


class LeaseLostError(Exception):
    """The Pi that had the job went away, or we were told to stop. The batch just waits again."""


def failure_from(
    status: int | None, message: str, retry_after: str | None, known: Cause | None, *, is_retryable: bool = True
) -> ModelError:
    """`known` and `is_retryable` are what Pi or litellm made of the error."""
    wait = _seconds(retry_after)
    cause: Cause
    if status == 413 or _OVER_A_MINUTES_TOKENS.search(message):
        cause = "too long"
    elif status == 429:
        # Groq and Google mention billing in a limit that is over within the minute.
        is_brief = _PER_MINUTE.search(message) or (wait is not None and wait <= 60)
        cause = "rate limit" if is_brief or (is_retryable and not _QUOTA.search(message)) else "quota"
    elif known:
        cause = known
    elif status and status >= 500:
        cause = "unavailable"
    elif status == 402 or _QUOTA.search(message):
        cause = "quota"
    elif _REFUSAL.search(message):
        cause = "refusal"
    elif status in (401, 403) or _LOGIN.search(message):
        cause = "login"
    else:
        cause = "rejected" if (status or 0) >= 400 or not is_retryable else "unavailable"
    if cause == "quota" and wait is None and _MONTHLY.search(message):
        wait = _LONGEST_RETRY_AFTER  # the day on which the provider's month ends is not known
    return ModelError(cause, message or f"status {status}", wait)


def _seconds(retry_after: str | None) -> float | None:
    """The header is a number of seconds or a date."""
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        date = email.utils.parsedate_tz(retry_after)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return None if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_RETRY_AFTER)

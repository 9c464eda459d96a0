"""Asking each model in turn until one gives a valid answer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from ...core.api.bridge import ModelUsage
from ...core.text import estimate_tokens
from ..answer import InvalidAnswerError, ModelAnswer, read_answer
from ..ledger import SpendLedger
from ..prompt import Prompt
from .route import Cancelled, LeaseLostError, ModelError, ModelOutput, Route

MAX_MODELS_PER_TRY = 4
_CALLS_TO_THE_LAST_MODEL = 3
_LONGEST_WAIT_SECONDS = 60
_POLL_SECONDS = 0.1
_ANSWERS_KEPT = 16
_MOST_OF_A_WINDOW = 0.75
_USUAL_WINDOWS = (2048, 4096, 8192, 16384, 32768)
# How long a model is left alone when it named no time itself.
_REST_SECONDS = {"quota": 900, "login": 300, "rejected": 300, "rate limit": 30}


class ChainFailedError(Exception):
    def __init__(self, failures: list[tuple[str, ModelError]]) -> None:
        super().__init__("; ".join(f"{name}: {failure}" for name, failure in failures))
        self.blames_batch = any(failure.blames_batch for _, failure in failures)
        self.cause = failures[0][1].cause


class AllRestingError(Exception):
    """Every model has asked for a pause, so no call was made."""

    def __init__(self, until: float) -> None:
        self.until = until


@dataclass
class Chain:
    ledger: SpendLedger
    automatic: bool
    cancelled: Cancelled
    resting: dict[str, float] = field(default_factory=dict[str, float])
    """By model, the time before which it is not asked."""
    answered: dict[Prompt, tuple[str, ModelAnswer]] = field(default_factory=dict[Prompt, tuple[str, ModelAnswer]])
    """The calls of an unfinished batch, so that a cap or an outage between them does not have them paid for twice."""

    def awake(self, routes: Sequence[Route]) -> list[Route]:
        awake = [route for route in routes if self.resting.get(route.name, 0) <= time.time()]
        if not awake:
            raise AllRestingError(min(self.resting[route.name] for route in routes))
        return awake[:MAX_MODELS_PER_TRY]

    def ask(
        self, routes: Sequence[Route], prompt: Prompt, on_failure: Callable[[str, ModelError], None]
    ) -> tuple[str, ModelAnswer]:
        """The first valid answer and who gave it. Only the last model is waited for; before it, moving on is faster."""
        if prompt in self.answered:
            return self.answered[prompt]
        failures: list[tuple[str, ModelError]] = []
        for route in routes:
            retrying = Retrying(
                retry=retry_if_exception(_is_worth_waiting_for),
                stop=stop_after_attempt(_CALLS_TO_THE_LAST_MODEL if route is routes[-1] else 1),
                wait=self._pause,
                sleep=self._sleep,
                reraise=True,
            )
            try:
                answer = retrying(self._call, route, prompt, on_failure)
            except ModelError as failure:
                failures.append((route.name, failure))
            else:
                self.answered = dict([*self.answered.items(), (prompt, (route.name, answer))][-_ANSWERS_KEPT:])
                return route.name, answer
        raise ChainFailedError(failures)

    def _call(self, route: Route, prompt: Prompt, on_failure: Callable[[str, ModelError], None]) -> ModelAnswer:
        if self.cancelled():
            raise LeaseLostError
        if route.context_window and prompt.tokens > _MOST_OF_A_WINDOW * route.context_window:
            # The batch was sized for an earlier model of the chain, and this one might cut it without a word.
            unfit = ModelError("too long", f"the batch does not fit a window of {route.context_window:,} tokens")
            on_failure(route.name, unfit)
            raise unfit
        price = route.price()
        estimate = ModelUsage(input_tokens=prompt.tokens, cost=prompt.tokens * price.input / 1e6)
        expected = prompt.tokens * price.whole / 1e6
        call_id = self.ledger.open_call(
            route.name, prompt.tokens, automatic=self.automatic, cost=estimate.cost, expected_cost=expected
        )
        usage: ModelUsage | None = None
        try:
            completion = route.ask(prompt, self.cancelled)
            usage = _usage(completion, prompt)
            if route.is_local and _was_truncated(prompt, completion.usage.input_tokens):
                raise ModelError("too long", f"the server read only {usage.input_tokens:,} tokens. Raise its window")
            answer = _validated(completion, prompt)
        except ModelError as failure:
            billed = usage or (estimate if failure.cause == "timeout" else failure.usage)
            self.ledger.close_call(call_id, billed, failed=True)
            rest = _REST_SECONDS.get(failure.cause, 0) if failure.retry_after is None else failure.retry_after
            self.resting[route.name] = time.time() + rest
            on_failure(route.name, failure)
            raise
        self.ledger.close_call(call_id, usage, failed=False)
        for resting in (self.resting, self.ledger.resting):
            resting.pop(route.name, None)
        return answer

    def _pause(self, state: RetryCallState) -> float:
        failure = state.outcome.exception() if state.outcome else None
        if isinstance(failure, ModelError) and failure.retry_after is not None:
            return failure.retry_after
        return min(2.0**state.attempt_number, self.ledger.store.settings.learning.retry_seconds)

    def _sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.cancelled() and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))


def _is_worth_waiting_for(failure: BaseException) -> bool:
    return (
        isinstance(failure, ModelError)
        and failure.cause in ("rate limit", "unavailable")
        and (failure.retry_after or 0) <= _LONGEST_WAIT_SECONDS
    )


def _usage(completion: ModelOutput, prompt: Prompt) -> ModelUsage:
    """Estimated where a server reports nothing, so that the token cap holds there too."""
    return ModelUsage(
        input_tokens=completion.usage.input_tokens or prompt.tokens,
        output_tokens=completion.usage.output_tokens or estimate_tokens(completion.text),
        cost=completion.usage.cost,
    )


def _was_truncated(prompt: Prompt, tokens_read: int) -> bool:
    """The only sign that a server cut the request is that it counts a window's worth, and less than was sent."""
    return tokens_read < prompt.tokens and any(abs(tokens_read - window) <= 4 for window in _USUAL_WINDOWS)


def _validated(completion: ModelOutput, prompt: Prompt) -> ModelAnswer:
    if completion.stop_reason in ("content_filter", "refusal"):
        raise ModelError("refusal", "the model declined to answer")
    if completion.stop_reason == "length":
        raise ModelError("invalid answer", "it was cut off at `learning.answer_tokens`")
    try:
        return read_answer(completion.text, prompt.expects)
    except InvalidAnswerError as error:
        raise ModelError("invalid answer", str(error)) from None

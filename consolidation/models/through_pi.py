"""Borrowing a model from a connected Pi, with whatever login it has."""

import queue
import re
import time
import uuid
from functools import partial

from ...core.api.base import Done, PiModel
from ...core.api.bridge import ModelJob, ModelResult
from ...core.bridges import Bridge
from ...memory.call import Call
from ...memory.locality import is_local
from ...memory.store import Part, Store
from ..prompt import Prompt
from .route import (
    Cancelled,
    Cause,
    LeaseLostError,
    ModelError,
    ModelOutput,
    Price,
    Route,
    failure_from,
    output_limit,
    usable_window,
)

_POLL_SECONDS = 0.1
# The bridge enforces the timeout. This is for one that has frozen.
_GRACE_SECONDS = 10


def name_of(model: PiModel) -> str:
    return f"{model.provider}/{model.id}"


def listed_price(model: PiModel) -> Price:
    return Price(model.input_cost, model.output_cost, model.always_thinks)


def _window(model: PiModel) -> int:
    return usable_window(model.provider, model.id, model.base_url, model.context_window)


def _failure(result: ModelResult) -> ModelError:
    message, status = result.error or "", result.status
    # Pi before 1.6.1 gives the status only at the start of the message.
    if status is None and (leading := re.match(r"\D{0,30}([45]\d\d)\b", message)):
        status = int(leading[1])
    known: Cause | None = None
    if result.is_overflow:
        known, message = "too long", message or "the request filled the model's window"
    elif result.raw_stop_reason not in (None, "failed", "cancelled") and not result.is_retryable:
        known = "refusal"  # the model took the request, and stopped for a reason that would come up again
    failure = failure_from(status, message, result.retry_after, known, is_retryable=result.is_retryable)
    failure.usage = result.usage
    return failure


class Leases(Part):
    """The jobs that are out with a bridge."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._waiting: dict[str, queue.SimpleQueue[ModelResult]] = {}
        self._unanswered: dict[str, tuple[Bridge, float]] = {}
        """By job, who has it and when its answer is due. A bridge answers every job, even one that was given up."""

    def route(self, bridge: Bridge, model: PiModel) -> Route:
        ask = partial(self._ask, bridge, model)
        price = Price() if model.subscription else listed_price(model)
        return Route(name_of(model), is_local(model), ask, _window(model), price)

    def is_silent(self, bridge: Bridge) -> bool:
        """Whether it owes an answer. Jobs would pile up in a suspended Pi, and all be paid for when it resumes."""
        return any(holder is bridge and due < time.monotonic() for holder, due in list(self._unanswered.values()))

    def deliver(self, result: ModelResult) -> None:
        """A result whose lease is over is dropped: its batch is already waiting again."""
        self._unanswered.pop(result.id, None)
        if waiting := self._waiting.get(result.id):
            waiting.put(result)
        else:
            self.store.bridges.changed()

    def _ask(self, bridge: Bridge, model: PiModel, prompt: Prompt, cancelled: Cancelled) -> ModelOutput:
        settings = self.store.settings.learning
        job = ModelJob(
            id=uuid.uuid4().hex,
            provider=model.provider,
            model=model.id,
            system=prompt.system,
            prompt=prompt.text,
            max_tokens=output_limit(prompt, settings.answer_tokens, _window(model), thinks=model.always_thinks),
            timeout_seconds=settings.timeout_seconds,
        )
        self._waiting[job.id] = queue.SimpleQueue()
        deadline = time.monotonic() + job.timeout_seconds + _GRACE_SECONDS
        self._forget_closed_bridges()
        self._unanswered[job.id] = (bridge, deadline)
        try:
            bridge.send({"job": job.model_dump()})
            result = self._await(job, bridge, deadline, cancelled)
        finally:
            del self._waiting[job.id]
        if result.stop_reason == "aborted":
            raise LeaseLostError
        if result.stop_reason == "timeout":
            raise ModelError("timeout", f"no answer in {job.timeout_seconds:g} s")
        if result.error or result.stop_reason == "error" or result.is_overflow:
            raise _failure(result)
        return ModelOutput(result.text, result.stop_reason, result.usage)

    def _forget_closed_bridges(self) -> None:
        for job_id, (bridge, _) in list(self._unanswered.items()):
            if bridge.gone.is_set():
                self._unanswered.pop(job_id, None)

    def _await(self, job: ModelJob, bridge: Bridge, deadline: float, cancelled: Cancelled) -> ModelResult:
        while True:
            try:
                return self._waiting[job.id].get(timeout=_POLL_SECONDS)
            except queue.Empty:
                # A suspended Pi or a sleeping laptop misses the deadline through no fault of the batch.
                if bridge.gone.is_set() or cancelled() or time.monotonic() > deadline:
                    raise LeaseLostError from None


def model_result(call: Call, request: ModelResult) -> Done:
    call.store.part(Leases).deliver(request)
    return Done()

"""Borrowing a model from a connected Pi, with whatever login it has."""

import queue
import time
import uuid
from functools import partial

from ...core.api.base import Done
from ...core.api.bridge import ModelJob, ModelResult, PiModel
from ...core.bridges import Bridge
from ...memory.call import Call
from ...memory.store import Part, Store
from ..prompt import Prompt
from .route import (
    LOCAL_PROVIDERS,
    Cancelled,
    Completion,
    LeaseLostError,
    ModelError,
    Route,
    failure_from,
    is_local_address,
)

_POLL_SECONDS = 0.1
# The bridge enforces the timeout. This is for one that has frozen.
_GRACE_SECONDS = 10


def name_of(model: PiModel) -> str:
    return f"{model.provider}/{model.id}"


def is_local(model: PiModel) -> bool:
    return is_local_address(model.base_url) if model.base_url else model.provider in LOCAL_PROVIDERS


class Leases(Part):
    """The jobs that are out with a bridge."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._waiting: dict[str, queue.SimpleQueue[ModelResult]] = {}

    def route(self, bridge: Bridge, model: PiModel) -> Route:
        return Route(name_of(model), is_local(model), partial(self._ask, bridge, model), model.context_window)

    def deliver(self, result: ModelResult) -> None:
        """A result whose lease is over is dropped: its batch is already waiting again."""
        if waiting := self._waiting.get(result.id):
            waiting.put(result)

    def _ask(self, bridge: Bridge, model: PiModel, prompt: Prompt, cancelled: Cancelled) -> Completion:
        settings = self.store.settings.learning
        job = ModelJob(
            id=uuid.uuid4().hex,
            provider=model.provider,
            model=model.id,
            system=prompt.system,
            prompt=prompt.text,
            max_tokens=min(settings.answer_tokens, model.context_window // 3 or settings.answer_tokens),
            timeout_seconds=settings.timeout_seconds,
        )
        self._waiting[job.id] = queue.SimpleQueue()
        try:
            sent_at = time.monotonic()
            bridge.send({"job": job.model_dump()})
            result = self._await(job, bridge, cancelled)
        finally:
            del self._waiting[job.id]
        if result.stop_reason == "aborted":
            if time.monotonic() - sent_at < job.timeout_seconds:
                raise LeaseLostError
            raise ModelError("timeout", f"no answer in {job.timeout_seconds:g} s")
        if result.error or result.stop_reason == "error":
            raise failure_from(result.status, result.error or "", result.retry_after)
        return Completion(result.text, result.stop_reason, result.usage)

    def _await(self, job: ModelJob, bridge: Bridge, cancelled: Cancelled) -> ModelResult:
        deadline = time.monotonic() + job.timeout_seconds + _GRACE_SECONDS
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

"""`consolidate`: learning on request, with or without an open Pi."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager

from ..core.api.learning import Consolidate, Consolidated, total_usage
from ..core.errors import BadInputError, LoreError, UnavailableError
from ..core.records.episode import Episode
from ..core.text import plural
from ..memory.call import Call
from ..memory.journal.learning import Ticket
from ..memory.locality import note_local_providers
from .announcements import Announcements
from .batches import group_tickets
from .estimate import estimate, tickets_for
from .learner import Learner
from .ledger import CapReachedError, SpendLedger
from .models.chain import AllRestingError, Chain, ChainFailedError
from .models.choice import ModelChoice
from .models.headless import headless_pi
from .models.route import LeaseLostError, Route
from .worker import Consolidator

# Enough to halve a full batch down to the one episode at fault, and to park it.
_FAILED_BATCHES_IN_A_ROW = 8
_LABEL = "Consolidating"
_RESUME = "What was learned is kept; run `consolidate` again to go on."


def consolidate(call: Call, request: Consolidate) -> Consolidated:
    if call.is_excluded:
        raise BadInputError("This folder is listed in `exclude`, so nothing in it is sent to a model.")
    if not all(name.strip() for name in request.model):
        raise BadInputError("--model needs a name such as openai/gpt-4o-mini.")
    if request.all and request.is_for_unread:
        raise BadInputError("--all reads everything again. Leave it out to use --unread, --turns or --cost.")
    note_local_providers(call.store)
    if request.dry_run:
        return _plan(call, request, _unqueued(call, request))
    call.store.part(SpendLedger).use_zone(call.caller.timezone)
    with _alone(call):
        extra = _unqueued(call, request)
        plan = _plan(call, request, extra)
        if not plan.episodes:
            return plan
        call.say(" ".join([plan.describe_plan(), *plan.notes]))
        call.store.journal.queue.request(tickets_for(call.store, extra))
        if not request.is_for_unread:
            call.store.journal.queue.unpark(call.project.id)
        run = _Run(call, request, plan, {episode.id for episode in extra})
        try:
            return run.finish()
        finally:
            run.dequeue_the_rest()


class _Run:
    def __init__(self, call: Call, request: Consolidate, plan: Consolidated, added: set[str]) -> None:
        store = call.store
        self._call = call
        self._plan = plan
        self._queue = store.journal.queue
        self._ledger = store.part(SpendLedger)
        self._worker = store.part(Consolidator)
        self._choice = ModelChoice(store, call.caller.env, request.model)
        self._chain = Chain(self._ledger, automatic=False, cancelled=self._is_cancelled)
        self._learner = Learner(store, call.project)
        self._request = request
        tickets = self._queue.tickets(call.project.id)
        self._numbers = {ticket.number for ticket in tickets if ticket.episode_id in added or not request.is_for_unread}
        self._started = time.time()
        self._dearest_batch = 0.0
        self._notes: list[str] = []
        self._last_failure = ""
        self._was_answered = False

    def finish(self) -> Consolidated:
        with ExitStack() as stack:
            if self._needs_pi():
                try:
                    stack.enter_context(headless_pi(self._call))
                except UnavailableError as error:
                    self._notes.append(str(error))
            try:
                for group in group_tickets(self._call.store, self._left()):
                    self._read({ticket.number for ticket in group})
            except LeaseLostError:
                raise LoreError(f"Consolidation was interrupted. {_RESUME}") from None
            except CapReachedError as cap:
                raise LoreError(f"{cap} {_RESUME}") from None
        self.dequeue_the_rest()
        prefix = "/memory-" if self._call.caller.surface == "slash" else "pi-lore "
        if not self._call.caller.is_agent:  # announcements stay queued until the user can see them
            self._notes += self._call.store.part(Announcements).take(self._call.project.id, prefix)
        counts = self._queue.counts(self._call.project.id)
        if counts["parked"]:
            parked = f"{plural(counts['parked'], 'episode')} kept failing and got parked ({self._last_failure})."
            if not self._was_answered:
                raise LoreError(f"{parked} Try another model with --model.")
            self._notes.append(parked)
        outcome = {
            "usage": total_usage(self._ledger.since(self._started)),
            "changes": dict(self._learner.changes),
            "pending": counts["waiting"] + counts["requested"],
            "parked": counts["parked"],
            "notes": list(dict.fromkeys(self._notes)),
        }
        return self._plan.model_copy(update=outcome)

    def dequeue_the_rest(self) -> None:
        """Dequeue the unread turns that this run did not reach, so that a later run does not pay for them."""
        if self._request.is_for_unread:
            self._queue.dequeue([ticket for ticket in self._left() if ticket.state == "requested"])

    def _spent(self) -> float:
        return total_usage(self._ledger.since(self._started)).cost

    def _is_at_the_limit(self, routes: Sequence[Route]) -> bool:
        """Judged by what batches have really cost, since a price is often known only from an answer."""
        limit, spent = self._request.cost, self._spent()
        if limit is None:
            return False
        hosted = {route.name for route in routes if not route.is_local}
        unpriced = [each.model for each in self._ledger.since(self._started) if each.unpriced_calls and not each.cost]
        if name := next((name for name in unpriced if name in hosted), None):
            self._notes.append(f"What {name} costs is not known, so it stopped after one batch. Use --turns.")
        elif spent + self._dearest_batch > limit:
            self._notes.append(f"Another batch might have passed ${limit:g}. Run it again to read older turns.")
        else:
            return False
        return True

    def _needs_pi(self) -> bool:
        choice, project_id = self._choice, self._call.project.id
        if choice.lenders(project_id):
            return False
        if choice.named:
            return not all(model.is_usable for model in choice.direct_models(project_id))
        return not all(choice.routes(group[0]) for group in group_tickets(self._call.store, self._left()))

    def _read(self, numbers: set[int]) -> None:
        failed_in_a_row = 0
        while tickets := [ticket for ticket in self._left() if ticket.number in numbers]:
            self._show_progress()
            if self._is_cancelled():
                raise LeaseLostError
            routes = self._choice.routes(tickets[0])
            if not routes:
                self._without_model(tickets)
                return
            if self._is_at_the_limit(routes):
                return
            before = self._spent()
            try:
                if self._learner.with_model(tickets, routes, self._chain).sent_ids:
                    self._dearest_batch = max(self._dearest_batch, self._spent() - before)
                    self._worker.note_success()
                    self._was_answered, failed_in_a_row = True, 0
            except AllRestingError:
                raise LoreError(f"Every model asked for a pause ({self._last_failure}). {_RESUME}") from None
            except ChainFailedError as failure:
                self._last_failure = str(failure)
                failed_in_a_row += 1
                if not failure.blames_batch or failed_in_a_row >= _FAILED_BATCHES_IN_A_ROW:
                    raise LoreError(f"No model gave a usable answer ({failure}). {_RESUME}") from None
        self._show_progress()

    def _without_model(self, tickets: list[Ticket]) -> None:
        why = self._choice.why_none(tickets[0])
        if self._choice.named:
            raise BadInputError(" ".join([*self._notes, why]))
        self._notes += [why, "The rules kept explicit statements, and the episodes still wait for a model."]
        unread = [ticket for ticket in tickets if not ticket.read_by_rules]
        while unread and not self._is_cancelled():
            del unread[: len(self._learner.with_rules(unread).tickets)]

    def _left(self) -> list[Ticket]:
        """This run's remaining tickets. Turns that end during the run are left to the worker."""
        tickets = self._queue.tickets(self._call.project.id)[:: -1 if self._request.is_for_unread else 1]
        return [ticket for ticket in tickets if ticket.number in self._numbers and ticket.state != "parked"]

    def _show_progress(self) -> None:
        self._call.progress(_LABEL, len(self._numbers) - len(self._left()), len(self._numbers))

    def _is_cancelled(self) -> bool:
        return self._call.cancelled.is_set() or self._worker.is_stopping()


@contextmanager
def _alone(call: Call) -> Generator[None]:
    worker = call.store.part(Consolidator)
    if not worker.running.acquire(timeout=1):
        call.say("Waiting for the batch that is being learned now.")
        while not worker.running.acquire(timeout=0.1):
            if call.cancelled.is_set():
                raise LoreError("Consolidation was interrupted before it began.")
    try:
        yield
    finally:
        worker.running.release()
        worker.wake()


def _unqueued(call: Call, request: Consolidate) -> list[Episode]:
    """What the request adds to the queue. --all adds nothing while an interrupted --all is there to be finished."""
    if request.is_for_unread:
        unread = call.store.journal.get_many(call.store.journal.queue.unread(call.project.id, request.turns or -1))
        newest_first = sorted((each for each in unread.values() if isinstance(each, Episode)), key=lambda e: -e.at)
        if request.cost is None:
            return newest_first
        choice = ModelChoice(call.store, call.caller.env, request.model)
        plan = estimate(call.store, tickets_for(call.store, newest_first), choice, request.cost)
        return newest_first[: plan.episodes]
    tickets = call.store.journal.queue.tickets(call.project.id)
    if not request.all or any(ticket.state == "requested" and not ticket.read_by_rules for ticket in tickets):
        return []
    queued = {ticket.episode_id for ticket in tickets}
    return [
        episode
        for episode in reversed(call.store.journal.latest("episode", [call.project.id]))
        if isinstance(episode, Episode) and episode.form != "handoff" and episode.id not in queued
    ]


def _plan(call: Call, request: Consolidate, extra: list[Episode]) -> Consolidated:
    store, queue = call.store, call.store.journal.queue
    pending = [] if request.is_for_unread else queue.tickets(call.project.id)
    tickets = [*pending, *tickets_for(store, extra)]
    plan = estimate(store, tickets, ModelChoice(store, call.caller.env, request.model))
    plan.dry_run, plan.pending = request.dry_run, len(pending)
    if not tickets and queue.unread(call.project.id, 1):
        too_little = "One batch would cost more than that. Raise --cost, or use --turns."
        plan.notes.append(too_little if request.cost else "To read imported history, add --unread.")
    elif not tickets and not request.all and store.journal.count("episode", [call.project.id]):
        plan.notes.append("To read every episode again, add --all.")
    left_today = store.settings.learning.daily_tokens - total_usage(store.part(SpendLedger).today()).tokens
    if plan.expected_tokens > max(left_today, 0):
        plan.notes.append(f"`learning.daily_tokens` leaves {max(left_today, 0):,} for today, so it will stop early.")
    return plan

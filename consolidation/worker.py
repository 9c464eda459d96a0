"""Learning in the background: when a batch is due, and telling the user when nothing is being learned."""

import threading
import time
from typing import Any

from ..core.records.project import Project
from ..memory.journal.learning import Ticket
from ..memory.locality import note_local_providers
from ..memory.store import Part, Store
from .announcements import Announcements
from .batches import group_tickets
from .learner import Learner
from .ledger import CapReachedError, SpendLedger
from .models.chain import AllRestingError, Chain, ChainFailedError
from .models.choice import ModelChoice
from .models.route import LeaseLostError
from .reports import status_fields, status_lines

# A session that was killed never flushes, so its remaining episodes become due once the project has been quiet this
# long.
_QUIET_SECONDS = 1800
# Settings are not watched, so a raised cap or a new model is noticed by looking again.
_LOOK_AGAIN_SECONDS = 60
_AFTER_LOST_LEASE_SECONDS = 1
# A script that runs `pi -p` in a loop would pay for a call each time, and never stay for the answer.
_LOST_LEASES_BEFORE_PAUSE = 4
_PAUSE_SECONDS = (60, 240, 900, 3600)
_FAILED_BATCHES_BEFORE_WARNING = 2
_FOOTER_KEY = "learning"


class Consolidator(Part):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.running = threading.Lock()
        """Held while learning, so that the worker and `consolidate` never send the same episode."""
        self._queue = store.journal.queue
        self._ledger = store.part(SpendLedger)
        self._failed_in_a_row = 0
        self._lost_in_a_row = 0
        self._paused_until = 0.0
        self._warned: set[str] = set()
        self._worker = store.worker("learning", self._step)
        self._chain = Chain(
            self._ledger, automatic=True, cancelled=self._worker.stopping.is_set, resting=self._ledger.resting
        )
        self._queue.watch(self.wake)
        store.bridges.watch(self.wake)
        self.wake()

    def wake(self) -> None:
        self._worker.wake()

    def drain(self) -> None:
        """Learn all that is due before returning, for a replay, which has no background to wait for."""
        with self.running:
            self._queue.hurry()
            while self._work() == 0:
                pass

    def is_stopping(self) -> bool:
        return self._worker.stopping.is_set()

    def note_success(self) -> None:
        self._failed_in_a_row = self._lost_in_a_row = 0
        self._paused_until = 0
        self.store.report("learning stopped", None)
        if self._warned:
            self._warned.clear()
            self.store.bridges.footer(_FOOTER_KEY, "")

    def status(self, project_id: str) -> dict[str, Any]:
        return status_fields(self.store, project_id)

    def status_lines(self, project_id: str) -> list[str]:
        return status_lines(self.store, project_id)

    def _step(self) -> float | None:
        note_local_providers(self.store)
        for bridge in self.store.bridges.connected()[-1:]:
            self._ledger.use_zone(bridge.caller.timezone)
        if not self.running.acquire(blocking=False):
            return None
        try:
            wait = self._work()
            for project_id in {bridge.project_id for bridge in self.store.bridges.connected()}:
                self.store.part(Announcements).tell_pi(project_id)
            return wait
        finally:
            self.running.release()

    def _work(self) -> float | None:
        """At most one batch for each project and provider. Returns the seconds until there may be more to do."""
        # This runs at the end of every turn, so it reads no tickets that it could do nothing with.
        if not self.store.settings.learning.enabled:
            return _LOOK_AGAIN_SECONDS
        backlog = self._queue.backlog_models()
        tickets = self._queue.tickets(with_backlog=self._has_model_for(backlog))
        waiting = [ticket for ticket in tickets if ticket.state == "waiting"]
        if not waiting:
            return _LOOK_AGAIN_SECONDS if backlog else None
        if self._release_full_batches(waiting):
            return 0
        next_times = [time.time() + _LOOK_AGAIN_SECONDS]
        for group in group_tickets(self.store, waiting):
            project = self.store.projects.get(group[0].project_id)
            settings = self.store.settings
            if not project or not settings.learning.enabled or settings.excludes(project.root) or self.is_stopping():
                continue
            now = time.time()
            next_times += [ticket.due_at for ticket in group if ticket.due_at and ticket.due_at > now]
            if due := [ticket for ticket in group if ticket.due_at and ticket.due_at <= now]:
                next_times.append(self._learn(project, due))
        return max(min(next_times) - time.time(), 0)

    def _has_model_for(self, backlog: list[tuple[str, str]]) -> bool:
        """Whether any project has a model that may read episodes from a (provider, model) pair in `backlog`."""
        projects = self.store.projects.all() if backlog else []
        tickets = (Ticket(0, "", project.id, *made_with) for project in projects for made_with in backlog)
        return any(map(ModelChoice(self.store).routes, tickets))

    def _release_full_batches(self, waiting: list[Ticket]) -> bool:
        fresh: dict[str, list[Ticket]] = {}
        for ticket in waiting:
            if ticket.due_at is None:
                fresh.setdefault(ticket.project_id, []).append(ticket)
        released = [
            ticket
            for tickets in fresh.values()
            if len(tickets) >= self.store.settings.learning.every
            or time.time() - max(ticket.queued_at for ticket in tickets) > _QUIET_SECONDS
            for ticket in tickets
        ]
        if released:
            self._queue.make_due(released)
        return bool(released)

    def _learn(self, project: Project, due: list[Ticket]) -> float:
        """One batch of `due`. Returns the time at which to come back to them."""
        learner = Learner(self.store, project)
        routes = ModelChoice(self.store).routes(due[0])
        if not routes:
            if unread := [ticket for ticket in due if not ticket.read_by_rules]:
                learner.with_rules(unread)
            return time.time() + (0 if unread else _LOOK_AGAIN_SECONDS)
        if time.time() < self._paused_until:
            return self._paused_until
        try:
            if learner.with_model(due, routes, self._chain).sent_ids:
                self.note_success()
        except LeaseLostError:
            return self._after_lost_lease()
        except AllRestingError as resting:
            return resting.until
        except CapReachedError as cap:
            if cap.is_daily:
                self._warn("learning paused: daily cap", str(cap))
            return cap.until
        except ChainFailedError as failure:
            self._failed_in_a_row += 1
            if self._failed_in_a_row >= _FAILED_BATCHES_BEFORE_WARNING or failure.cause in ("login", "quota"):
                self._warn(f"not learning: {failure.cause}", f"Calls keep failing ({failure}). See `learning`.")
        return time.time()

    def _after_lost_lease(self) -> float:
        self._lost_in_a_row += 1
        if (step := self._lost_in_a_row - _LOST_LEASES_BEFORE_PAUSE) < 0:
            return time.time() + _AFTER_LOST_LEASE_SECONDS
        self._paused_until = time.time() + _PAUSE_SECONDS[min(step, len(_PAUSE_SECONDS) - 1)]
        problem = f"Pi closed during {self._lost_in_a_row} calls in a row, so learning pauses. Run `consolidate`."
        self.store.report("learning stopped", problem)
        return self._paused_until

    def _warn(self, footer: str, problem: str) -> None:
        """Once for each Pi, until something is learned again."""
        self.store.report("learning stopped", problem)
        for bridge in self.store.bridges.connected():
            if (bridge_id := bridge.caller.bridge_id or "") not in self._warned:
                self._warned.add(bridge_id)
                bridge.send({"footer": {"key": _FOOTER_KEY, "text": footer}})

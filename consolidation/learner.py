"""One batch from start to end: ask, check, commit and log. The worker and `consolidate` share it."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..core.clock import DAY
from ..core.records.episode import Episode
from ..core.records.fact import Claim
from ..core.records.project import Project
from ..core.text import one_line
from ..memory.facts.reconcile import Verdict
from ..memory.facts.rules import is_rule
from ..memory.facts.wording import overlap
from ..memory.handoff import record_handoff
from ..memory.journal.learning import Ticket
from ..memory.locality import Locality
from ..memory.secrets import Secrets
from ..memory.store import Store
from .announcements import Announcements
from .answer import ModelAnswer, Refusal
from .batches import Batch, facts_near_prompts, readings_of, recent_turns, reread, take_batch
from .commit import commit
from .evidence.checks import CheckedProposal, check
from .evidence.pastes import Outline, outline
from .evidence.reading import Reading
from .evidence.repeated_requests import RepeatedRequests
from .ledger import CapReachedError
from .log import LearningLog, LogEntry
from .models.chain import Chain, ChainFailedError
from .models.route import LeaseLostError, ModelError, Route
from .prompt import ask_about_pastes
from .unaided.statements import statements_in

RULES = "rules"
# Old history is read newest first, so the turn that finished some work is read before the one that left it open.
_OPEN_FOR_SECONDS = 7 * DAY


@dataclass
class Learner:
    store: Store
    project: Project
    changes: Counter[str] = field(default_factory=Counter[str])
    """What became of the facts proposed so far."""

    def with_model(self, tickets: Sequence[Ticket], routes: Sequence[Route], chain: Chain) -> Batch:
        """Learn from the first batch of `tickets`. On `ChainFailedError` it has been split, postponed or parked."""
        queue = self.store.journal.queue
        split_or_park = partial(queue.split_or_park, retries=self.store.settings.learning.retries)
        routes = chain.awake(routes)
        batch = take_batch(self.store, tickets, routes[0].context_window)
        if not batch.sent_ids:
            queue.finish(batch.tickets)
            return batch
        try:
            self._read(batch, routes, chain)
        except (LeaseLostError, CapReachedError):
            raise
        except ChainFailedError as failure:
            self._set_back(batch, split_or_park if failure.blames_batch else queue.postpone)
            raise
        except Exception as error:
            # A batch that our own code cannot handle would otherwise be paid for again and again.
            self._set_back(batch, split_or_park)
            self._log_failure("pi-lore", f"{type(error).__name__} while handling a batch. Run `pi-lore doctor`.")
            raise
        chain.answered.clear()
        queue.end_outage(self.store.settings.learning.retries)
        return batch

    def with_rules(self, tickets: Sequence[Ticket]) -> Batch:
        """Keep the explicit statements of the first batch of `tickets`. Its episodes go on waiting for a model."""
        queue = self.store.journal.queue
        batch = take_batch(self.store, tickets, habits=RepeatedRequests(()))  # only a model is shown habits
        known = partial(facts_near_prompts, self.store, batch)
        claims = statements_in(batch.turns, partial(recent_turns, batch), known)
        verdicts = commit(self.store, self.project, claims, lambda: queue.mark_read_by_rules(batch.tickets))
        self.record(RULES, verdicts)
        return batch

    def record(self, model: str, verdicts: Sequence[Verdict], refusals: Sequence[LogEntry] = ()) -> None:
        now = time.time()
        entries = [
            LogEntry(
                at=now,
                model=model,
                action=verdict.action,
                fact_id=verdict.fact and verdict.fact.id,
                code=verdict.code,
                reason=verdict.reason,
                replaced=verdict.replaced,
                is_news=_is_news(verdict),
            )
            for verdict in verdicts
        ]
        entries += refusals
        self.changes.update(entry.action for entry in entries)
        self.store.part(LearningLog).record(self.project.id, entries, answered_by=None if model == RULES else model)
        self.store.part(Announcements).note(self.project.id, entries)

    def _read(self, batch: Batch, routes: Sequence[Route], chain: Chain) -> None:
        answers: list[tuple[Reading, ModelAnswer]] = []
        model = ""
        for reading, prompt in list(readings_of(self.store, batch)):
            model, answer = chain.ask(routes, prompt, self._log_failure)
            routes = [route for route in routes if route.name == model] + [r for r in routes if r.name != model]
            answers.append((reading, answer))
        stated, _ = self._checked(batch, [pair for pair in answers if pair[0].side == "user"])
        pasted = self._pasted(stated, routes, chain)
        kept, refusals = self._checked(batch, answers)
        for each in [each for each in kept if _is_stated(each) and _outline(each) in pasted]:
            kept.remove(each)
            text = each.result.text if isinstance(each.result, Claim) else each.passage.quote
            reason = "the message hands it over as someone else's text"
            is_wish = isinstance(each.result, Claim) and each.result.category == "preference"
            refusals.append(Refusal(one_line(text, 200), "pasted", reason, is_wish))
        found = [each.result for each in kept if not self._is_long_past(each)]
        verdicts = commit(self.store, self.project, found, lambda: self.store.journal.queue.finish(batch.tickets))
        self.record(model, verdicts, [self._refusal(model, refusal, batch.turns) for refusal in refusals])
        reading, answer = answers[-1]
        if reading.side == "work" and answer.goal and self._is_intact(batch.turns):
            last = reading.turns[-1]
            goal, next_step = (self._safe(text) for text in (answer.goal, answer.next_step))
            read_up_to = max(turn.at for turn in batch.turns if turn.session_id == last.session_id)
            record_handoff(self.store, last.session_id, time.time(), (goal, next_step, read_up_to))

    def _checked(
        self, batch: Batch, answers: Sequence[tuple[Reading, ModelAnswer]]
    ) -> tuple[list[CheckedProposal], list[Refusal]]:
        """Both readings see the user's words. If both quote the same words, the user-side result wins."""
        kept: list[CheckedProposal] = []
        refusals: list[Refusal] = []
        for reading, answer in answers:
            reading = reread(batch, reading)
            results = [check(proposal, reading) for proposal in answer.proposals]
            stated = [each for each in kept if _is_stated(each)] if reading.side == "work" else []
            kept += [each for each in results if isinstance(each, CheckedProposal) and not _repeats(each, stated)]
            refusals += answer.malformed
            refusals += (
                replace(result, is_wish=reading.side == "user" and proposal.kind == "preference")
                for proposal, result in zip(answer.proposals, results, strict=True)
                if isinstance(result, Refusal)
            )
        texts = {one_line(each.result.text, 200) for each in kept if isinstance(each.result, Claim)}
        refusals.sort(key=lambda each: each.is_wish)  # of two with one text, the last stays
        return kept, list({each.text or each.reason: each for each in refusals if each.text not in texts}.values())

    def _pasted(self, stated: Sequence[CheckedProposal], routes: Sequence[Route], chain: Chain) -> set[Outline]:
        """The outlines that the model judges to be pasted. With no usable answer, fall back on `looks_pasted`."""
        outlines = list(dict.fromkeys(filter(None, map(_outline, stated))))
        try:
            asked = ask_about_pastes([each.text for each in outlines])
            own = chain.ask(routes, asked, self._log_failure)[1].own if outlines else []
        except ChainFailedError as failure:
            if not failure.blames_batch:
                raise
            return {each for each in outlines if each.looks_pasted}
        return {each for number, each in enumerate(outlines, 1) if number not in own}

    def _is_long_past(self, checked: CheckedProposal) -> bool:
        if not (isinstance(checked.result, Claim) and checked.result.category == "open"):
            return False
        latest = self.store.journal.episodes.latest_time(self.project.id)
        return latest - checked.passage.episode.at > _OPEN_FOR_SECONDS

    def _is_intact(self, turns: Sequence[Episode]) -> bool:
        """False if a turn was forgotten during the call, in which case the model's text about it must not be kept."""
        return not any(self.store.journal.has_tombstone(turn.id) for turn in turns)

    def _refusal(self, model: str, refusal: Refusal, turns: Sequence[Episode]) -> LogEntry:
        is_intact = self._is_intact(turns)
        return LogEntry(
            at=time.time(),
            model=model,
            action="refused",
            text=self._safe(refusal.text) if is_intact else "",
            code=refusal.code,
            reason=self._safe(refusal.reason) if is_intact else "",
            is_wish=refusal.is_wish,
            is_news=refusal.is_wish,
            local=any(map(Locality(self.store).is_local_memory, turns)),
        )

    def _safe(self, text: str) -> str:
        return one_line(self.store.part(Secrets).keep_out(text, self.project.id), 240)

    def _set_back(self, batch: Batch, set_back: Callable[[Sequence[Ticket], float], None]) -> None:
        self.store.journal.queue.finish([ticket for ticket in batch.tickets if ticket.episode_id not in batch.sent_ids])
        sent = [ticket for ticket in batch.tickets if ticket.episode_id in batch.sent_ids]
        set_back(sent, self.store.settings.learning.retry_seconds)

    def _log_failure(self, model: str, failure: ModelError | str) -> None:
        entry = LogEntry(at=time.time(), model=model, action="failed", reason=str(failure))
        self.store.part(LearningLog).record(self.project.id, [entry])


def _is_news(verdict: Verdict) -> bool:
    if verdict.fact and is_rule(verdict.fact):
        return verdict.is_new_wording or verdict.action in ("superseded", "retired")
    return verdict.action in ("added", "superseded", "retired")


def _outline(checked: CheckedProposal) -> Outline | None:
    return outline(checked.passage, checked.result.text if isinstance(checked.result, Claim) else "")


def _is_stated(checked: CheckedProposal) -> bool:
    evidence = checked.result.evidence if isinstance(checked.result, Claim) else [checked.result.evidence]
    return any(item.is_users and not item.assent for item in evidence)


def _repeats(checked: CheckedProposal, stated: Sequence[CheckedProposal]) -> bool:
    """Whether a stated claim covers the same quote. "No, use SQLite" may still give both a rejection and a choice."""
    passage, is_rejection = checked.passage, isinstance(checked.result, Claim) and checked.result.rejected
    return passage.voice == "user" and any(
        other.passage.episode.id == passage.episode.id
        and overlap(other.passage.quote, passage.quote)
        and is_rejection == (isinstance(other.result, Claim) and other.result.rejected)
        for other in stated
    )

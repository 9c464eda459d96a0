"""Choosing the episodes of one batch, and making its readings: one of the user's words, and one of the work."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ..core.records.base import GLOBAL
from ..core.records.episode import Episode
from ..core.records.fact import Fact
from ..core.steps.failures import signatures
from ..core.text import estimate_tokens
from ..memory.facts.table import FactTable
from ..memory.journal.learning import Ticket
from ..memory.locality import Locality
from ..memory.reader import Reader
from ..memory.store import Store
from .evidence.grounding import content_stems
from .evidence.reading import Reading, Side
from .evidence.repeated_requests import RepeatedRequests
from .evidence.voices import own_sentences
from .prompt import USER_INSTRUCTIONS, WORK_INSTRUCTIONS, Prompt, as_data
from .views import TurnView, known_entry, typed_entries, work_entries

_MAX_TURNS = 30
_SMALLEST_BATCH_TOKENS = 400
_TURNS_SEARCHED_FOR_HABITS = 600
_KNOWN_SHOWN = 8
_RELATED = 0.5
_INSTRUCTIONS: dict[Side, str] = {"user": USER_INSTRUCTIONS, "work": WORK_INSTRUCTIONS}


@dataclass
class Batch:
    """Episodes of one project, all made with one provider."""

    reader: Reader
    """Filters for a hosted model unless the episodes must stay local, whichever model is then asked."""
    budget: int
    tickets: list[Ticket] = field(default_factory=list[Ticket])
    """Includes turns with nothing to show, whose tickets are cleared without a model call."""
    turns: list[Episode] = field(default_factory=list[Episode])
    previous: dict[str, Episode] = field(default_factory=dict[str, Episode])
    earlier: dict[str, list[tuple[Episode, str]]] = field(default_factory=dict[str, list[tuple[Episode, str]]])
    entries: dict[Side, list[tuple[Episode, TurnView]]] = field(default_factory=lambda: {"user": [], "work": []})

    @property
    def project_id(self) -> str:
        return self.tickets[0].project_id

    @property
    def sent_ids(self) -> set[str]:
        return {turn.id for entries in self.entries.values() for turn, _ in entries}


def group_tickets(store: Store, tickets: Iterable[Ticket]) -> list[list[Ticket]]:
    """Group by project, provider and locality, so that the same models may read a whole group."""
    locality = Locality(store)
    groups: dict[tuple[str, str, bool], list[Ticket]] = {}
    for ticket in tickets:
        key = (ticket.project_id, ticket.provider, locality.must_stay(ticket.provider, ticket.model))
        groups.setdefault(key, []).append(ticket)
    return list(groups.values())


def take_batch(
    store: Store, tickets: Sequence[Ticket], context_window: int = 0, habits: RepeatedRequests | None = None
) -> Batch:
    """As many of the first tickets as fit, so batches grow when work backs up. Turns are put in time order."""
    budget = store.settings.learning.batch_tokens
    must_stay = Locality(store).must_stay(tickets[0].provider, tickets[0].model)
    reader = Reader(store, "local model" if must_stay else "hosted model", marks=False)
    budget = max(min(budget, context_window // 3 or budget), _SMALLEST_BATCH_TOKENS)
    habits = habits or repeated_requests_of(store, tickets[0].project_id)
    trial, limit = Batch(reader, budget), tickets[0].batch_limit or _MAX_TURNS
    shown: set[str] = set()
    taken: list[tuple[Ticket, Episode | None]] = []
    for ticket in tickets:
        limit = min(limit, ticket.batch_limit or limit)
        if len(trial.sent_ids) >= limit:
            break
        episode, was_empty = _turn(reader, ticket.episode_id), not trial.sent_ids
        if episode:
            _add(trial, episode, habits, shown)
        if not was_empty and any(_tokens(entries) > budget for entries in trial.entries.values()):
            break
        taken.append((ticket, episode))
    batch, shown = Batch(reader, budget, [ticket for ticket, _ in taken], earlier=trial.earlier), set[str]()
    for episode in sorted((episode for _, episode in taken if episode), key=lambda episode: episode.at):
        _add(batch, episode, habits, shown)
    return batch


def repeated_requests_of(store: Store, project_id: str) -> RepeatedRequests:
    recent = store.journal.latest("episode", [project_id], _TURNS_SEARCHED_FOR_HABITS)
    return RepeatedRequests(turn for turn in reversed(recent) if isinstance(turn, Episode))


def readings_of(store: Store, batch: Batch) -> Iterator[tuple[Reading, Prompt]]:
    """A turn that is too long for one call is spread over several."""
    for side, entries in batch.entries.items():
        for part in _within(entries, batch.budget):
            turns = list({turn.id: turn for turn, _ in part}.values())
            numbers = {turn.id: number for number, turn in enumerate(turns, 1)}
            numbered = [{"turn": numbers[turn.id], **entry} for turn, entry in part]
            named = content_stems("\n".join(_texts([entry for _, entry in part])))
            known = _related_facts(store, batch, side, named, part)
            listed = {number: known_entry(fact, side, named) for number, fact in enumerate(known, 1)}
            previous = {key: turn for key, turn in batch.previous.items() if key in {t.previous_id for t in turns}}
            earlier = {turn.id: batch.earlier[turn.id] for turn in turns}
            reading = Reading(side, turns, known, previous if side == "work" else {}, earlier)
            yield reading, Prompt(_INSTRUCTIONS[side], as_data({"known": listed, "turns": numbered}))


def reread(batch: Batch, reading: Reading) -> Reading:
    """The same turns as they are now: something may have been forgotten while the model was answering."""

    def now(turn: Episode) -> Episode:
        return _turn(batch.reader, turn.id) or Episode(id=turn.id, owner=turn.owner, at=turn.at)

    previous = {key: now(turn) for key, turn in reading.previous.items()}
    return replace(reading, turns=[previous.get(turn.id) or now(turn) for turn in reading.turns], previous=previous)


def recent_turns(batch: Batch) -> list[Episode]:
    recent = batch.reader.latest("episode", [batch.project_id], _TURNS_SEARCHED_FOR_HABITS // 3)
    return [turn for turn in recent if isinstance(turn, Episode)]


def facts_near_prompts(store: Store, batch: Batch) -> list[Fact]:
    """The facts that the user's words in this batch may contradict."""
    return _related_facts(store, batch, "work", content_stems("\n".join(turn.prompt for turn in batch.turns)), [])


def _add(batch: Batch, episode: Episode, habits: RepeatedRequests, shown: set[str]) -> None:
    if episode.id not in batch.earlier:
        # Similar sentences are matched on stored text, so drop any that the reader withholds or redacts.
        alike = ((batch.reader.show(other), sentence) for other, sentence in habits.like(episode))
        batch.earlier[episode.id] = [(turn, said) for turn, said in alike if turn and said in own_sentences(turn)]
    previous = next((turn for turn in batch.turns if turn.id == episode.previous_id), None)
    follows_on = previous is not None
    if previous := previous or _turn(batch.reader, episode.previous_id):
        batch.previous[previous.id] = previous
    batch.turns.append(episode)
    typed = typed_entries(episode, batch.earlier[episode.id], batch.budget // 2)
    batch.entries["user"] += [(episode, entry) for entry in typed]
    batch.entries["work"] += [(episode, e) for e in work_entries(episode, previous, shown, follows_on=follows_on)]


def _turn(reader: Reader, episode_id: str | None) -> Episode | None:
    """None for a summary, which only repeats turns that are read anyway."""
    episode = reader.get(episode_id)
    return episode if isinstance(episode, Episode) and episode.form == "turn" else None


def _tokens(entries: Sequence[tuple[Episode, TurnView]]) -> int:
    return estimate_tokens(as_data([entry for _, entry in entries]))


def _within(entries: Sequence[tuple[Episode, TurnView]], budget: int) -> list[list[tuple[Episode, TurnView]]]:
    parts: list[list[tuple[Episode, TurnView]]] = []
    for entry in entries:
        if not parts or _tokens([*parts[-1], entry]) > budget:
            parts.append([])
        parts[-1].append(entry)
    return parts


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:  # pyright: ignore[reportUnknownVariableType]
            yield from _texts(item)  # pyright: ignore[reportUnknownArgumentType]


def _related_facts(
    store: Store, batch: Batch, side: Side, named: set[str], part: Sequence[tuple[Episode, TurnView]]
) -> list[Fact]:
    """Current facts, ranked by how much of their slot, text and cues the turns mention."""
    errors = {key for turn, _ in part for step in turn.tools if step.error for key in signatures(step.error)}
    scored: list[tuple[float, Fact]] = []
    for fact in store.part(FactTable).scan((batch.project_id, GLOBAL)):
        if fact.status != "current" or (side == "user" and fact.basis != "stated" and not fact.has_slot):
            continue
        slot = [content_stems(f"{fact.subject} {fact.attribute}"), content_stems(fact.value)] if fact.has_slot else []
        parts = [
            *slot,
            content_stems(fact.text),
            content_stems(" ".join((*fact.cues.topics, *fact.cues.symbols, *fact.entities))),
        ]
        shares = sorted(len(each & named) / len(each) for each in parts if each)[-2:]
        recurs = side == "work" and any(errors.intersection(signatures(error)) for error in fact.cues.errors)
        favour = 1.5 if fact.category == {"user": "preference", "work": "open"}[side] else 1
        if (score := sum(shares) * favour + recurs) >= _RELATED:
            scored.append((score, fact))
    scored.sort(key=lambda pair: (-pair[0], pair[1].text))
    return list(islice(filter(None, (batch.reader.show(fact) for _, fact in scored)), _KNOWN_SHOWN))

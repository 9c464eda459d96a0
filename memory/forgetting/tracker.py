"""What has been forgotten or replaced in each project, kept ready to look for on a prompt's path."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from string import ascii_lowercase, digits
from typing import Any

from ...core.records.base import GLOBAL
from ...core.records.episode import LONGEST_TURN_SECONDS, Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory, MemoryT, all_text
from ...core.records.note import Note
from ...core.records.project import Project
from ...core.text.sentences import sentences
from ...core.text.terms import plain
from ..facts import view
from ..facts.slots import pairing_of
from ..facts.table import FactTable
from ..journal.events import Event
from ..store import Projection, Store
from .soft_delete import Forgotten
from .traces import Sentence, Trace, redacted, rewritten
from .values import topic

_KEPT_RESULTS = 512
# A prompt with fewer topic words than this is read together with the turn before it.
_FEWEST_OWN_WORDS = 3
_WORD_BYTES = bytes(code if chr(code) in ascii_lowercase + digits else 32 for code in range(256))


@dataclass(frozen=True)
class Replaced:
    old: Memory
    new: Memory | None
    """None where what replaced it has been forgotten."""
    since: float


class _Traces:
    """Finds the few traces that a memory may repeat, without trying each."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        self.all = list(traces)
        self._by_word: defaultdict[bytes, list[Trace]] = defaultdict(list)
        self._not_ascii: list[tuple[str, Trace]] = []
        self.taught_by: dict[str, list[Trace]] = {}
        """The traces of facts, by the id of each episode that they quote."""
        for trace in self.all:
            for episode_id in trace.memory.episode_ids if isinstance(trace.memory, Fact) else ():
                self.taught_by.setdefault(episode_id, []).append(trace)
            for needle in trace.needles:
                if needle.isascii():
                    self._by_word[needle.encode()].append(trace)
                else:
                    self._not_ascii.append((plain(needle), trace))

    def near(self, memory: Memory) -> list[Trace]:
        if not self.all:
            return []
        text = all_text(memory).lower()
        present = self._by_word.keys() & text.encode(errors="replace").translate(_WORD_BYTES).split()
        found = [trace for word in sorted(present) for trace in self._by_word[word]]
        bare = plain(text) if self._not_ascii else ""
        return list(dict.fromkeys([*found, *(trace for needle, trace in self._not_ascii if needle in bare)]))


class Tracker(Projection):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._table, self._forgotten = store.part(FactTable), store.part(Forgotten)
        self._lock = threading.RLock()
        self._version = 0
        """Grows with every change that may alter how some other memory reads."""
        self._built_at = -1
        self._stamp: object = None
        self._traces: dict[tuple[str, str], Trace] = {}
        self._corrected: dict[Trace, Note] = {}
        self._indexes: dict[tuple[str, str, str], _Traces] = {}
        self._results: dict[tuple[object, ...], tuple[Memory, Any, Any]] = {}

    def rebuild(self) -> None:
        with self._lock:
            self._traces, self._corrected, self._indexes, self._results = {}, {}, {}, {}
            self._built_at = -1

    def without_forgotten(self, memory: MemoryT, project: Project) -> tuple[MemoryT, int]:
        """The redacted memory, and the journal position of the latest forget that changed it, or 0."""
        with self._lock:
            self._refresh()
            key = ("forgotten", project.id, memory.id)
            if (known := self._results.get(key)) and known[0] == memory:
                return known[1], known[2]
            traces = self.forgotten_near(memory, project)
            traces = [trace for trace in traces if not self._is_restated_by(trace, memory)]
            if not traces:
                return memory, 0
            shown, found = redacted(memory, traces, self._turn_before(memory))
            seq = max((self._forgotten.seq_of(trace.memory.id) for trace in found), default=0)
            self._keep(key, memory, shown, seq)
            return shown, seq

    def forgotten_near(self, memory: Memory, project: Project) -> list[Trace]:
        """The forgotten traces that the memory may repeat. Forgetting a project's copy leaves a global memory alone."""
        with self._lock:
            self._refresh()
            index = self._index("forgotten", project, self._forgotten_in(project))
        traces = dict.fromkeys([*(trace for trace in index.all if trace.leads_to(memory)), *index.near(memory)])
        return [trace for trace in traces if memory.owner != GLOBAL or trace.memory.owner == GLOBAL]

    def stamp(self) -> object:
        """A cache key that changes when something is forgotten, replaced or restored, but not when it is added."""
        with self._lock:
            self._refresh()
            if self._stamp is None:
                facts = self._table.find("past or unmerged")
                self._stamp = (
                    {(fact.id, fact.superseded_by, fact.conflicts_with) for fact in facts},
                    {removal.seq for removal in self._forgotten.removals()},
                    {(note.id, note.at) for note in self._corrected.values()},
                )
            return self._stamp

    def replaced_in(self, memory: Memory, project: Project) -> dict[Trace, Replaced]:
        """The replaced values that the memory may state. `marked` finds those that it really does."""
        with self._lock:
            self._refresh()
            index = self._index("replaced", project, self._replaced_in(project))
            traces = [*index.near(memory), *index.taught_by.get(memory.id, ())]
            traces += [trace for trace in self._corrected if trace.leads_to(memory)]
            found = {trace: replaced for trace in traces if (replaced := self._replacement(trace, project))}
        return {trace: each for trace, each in found.items() if _bears_on(each, memory)}

    def marked(self, memory: MemoryT, marks: dict[Trace, tuple[Replaced, str]]) -> tuple[MemoryT, set[Trace]]:
        """The memory with a mark after each sentence that states a replaced value, and the traces that were found."""
        key = ("marked", memory.id, *marks.keys(), *(mark for _, mark in marks.values()))
        if (known := self._results.get(key)) and known[0] == memory:
            return known[1], known[2]
        found = {trace for trace in marks if isinstance(trace.memory, Fact) and memory.id in trace.memory.episode_ids}
        standing = [
            trace for trace, (replaced, _) in marks.items() if not trace.is_said_anew_in(memory, replaced.since)
        ]

        def mark(sentence: Sentence) -> str:
            stated = [trace for trace in standing if self._gives_old_value(trace, marks[trace][0], sentence, memory)]
            found.update(stated)
            return " ".join([sentence.text, *dict.fromkeys(marks[trace][1] for trace in stated)])

        shown = rewritten(memory, mark, self._turn_before(memory)) if standing else memory
        with self._lock:
            self._keep(key, memory, shown, found)
        return shown, found

    def _gives_old_value(self, trace: Trace, replaced: Replaced, sentence: Sentence, memory: Memory) -> bool:
        text = sentence.text
        held = [value for value in trace.values if value.pattern.search(text)]
        if trace.values and not held:
            return False
        old_texts = {value.text for value in trace.values}
        new_values = self._trace(replaced.new).values if replaced.new else []
        if any(value.text not in old_texts and value.pattern.search(text) for value in new_values):
            return False  # the sentence describes the change itself
        is_unique = any(value.rarity == "unique" and not self._table.holds_value(value.text) for value in held)
        return is_unique or trace.covers(sentence, memory)

    def _replacement(self, trace: Trace, project: Project) -> Replaced | None:
        if note := self._corrected.get(trace):
            return Replaced(trace.memory, note, note.at)
        old = self._table.get(trace.memory.id)
        new = view.successor(self.store, old, project) if old else None
        if old and new:
            is_same = (pairing_of(new), new.rejected) == (pairing_of(old), old.rejected)
            return None if is_same else Replaced(old, new, new.at)
        return Replaced(old, None, old.until or old.at) if old and old.status == "superseded" else None

    def _forgotten_in(self, project: Project) -> Iterator[Trace]:
        inherited = self.store.projects.also_forgotten(project.id)
        for memory, at, _, action in self._forgotten.removals():
            applies = project.sees(memory.owner) or memory.id in inherited
            if applies and action != "correct":  # a corrected fact is outdated, and its note's trace marks it
                key = ("forgotten", memory.id)
                if key not in self._traces or (self._traces[key].memory, self._traces[key].ended_at) != (memory, at):
                    self._traces[key] = Trace(memory, sessions_of(self.store, memory), at)
                yield self._traces[key]

    def _replaced_in(self, project: Project) -> Iterator[Trace]:
        yield from map(self._trace, view.not_holding(self.store, project))
        yield from (trace for trace, note in self._corrected.items() if project.sees(note.owner))

    def _trace(self, memory: Memory) -> Trace:
        with self._lock:
            known = self._traces.get(("live", memory.id))
            if known is None or known.memory is not memory:
                known = self._traces["live", memory.id] = Trace(memory)
            return known

    def _is_restated_by(self, trace: Trace, memory: Memory) -> bool:
        """Whether the user had restated the traced memory, as a fact or in a note, by the time of `memory`."""
        if memory.at <= trace.ended_at:
            return False
        facts = self._table.find("pairing", pairing_of(trace.memory)) if isinstance(trace.memory, Fact) else []
        if any(fact.status == "current" and fact.at <= memory.at for fact in facts):
            return True
        shown = self.store.journal.get_many(memory.recalled if isinstance(memory, Episode) else ()).values()
        anew = (each for each in shown if not isinstance(each, Episode) and trace.is_said_anew_in(each, trace.ended_at))
        return any(value.pattern.search(each.text) for each in anew for value in trace.values)

    def _turn_before(self, memory: Memory) -> str:
        if not (isinstance(memory, Episode) and memory.previous_id) or memory.form != "turn":
            return ""
        is_follow_up = len(topic(memory.prompt[:200])) < _FEWEST_OWN_WORDS
        previous = self.store.journal.get(memory.previous_id) if is_follow_up else None
        return previous.prompt if isinstance(previous, Episode) else ""

    def _index(self, what: str, project: Project, traces: Iterable[Trace]) -> _Traces:
        key = (what, project.id, f"{project.branch} {project.scope}")
        if key not in self._indexes:
            self._indexes[key] = _Traces(traces)
        return self._indexes[key]

    def _keep(self, key: tuple[object, ...], memory: Memory, shown: Memory, found: object) -> None:
        if len(self._results) >= _KEPT_RESULTS:
            del self._results[next(iter(self._results))]
        self._results[key] = (memory, shown, found)

    def _refresh(self) -> None:
        if self._built_at == (version := self._version + self.store.projects.version):
            return
        self._indexes, self._results, self._stamp = {}, {}, None
        self._traces = {
            (what, memory_id): trace
            for (what, memory_id), trace in self._traces.items()
            if (self._table.get(memory_id) if what == "live" else self._forgotten.seq_of(memory_id))
        }
        self._corrected = dict(_corrected_notes(self.store))
        self._built_at = version

    def apply(self, events: list[Event]) -> None:
        """Takes no lock, since every writer waits for this call."""
        if any(e.kind != "episode" or e.effect != "put" or ("forgotten", e.memory_id) in self._traces for e in events):
            self._version += 1


def sessions_of(store: Store, memory: Memory) -> frozenset[str]:
    """The sessions in which a memory was said. For a note, those with a turn just before it that states it."""
    if isinstance(memory, Episode):
        sources = [memory]
    elif isinstance(memory, Fact):
        sources = [store.journal.last_version(episode_id) for episode_id in memory.episode_ids]
    else:
        turns = store.journal.episodes.between(memory.created_at - LONGEST_TURN_SECONDS, memory.created_at)
        trace = Trace(memory)
        sources = [turn for turn in turns if redacted(turn, [trace])[1]]
    return frozenset(source.session_id for source in sources if isinstance(source, Episode)) - {""}


def _bears_on(replaced: Replaced, memory: Memory) -> bool:
    """Whether to mark the memory. Only the user's words outdate a note, and a past fact already shows its status."""
    new = replaced.new
    if memory.id in (replaced.old.id, new and new.id) or (isinstance(memory, Fact) and memory.status != "current"):
        return False
    if isinstance(memory, Note) and isinstance(replaced.old, Fact):
        return isinstance(new, Fact) and any(evidence.is_users for evidence in new.evidence)
    return True


def _corrected_notes(store: Store) -> Iterator[tuple[Trace, Note]]:
    """What `correct` took out of each note, with the note as it reads now."""
    for note_id in store.journal.changes.touched_by("correct", "note"):
        *earlier, note = (version for _, version in store.journal.history(note_id))
        if isinstance(note, Note):
            dropped = {_dropped(old, note): old for old in earlier if isinstance(old, Note)}
            nothing_else = {"description": "", "properties": (), "why": ""}  # or what still holds would be marked
            olds = (old.model_copy(update={"text": text, **nothing_else}) for text, old in dropped.items() if text)
            yield from ((Trace(old, ended_at=note.at), note) for old in olds)


def _dropped(old: Note, new: Note) -> str:
    return " ".join(line for line in sentences(old.full_text) if line.rstrip(".") not in new.full_text).strip()

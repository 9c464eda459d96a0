"""What keeps a forgotten memory from coming back, through the episodes that hold it or a second reading of them."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.records.base import GLOBAL, hash_id
from ...core.records.episode import Episode
from ...core.records.fact import Claim, Evidence, Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from ..journal import Change, Event
from ..store import Part, Store
from .slots import pairing_of, slot_of
from .wording import folded, names, overlap, restates, sentences

FORGOTTEN = "forgotten"
BLANK = "[forgotten]"
LONGEST_TURN_SECONDS = 3600
_LONGEST_VALUE_CHARS = 80


def claim_keys(claim: Claim | Fact) -> list[str]:
    """The same for a project's claim as for a global one, once combined with either owner."""
    _, subject, attribute = slot_of(claim)
    value = pairing_of(claim)[2]
    return [hash_id(subject, attribute, value, str(claim.rejected)), hash_id(folded(claim.text))]


def bar_claim(change: Change, fact: Fact) -> None:
    rows = [(hash_id(fact.owner, key), fact.id, max(change.at, fact.confirmed_at)) for key in claim_keys(fact)]
    change.connection.executemany("INSERT OR REPLACE INTO forgotten_claims VALUES (?, ?, ?)", rows)


def barred_until(store: Store, claim: Claim, project_id: str) -> float | None:
    """When this claim was last forgotten, if ever."""
    keys = [hash_id(owner, key) for owner in (project_id, GLOBAL) for key in claim_keys(claim)]
    return store.database.value("SELECT max(at) FROM forgotten_claims WHERE key IN (?, ?, ?, ?)", keys)


def last_version(store: Store, memory_id: str) -> Memory | None:
    return next((memory for _, memory in reversed(store.journal.history(memory_id)) if memory), None)


@dataclass(frozen=True)
class Trace:
    """Where a forgotten memory may still be spelled out."""

    memory: Fact | Note
    sessions: frozenset[str]
    forgotten_at: float = math.inf

    def is_in(self, episode: Episode) -> bool:
        """Whether the episode taught it, was shown it, or went on from where it was said."""
        memory = self.memory
        if isinstance(memory, Fact) and episode.id in memory.episode_ids:
            return True
        if episode.form == "turn" and episode.at > self.forgotten_at:  # there the user states it anew
            return False
        is_its_turn = isinstance(memory, Note) and 0 <= memory.created_at - episode.at <= LONGEST_TURN_SECONDS
        return is_its_turn or memory.id in episode.recalled or episode.session_id in self.sessions

    def covers(self, sentence: str, episode: Episode) -> bool:
        memory = self.memory
        if isinstance(memory, Note):
            return any(restates(sentence, line) for line in sentences(memory.text[:2000])[::2] if len(line) > 8)
        quotes = [evidence.quote for evidence in memory.evidence if evidence.episode_id == episode.id]
        if any(overlap(sentence, quote) for quote in quotes) or restates(sentence, memory.text):
            return True
        is_short = len(memory.value) <= _LONGEST_VALUE_CHARS
        is_direct = bool(quotes) or memory.id in episode.recalled
        return is_short and names(sentence, memory.value) and (is_direct or names(sentence, memory.subject))


def blank(episode: Episode, traces: Sequence[Trace]) -> Episode:
    """The episode without the sentences that state what was forgotten; the same object if it has none."""
    if not traces:
        return episode

    def without(text: str) -> str:
        parts = sentences(text)
        parts[::2] = [
            BLANK if part.strip() and any(trace.covers(part, episode) for trace in traces) else part
            for part in parts[::2]
        ]
        return "".join(parts)

    tools = tuple(
        t.model_copy(update={"target": without(t.target), "output": without(t.output)}) for t in episode.tools
    )
    texts = {field: without(getattr(episode, field)) for field in ("prompt", "attached", "reply")}
    result = episode.model_copy(update={**texts, "tools": tools})
    return episode if result == episode else result


class Forgotten(Part):
    """Forgotten facts and notes. Their text stays in the journal, for undo, until it is erased."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.Lock()
        self._traces: dict[str, Trace] = {}
        with self._lock:
            store.journal.subscribe(self._follow)
            sql = "SELECT id FROM tombstones WHERE reason = ? AND kind != 'episode'"
            for row in store.database.rows(sql, (FORGOTTEN,)):
                self._load(row[0])

    def memories(self) -> list[Fact | Note]:
        return [trace.memory for trace in list(self._traces.values())]

    def quotes(self, evidence: Evidence) -> bool:
        """Whether this passage is what a forgotten fact rested on."""
        facts = (memory for memory in self.memories() if isinstance(memory, Fact))
        old = (old for fact in facts for old in fact.evidence if old.episode_id == evidence.episode_id)
        return evidence.episode_id is not None and any(overlap(evidence.quote, other.quote) for other in old)

    def blanked(self, episode: Episode) -> Episode:
        return blank(episode, [trace for trace in list(self._traces.values()) if trace.is_in(episode)])

    def _follow(self, events: list[Event]) -> None:
        with self._lock:
            for event in events:
                if event.kind != "episode":
                    self._traces.pop(event.memory_id, None)
                    if event.effect == "removed":
                        self._load(event.memory_id)

    def _load(self, memory_id: str) -> None:
        at = self.store.database.value("SELECT at FROM tombstones WHERE id = ? AND reason = ?", (memory_id, FORGOTTEN))
        if at is None:
            return
        memory = last_version(self.store, memory_id)
        if isinstance(memory, Fact | Note):
            sources = self.store.journal.get_many(memory.episode_ids) if isinstance(memory, Fact) else {}
            sessions = {source.session_id for source in sources.values() if isinstance(source, Episode)}
            self._traces[memory_id] = Trace(memory, frozenset(sessions - {""}), at)

"""What keeps a forgotten memory from coming back, through the episodes that hold it or a second reading of them."""

import threading

from ...core.records.base import GLOBAL, hash_id
from ...core.records.episode import Episode
from ...core.records.fact import Claim, Evidence, Fact
from ...core.records.memory import Memory
from ..journal import Change, Event
from ..store import Part, Store
from .blanking import LONGEST_TURN_SECONDS, Trace, blank
from .slots import pairing_of, slot_of
from .wording import folded, overlap

FORGOTTEN = "forgotten"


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


def sessions_of(store: Store, memory: Memory) -> frozenset[str]:
    """The sessions in which it was said. For a note, those with a turn just before it that states it."""
    if isinstance(memory, Episode):
        sources = [memory]
    elif isinstance(memory, Fact):
        sources = [last_version(store, episode_id) for episode_id in memory.episode_ids]
    else:
        sql = "SELECT id FROM memories WHERE kind = 'episode' AND at BETWEEN ? AND ?"
        rows = store.database.rows(sql, (memory.created_at - LONGEST_TURN_SECONDS, memory.created_at))
        turns = store.journal.get_many(row[0] for row in rows).values()
        trace = Trace(memory, frozenset())
        sources = [turn for turn in turns if isinstance(turn, Episode) and blank(turn, [trace]) is not turn]
    return frozenset(source.session_id for source in sources if isinstance(source, Episode)) - {""}


class Forgotten(Part):
    """Forgotten memories. Their text stays in the journal, for undo, until it is erased."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.Lock()
        self._traces: dict[str, Trace] = {}
        with self._lock:
            store.journal.subscribe(self._follow)
            sql = "SELECT id FROM tombstones WHERE reason = ?"
            for row in store.database.rows(sql, (FORGOTTEN,)):
                self._load(row[0])

    def memories(self) -> list[Memory]:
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
                self._traces.pop(event.memory_id, None)
                if event.effect == "removed":
                    self._load(event.memory_id)

    def _load(self, memory_id: str) -> None:
        at = self.store.database.value("SELECT at FROM tombstones WHERE id = ? AND reason = ?", (memory_id, FORGOTTEN))
        if at is None:
            return
        if memory := last_version(self.store, memory_id):
            self._traces[memory_id] = Trace(memory, sessions_of(self.store, memory), at)

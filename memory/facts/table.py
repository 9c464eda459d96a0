"""Looking facts up by slot, source, value and the like. The keys are on disk, and few facts are in memory."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ..journal.events import Event
from ..store import Projection, Store
from .cues import cue_keys, suffixes_of
from .entities import entities_of
from .key_index import KeyIndex, remove
from .slots import are_rivals, holds_many, pairing_of, slot_of
from .wording import claim_form, distinct_words

log = logging.getLogger(__name__)

KeyT = TypeVar("KeyT", bound=Hashable)
ResultT = TypeVar("ResultT")

# A fact takes 7 KB in memory, and 50 µs to read from the journal. A brief or a prompt looks at a few hundred.
_FACTS_IN_MEMORY = 1000
_LOOKUPS_IN_MEMORY = 4096
_BATCH = 500
_BRIEFED_KINDS = ("command", "open", "pitfall", "pattern", "fix")


def keys_of(fact: Fact) -> list[Hashable]:
    """Everything under which `FactTable.find` lists a fact."""
    keys: list[Hashable] = [
        ("id", fact.id),
        ("owner", fact.owner),
        ("slot", slot_of(fact)),
        ("pairing", pairing_of(fact)),
        ("text", fact.owner, claim_form(fact.text)),
        ("value word", _value_word(fact.value)),
        *(("episode", episode_id) for episode_id in fact.episode_ids),
        *(("replaces", fact_id) for fact_id in fact.replaces),
        *(("alongside", fact_id) for fact_id in fact.alongside),
        *(("overrules", fact.owner, fact_id) for fact_id in fact.overrules),
        # These two only say that a key exists. The graph leads from it to the facts.
        *(("entity", key) for key in entities_of(fact)),
        *(("cue", fact.owner, *key) for key in cue_keys(fact)),
    ]
    if fact.recurrence and fact.status == "current" and suffixes_of(fact):
        keys.append(("recurs in code", fact.owner))
    if fact.overrules:
        keys.append(("overrules", fact.owner))
    if fact.runs:
        keys.append(("runs", fact.owner))
    if fact.category == "preference" or fact.standing:
        keys.append(("preference", fact.owner))
    if _may_be_briefed(fact) or (fact.team and (fact.standing or fact.category in ("command", "open"))):
        keys.append(("briefable", fact.owner))
    if fact.status != "current":
        keys.append(("past", fact.owner))
    if fact.unmerged:
        keys += [("unmerged", fact.owner), ("unmerged", fact.owner, fact.branch)]
    if fact.status != "current" or fact.unmerged:
        keys.append(("past or unmerged",))
    if fact.files:
        keys.append(("has files", fact.owner))
    return keys


def _may_be_briefed(fact: Fact) -> bool:
    """Whether the brief could use it. Bare facts are left out, since an empty brief is re-ranked at every prompt."""
    is_lesson = bool(fact.category in _BRIEFED_KINDS or fact.standing or fact.recurrence or fact.cues)
    return is_lesson and fact.status == "current" and fact.basis in ("stated", "observed") and not fact.stale


def _value_word(value: str) -> str:
    return max(sorted(distinct_words(value)), key=len, default="")


class FactTable(Projection):
    """Returns only committed facts, even inside a transaction."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.RLock()
        self._folder = store.paths.cache / "facts"
        self._index = KeyIndex(None)
        self._is_closed = False
        self._found: dict[Hashable, list[int]] = {}
        # By journal position. A fact stays one object for as long as anything holds it.
        self._loaded = WeakValueDictionary[int, Fact]()
        self._recent = deque[Fact](maxlen=_FACTS_IN_MEMORY)
        self.changes = 0
        self.seq = 0
        """Every event up to this journal position has been applied."""

    def open(self) -> None:
        with self._lock:
            self.seq = self.store.journal.last_seq()
            self._open_index()

    def rebuild(self) -> None:
        with self._lock:
            self._index.close()
            try:
                remove(self._folder)
            finally:
                self._drop_cached()
                self._open_index()

    def purge(self, erased: Sequence[Memory]) -> list[str]:
        """`apply` has deleted their keys. A rebuild reads every fact while prompts wait, so it is the last resort."""
        with self._lock:
            self._drop_cached()
            if not self._with_index(lambda: self._index.is_on_disk and self._index.empty_log()):
                self.rebuild()
        return []

    def apply(self, events: list[Event]) -> None:
        changed = {event.memory_id for event in events if event.kind == "fact"}
        with self._lock:
            if changed:
                self._with_index(lambda: self._update(changed, self.store.journal.facts.seqs(changed)))
            self.changes += len(changed)
            self.seq = max(self.seq, events[-1].seq)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._index.close()

    def get(self, fact_id: str | None) -> Fact | None:
        return next(iter(self.find("id", fact_id)), None) if fact_id else None

    def find(self, *key: Hashable, limit: int | None = None) -> list[Fact]:
        """The facts under a key, least recently changed first. `limit` keeps the most recent."""
        return self._load(self._seqs(key)[-limit:] if limit else self._seqs(key))

    def scan(self, owners: Iterable[str]) -> Iterator[Fact]:
        """All the facts of these owners, of which only a few are in memory at a time."""
        seqs = [seq for owner in owners for seq in self._seqs(("owner", owner))]
        for first in range(0, len(seqs), _BATCH):
            yield from self._read(seqs[first : first + _BATCH]).values()

    def count(self, *key: Hashable) -> int:
        return len(self._seqs(key))

    def present(self, keys: Collection[KeyT]) -> list[KeyT]:
        """The keys that have at least one fact."""
        with self._lock:
            found = self._with_index(lambda: self._index.present(keys)) if keys else ()
        return [key for key in keys if key in found]

    def holds_value(self, value: str) -> bool:
        """Whether some current fact's value has the same longest word as this one."""
        return any(fact.status == "current" for fact in self.find("value word", _value_word(value)))

    def all(self) -> list[Fact]:
        with self._lock:
            seqs = self._with_index(lambda: self._index.seqs())
        return self._load(sorted(seqs.values()))

    def _drop_cached(self) -> None:
        self._found.clear()
        self._loaded.clear()
        self._recent.clear()
        self.changes += 1

    def _seqs(self, key: Hashable) -> list[int]:
        with self._lock:
            if key not in self._found:
                if len(self._found) >= _LOOKUPS_IN_MEMORY:
                    self._found.clear()
                self._found[key] = self._with_index(lambda: self._index.find(key))
            return self._found[key]

    def _load(self, seqs: list[int]) -> list[Fact]:
        """Read outside the lock, so that a scan of a whole project blocks no prompt."""
        if not seqs:
            return []
        facts = {seq: self._loaded.get(seq) for seq in seqs}
        if missing := [seq for seq, fact in facts.items() if fact is None]:
            changes, read = self.changes, self._read(missing)
            with self._lock:
                if changes != self.changes:  # what was read may have been erased since
                    facts |= read
                else:
                    facts |= {seq: self._loaded.setdefault(seq, fact) for seq, fact in read.items()}
                    if len(read) <= _FACTS_IN_MEMORY:
                        self._recent.extend(read.values())
        return [fact for fact in facts.values() if fact]

    def _read(self, seqs: Iterable[int]) -> dict[int, Fact]:
        return {seq: fact for seq, fact in self.store.journal.versions.at(seqs).items() if isinstance(fact, Fact)}

    def _update(self, ids: Collection[str], seqs: Mapping[str, int]) -> None:
        self._found.clear()
        facts = self._read([seqs[fact_id] for fact_id in ids if fact_id in seqs])
        self._index.replace(ids, {fact.id: (seq, keys_of(fact)) for seq, fact in facts.items()})

    def _open_index(self) -> None:
        """Rebuild a damaged index file. If none can be written, as on a full disk, keep the index in memory."""
        try:
            try:
                self._catch_up(self._folder)
            except sqlite3.DatabaseError:
                self._index.close()
                remove(self._folder)
                self._catch_up(self._folder)
        except (sqlite3.DatabaseError, OSError) as error:
            log.warning("The index of facts cannot be written (%s), and is in memory until the next start.", error)
            self._catch_up(None)

    def _catch_up(self, folder: Path | None) -> None:
        self._found.clear()
        self._index.close()
        self._index = KeyIndex(folder)
        wanted = self.store.journal.facts.seqs()
        changed = list({fact_id for fact_id, _ in wanted.items() ^ self._index.seqs().items()})
        self._index.replace(changed, {})  # delete first: a restored journal may reuse their positions
        for first in range(0, len(changed), _BATCH):
            self._update(changed[first : first + _BATCH], wanted)

    def _with_index(self, action: Callable[[], ResultT]) -> ResultT:
        try:
            return action()
        except sqlite3.DatabaseError as error:
            if self._is_closed:
                raise
            log.warning("The index of facts failed (%s), and is in memory until the next start.", error)
            self._catch_up(None)
            with suppress(OSError):  # if the file stays, the next start updates it
                remove(self._folder)
            return action()


class FactDraft:
    """The facts as the open transaction sees them now: the table, and what is not committed yet."""

    def __init__(self, store: Store) -> None:
        self._table = store.part(FactTable)
        self.uncommitted = set(store.journal.changed_since(self._table.seq, ["fact"]))
        written = store.journal.get_many(self.uncommitted).values()
        self._written = {fact.id: fact for fact in written if isinstance(fact, Fact)}
        self._index: dict[Hashable, list[Fact]] = {}
        for fact in self._written.values():
            for key in set(keys_of(fact)):
                self._index.setdefault(key, []).append(fact)

    def get(self, fact_id: str) -> Fact | None:
        return self._written.get(fact_id) if fact_id in self.uncommitted else self._table.get(fact_id)

    def find(self, *key: Hashable) -> list[Fact]:
        return [fact for fact in self._table.find(*key) if fact.id not in self.uncommitted] + self._index.get(key, [])

    def family(self, facts: Iterable[Fact]) -> list[Fact]:
        """The `facts` that exist, and their rivals, transitively."""
        found: dict[str, Fact] = {}
        waiting = list(facts)
        while waiting:
            fact = waiting.pop()
            near = [*self.find("pairing", pairing_of(fact)), *self.find("replaces", fact.id)]
            near += filter(None, map(self.get, (fact.id, *fact.replaces)))
            near += [] if holds_many(fact) else self.find("slot", slot_of(fact))
            for other in near:
                if other.id not in found and (other.id == fact.id or are_rivals(fact, other)):
                    found[other.id] = other
                    waiting.append(other)
        return sorted(found.values(), key=lambda fact: (fact.at, fact.id))

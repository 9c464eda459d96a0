"""Erasing: removing a memory's text from the journal, from every projection and from the store's copies of itself."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from ...core.errors import LoreError, StoreError
from ...core.records.base import SHORT_ID_LENGTH
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from ..backups import RESTORE_FOLDER
from ..handoff import handoff_id
from ..journal.marks import Mark
from ..marks import Marks
from ..parts import PROJECTIONS, index_folders
from ..secrets import Secrets
from ..store import Part, Projection, Store
from .holders import holders_left, keep_locality, strip_quotes, unique_values, with_dependants
from .soft_delete import soft_delete, tombstone_claim

log = logging.getLogger(__name__)

_Step = tuple[str, Callable[[], list[str]]]
"""A place's name, and a function that purges it and returns what it could not reach."""
_UNFINISHED = "unfinished_erase"
_PROBLEM = "unfinished erase"


def erase(store: Store, memories: Sequence[Memory], now: float) -> list[str]:
    """Erase these memories and any that repeat their words. Return the places that may still have the text."""
    return store.part(Eraser).erase(with_dependants(store, memories), now, memories)


def last_version_or_stub(store: Store, memory_id: str) -> Memory:
    """The memory's last version, or an empty record with its id once its text has left the journal."""
    if memory := store.journal.last_version(memory_id):
        return memory
    event, _ = store.journal.history(memory_id)[-1]
    if event.kind == "episode":
        return Episode(id=memory_id, owner=event.owner, at=0)
    if event.kind == "note":
        return Note(id=memory_id, owner=event.owner, at=0, name="", text="")
    empty = {"text": "", "subject": "", "attribute": "", "value": ""}
    return Fact.model_validate(
        {"id": memory_id, "owner": event.owner, "at": 0, "category": "fact", "evidence": (), **empty}
    )


class Eraser(Part):
    """The journal's transaction records what is being erased, so a crash or a failure after it only delays the rest."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.RLock()
        if store.paths.outside or self._unfinished():
            store.worker("erase", self.resume).wake()

    def erase(self, doomed: Sequence[Memory], now: float, asked: Sequence[Memory] = ()) -> list[str]:
        """`asked` is the part of `doomed` that the user named. The rest are its dependants."""
        store = self.store
        with self._lock:
            versions = [version for m in doomed for _, version in store.journal.history(m.id) if version] or doomed
            _, failures = _attempt(_purges((each for each in self._projections() if each.purges_by_text), versions))
            if failures:
                raise StoreError(f"It is not erased yet, since its words are needed to find it. {' '.join(failures)}")
            # Mask their unique values from now on, in case another memory or a session file still has them.
            for owner, value in unique_values(versions):
                store.part(Secrets).learn(owner, [value])
            with self._projections_paused():
                self._erase_in_journal(doomed, now)
                unreached = self._purge(doomed)
            left = holders_left(store, versions, {memory.id for memory in asked or doomed})
            if holders := ", ".join(holder[:SHORT_ID_LENGTH] for holder in left):
                unreached.append(f"Other memories have some of the same words: {holders}. Edit or erase each too.")
        return [*unreached, *_beyond_the_store(doomed)]

    def resume(self) -> None:
        """Finish what was cut short, and repeat the erases that a restored or copied journal has missed."""
        with self._lock:
            if missed := self.store.journal.tombstones.erased_with_text():
                self.erase(with_dependants(self.store, missed), time.time(), missed)
            if self._unfinished():
                with self._projections_paused():
                    self.store.report(_PROBLEM, " ".join(self._purge(())) or None)

    def _unfinished(self) -> list[str]:
        return self.store.database.state(_UNFINISHED, [])

    def _projections(self) -> list[Projection]:
        """Open every projection, since one that is not open may still have files."""
        return [self.store.part(registered.load()) for registered in PROJECTIONS]

    @contextmanager
    def _projections_paused(self) -> Generator[None]:
        with ExitStack() as stack:
            for projection in self._projections():
                stack.enter_context(projection.paused())
            yield

    def _erase_in_journal(self, doomed: Sequence[Memory], now: float) -> None:
        store = self.store
        episodes = {memory.id: memory for memory in doomed if isinstance(memory, Episode)}
        handoffs = (store.journal.last_version(handoff_id(episode.session_id)) for episode in episodes.values())
        with store.journal.change("erase", at=now, actor="user") as change:
            keep_locality(store, change, episodes)
            erased = {memory.id: memory for memory in (*doomed, *filter(None, handoffs))}
            for memory in erased.values():
                if isinstance(memory, Fact) and memory.text:
                    tombstone_claim(store, change, memory)
                if isinstance(live := store.journal.get(memory.id), Fact):
                    soft_delete(store, change, live, "erased")
                change.erase(memory.id, memory.kind, memory.owner)
                store.part(Marks).put(memory.id, Mark())
            strip_quotes(store, change, episodes)
            store.database.set_state(_UNFINISHED, list(dict.fromkeys([*self._unfinished(), *erased])))

    def _purge(self, in_hand: Sequence[Memory]) -> list[str]:
        """Purge every unfinished erase. Its text has left the journal, so only `in_hand` can supply it."""
        store, known = self.store, {memory.id: memory for memory in in_hand}
        erased = [known.get(memory_id) or last_version_or_stub(store, memory_id) for memory_id in self._unfinished()]
        projections = self._projections()
        copies = ("the backups", lambda: erase_from_copies(store, projections, erased))
        journal: _Step = ("the journal", lambda: store.database.vacuum() or [])
        unreached, failures = _attempt([*_purges(projections, erased), copies, journal])
        if not failures:
            store.database.set_state(_UNFINISHED, [])
            store.report(_PROBLEM, None)
        return [*unreached, *failures]


def erase_from_copies(store: Store, projections: Sequence[Projection], erased: Sequence[Memory]) -> list[str]:
    """Erase from backups and from what repairs and restores left. Return the files that could not be cleared."""
    paths = store.paths
    old_indexes = [old for index in index_folders(paths) for old in paths.damaged.glob(f"*-{index.name}")]
    for unused in (*old_indexes, *paths.home.glob(RESTORE_FOLDER)):
        shutil.rmtree(unused) if unused.is_dir() else unused.unlink()
    if store.tombstones:
        store.tombstones.save()  # a forgotten fact there may have quoted what is now erased
    tops = {paths.backups, paths.inner_backups, paths.damaged}
    files = [file for top in tops for file in top.rglob("*") if file.is_file()]
    unreached: list[str] = []
    # Journals go first, which empties a sound journal's write-ahead log. Any log left is damaged and cannot be
    # searched, so it is deleted.
    for file in sorted(files, key=lambda file: file.suffix != ".db"):
        try:
            if file.suffix == ".db":
                store.journal.copies.erase_from(file, erased)
            elif file.exists() and (
                file.suffix == ".db-wal" or any(each.is_in_backup(file, erased) for each in projections)
            ):
                file.unlink()
        except OSError as error:
            unreached.append(f"{file} could not be cleared ({error}). Delete it.")
    return unreached


def _purges(projections: Iterable[Projection], erased: Sequence[Memory]) -> list[_Step]:
    return [(type(each).__name__, partial(each.purge, erased)) for each in projections]


def _attempt(steps: Iterable[_Step]) -> tuple[list[str], list[str]]:
    """Run every step, even after a failure. Return the places out of reach, and the failures."""
    unreached: list[str] = []
    failures: list[str] = []
    for name, step in steps:
        try:
            unreached += step()
        except Exception as error:
            log.exception("Erasing from %s failed", name)
            cause = error if isinstance(error, LoreError | OSError) else type(error).__name__
            failures.append(f"Clearing {name} failed ({cause}). Run the same erase again.")
    return unreached, failures


def _beyond_the_store(doomed: Sequence[Memory]) -> list[str]:
    sessions = sorted({memory.session_id for memory in doomed if isinstance(memory, Episode) and memory.session_id})
    named = f" (such as those of session {', '.join(sessions[:3])})" if sessions else ""
    return [
        f"The agents' own session files{named}, wherever it was said or injected. They are not imported again.",
        "Exports and backups outside the store, and whatever a model provider has kept.",
    ]

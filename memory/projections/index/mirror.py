"""The index's folder as a mirror of the journal: opened, repaired if need be, and written behind it.

A change goes to `features.db` at once, to the LanceDB table a moment later, and into that table's indexes every few
dozen commits. Until then it is `unindexed`, and each search takes it as a candidate.
"""

import errno
import logging
import os
import threading
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ....core.errors import LoreError, StoreError
from ....core.files import private_folder
from ....migrations import runner
from ...heap import release_freed_memory
from ...store import Store
from .entries import Embedded, IndexEntry
from .features import Features
from .table import NAME, IndexRow, LanceTable, Snapshot, connect_lancedb, empty_manifests

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_UNINDEXED = 256
"""The most memories that a prompt ranks without LanceDB's indexes. Past this, the table is reindexed."""
_COMMITS_BETWEEN_UPKEEP = 48
_ROWS_PER_SAVE = 512
_PROBLEM = "searching the index"
# Rebuilding would not cure these, and would throw away hours of embedding. LanceDB passes on only their wording.
_NOT_DAMAGE = [
    os.strerror(code)
    for code in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EACCES, errno.EROFS, errno.EMFILE, errno.ENOMEM)
]


class IndexMirror:
    """Any thread may use it. `_table_lock` is taken before `_features_lock`."""

    def __init__(self, store: Store, on_failure: Callable[[], None]) -> None:
        """`on_failure` is called when a search has found the table unreadable."""
        self._store, self._folder, self._on_failure = store, store.paths.episodes, on_failure
        self._table: LanceTable | None = None
        self._table_lock = threading.RLock()
        self._features_lock = threading.Lock()
        self._is_closed = False
        # By `seq`: the rows to delete from the table, those to add to it, and those that its indexes lack.
        self._outdated: set[int] = set()
        self._unsaved: set[int] = set()
        self._unindexed: set[int] = set()
        self.features, self.behind = self._repairing(self._open_features, self._set_folder_aside)
        """`behind` holds the ids that differed from the journal at opening, oldest first."""

    @property
    def is_sound(self) -> bool:
        return not self.features.has_failed and self._folder.exists()

    @property
    def has_table(self) -> bool:
        """Whether LanceDB is loaded and the table is open, which takes seconds."""
        return self._table is not None

    @property
    def unsaved_count(self) -> int:
        return len(self._unsaved) + len(self._outdated - self._unsaved)

    @property
    def unindexed_count(self) -> int:
        return len(self._unindexed)

    def unindexed(self, count: int) -> list[int]:
        """The newest `seq`s that `find` may miss. Call this before `find`, since they may be indexed in between."""
        self.table()
        return sorted(self._unindexed)[-count:]

    def find(self, search: Callable[[Snapshot], list[int]]) -> list[int]:
        """A search goes on without the table if that turns out to be unreadable."""
        table = self.table()
        try:
            return table.find(search)
        except (OSError, RuntimeError, ValueError) as error:
            log.warning("Cannot search the index: %s", type(error).__name__)
            self._store.report(_PROBLEM, f"A search of {self._folder} failed ({type(error).__name__}). It is reopened.")
            self._table = None
            self._on_failure()
            return []

    def table(self) -> LanceTable:
        """Opened on first use, and again after a failure."""
        if table := self._table:
            return table
        with self._table_lock:
            self._refuse_if_closed()
            if self._table is None:
                self._table = self._repairing(self._open_table, self._set_table_aside)
                self._store.report(_PROBLEM, None)
            return self._table

    def replace(self, ids: Collection[str], entries: Sequence[IndexEntry]) -> None:
        """Put `entries` in place of the memories with these ids."""
        with self._features_lock, self._writing():
            old = self.features.replace(ids, entries)
            self._outdated.update(seq for seq in old if seq not in self._unsaved)
            for seqs in (self._unsaved, self._unindexed):
                seqs.difference_update(old)
                seqs.update(entry.seq for entry in entries)

    def add_vectors(self, model: str, embedded: Sequence[Embedded]) -> None:
        with self._features_lock, self._writing():
            seqs = self.features.add_vectors(model, embedded)
            self._outdated.update(seq for seq in seqs if seq not in self._unsaved)
            self._unsaved.update(seqs)
            self._unindexed.update(seqs)

    def save(self, cancelled: threading.Event | None = None) -> None:
        """Write the pending changes to the LanceDB table."""
        with self._writing_table() as table:
            while (self._unsaved or self._outdated) and not (cancelled and cancelled.is_set()):
                with self._features_lock:
                    outdated, self._outdated = sorted(self._outdated), set()
                    seqs = sorted(self._unsaved)[-_ROWS_PER_SAVE:]
                    self._unsaved.difference_update(seqs)
                    model, passages = self.features.model, self.features.passages(self.features.ids_of(seqs))
                table.use_model(model)
                table.delete(outdated)
                vectors = {memory_id: own for memory_id, (_, own) in passages.items()}
                versions = self._store.journal.versions.at(seqs)
                table.add([IndexRow(seq, memory, vectors.get(memory.id)) for seq, memory in versions.items()])

    def upkeep(self) -> None:
        """Index and compact the table, if enough has changed, and give back the memory that writing freed."""
        with self._writing_table() as table:
            if table.commits >= _COMMITS_BETWEEN_UPKEEP or len(self._unindexed) > MOST_UNINDEXED + len(self._unsaved):
                self._optimize(table)
        release_freed_memory()

    def purge(self) -> None:
        """Leave nothing of a removed or replaced memory in any file."""
        with self._writing_table() as table:
            self.save()
            self._optimize(table, purge=True)
            with self._features_lock:
                self.features.purge()
        release_freed_memory()

    def close(self, *, save: bool) -> None:
        """Waits for any write in progress, so that none lands after the folder is reopened."""
        with self._table_lock:
            if save and self._table and self.is_sound and 0 < self.unsaved_count <= _ROWS_PER_SAVE:
                try:
                    self.save()
                except StoreError as error:
                    log.warning("%s", error)
            with self._features_lock:
                self._is_closed = True
                self.features.close()

    def _optimize(self, table: LanceTable, *, purge: bool = False) -> None:
        with self._features_lock:
            saved = self._unindexed - self._unsaved
        table.optimize(purge=purge)
        with self._features_lock:
            self._unindexed -= saved - self._unsaved

    @contextmanager
    def _writing_table(self) -> Generator[LanceTable]:
        with self._table_lock, self._writing():
            self._refuse_if_closed()
            table = self.table()
            try:
                yield table
            except BaseException:
                self._table = None  # what it holds is not known until it is read again
                raise

    @contextmanager
    def _writing(self) -> Generator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(
                f"Cannot write the search index in {self._folder} ({_cause(error)}). Nothing is lost, and it is tried "
                "again. If this lasts, check that the disk has room and is writable."
            ) from error

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise StoreError(f"The search index in {self._folder} was closed meanwhile. Try again.")

    def _repairing(self, load: Callable[[bool], T], set_aside: Callable[[str], None]) -> T:
        """`load` is told whether it must start afresh."""
        try:
            return load(False)
        except (LoreError, ImportError, MemoryError):
            raise
        except Exception as error:  # what LanceDB raises for a damaged file depends on where the damage is
            if not self._folder.exists() or _cause(error) in _NOT_DAMAGE:
                raise StoreError(
                    f"Cannot open the search index in {self._folder} ({_cause(error)}). It was left as it is. Check "
                    "that the disk has room and is writable."
                ) from error
            set_aside(type(error).__name__)
        return load(True)

    def _open_features(self, afresh: bool) -> tuple[Features, list[str]]:
        """LanceDB is not imported for this, but to migrate from it."""
        record = self._store.paths.schema_version
        is_new = afresh or not self._folder.exists() or not any(self._folder.iterdir())
        if is_new:
            self._store.forget_format("episodes")
        if is_new or not runner.is_current(record, "features"):
            self._store.migrate("features", (private_folder(self._folder), self._connect), is_new=is_new)
        features, versions = Features(self._folder), self._store.journal.versions
        held, current = features.all_seqs(), np.array(versions.current(), np.intp)
        outdated = features.ids_of(held[~np.isin(held, current)].tolist())
        return features, [*outdated, *versions.ids_by_age(current[~np.isin(current, held)].tolist())]

    def _open_table(self, afresh: bool) -> LanceTable:
        connection = self._connect()
        self._store.migrate("episodes", connection, is_new=afresh)
        table = LanceTable(connection)
        if table.model.name:
            table.use_model(self.features.model)
        contents = table.snapshot
        with self._features_lock:
            wanted = self.features.all_seqs()
            seqs, copies = np.unique(contents.seqs, return_counts=True)
            is_right = np.isin(contents.seqs, np.intersect1d(wanted, seqs[copies == 1], assume_unique=True))
            is_right &= contents.embedded != np.isin(contents.seqs, self.features.unembedded_seqs())
            self._outdated = set(contents.seqs[~is_right].tolist())
            self._unsaved = set(wanted[~np.isin(wanted, contents.seqs[is_right])].tolist())
            self._unindexed = self._unsaved.union(contents.unindexed)
        return table

    def _connect(self) -> Any:
        for manifest in empty_manifests(self._folder):
            manifest.rename(self._store.place_aside(manifest))
            self._store.report("repaired episodes", "The index lost its last write, which the journal has restored.")
        return connect_lancedb(self._folder)

    def _set_folder_aside(self, why: str) -> None:
        self._store.set_aside(self._folder, why)

    def _set_table_aside(self, why: str) -> None:
        """The features keep their vectors, so nothing is embedded again."""
        if self.features.has_failed:
            raise StoreError(f"Cannot read the search index in {self._folder}. It is opened again.")
        message = f"The index's table was damaged or missing ({why}) and is rebuilt from the journal."
        if (table := Path(self._folder, f"{NAME}.lance")).exists():
            message += f" The old files are in {table.rename(self._store.place_aside(self._folder))}."
        log.warning("%s", message)
        self._store.report("repaired episodes", message)


def _cause(error: Exception) -> str:
    """The system's own words where there are any, without the Rust source path that LanceDB adds."""
    return next((wording for wording in _NOT_DAMAGE if wording in str(error)), str(error)[:200])

"""An open store: its journal, its settings, and the parts that are built on them."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

from ..core.bridges import Bridges
from ..core.errors import StoreError, explain_os_error
from ..core.files import private_folder, write_atomically
from ..core.paths import StorePaths
from ..core.records.memory import Memory
from ..core.settings.loader import LiveSettings
from ..core.settings.root import Settings
from ..core.text import plural
from ..core.worker import Worker
from ..migrations import runner
from . import backups, parts
from .journal.database import Database, SqlDatabase, damaged_journal
from .journal.events import Event
from .journal.high_water import HighWater
from .journal.memories import Journal
from .journal.tombstone_file import TombstoneFile
from .projects import Projects

log = logging.getLogger(__name__)

_OUTSIDE = "backups outside the work tree"


class Part:
    """A per-store singleton, such as an index or a worker. Get it with `store.part(TheClass)`."""

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__:
            parts.require_registered(cls, is_projection=issubclass(cls, Projection))

    def __init__(self, store: "Store") -> None:
        self.store = store

    def status(self, project_id: str) -> dict[str, Any]:
        """Fields for `status --json`."""
        return {}

    def status_lines(self, project_id: str) -> list[str]:
        """Lines for `status`."""
        return []

    def close(self) -> None:
        """Called when the store closes, after its workers have stopped."""

    def rescue(self) -> None:
        """Called instead of `close` when the store's folder was moved or deleted. Nothing may be written there."""


class Projection(Part):
    """A part that keeps text of memories or prompts outside the journal's records, so an erase must reach it."""

    purges_by_text: ClassVar[bool] = False
    """Whether it searches by the erased words. If so, it is also purged first, while the journal still has them."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.purge is Projection.purge and cls.rebuild is Projection.rebuild:
            raise TypeError(f"{cls.__name__} needs `rebuild` or `purge`, or an erase would leave its text.")

    def open(self) -> None:
        """Called once, after `apply` is subscribed. A projection with files overrides this to resume from them."""
        self.rebuild()

    def apply(self, events: list[Event]) -> None:
        """Called after each commit to the journal, in order. Other writers wait meanwhile, so be quick."""

    def rebuild(self) -> None:
        """Drop all that it derived, and derive it again, now or when next needed."""

    def purge(self, erased: Sequence[Memory]) -> list[str]:
        """Remove the erased memories' text, and return the places that could not be reached. Must be idempotent."""
        self.rebuild()
        return []

    def paused(self) -> AbstractContextManager[object]:
        """Held throughout an erase, to stop a projection that writes to the journal from putting erased text back."""
        return nullcontext()

    def is_in_backup(self, file: Path, erased: Sequence[Memory]) -> bool:
        """Whether a backup's file is a copy of this projection's that may hold erased text. Called after `purge`."""
        return False


PartT = TypeVar("PartT", bound=Part)


class Store:
    def __init__(self, paths: StorePaths, *, is_draft: bool = False) -> None:
        """A draft is a journal that is being prepared in a temporary folder. It keeps nothing outside that."""
        self.paths = paths
        self.started_at = time.time()
        self.last_used = time.monotonic()
        self.bridges = Bridges()
        self.problems: dict[str, str] = {}
        """What is wrong now or was repaired, by its source, for status and doctor."""
        self._settings = LiveSettings(paths.config)
        self._parts: dict[type[Part], Part] = {}
        self._part_locks: dict[type[Part], threading.Lock] = {}
        self._workers: list[Worker] = []
        self._migration_lock = threading.Lock()
        runner.refuse_if_newer(paths.schema_version)
        if not is_draft:
            self._prepare_outside()
        high_water = HighWater(paths.journal)
        reached, left_log = high_water.read(), _log_left_by_a_crash(paths)
        sql = _open_journal_file(paths)
        self.database: Database = sql
        self.migrate("journal", sql.writer, is_new=False)
        self.database.checkpoint()  # so that a torn log cannot take the tables with it
        self.journal = Journal(sql)
        self._report_missing_indexes()
        if (last := self.journal.last_seq()) < reached:
            self._report_lost_writes(reached - last, left_log)
            high_water.write(last)
        self.journal.subscribe(lambda events: high_water.write(events[-1].seq))
        self.tombstones = None if is_draft else TombstoneFile(paths, sql, self.journal)
        self.projects = Projects(self.journal)
        if backup := backups.offered_backup_folder(paths):
            self.report(backups.DELETED_STORE, backups.offer_text(paths, backup))
        if paths.outside and _OUTSIDE not in self.problems:
            self.save_tombstones()

    @property
    def settings(self) -> Settings:
        return self._settings.current()

    def part(self, kind: type[PartT]) -> PartT:
        """This store's instance of `kind`, built on first use. A slow part blocks only the callers that need it."""
        if kind not in self._parts:
            with self._part_locks.setdefault(kind, threading.Lock()):
                if kind not in self._parts:
                    part = kind(self)
                    if isinstance(part, Projection):
                        self.journal.subscribe(part.apply)
                        part.open()
                    self._parts[kind] = part
        return cast("PartT", self._parts[kind])

    def open_parts(self) -> list[Part]:
        return list(self._parts.values())

    def worker(self, name: str, step: Callable[[], float | None]) -> Worker:
        """A background worker whose failures show in status, and which stops with the store."""
        worker = Worker(
            name, lambda: None if self.database.is_displaced else step(), lambda message: self.report(name, message)
        )
        self._workers.append(worker)
        return worker

    @property
    def is_busy(self) -> bool:
        return any(worker.busy for worker in self._workers)

    def report(self, source: str, problem: str | None) -> None:
        """Record a problem for status to show, or clear it with None."""
        if problem is None:
            self.problems.pop(source, None)
        else:
            self.problems[source] = problem

    def migrate(self, part: runner.Part, connection: Any, *, is_new: bool) -> None:
        with self._migration_lock:
            runner.migrate(
                self.paths.schema_version, part, connection, is_new=is_new, back_up=lambda: self.back_up("migration")
            )

    def forget_format(self, part: runner.Part) -> None:
        """For a part whose files are gone: its next migration builds it from the first step."""
        with self._migration_lock:
            runner.record_version(self.paths.schema_version, part, 0)

    def back_up(self, reason: str, folder: Path | None = None) -> Path:
        """Copy the journal, from which LanceDB and Kùzu can be rebuilt; by default to a new folder in `backups`."""
        folder = private_folder(folder) if folder else backups.new_backup_folder(self.paths.backups, reason)
        self.database.copy_to(folder / self.paths.journal.name)
        # Last, since it marks the backup as whole.
        write_atomically(folder / self.paths.schema_version.name, self.paths.schema_version.read_bytes())
        return folder

    def save_tombstones(self) -> None:
        """Bring the copy outside the work tree up to date, if there is one. A forget or an undo does so by itself."""
        try:
            if self.tombstones:
                self.tombstones.save()
        except StoreError as error:
            self.report(_OUTSIDE, str(error))
        else:
            self.report(_OUTSIDE, None)

    def _prepare_outside(self) -> None:
        """If this fails the store still works, but forgets are refused, since their tombstones could be lost."""
        paths = self.paths
        try:
            if outside := paths.claim_outside():
                backups.move_out(paths, outside)
                if not (paths.journal.exists() or paths.schema_version.exists()):
                    backups.make_offer(paths, outside)
        except OSError as error:
            self.report(_OUTSIDE, f"`git clean` would delete this store for good. {explain_os_error(error)}")

    def set_aside(self, path: Path, why: str) -> None:
        """Move a damaged file or folder out of the way before it is rebuilt, and say so."""
        kept = path.rename(self.place_aside(path))
        message = f"{path.name} was damaged ({why}) and is rebuilt from the journal. The old files are in {kept}."
        self._report_repair(path, message)

    def set_aside_after_crash(self, folder: Path) -> None:
        """Like `set_aside`, for a folder that was open in a crash. Only the latest is kept, or they would pile up."""
        kept = private_folder(self.paths.damaged) / f"last-crash-{folder.name}"
        if kept.exists():
            shutil.rmtree(kept)
        folder.rename(kept)
        message = f"{folder.name} was open in a crash and is rebuilt from the journal. The old files are in {kept}."
        self._report_repair(folder, message)

    def place_aside(self, path: Path) -> Path:
        """A new name in the folder of damaged files."""
        return private_folder(self.paths.damaged) / f"{time.time_ns()}-{path.name}"

    def _report_repair(self, path: Path, message: str) -> None:
        log.warning("%s", message)
        self.report(f"repaired {path.name}", message)

    def _report_missing_indexes(self) -> None:
        once_built = runner.recorded_versions(self.paths.schema_version)
        for index in parts.index_folders(self.paths):
            if index.name in once_built and not index.exists():
                self._report_repair(index, f"{index.name} was missing and is rebuilt from the journal.")

    def _report_lost_writes(self, count: int, left_log: bytes) -> None:
        """The lost events' sequence numbers will be reused, so the indexes that applied them are rebuilt."""
        if left_log:
            write_atomically(self.place_aside(_log_of(self.paths)), left_log)
        for index in parts.index_folders(self.paths):
            if index.exists():
                index.rename(self.place_aside(index))
        self._report_repair(
            self.paths.journal,
            f"The journal has lost its last {plural(count, 'write')}, since its log was torn or deleted. Notes are "
            "read again from their files, and turns from Pi's session files. Repeat your latest corrections and "
            f"forgets. The old files are in {self.paths.damaged}.",
        )

    def close(self, patience: float = 5) -> None:
        """Each worker gets `patience` seconds to end its step."""
        for worker in self._workers:
            worker.stopping.set()
        for worker in self._workers:
            worker.stop(patience)
        for part in reversed(self.open_parts()):
            part.close()
        self.database.close()


def _open_journal_file(paths: StorePaths) -> SqlDatabase:
    had_journal = runner.recorded_versions(paths.schema_version).get("journal", 0) > 0
    if had_journal and not (paths.journal.exists() and paths.journal.stat().st_size):
        raise StoreError(f"The journal {paths.journal} is missing or empty. Run `pi-lore doctor`.")
    private_folder(paths.home)
    database = SqlDatabase(paths.journal)
    if had_journal and not database.has_tables():
        database.close()
        raise damaged_journal(paths.journal, "it has no tables")
    return database


def _log_of(paths: StorePaths) -> Path:
    return paths.journal.with_name(f"{paths.journal.name}-wal")


def _log_left_by_a_crash(paths: StorePaths) -> bytes:
    """Read the write-ahead log before SQLite opens the journal and overwrites any part that it cannot parse."""
    try:
        return _log_of(paths).read_bytes()
    except FileNotFoundError:
        return b""

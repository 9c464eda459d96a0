"""Backups. One holds all that cannot be rebuilt: the journal, the notes' files and the checkpoints."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from ..core.api.backup import Backup, BackupRequest
from ..core.clock import DAY
from ..core.errors import BadInputError
from ..core.files import private_folder
from ..core.paths import expand_home
from ..memory.call import Call
from ..memory.notes.names import NOTE_FOLDERS
from ..memory.notes.service import Notes
from ..memory.store import Part, Store, new_backup_folder

_WEEKLY = "weekly"
_WEEK_SECONDS = 7 * DAY
_WEEKLY_KEPT = 2
_QUIET_START_SECONDS = 300


def backup(call: Call, request: BackupRequest) -> Backup:
    folder = Path(call.caller.cwd) / expand_home(request.folder) if request.folder else None
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInputError(f"{folder} is in use. Name a new or empty folder.")
    if folder and folder.resolve().is_relative_to(call.store.part(Notes).root):
        raise BadInputError(f"{folder} is inside the notes repository. Name a folder elsewhere.")
    return Backup(path=str(_back_up_whole(call.store, "manual", folder)))


def _back_up_whole(store: Store, reason: str, chosen: Path | None = None) -> Path:
    """The journal goes last, since that marks a backup as whole."""
    notes = store.part(Notes)
    folder = private_folder(chosen) if chosen else new_backup_folder(store.paths.backups, reason)
    try:
        copy_missing_files(store.paths.checkpoints, folder / store.paths.checkpoints.name)
        with notes.lock:
            notes.refresh()
            for name in NOTE_FOLDERS:
                copy_missing_files(notes.root / name, folder / store.paths.notes.name / name)
            return store.back_up(reason, folder)
    except Exception:
        if not chosen:  # half a backup would keep a full disk full, and pass for this week's
            shutil.rmtree(folder, ignore_errors=True)
        raise


def copy_missing_files(source: Path, target: Path) -> None:
    """Copy each plain file that `target` lacks."""
    files = [path for path in source.rglob("*") if path.is_file() and not path.is_symlink()]
    missing = {file: copy for file in files if not (copy := target / file.relative_to(source)).exists()}
    for file, copy in missing.items():
        private_folder(copy.parent)
        with suppress(FileNotFoundError):  # a checkpoint may expire meanwhile
            shutil.copy2(file, copy)
            copy.chmod(0o600)  # the original may be read-only, or public


class WeeklyBackups(Part):
    """So that a damaged journal has something to be restored from."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        store.worker("weekly backup", self._step).wake()

    def _step(self) -> float:
        wait = self.store.started_at + _QUIET_START_SECONDS - time.time()
        return wait if wait > 0 else self.back_up_if_due()

    def back_up_if_due(self) -> float:
        """Returns the seconds until the next is due."""
        paths = self.store.paths
        kept = sorted(marker.parent for marker in paths.backups.glob(f"*-{_WEEKLY}/{paths.schema_version.name}"))
        for unfinished in set(paths.backups.glob(f"*-{_WEEKLY}")).difference(kept):
            shutil.rmtree(unfinished)
        age = time.time() - kept[-1].stat().st_mtime if kept else _WEEK_SECONDS
        if age < _WEEK_SECONDS:
            return _WEEK_SECONDS - age
        if self.store.settings.weekly_backups and self.store.journal.last_seq():
            for old in [*kept, _back_up_whole(self.store, _WEEKLY)][:-_WEEKLY_KEPT]:
                shutil.rmtree(old)
        return _WEEK_SECONDS

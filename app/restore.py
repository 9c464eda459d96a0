"""Going back to a backup. It runs with the daemon stopped, and deletes nothing that cannot be rebuilt."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError, NotFoundError
from ..core.files import private_folder
from ..core.launcher import daemon_stopped
from ..core.paths import StorePaths
from ..core.records.memory import memory_from_json
from ..memory.database import journal_damage
from ..memory.notes.recovery import recover_notes
from ..memory.store import Store, new_backup_folder
from ..migrations import runner
from .backup import copy_missing_files
from .erase import erase

_CALL_COLUMNS = "at, model, automatic, failed, input_tokens, output_tokens, cost"


@dataclass(frozen=True)
class Restored:
    backup: Path
    previous: Path | None
    """Where the journal that was replaced is kept."""
    was_damaged: bool
    left_checkpoints: bool

    def describe(self) -> str:
        lines = [f"Restored {self.backup}."]
        if self.previous:
            lines.append(f"The {'damaged' if self.was_damaged else 'previous'} journal is kept in {self.previous}.")
        if self.was_damaged:
            lines.append("What was forgotten since that backup could not be read from it, and may be back.")
        if self.left_checkpoints:
            lines.append("Its checkpoints were left out, because they may quote what has been erased since.")
        return " ".join([*lines, "Later turns are caught up from Pi's session files."])


def newest_backup(paths: StorePaths) -> Path:
    for folder in sorted(paths.backups.glob("*"), reverse=True):
        backup = StorePaths(folder, paths.config)
        if backup.schema_version.exists() and not journal_damage(backup.journal):
            return folder
    raise NotFoundError(
        f"There is no sound backup in {paths.backups}. Name one that is kept elsewhere. Or, to start afresh, move "
        f"{paths.journal.name}* and {paths.schema_version.name} out of {paths.home} and run `pi-lore import`."
    )


def restore(paths: StorePaths, folder: Path, *, revive: bool) -> Restored:
    """With `revive`, what was forgotten, reset or pruned since comes back too. What was erased never does."""
    backup = StorePaths(folder, paths.config)
    damage = journal_damage(backup.journal) if backup.schema_version.exists() else "it has no schema-version.json"
    if damage:
        raise BadInputError(f"{folder} is not a sound backup: {damage}. Nothing was changed. Choose another.")
    runner.refuse_if_newer(backup.schema_version)
    os.umask(0o077)
    with daemon_stopped(paths):
        is_sound = journal_damage(paths.journal) is None
        was_damaged = not is_sound and (paths.journal.exists() or paths.schema_version.exists())
        staged = StorePaths(paths.home / "restoring", paths.config)
        shutil.rmtree(staged.home, ignore_errors=True)
        private_folder(staged.home)
        try:
            shutil.copyfile(backup.journal, staged.journal)  # without the mode, which may be read-only or public
            versions = runner.recorded_versions(backup.schema_version)
            runner.record_version(staged.schema_version, "journal", versions.get("journal", 0))
            with closing(Store(staged)) as store:
                erased_by_then = _erased_ids(store)
                if is_sound:
                    runner.refuse_if_newer(paths.schema_version)
                    _carry_over(paths.journal, store, revive=revive)
            previous = _swap_in(staged, paths, is_sound=is_sound)
        finally:
            shutil.rmtree(staged.home)
        with closing(Store(paths)) as store:
            recover_notes(store, backup.notes, journal_decides=is_sound or revive)
            # Erased text is gone, so nothing can tell which checkpoints quote it.
            may_quote_erased = bool(_erased_ids(store) - erased_by_then)
            if not may_quote_erased:
                copy_missing_files(backup.checkpoints, paths.checkpoints)
            _erase_again(store)
    return Restored(folder, previous, was_damaged, may_quote_erased and backup.checkpoints.is_dir())


def _erased_ids(store: Store) -> set[str]:
    return {row[0] for row in store.database.rows("SELECT id FROM tombstones WHERE reason = 'erased'")}


def _carry_over(current: Path, store: Store, *, revive: bool) -> None:
    """What going back must not take back: what was forgotten, and money that was spent and counts against the caps."""
    with closing(sqlite3.connect(current)) as source:
        tombstones: list[Any] = source.execute("SELECT id, kind, reason FROM tombstones").fetchall()
        claims: list[Any] = source.execute("SELECT key, fact_id, at FROM forgotten_claims").fetchall()
        calls: list[Any] = source.execute(f"SELECT {_CALL_COLUMNS} FROM model_calls").fetchall()
    kept = {row[0]: row for row in tombstones if not revive or row[2] == "erased"}
    with store.journal.change("restore", at=time.time()) as change:
        for memory_id, kind, reason in kept.values():
            change.bury(memory_id, kind, reason)
        sql = "INSERT OR REPLACE INTO forgotten_claims VALUES (?, ?, ?)"
        change.connection.executemany(sql, [claim for claim in claims if not revive or claim[1] in kept])
        known = {(row[0], row[1]) for row in change.connection.execute("SELECT at, model FROM model_calls")}
        sql = f"INSERT INTO model_calls ({_CALL_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        change.connection.executemany(sql, [call for call in calls if call[:2] not in known])


def _erase_again(store: Store) -> None:
    """A backup that was kept outside the store still holds the text of what was erased since."""
    sql = (
        "SELECT body FROM bodies WHERE seq IN (SELECT max(seq) FROM tombstones JOIN events ON memory_id = id "
        "JOIN bodies USING (seq) WHERE reason = 'erased' GROUP BY id)"
    )
    if memories := [memory_from_json(row[0]) for row in store.database.rows(sql)]:
        erase(store, memories, time.time())


def _swap_in(staged: StorePaths, paths: StorePaths, *, is_sound: bool) -> Path | None:
    """In an order that a crash can interrupt anywhere: the indexes go first, and the journal changes in one step."""
    for derived in (paths.episodes, paths.graph, paths.cache):
        if derived.exists():
            shutil.rmtree(derived)
    files = [*paths.home.glob(f"{paths.journal.name}*"), *paths.home.glob(paths.schema_version.name)]
    previous = None
    if files:
        previous = new_backup_folder(paths.backups if is_sound else paths.damaged, "before-restore")
        for file in files:
            shutil.copy(file, previous)
    for log in paths.home.glob(f"{paths.journal.name}-*"):
        log.unlink()
    staged.journal.replace(paths.journal)
    staged.schema_version.replace(paths.schema_version)
    return previous

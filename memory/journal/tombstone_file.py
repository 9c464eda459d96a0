"""Carrying what was forgotten from one journal to another: across a restore, or across the deletion of the store.

A store inside a work tree writes all of it to a file outside, before each commit that changes it. A revision in both
shows which is ahead, so a journal that is new, restored or copied back catches up when it is opened.
"""

import json
import sqlite3
import time
from collections import defaultdict
from fnmatch import fnmatchcase
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from ...core.errors import StoreError
from ...core.files import sync_folder, write_atomically
from ...core.outside import ExternalFolder
from ...core.paths import StorePaths
from ...core.records.memory import memory_from_json
from .database import SqlDatabase
from .events import EventLog

# Tables that keep memories from coming back, each with its column for the memory's id.
_TOMBSTONE_TABLES = {"tombstones": "id", "forgotten_claims": "fact_id", "withdrawn_evidence": "fact_id"}
# Keys of `state` that keep turns from being shown, each holding a list.
_TOMBSTONE_LISTS = ("sessions:withheld_turns", "local_providers")
# The user's latest answer stands, or a restore would accept a team's lessons again after `trust --revoke`.
_TRUST_KEYS = "team_trust:*"
# Claims are hashed with their project's id, so a new journal must know the projects by the same ids.
_PROJECT_TABLES = ("projects", "project_aliases")
_PROJECT_KEYS = ("former_scopes:*", "checkouts:*", "earlier_at:*")
_SECRETS_KEY = "secrets:key"
_REVISION = "tombstones:revision"
_FORGOTTEN = """
SELECT id, body FROM tombstones JOIN bodies ON seq =
    (SELECT max(seq) FROM events JOIN bodies USING (seq) WHERE memory_id = tombstones.id)
WHERE reason = 'forgotten'
"""
_BEFORE_REMOVAL = """
SELECT body FROM events JOIN bodies USING (seq) WHERE memory_id = ?1
    AND change_id < (SELECT max(change_id) FROM events WHERE memory_id = ?1 AND effect = 'removed')
ORDER BY seq DESC LIMIT 1
"""


class SavedTombstones(BaseModel):
    revision: int = 0
    rows: dict[str, list[dict[str, Any]]]
    state: dict[str, Any]
    forgotten: dict[str, str] = {}
    """The bodies of forgotten but unerased memories. Their words are needed to redact other turns."""
    undone: list[str] = []
    """Ids that had a tombstone and have none now."""
    secret_hashes: dict[str, list[dict[str, Any]]] = Field(default={}, exclude=True)
    """By the key that made them. Only a restore carries them, so they are never written to the file."""

    @property
    def ids(self) -> set[str]:
        return {row["id"] for row in self.rows["tombstones"]}

    def only_erased(self) -> "SavedTombstones":
        erased = {row["id"] for row in self.rows["tombstones"] if row["reason"] == "erased"}
        erased_rows = {
            table: [row for row in self.rows.get(table, []) if row[_TOMBSTONE_TABLES[table]] in erased]
            for table in _TOMBSTONE_TABLES
        }
        return self.model_copy(update={"rows": self.rows | erased_rows, "forgotten": {}})


def tombstones_in(journal: sqlite3.Connection, *, with_secrets: bool = False) -> SavedTombstones:
    def rows(table: str) -> list[dict[str, Any]]:
        cursor = journal.execute(f"SELECT * FROM {table}")
        return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]

    keys = (_REVISION, _TRUST_KEYS, *_TOMBSTONE_LISTS, *_PROJECT_KEYS)
    found = (row for key in keys for row in journal.execute("SELECT key, value FROM state WHERE key GLOB ?", (key,)))
    state = {key: json.loads(value) for key, value in found}
    tables = {row[0] for row in journal.execute("SELECT name FROM sqlite_master")}
    secret_keys = journal.execute("SELECT value FROM state WHERE key = ?", (_SECRETS_KEY,)) if with_secrets else ()
    return SavedTombstones(
        secret_hashes={json.loads(row[0]): rows("secret_hashes") for row in secret_keys},
        revision=state.pop(_REVISION, 0),
        rows={table: rows(table) for table in (*_TOMBSTONE_TABLES, *_PROJECT_TABLES) if table in tables},
        state=state,
        forgotten={row[0]: row[1] for row in journal.execute(_FORGOTTEN)},
    )


def read_tombstones(outside: ExternalFolder) -> SavedTombstones | None:
    try:
        return SavedTombstones.model_validate_json(outside.tombstones.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise StoreError(
            f"{outside.tombstones}, which lists what was forgotten, is damaged. Run `pi-lore restore` after deleting "
            "it; what was forgotten since the newest backup may then be back."
        ) from error


def apply_tombstones(database: SqlDatabase, journal: EventLog, kept: SavedTombstones) -> None:
    """Apply the tombstones in `kept` to the journal, and restore the memories that it lists as undone."""
    with database.write():
        with journal.change("restore", at=time.time()) as change:
            for memory_id in kept.undone:
                if change.lift_tombstone(memory_id) and (before := database.value(_BEFORE_REMOVAL, (memory_id,))):
                    change.put(memory_from_json(before))
            for memory_id, body in kept.forgotten.items():
                if not database.value("SELECT 1 FROM events WHERE memory_id = ?", (memory_id,)):
                    change.put(memory_from_json(body))
        # One change for each that the user made, so that `undo` still takes back one at a time.
        by_change: defaultdict[tuple[float, str], list[dict[str, Any]]] = defaultdict(list)
        for row in kept.rows["tombstones"]:
            if database.value("SELECT reason FROM tombstones WHERE id = ?", (row["id"],)) not in (
                row["reason"],
                "erased",
            ):
                by_change[row["at"], row["reason"]].append(row)
        for (at, reason), rows in sorted(by_change.items()):
            action, actor = ("forget", "user") if reason == "forgotten" else ("restore", "system")
            with journal.change(action, at=at, actor=actor) as change:
                for row in rows:
                    change.tombstone(row["id"], row["kind"], reason)
        has_projects = database.value("SELECT 1 FROM projects")
        for table in (*_TOMBSTONE_TABLES, *(() if has_projects else _PROJECT_TABLES)):
            _add_rows(database.writer, table, kept.rows.get(table, []))
        _add_secret_hashes(database, kept.secret_hashes)
        for key, value in kept.state.items():
            if key in _TOMBSTONE_LISTS:
                database.set_state(key, sorted({*database.state(key, []), *value}))
            elif not has_projects or fnmatchcase(key, _TRUST_KEYS):
                database.set_state(key, value)
        database.set_state(_REVISION, max(kept.revision, database.state(_REVISION, 0)))


def _add_secret_hashes(database: SqlDatabase, by_key: dict[str, list[dict[str, Any]]]) -> None:
    """A hash is of use only with its key. A journal that has none yet, as after a migration, takes the other's key."""
    for key, rows in by_key.items():
        if not database.value("SELECT 1 FROM secret_hashes"):
            database.set_state(_SECRETS_KEY, key)
        if key == database.state(_SECRETS_KEY):
            _add_rows(database.writer, "secret_hashes", rows)


def _add_rows(connection: sqlite3.Connection, table: str, rows: list[dict[str, Any]]) -> None:
    """Insert by column name, since the rows may come from another format version."""
    known = [column[1] for column in connection.execute(f"PRAGMA table_info({table})")]
    if columns := [name for name in known if rows and name in rows[0]]:
        values = ", ".join(f":{name}" for name in columns)
        connection.executemany(f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({values})", rows)


class TombstoneFile:
    """Keeps the tombstone file outside the work tree up to date. A store that is not in a work tree has none."""

    def __init__(self, paths: StorePaths, database: SqlDatabase, journal: EventLog) -> None:
        self._paths, self._database = paths, database
        self._is_stale = False
        self._saved: SavedTombstones | None = None
        if outside := paths.outside:
            try:
                self._saved = read_tombstones(outside)
            except StoreError:
                if not database.state(_REVISION):  # otherwise this journal wrote it, and can write it again
                    raise
        if self._saved and self._saved.revision > database.state(_REVISION, 0):
            apply_tombstones(database, journal, self._saved)
        self._watch()
        database.before_commit = self._save_if_stale

    def save(self) -> None:
        """Write the file now if it differs, as after a change to the projects or to the text of forgotten records."""
        with self._database.write():
            self._is_stale = True

    def _watch(self) -> None:
        """Mark the file stale by triggers, so that no writer has to remember to."""
        writer = self._database.writer
        writer.create_function("tombstones_changed", 0, lambda: setattr(self, "_is_stale", True))
        keys = ", ".join(f"'{key}'" for key in _TOMBSTONE_LISTS)
        watched = [(table, verb, "") for table in _TOMBSTONE_TABLES for verb in ("INSERT", "UPDATE", "DELETE")]
        is_saved = f"WHEN NEW.key IN ({keys}) OR NEW.key GLOB '{_TRUST_KEYS}'"
        watched += [("state", verb, is_saved) for verb in ("INSERT", "UPDATE")]
        for table, verb, condition in watched:
            writer.execute(
                f"CREATE TEMP TRIGGER watch_{table}_{verb} AFTER {verb} ON main.{table} {condition} "
                "BEGIN SELECT tombstones_changed(); END"
            )

    def _save_if_stale(self) -> None:
        is_stale, self._is_stale = self._is_stale, False
        try:
            if is_stale and (outside := self._paths.claim_outside()):
                self._write(outside)
        except OSError as error:
            raise StoreError(
                f"Cannot write {error.filename or 'the tombstones'} ({error.strerror}). What is forgotten is recorded "
                "outside the work tree first, so nothing was changed. Free some space or make it writable."
            ) from error

    def _write(self, outside: ExternalFolder) -> None:
        now, before = tombstones_in(self._database.writer), self._saved
        if before:
            now.undone = sorted({*before.undone, *before.ids} - now.ids)
        if now == before and outside.tombstones.exists():
            return
        now.revision = max(now.revision, before.revision if before else 0) + 1
        self._database.set_state(_REVISION, now.revision)
        for torn in outside.folder.glob(f".{outside.tombstones.name}.*.tmp"):  # it may have words that are now erased
            torn.unlink()
        write_atomically(outside.tombstones, now.model_dump_json())
        sync_folder(outside.folder)
        self._saved = now

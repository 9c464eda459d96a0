"""Other journal files: backups, those set aside as damaged, and the one that a restore replaces.

They may be of an older format, and are never migrated here.
"""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ...core.records.memory import Memory
from .database import AMONG, SqlDatabase, connect, json_list
from .events import EventLog
from .tombstone_file import SavedTombstones, apply_tombstones, tombstones_in
from .tombstones import Tombstones

Position = tuple[float, ...]
"""Equal for a journal and its backup until something changes."""

# The time tells apart two journals that each started from nothing.
_POSITION = "SELECT max(id), (SELECT at FROM changes ORDER BY id DESC LIMIT 1) FROM changes"
_CALL_COLUMNS = "at, model, automatic, failed, input_tokens, output_tokens, cost"


def position_of(file: Path) -> Position:
    return _rows_of(file, _POSITION)[0]


def count_memories_in(file: Path) -> int:
    """Present and past."""
    return _rows_of(file, "SELECT count(DISTINCT memory_id) FROM events")[0][0]


def tombstones_of(file: Path) -> SavedTombstones:
    with closing(connect(file)) as journal:
        return tombstones_in(journal, with_secrets=True)


class Copies:
    def __init__(self, sql: SqlDatabase, log: EventLog) -> None:
        self._sql, self._log = sql, log

    def position(self) -> Position:
        """The live journal's position, even if its file was moved or deleted."""
        return self._sql.row_of_open_file(_POSITION)

    def take_tombstones(self, saved: SavedTombstones) -> None:
        """Apply another journal's tombstones, and restore the memories whose forgetting it has undone."""
        apply_tombstones(self._sql, self._log, saved)

    def take_model_calls(self, file: Path) -> None:
        """Add the model calls in `file` that this journal lacks."""
        calls = _rows_of(file, f"SELECT {_CALL_COLUMNS} FROM model_calls")
        with self._sql.write():
            known = {tuple(row) for row in self._sql.rows("SELECT at, model FROM model_calls")}
            sql = f"INSERT INTO model_calls ({_CALL_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            self._sql.execute_many(sql, [call for call in calls if call[:2] not in known])

    def erase_from(self, file: Path, erased: Sequence[Memory]) -> None:
        """Repeat an erase in a copy. Raises `OSError` if that cannot be read or written."""
        try:
            with closing(connect(file)) as copy:
                copy.execute("PRAGMA secure_delete = ON")
                with copy:
                    self._delete_text(copy, erased)
                copy.execute("VACUUM")
                copy.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise OSError(str(error)) from error

    def _delete_text(self, copy: sqlite3.Connection, erased: Sequence[Memory]) -> None:
        stones = [(memory.id, memory.kind, time.time()) for memory in erased]
        copy.executemany("INSERT OR REPLACE INTO tombstones VALUES (?, ?, 'erased', ?)", stones)
        # Earlier erases too, since this copy may have been out of reach then.
        ids = json_list(Tombstones(self._sql).ids("erased"))
        copy.execute(f"DELETE FROM bodies WHERE seq IN (SELECT seq FROM events WHERE memory_id {AMONG})", (ids,))
        for episode_id in (memory.id for memory in erased if memory.kind == "episode"):
            self._follow_live_facts(copy, episode_id)
        copy.execute("DELETE FROM memories WHERE seq NOT IN (SELECT seq FROM bodies)")
        tables = {row[0] for row in copy.execute("SELECT name FROM sqlite_master")}
        if "note_files" in tables:
            copy.execute(f"DELETE FROM note_files WHERE id {AMONG}", (ids,))
        if "note_recalls" in tables:
            copy.execute("UPDATE note_recalls SET application = NULL")
        if "usage" in tables:
            copy.execute("UPDATE usage SET query = NULL")

    def _follow_live_facts(self, copy: sqlite3.Connection, episode_id: str) -> None:
        """Give each version of a fact that quotes the episode the live journal's text, or none if that is gone."""
        sql = "SELECT seq, memory_id FROM events JOIN bodies USING (seq) WHERE kind = 'fact' AND instr(body, ?)"
        for seq, fact_id in copy.execute(sql, (episode_id,)).fetchall():
            live = "SELECT body FROM events JOIN bodies USING (seq) WHERE seq = ? AND memory_id = ?"
            copy.execute("DELETE FROM bodies WHERE seq = ?", (seq,))
            if body := self._sql.value(live, (seq, fact_id)):
                copy.execute("INSERT INTO bodies VALUES (?, ?)", (seq, body))


def _rows_of(file: Path, sql: str) -> list[Any]:
    with closing(connect(file)) as journal:
        return journal.execute(sql).fetchall()

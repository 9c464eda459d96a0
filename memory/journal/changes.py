"""Who did what and when, for `history` and `undo`. A change holds no text."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.records.base import MemoryKind, scope_owner
from ...core.records.project import Project
from .database import SqlDatabase, json_list


@dataclass(frozen=True)
class PastChange:
    id: int
    at: float
    action: str
    actor: str
    undone: bool


class Changes:
    """Lists are newest first."""

    def __init__(self, sql: SqlDatabase) -> None:
        self._sql = sql

    def get(self, change_id: int) -> PastChange | None:
        return next(iter(self._where("id = ?", (change_id,))), None)

    def last_id(self) -> int:
        return self._sql.value("SELECT max(id) FROM changes") or 0

    def of_memory(self, memory_id: str, limit: int = -1) -> list[PastChange]:
        """The memory's changes, including its pins and ratings."""
        changed = " UNION ".join(f"SELECT change_id FROM {t} WHERE memory_id = ?" for t in ("events", "mark_changes"))
        return self._where(f"id IN ({changed})", (memory_id, memory_id), limit)

    def of_project(self, project: Project, limit: int) -> list[PastChange]:
        """The project's changes, except captures, imports and copies of team lessons, which would drown the rest."""
        is_seen = "(owner IN (?, ?, ?) OR EXISTS (SELECT 1 FROM json_each(?) WHERE instr(owner || '/', value) = 1))"
        condition = (
            "action NOT IN ('capture', 'import', 'team') AND "
            f"(EXISTS (SELECT 1 FROM events WHERE change_id = c.id AND {is_seen}) "
            f"OR EXISTS (SELECT 1 FROM mark_changes WHERE change_id = c.id AND {is_seen}))"
        )
        prefixes = json_list(f"{scope_owner(scope)}/" for scope in project.scopes)
        return self._where(condition, (*project.fact_owners, prefixes) * 2, limit)

    def first_of(self, memory_id: str) -> PastChange | None:
        """The change that first stored a memory."""
        sql = "id = (SELECT change_id FROM events WHERE memory_id = ? ORDER BY seq LIMIT 1)"
        return next(iter(self._where(sql, (memory_id,))), None)

    def memory_ids(self, change_id: int, limit: int = -1) -> list[str]:
        """What a change put, removed or erased, in that change's order."""
        sql = "SELECT memory_id FROM events WHERE change_id = ? GROUP BY memory_id ORDER BY min(seq) LIMIT ?"
        return self._sql.column(sql, (change_id, limit))

    def touched_by(self, action: str, kind: MemoryKind) -> list[str]:
        """The ids of the memories that any change of this sort has touched."""
        sql = "SELECT DISTINCT memory_id FROM changes CROSS JOIN events ON id = change_id WHERE action = ? AND kind = ?"
        return self._sql.column(sql, (action, kind))

    def next_after(self, change_id: int, action: str) -> int | None:
        """The first change of this sort after that one."""
        return self._sql.value("SELECT min(id) FROM changes WHERE id > ? AND action = ?", (change_id, action))

    def has_erase_after(self, change_id: int) -> bool:
        """A prune does not count."""
        sql = (
            "SELECT 1 FROM events JOIN tombstones ON tombstones.id = memory_id "
            "WHERE change_id > ? AND effect = 'erased' AND reason = 'erased' LIMIT 1"
        )
        return self._sql.value(sql, (change_id,)) is not None

    def has_text(self, change_id: int) -> bool:
        """Whether any version of any of its memories is still kept."""
        sql = (
            "SELECT 1 FROM events JOIN bodies USING (seq) "
            "WHERE memory_id IN (SELECT memory_id FROM events WHERE change_id = ?) LIMIT 1"
        )
        return self._sql.value(sql, (change_id,)) is not None

    def _where(self, condition: str, parameters: Sequence[object], limit: int = -1) -> list[PastChange]:
        rows = self._sql.rows(
            "SELECT id, at, action, actor, EXISTS (SELECT 1 FROM changes u WHERE u.undoes = c.id) FROM changes c "
            f"WHERE {condition} ORDER BY id DESC LIMIT ?",
            (*parameters, limit),
        )
        return [PastChange(*row[:4], undone=bool(row[4])) for row in rows]

"""`history`: what each change did to a memory, read from the journal."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.api.memories import History, HistoryRequest, Step, Value
from ...core.clock import iso_time
from ...core.records.base import MemoryKind
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ...core.text import one_line
from ..call import Call
from ..facts.forgotten import last_version
from ..facts.table import FactDraft
from ..facts.view import visible_text
from ..store import Store
from .items import items_of

_TEXT_CHARS = 200
_MARK_RESULTS = {"pin": "pinned", "unpin": "unpinned"}


@dataclass(frozen=True)
class Entry:
    """A row of the journal's changes."""

    id: int
    at: float
    action: str
    actor: str
    undone: bool


@dataclass(frozen=True)
class Edit:
    """What one change did to one memory. A version is None where the memory was absent or its text is erased."""

    memory_id: str
    kind: MemoryKind
    before: Memory | None
    after: Memory | None

    @property
    def result(self) -> str:
        before, after = self.before, self.after
        if after is None:
            return "forgotten" if before else "erased"
        if before is None:
            return "conflict" if isinstance(after, Fact) and after.status == "conflict" else "added"
        if not (isinstance(before, Fact) and isinstance(after, Fact)):
            return "edited"
        if before.status != after.status:
            return after.status
        if before.unmerged and not after.unmerged:
            return "merged"
        if after.stale and not before.stale:
            return "stale"
        return "reinforced" if set(after.evidence) - set(before.evidence) else "updated"


_ENTRY = "SELECT id, at, action, actor, EXISTS (SELECT 1 FROM changes u WHERE u.undoes = c.id) FROM changes c"


def entries(store: Store, condition: str, parameters: Sequence[object], limit: int) -> list[Entry]:
    """Changes that meet an SQL condition on `c`, newest first."""
    rows = store.database.rows(f"{_ENTRY} WHERE {condition} ORDER BY id DESC LIMIT ?", (*parameters, limit))
    return [Entry(*row[:4], undone=bool(row[4])) for row in rows]


def entries_of_memory(store: Store, memory_id: str, limit: int) -> list[Entry]:
    changed = (
        "SELECT change_id FROM events WHERE memory_id = ? UNION SELECT change_id FROM mark_changes WHERE memory_id = ?"
    )
    return entries(store, f"id IN ({changed})", (memory_id, memory_id), limit)


def entries_of_project(call: Call, limit: int) -> list[Entry]:
    """Without the capture and import of turns, which would drown the rest."""
    project = call.project
    scopes = [f"scope:{scope}/" for scope in (project.scope, *project.former_scopes)]
    is_seen = "(owner IN (?, 'global') OR EXISTS (SELECT 1 FROM json_each(?) WHERE instr(owner || '/', value) = 1))"
    condition = (
        f"action NOT IN ('capture', 'import') AND (EXISTS (SELECT 1 FROM events WHERE change_id = c.id AND {is_seen}) "
        f"OR EXISTS (SELECT 1 FROM mark_changes WHERE change_id = c.id AND {is_seen}))"
    )
    return entries(call.store, condition, (project.id, json.dumps(scopes)) * 2, limit)


def edits_of(store: Store, change_id: int, limit: int = -1) -> list[Edit]:
    sql = "SELECT memory_id FROM events WHERE change_id = ? GROUP BY memory_id ORDER BY min(seq) LIMIT ?"
    return [edit for row in store.database.rows(sql, (change_id, limit)) if (edit := _edit(store, change_id, row[0]))]


def marked_by(store: Store, change_id: int) -> str | None:
    """The memory that a pin or a rating was for."""
    return store.database.value("SELECT memory_id FROM mark_changes WHERE change_id = ?", (change_id,))


def history(call: Call, request: HistoryRequest) -> History:
    if not request.id:
        steps = [
            step
            for entry in entries_of_project(call, request.limit)
            for step in _steps(call, entry, None, request.limit)
        ]
        return History(steps=steps[: request.limit])
    memory_id = call.store.journal.full_id(request.id)
    return History(
        values=values_of(call, last_version(call.store, memory_id)), steps=steps_of(call, memory_id, request.limit)
    )


def steps_of(call: Call, memory_id: str, limit: int) -> list[Step]:
    changes = entries_of_memory(call.store, memory_id, limit)
    return [step for entry in changes for step in _steps(call, entry, memory_id, limit)]


def values_of(call: Call, memory: Memory | None) -> list[Value]:
    family = FactDraft(call.store).family([memory]) if isinstance(memory, Fact) else []
    return [
        Value(**dict(item), value=fact.value, until=None if fact.until is None else iso_time(fact.until, call.zone))
        for fact, item in zip(family, items_of(call, family), strict=True)
    ]


def _edit(store: Store, change_id: int, memory_id: str) -> Edit | None:
    versions = store.journal.history(memory_id)
    places = [place for place, (event, _) in enumerate(versions) if event.change_id == change_id]
    if not places:
        return None
    event, after = versions[places[-1]]
    return Edit(memory_id, event.kind, versions[places[0] - 1][1] if places[0] else None, after)


def _steps(call: Call, entry: Entry, only_id: str | None, limit: int) -> list[Step]:
    store = call.store
    marked = marked_by(store, entry.id)
    if marked:
        memory = last_version(store, marked)
        edits = [Edit(marked, memory.kind, memory, memory)] if memory else []
    else:
        edits = list(filter(None, [_edit(store, entry.id, only_id)])) if only_id else edits_of(store, entry.id, limit)
    steps: list[Step] = []
    for edit in edits:
        memory = edit.after or edit.before
        if memory is None and edit.kind == "episode" and store.journal.get(edit.memory_id):
            continue  # a partial capture, whose text gave way to the fuller one
        memory = visible_text(store, memory) if isinstance(memory, Episode) else memory
        result = _MARK_RESULTS.get(entry.action, "rated") if marked else edit.result
        step = Step(
            change=entry.id,
            time=iso_time(entry.at, call.zone),
            action=entry.action,
            actor=entry.actor,
            id=edit.memory_id,
            kind=edit.kind,
            result="restored" if (entry.action, result) == ("undo", "added") else result,
            text=one_line(memory.text, _TEXT_CHARS) if memory else "",
            undone=entry.undone,
        )
        steps.append(step)
    return steps

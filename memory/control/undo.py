"""`undo`: take a change back, as a further change. Repeating it goes further back."""

from dataclasses import replace
from pathlib import Path

from ...core.api.control import Changed, Undo
from ...core.errors import BadInputError, NotFoundError
from ...core.files import private_folder, write_atomically
from ...core.records.base import SHORT_ID_LENGTH
from ...core.records.fact import Fact
from ...core.records.note import Note
from ...core.text import plural
from .. import backups
from ..call import Call
from ..facts.reconcile import update_statuses
from ..forgetting.soft_delete import FORGOTTEN, unlearn
from ..journal.changes import PastChange
from ..journal.events import Change
from ..journal.marks import Mark
from ..marks import Marks
from ..notes.service import Notes
from ..store import Store
from .changes import Edit, changes_of_project, edits_of
from .items import gone, opening_of, require_user, tombstone_reason

_MARKINGS = ("pin", "unpin", "useful", "unhelpful", "incorrect")
_UNDOABLE = ("remember", "correct", "forget", "resolve", "reset", "learn", "edit", "move", *_MARKINGS)
_CHANGES_SEARCHED = 2000
# For this long, undo prefers the user's own change, so that background learning is not undone in its place.
_OWN_CHANGE_SECONDS = 600
_NAMED_IN_REPLY = 4


def undo(call: Call, request: Undo) -> Changed:
    require_user(call, "undo")
    store = call.store
    with store.part(Notes).lock:
        store.part(Notes).refresh()
        entry = _chosen(call, request)
        with store.journal.change("undo", at=call.now, actor=call.actor, undoes=entry.id) as change:
            marked = store.journal.marks.changed_by(entry.id)
            edits = edits_of(store, entry.id)
            if marked:
                _restore_mark(call, entry, *marked)
            for edit in edits:
                _revert(call, change, edit)
            update_statuses(
                store, change, [fact for edit in edits if isinstance(fact := edit.before or edit.after, Fact)]
            )
            change_id = change.id
        remarks = _restore_checkpoints(store, entry) if entry.action == "reset" else []
    ids = [marked[0]] if marked else [edit.memory_id for edit in edits]
    lines = [f"Undid {entry.action} by {entry.actor}.", *(_outcome(call, i) for i in ids[:_NAMED_IN_REPLY])]
    if len(ids) > _NAMED_IN_REPLY:
        lines.append(f"  and {len(ids) - _NAMED_IN_REPLY:,} more")
    message = "\n".join([*lines, *remarks])
    return Changed(id=ids[0], action="undone", message=message, change=change_id, affected=ids[1:100])


def _chosen(call: Call, request: Undo) -> PastChange:
    store = call.store
    if request.change is not None:
        named = store.journal.changes.get(request.change)
        if not (named and can_undo(call, named)):
            raise BadInputError(f"Change {request.change} is unknown, undone or not undoable. See `history`.")
        return named
    if request.id:
        memory_id = store.journal.full_id(request.id)
        if store.journal.last_version(memory_id) is None:
            raise gone(call, memory_id)
        candidates = store.journal.changes.of_memory(memory_id, _CHANGES_SEARCHED)
    else:
        candidates = changes_of_project(call, _CHANGES_SEARCHED)
        candidates.sort(key=lambda entry: entry.action == "learn" or call.now - entry.at > _OWN_CHANGE_SECONDS)
    for entry in candidates:
        if entry.action in ("erase", "prune") and entry.actor == "user" and not request.id and not entry.undone:
            raise BadInputError(
                f"The last change, `{entry.action}`, cannot be undone. For an earlier one, use `undo ID`."
            )
        if can_undo(call, entry) and _is_notable(call, entry):
            return entry
    raise NotFoundError("There is nothing to undo. `history` shows the latest changes.")


def can_undo(call: Call, entry: PastChange) -> bool:
    if entry.undone or entry.action not in _UNDOABLE:
        return False
    return entry.action in _MARKINGS or call.store.journal.changes.has_text(entry.id)


def _is_notable(call: Call, entry: PastChange) -> bool:
    """Whether undo should pick this change. It skips mere reinforcements and the import of hand-written files."""
    if entry.action not in ("learn", "edit"):
        return True
    edits = edits_of(call.store, entry.id, limit=10)
    if entry.action == "edit":
        return all(edit.before for edit in edits)
    return any(edit.result not in ("reinforced", "updated", "erased") for edit in edits)


def _restore_mark(call: Call, entry: PastChange, memory_id: str, before: Mark) -> None:
    """Restore only the fields that the change set, since the memory may have been used or pinned since."""
    marks = call.store.part(Marks)
    fields = {"pin": ["pinned"], "unpin": ["pinned"], "useful": ["useful", "incorrect", "uses", "used_at"]}
    restored = {field: getattr(before, field) for field in fields.get(entry.action, [entry.action])}
    marks.put(memory_id, replace(marks.of(memory_id), **restored))


def _restore_checkpoints(store: Store, reset: PastChange) -> list[str]:
    """They are not in the journal, so they come from the reset's backup. Returns what to tell the user."""
    backup = _backup_before(store, reset)
    if backup is None:
        return ["The reset's backup is gone or damaged, so any checkpoints stay cleared."]
    saved = backup / store.paths.checkpoints.name
    if not saved.is_dir():
        return []
    if store.journal.changes.has_erase_after(reset.id):
        return ["Its checkpoints stay cleared, because they may quote what has been erased since."]
    files = sorted(saved.glob("*/[!.]*"), key=lambda file: file.stat().st_mtime_ns)  # the order settles ties
    try:
        for file in files:
            copy = private_folder(private_folder(store.paths.checkpoints) / file.parent.name) / file.name
            if not copy.exists():
                write_atomically(copy, file.read_bytes())
    except OSError as error:
        return [f"Its checkpoints could not be copied from {saved}: {error.strerror}. Copy them by hand."]
    return [f"Brought back {plural(len(files), 'checkpoint')}."] if files else []


def _backup_before(store: Store, reset: PastChange) -> Path | None:
    """The newest reset's backup that stops short of this reset, with no other in between."""
    for folder in sorted(store.paths.backups.glob("*-reset"), reverse=True):
        position = backups.position_in(store.paths, folder)
        last = store.journal.changes.get(int(position[0])) if position and position[0] else None
        if last and (last.id, last.at) == position and store.journal.changes.next_after(last.id, "reset") == reset.id:
            return folder
    return None


def _revert(call: Call, change: Change, edit: Edit) -> None:
    store, before, after = call.store, edit.before, edit.after
    now = store.journal.get(edit.memory_id)
    if after is not None and now is None:
        return  # forgotten since, and it stays so
    if isinstance(before, Note):
        store.part(Notes).restore(before, call.now, change)
    elif isinstance(now, Note) and after is not None:
        store.part(Notes).delete(now, call.now, change)
    elif before is not None and after is None:
        change.lift_tombstone(before.id)
        change.put(now or before)
    elif isinstance(now, Fact) and isinstance(after, Fact):
        if isinstance(before, Fact):
            _revert_fact(store, change, before, after, now)
        else:  # a learned fact must not be learned again from the same words; a correction has no such source
            unlearn(store, change, now, FORGOTTEN if now.episode_ids else "undone")


def _revert_fact(store: Store, change: Change, before: Fact, after: Fact, now: Fact) -> None:
    """Revert a change to a fact, keeping the evidence added after it."""
    added = set(after.evidence) - set(before.evidence)
    lost = [evidence for evidence in before.evidence if evidence not in after.evidence + now.evidence]
    evidence = sorted([*(item for item in now.evidence if item not in added), *lost], key=lambda e: (e.at, e.position))
    store.journal.facts.withdraw_evidence(now.id, [item.episode_id for item in added if item.episode_id])
    fields = {name: value for name, value in before if value != getattr(after, name) == getattr(now, name)}
    change.put(now.model_copy(update=fields | {"evidence": tuple(evidence or before.evidence)}))


def _outcome(call: Call, memory_id: str) -> str:
    memory = call.store.journal.last_version(memory_id)
    state = tombstone_reason(call, memory_id) or (memory.status if isinstance(memory, Fact) else "current")
    return f"  {memory_id[:SHORT_ID_LENGTH]}  {state:<10}  {opening_of(call, memory_id, 80)}"

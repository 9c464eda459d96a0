"""`reset`: forgetting a whole project, after a backup."""

import shlex
import shutil
from collections import Counter

from ...core.api.control import Cleared, Reset
from ...core.errors import BadInputError, ConfirmationNeededError
from ...core.records.base import GLOBAL, MemoryKind
from ...core.records.note import Note
from ...core.text import plural
from ...memory.call import Call
from ...memory.control.forget import cleared, counted
from ...memory.control.items import owners_for, require_user
from ...memory.notes.service import Notes
from ...workspace.checkpoints import Checkpoints
from .project import mixed


def reset(call: Call, request: Reset) -> Cleared:
    require_user(call, "reset")
    store, project = call.store, call.project
    if warning := mixed(store, project.id):
        raise BadInputError(f"Nothing was cleared. {warning}")
    holders = {holder.id: holder for scope in project.scopes for holder in store.projects.scopes.holders(scope)}
    others = [other for other in holders.values() if other.id != project.id and store.projects.was_opened(other.id)]
    notes = store.part(Notes)
    with notes.lock:
        notes.refresh()
        owners = [
            o
            for o in owners_for(call, project)
            if o not in (GLOBAL, project.team) and not any(other.sees(o) for other in others)
        ]
        counts = Counter[MemoryKind]({kind: store.journal.count(kind, owners) for kind in ("episode", "fact", "note")})
        checkpoint_count = len(store.part(Checkpoints).of(call.memories, project.id, call.now))
        what = counted(counts) or plural(checkpoint_count, "checkpoint")
        if not (counts.total() or checkpoint_count):
            return Cleared(message=f"Nothing is remembered about {project.name}.")
        if not request.yes:
            raise ConfirmationNeededError(
                f"Clear {what} of {project.name}? A backup is kept, and global memories stay."
            )
        backup = store.back_up("reset")
        if (checkpoints := store.paths.checkpoints / project.id).is_dir():
            shutil.copytree(checkpoints, backup / store.paths.checkpoints.name / project.id)
        with store.journal.change("reset", at=call.now, actor=call.actor) as change:
            for kind in ("episode", "fact"):
                for memory_id in store.journal.ids(kind, [project.id]):
                    change.tombstone(memory_id, kind, "reset")
            if own_notes := [note for note in store.journal.latest("note", owners) if isinstance(note, Note)]:
                notes.delete_many(own_notes, call.now, change)
                for note in own_notes:
                    change.tombstone(note.id, "note", "reset")
    store.part(Checkpoints).clear(project.id)
    undo = " `undo` brings them back." if counts.total() else ""
    message = (
        f"Cleared {what} of {project.name}.{undo}\n"
        f"To put the whole store back as it was: pi-lore restore --revive {shlex.quote(str(backup))}"
    )
    return cleared(counts, message).model_copy(update={"backup": str(backup)})

"""Moving what a project owns to another, after a merge, a split or a change of remote.

The registry changes first and queues a `Move`. Its steps are idempotent, so after a crash it simply runs again.
"""

import logging
import threading
import time
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from ..core.api.base import Reply
from ..core.api.checkpoints import Checkpoint, CheckpointReply
from ..core.api.control import Changed
from ..core.api.notes import NoteChanged
from ..core.errors import LoreError
from ..core.records.base import GLOBAL, hash_id
from ..core.records.episode import Episode
from ..core.records.fact import Evidence, Fact
from ..core.records.note import Note
from ..memory.call import Call
from ..memory.facts.reconcile import update_statuses
from ..memory.forgetting.soft_delete import Forgotten
from ..memory.journal.events import Change, Event
from ..memory.marks import Marks
from ..memory.notes.service import Notes
from ..memory.projects.registry import Move
from ..memory.secrets import Secrets
from ..memory.store import Part, Store
from ..workspace.checkpoints import Checkpoints

log = logging.getLogger(__name__)

Owned = Episode | Fact
_PROBLEM = "moving a project's memories"


def follow_project(call: Call) -> bool:
    """Before an operation, so that it never reads what is about to go to another project. True for a known folder."""
    if is_known := not call.is_excluded and call.store.projects.is_known(Path(call.caller.cwd)):
        _ = call.project
    finish_moves(call.store)
    return is_known


def note_origin(call: Call, reply: Reply) -> None:
    """Record the work tree of a new note or checkpoint, so that it can leave the project with its checkout."""
    if isinstance(reply, CheckpointReply) and reply.action == "save":
        call.store.projects.note_made_in(reply.checkpoints[0].id, call.project.root)
    elif isinstance(reply, Changed | NoteChanged):
        note = call.store.journal.get(reply.id)
        is_new = isinstance(note, Note) and note.scope and abs(note.created_at - call.now) < 1
        if is_new and call.store.projects.is_known(Path(call.caller.cwd)) and call.project.in_git:
            call.store.projects.note_made_in(reply.id, call.project.root)


def finish_moves(store: Store) -> None:
    """A failure is shown in `status` and tried again, and does not stop the operation that came upon it."""
    try:
        store.part(ProjectMover).finish()
    except (LoreError, OSError) as error:
        log.warning("Moving memories failed: %s", type(error).__name__)
        store.report(_PROBLEM, str(error))


class ProjectMover(Part):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.Lock()
        store.journal.subscribe(self._follow)

    def finish(self) -> None:
        store, projects = self.store, self.store.projects
        if not projects.has_moves:
            return
        with self._lock:
            while moves := projects.moves():
                self._apply(moves[0].model_copy(update={"target": projects.final_id(moves[0].target)}))
                projects.finish(moves[0])
            for bridge in store.bridges.connected():
                if projects.is_known(Path(bridge.caller.cwd)):
                    bridge.project_id = projects.of(Path(bridge.caller.cwd)).id
            store.report(_PROBLEM, None)

    def _follow(self, events: list[Event]) -> None:
        """Work that began before a merge may still write under the id that it had."""
        projects = self.store.projects
        for owner in {event.owner for event in events if event.effect == "put" and event.kind != "note"}:
            move = Move(source=owner, target=projects.final_id(owner))
            if move.target != owner and move not in projects.moves():
                projects.queue(move)

    def _apply(self, move: Move) -> None:
        store = self.store
        if move.source and move.source != move.target:
            store.part(Secrets).share(move.source, move.target)
            self._share_forgotten(move)
            store.part(Checkpoints).hand_over(move.source, move.target, partial(self._goes_along, move))
            with store.journal.change("regroup", at=time.time()) as change:
                _move_memories(store, change, move)
        for note_id, scope in move.notes.items():
            self._move_note(note_id, scope)

    def _share_forgotten(self, move: Move) -> None:
        projects = self.store.projects
        ids, sides = projects.also_forgotten(move.source), [projects.known(move.target)]
        if move.roots is not None:
            sides.append(projects.known(move.source))
            forgotten = (memory for memory in self.store.part(Forgotten).memories() if memory.owner != GLOBAL)
            ids |= {memory.id for memory in forgotten if any(side.sees(memory.owner) for side in sides)}
        for side in sides:
            projects.add_also_forgotten(side.id, ids)

    def _goes_along(self, move: Move, checkpoint: Checkpoint) -> bool:
        if move.roots is None:
            return True
        if worktree := self.store.journal.episodes.worktree_of_session(checkpoint.session_id):
            return worktree in move.roots
        return self.store.projects.splitter.was_made_in(checkpoint.id, checkpoint.at, move.source, move.roots)

    def _move_note(self, note_id: str, scope: str) -> None:
        notes = self.store.part(Notes)
        with notes.lock:
            note = self.store.journal.get(note_id)
            if isinstance(note, Note) and note.scope != scope:
                name = f"{note.name}-{note.short_id}" if notes.find(scope, note.name) else note.name
                # An action of its own: `undo` means the user's last change, not this one.
                with self.store.journal.change("regroup", at=time.time()) as change:
                    notes.update(note, note.at + 1, "system", change, scope=scope, name=name)


def _move_memories(store: Store, change: Change, move: Move) -> None:
    """Forgotten memories move too, with their history, so that they stay redacted and `undo` puts them in the right
    place."""
    journal, target = store.journal, move.target
    versions = journal.last_versions(move.source)
    owned = {m.id: m for m in versions if isinstance(m, Episode | Fact) and m.owner == move.source}
    leaving, copies, trimmed = (owned, {}, []) if move.roots is None else _divide(owned, move.roots, target)
    present = store.journal.get_many(owned)
    # No event is stored for a forgotten one, but whoever keeps a copy of it must read it again.
    seq, forgotten = store.journal.last_seq(), [memory for memory in leaving.values() if memory.id not in present]
    change.events += [Event(seq, change.id, "removed", memory.id, memory.kind, target) for memory in forgotten]
    for memory in (*leaving.values(), *trimmed):
        if memory.id in present:
            change.put(memory.model_copy(update={"owner": target}) if memory.id in leaving else memory)
    change.reassign_history(leaving, target)
    marks = store.part(Marks)
    for original_id, copy in copies.items():
        change.put(copy)
        marks.put(copy.id, marks.of(original_id))
        if original_id not in present:
            change.remove(copy.id)
            if tombstone := journal.tombstones.get(original_id):
                journal.tombstones.add(tombstone._replace(id=copy.id))
    facts = store.journal.get_many([*owned, *(copy.id for copy in copies.values())]).values()
    update_statuses(store, change, [fact for fact in facts if isinstance(fact, Fact)])
    journal.marks.add_active_days(target, journal.marks.active_days(move.source))
    tips = [store.database.state(f"branch_tips:{owner}", {}) for owner in (move.source, target)]
    if tips[0]:
        store.database.set_state(f"branch_tips:{target}", tips[0] | tips[1])
    if move.roots is None:
        journal.projects.merge_activity(move.source, target)
        store.database.delete_state(f"branch_tips:{move.source}")


def _divide(
    owned: Mapping[str, Owned], roots: Collection[str], target: str
) -> tuple[dict[str, Owned], dict[str, Fact], list[Fact]]:
    """What leaves; copies, by the original's id, of facts that both sides said; and the facts that stay but change."""
    turns = {i: memory.worktree in roots for i, memory in owned.items() if isinstance(memory, Episode)}
    facts = sorted(
        (m for m in owned.values() if isinstance(m, Fact)), key=lambda fact: fact.evidence[0].at if fact.evidence else 0
    )
    sides: dict[str, set[bool]] = {}
    for fact in facts:
        # A correction has no turn, and goes with what it corrected.
        inherited = {side for earlier in fact.replaces for side in sides.get(earlier, ())}
        sides[fact.id] = {turns[i] for i in fact.episode_ids if i in turns} or inherited or {False}
    new_ids = {i: hash_id(i, target) if False in side else i for i, side in sides.items() if True in side}
    old_ids = {i: i for i, side in sides.items() if False in side}

    def on_side(fact: Fact, leaves: bool) -> Fact:
        ids = new_ids if leaves else old_ids

        def belongs(evidence: Evidence) -> bool:
            return len(sides[fact.id]) == 1 or turns.get(evidence.episode_id or "", leaves) == leaves

        links = {
            field: tuple(ids.get(i, i) for i in getattr(fact, field) if i in ids or i not in sides)
            for field in ("replaces", "alongside")
        }
        own = {"id": ids[fact.id], "owner": target if leaves else fact.owner}
        return fact.model_copy(update=own | links | {"evidence": tuple(filter(belongs, fact.evidence))})

    leaving: dict[str, Owned] = {i: owned[i] for i, leaves in turns.items() if leaves}
    leaving |= {fact.id: on_side(fact, True) for fact in facts if sides[fact.id] == {True}}
    copies = {fact.id: on_side(fact, True) for fact in facts if len(sides[fact.id]) == 2}
    trimmed = [new for fact in facts if fact.id in old_ids and (new := on_side(fact, False)) != fact]
    return leaving, copies, trimmed

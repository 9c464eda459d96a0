"""`export`. The folder appears whole or not at all, and holds no secret and no text that was forgotten."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel

from ...core.api.notes import Export, Exported
from ...core.clock import iso_time
from ...core.errors import BadInputError, LoreError, StoreError
from ...core.files import full_sync
from ...core.records.base import MemoryKind, is_team_owner
from ...core.records.memory import Memory
from ...core.user_folders import expand_home
from ...core.version import VERSION
from ..call import Call
from ..marks import Marks
from ..notes.front_matter import parse_document, render_document
from ..notes.service import Notes
from ..reader import Reader
from ..store import Store
from . import layout
from .note_copies import as_exported

_BATCH = 500


def export(call: Call, request: Export) -> Exported:
    target = Path(call.caller.cwd, expand_home(request.folder)).resolve()
    try:
        if target.exists() and not (target.is_dir() and not any(target.iterdir())):
            raise BadInputError(f"{target} is not empty. Name a new folder.")
        if target.is_relative_to(call.store.part(Notes).root):
            raise BadInputError(f"{target} is inside the notes repository. Name a folder elsewhere.")
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=target.parent, prefix=".pi-lore-export-"))
        try:
            manifest = _write(call, unfinished)
            unfinished.replace(target)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
    except OSError as error:
        raise StoreError(
            f"Cannot write {target}: {error.strerror}. Name another folder, or free some space."
        ) from error
    return Exported(folder=str(target), episodes=manifest.episodes, facts=manifest.facts, notes=manifest.notes)


def _write(call: Call, folder: Path) -> layout.Manifest:
    store = call.store
    manifest = layout.Manifest(
        format=layout.FORMAT,
        version=VERSION,
        exported_at=iso_time(call.now),
        episodes=_write_rows(folder / layout.EPISODES, _memories(call, "episode")),
        facts=_write_rows(folder / layout.FACTS, _memories(call, "fact")),
        notes=_copy_notes(call, folder / layout.NOTES),
    )
    _write_rows(folder / layout.PROJECTS, _projects(store))
    _write_rows(folder / layout.MARKS, _marks(store))
    _write_rows(folder / layout.TOMBSTONES, _tombstones(store))
    _write_rows(folder / layout.MANIFEST, [manifest])
    return manifest


def _write_rows(path: Path, rows: Iterable[BaseModel]) -> int:
    count = 0
    with path.open("wb") as file:
        for row in rows:
            file.write(row.model_dump_json().encode() + b"\n")
            count += 1
        file.flush()
        full_sync(file.fileno())
    return count


def _memories(call: Call, kind: MemoryKind) -> Iterator[Memory]:
    journal = call.store.journal
    ids = journal.ids(kind, [owner for owner in journal.owners() if not is_team_owner(owner)])
    reader = Reader(call.store, "copy")
    for start in range(0, len(ids), _BATCH):
        if call.cancelled.is_set():
            raise LoreError("The export was cancelled, and nothing was written. Run it again.")
        call.progress(f"Exporting {kind}s", start, len(ids))
        found = reader.get_many(ids[start : start + _BATCH])
        yield from filter(None, map(found.get, ids[start : start + _BATCH]))


def _copy_notes(call: Call, folder: Path) -> int:
    notes = call.store.part(Notes)
    with notes.lock:
        notes.refresh()
        paths = notes.store.journal.notes.ids_by_path()
        reader = Reader(notes.store, "copy")
        for path, note_id in paths.items():
            file = parse_document((notes.root / path).read_bytes())
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(render_document(as_exported(reader, note_id, file)))
        for path, problem in notes.mirror.files.problems().items():
            call.say(f"Left out of the export: {notes.root / path} {problem}")
    return len(paths)


def _projects(store: Store) -> Iterator[layout.ExportedProject]:
    for project in store.projects.all():
        yield layout.ExportedProject(
            id=project.id,
            name=project.name,
            scope=project.scope,
            root=str(project.root),
            aliases=store.journal.projects.aliases_of(project.id),
            former_scopes=list(store.projects.former_scopes(project.id)),
            active_days=store.part(Marks).active_days(project.id),
        )


def _marks(store: Store) -> Iterator[layout.ExportedMark]:
    marks = store.part(Marks)
    for memory_id in store.journal.marks.marked_ids():
        yield layout.ExportedMark(id=memory_id, archived=marks.is_archived(memory_id), **asdict(marks.of(memory_id)))


def _tombstones(store: Store) -> Iterator[layout.ExportedTombstone]:
    claims = store.journal.tombstones.claim_keys()
    for row in store.journal.tombstones.all():
        yield layout.ExportedTombstone(**row._asdict(), claims=claims.get(row.id, []))

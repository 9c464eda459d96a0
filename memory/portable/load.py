"""Reading an export. It only adds: what is here already stays, and what was forgotten here stays forgotten."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ...core.clock import is_sane_time
from ...core.errors import BadInputError, LoreError
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.note import Note
from ...core.records.project import Project
from ...core.text.decoding import decode_saved, unicode_encoding
from ..call import Call
from ..facts.reconcile import update_statuses
from ..journal.marks import Mark
from ..journal.tombstones import TombstoneRow
from ..marks import Marks
from ..notes import names
from ..notes.front_matter import BrokenFileError, parse_document, render_document
from ..notes.mirror import NotesMirror
from ..notes.note_file import note_document
from ..notes.service import Notes
from ..reader import Reader
from ..redating import redated
from ..store import Store
from . import layout
from .note_copies import as_imported

RowT = TypeVar("RowT", bound=BaseModel)
_BATCH = 500
# A file's time is finer than the one that its export states.
_ROUNDING_SECONDS = 1e-5
_TIME_FIELDS = ("at", "until", "closed_at", "merged_at", "used_at")


def is_export(folder: Path) -> bool:
    return (folder / layout.MANIFEST).is_file()


def load_export(call: Call, folder: Path) -> dict[str, int]:
    """How many episodes, facts and notes were added. All files are checked before anything is stored."""
    store = call.store
    manifest = _read_manifest(folder)
    projects = list(_rows(folder / layout.PROJECTS, layout.ExportedProject))
    marks = list(_rows(folder / layout.MARKS, layout.ExportedMark))
    tombstones = list(_rows(folder / layout.TOMBSTONES, layout.ExportedTombstone))
    for name, model, expected in ((layout.EPISODES, Episode, manifest.episodes), (layout.FACTS, Fact, manifest.facts)):
        _require_all(folder / name, sum(1 for _ in _rows(folder / name, model)), expected, "rows")
    notes = _read_notes(store, folder / layout.NOTES)
    _require_all(folder / layout.NOTES, len(notes), manifest.notes, "notes")
    owners = {project.id: _register(store, project) for project in projects}
    added = {
        "episodes": _add(call, _rows(folder / layout.EPISODES, Episode), owners, manifest.episodes),
        "facts": _add(call, _rows(folder / layout.FACTS, Fact), owners, manifest.facts),
        "notes": _add_notes(call, notes),
    }
    _add_marks(call, marks)
    _add_tombstones(store, tombstones)
    return added


def _require_all(path: Path, found: int, expected: int, what: str) -> None:
    if found < expected:
        raise BadInputError(
            f"{path} has {found:,} of its {expected:,} {what}. "
            f"Copy it again, or if you removed them, correct the count in {layout.MANIFEST}."
        )


def _read_manifest(folder: Path) -> layout.Manifest:
    path = folder / layout.MANIFEST
    try:
        manifest = layout.Manifest.model_validate_json(decode_saved(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise BadInputError(f"{path} is damaged. Export again.") from error
    if manifest.format > layout.FORMAT:
        raise BadInputError(f"{folder} was written by the newer pi-lore {manifest.version}. Upgrade to read it.")
    return manifest


def _rows(path: Path, model: type[RowT]) -> Iterator[RowT]:
    number = 0
    try:
        with path.open("rb") as file:
            encoding = unicode_encoding(file.read(4))
        with path.open(encoding=encoding) as file:
            for number, line in enumerate(file, start=1):
                if line.strip():
                    yield _with_sane_times(model.model_validate_json(line), f"Line {number} of {path}")
    except ValidationError as error:
        problem = error.errors()[0]
        what = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
        raise BadInputError(f"Line {number} of {path} cannot be read ({what}). Correct it or export again.") from error
    except UnicodeError as error:
        raise BadInputError(f"{path} is not UTF-8 or UTF-16. Save it as UTF-8.") from error
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}. Copy the whole export.") from error


def _with_sane_times(row: RowT, place: str) -> RowT:
    for part in (row, *getattr(row, "evidence", ())):
        for name in _TIME_FIELDS:
            if (at := getattr(part, name, None)) is not None and not is_sane_time(at):
                raise BadInputError(f"{place} has `{name}`: {at}. Give seconds since 1970, or export again.")
    return row


def _register(store: Store, project: layout.ExportedProject) -> str | None:
    """The project's id here, or None if it is excluded. A path alone does not join projects with other remotes."""
    if store.settings.excludes(Path(project.root)):
        return None
    projects = store.projects
    remotes = [alias for alias in project.aliases if alias.startswith("remote:")]
    with store.database.write():
        known = [projects.final_id(project.id)] if projects.get(projects.final_id(project.id)) else []
        known += filter(None, map(projects.with_alias, remotes))
        by_any_alias = filter(None, map(projects.with_alias, project.aliases))
        known += [owner for owner in by_any_alias if not (remotes and projects.aliases(owner, "remote"))]
        owner = next(iter(known), project.id)
        scope = names.checked_scope(project.scope)
        scopes = (scope, *map(names.checked_scope, project.former_scopes))
        projects.add(Project(id=owner, name=project.name, scope=scope, root=Path(project.root)), project.aliases)
        here = projects.known(owner)
        # The export's notes keep their scopes, which need not be those that this store gave the project.
        free = [each for each in scopes if not known or not projects.scopes.holders(each)]
        projects.save(here.model_copy(update={"former_scopes": (*here.former_scopes, *free)}))
        projects.inherit(owner, [project.id])
        store.journal.marks.add_active_days(owner, project.active_days)
    return owner


def _add(call: Call, memories: Iterator[Episode | Fact], owners: dict[str, str | None], total: int) -> int:
    journal, added, seen = call.store.journal, 0, 0
    facts: list[Fact] = []
    while batch := list(islice(memories, _BATCH)):
        if call.cancelled.is_set():
            raise LoreError("The import was cancelled. Run it again to add the rest.")
        present = journal.get_many(memory.id for memory in batch)
        with journal.change("import", at=call.now, actor=call.actor) as change:
            for memory in redated(call.store, batch, call.clock()):
                owner = owners.get(memory.owner, memory.owner)
                owned = memory.model_copy(update={"owner": owner})
                added += bool(owner) and memory.id not in present and change.put(owned)
                facts += [owned] if owner and isinstance(owned, Fact) else []
        seen += len(batch)
        call.progress("Reading the export", seen, total)
    # Recompute statuses last, since a fact's status depends on all its rivals.
    for start in range(0, len(facts), _BATCH):
        with journal.change("import", at=call.now, actor=call.actor) as change:
            update_statuses(call.store, change, facts[start : start + _BATCH])
    return added


def _read_notes(store: Store, folder: Path) -> dict[str, tuple[Note, bytes]]:
    reader = NotesMirror(store, folder)
    notes: dict[str, tuple[Note, bytes]] = {}
    for path, (_, reading) in reader.read(sorted(reader.walk())).items():
        if isinstance(reading, str):
            raise BrokenFileError(f"{folder / path} {reading}")
        if reading:
            notes[path] = (reading[0], (folder / path).read_bytes())
    return notes


def _add_notes(call: Call, arriving: dict[str, tuple[Note, bytes]]) -> int:
    """In one commit. Of two versions of a note the later wins, and a different note of a taken name is renamed."""
    notes, journal = call.store.part(Notes), call.store.journal
    files: dict[str, bytes | None] = {}
    with notes.lock:
        notes.refresh()
        present = journal.get_many(note.id for note, _ in arriving.values())
        for note, content in arriving.values():
            here = present.get(note.id)
            if journal.has_tombstone(note.id) or (here and here.at + _ROUNDING_SECONDS >= note.at):
                continue
            if notes.mirror.files.id_at(note.scope, note.name) not in (None, note.id):
                note = note.model_copy(update={"name": f"{note.name}-{note.short_id}"})
            old_path = notes.mirror.files.path_of(note.id)
            stays = old_path and notes.mirror.files.id_at(note.scope, note.name) == note.id
            files |= {old_path: None} if old_path else {}
            path = old_path if old_path and stays else notes.free_path(note, taken=files)
            document = note_document(note, parse_document(content))
            if saved := old_path and notes.repository.read(old_path):
                document = as_imported(Reader(call.store, "copy"), note, document, parse_document(saved))
            files[path] = render_document(document)
        if files:
            notes.repository.write(files)
            notes.take_in(files, "import", call.now, call.actor)
            notes.commit(files, "Import notes", call.now)
    return sum(content is not None for content in files.values())


def _add_marks(call: Call, rows: list[layout.ExportedMark]) -> None:
    marks = call.store.part(Marks)
    present = call.store.journal.get_many(row.id for row in rows)
    new = [row for row in rows if row.id in present and marks.of(row.id) == Mark()]
    with call.store.database.write():
        for row in new:
            marks.put(row.id, Mark(**row.model_dump(exclude={"id", "archived"})))
        marks.archive([row.id for row in new if row.archived], call.now)


def _add_tombstones(store: Store, tombstones: list[layout.ExportedTombstone]) -> None:
    with store.database.write():
        for tombstone in tombstones:
            if store.journal.get(tombstone.id) is None:
                store.journal.tombstones.add(
                    TombstoneRow(tombstone.id, tombstone.kind, tombstone.reason, tombstone.at), tombstone.claims
                )

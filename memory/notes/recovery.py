"""Bringing the notes' files into line with a journal that has just been restored. No existing note is changed."""

import time
from pathlib import Path

from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.note import Note
from ..forgetting.soft_delete import FORGOTTEN, soft_delete
from ..store import Store
from . import tombstones
from .front_matter import Document, parse_document, render_document
from .mirror import NotesMirror, ParsedNoteFile
from .note_file import note_document
from .repository import Repository
from .service import Notes
from .tombstones import Tombstone, says_erased, tombstone_at


def recover_notes(store: Store, saved: Path, *, journal_decides: bool) -> None:
    """`saved` has the backup's files, if any. Unless `journal_decides`, the repository's tombstones win."""
    repository = Repository(store.part(Notes).root)
    present = _readings(store, repository.root)
    _reconcile_tombstones(store, repository, present, journal_decides=journal_decides)
    for note, copy in _put_back(store, repository, present, saved):
        store.part(Notes).restore(note, note.at, copy=copy)


def _readings(store: Store, root: Path) -> dict[str, ParsedNoteFile]:
    reader = NotesMirror(store, root)
    return {path: reading for path, (_, reading) in reader.read(list(reader.walk())).items()}


def _reconcile_tombstones(
    store: Store, repository: Repository, present: dict[str, ParsedNoteFile], *, journal_decides: bool
) -> None:
    files = (repository.root / tombstones.FOLDER).glob("*")
    found = [tombstone for file in files if (tombstone := tombstone_at(f"{tombstones.FOLDER}/{file.name}"))]
    with store.journal.change("restore", at=time.time()) as change:
        for tombstone in found:
            memory = store.journal.get(tombstone.id)
            if says_erased(repository.read(tombstone.path) or b""):
                change.tombstone(tombstone.id, tombstone.kind, "erased")
            elif memory and journal_decides:
                repository.write({tombstone.path: None})
            elif isinstance(memory, Fact | Episode):
                soft_delete(store, change, memory, FORGOTTEN)
            elif memory:
                change.tombstone(tombstone.id, tombstone.kind, FORGOTTEN)
        # These were forgotten when the backup was made, and `undo` has brought them back since.
        stated = {reading[0].id for reading in present.values() if isinstance(reading, tuple) and reading[1]}
        for note_id in stated:
            if repository.read(Tombstone(note_id, "note").path) is None:
                change.lift_tombstone(note_id)


def _put_back(
    store: Store, repository: Repository, present: dict[str, ParsedNoteFile], saved: Path
) -> list[tuple[Note, Document | None]]:
    """Write the missing files. Returns the notes whose place another note has taken, each with its saved file."""
    here = [reading[0] for reading in present.values() if isinstance(reading, tuple)]
    ids, places = {note.id for note in here}, {(note.scope, note.name) for note in here}
    copies = _readings(store, saved)
    owners = {path: reading[0].id for path, reading in copies.items() if isinstance(reading, tuple)}
    owners |= store.journal.notes.ids_by_path()
    files: dict[str, bytes] = {}
    displaced: list[tuple[Note, Document | None]] = []
    for path in sorted({*copies, *owners}):
        note_id, rival = owners.get(path, ""), present.get(path)
        # A file that is broken or states no id is taken for the same note.
        is_same_file = isinstance(rival, str) or (rival is not None and not rival[1])
        if is_same_file or note_id in ids or store.journal.has_tombstone(note_id):
            continue
        note = store.journal.get(note_id)
        if isinstance(note, Note) and (rival or (note.scope, note.name) in places):
            is_saved = isinstance(copies.get(path), tuple)
            displaced.append((note, parse_document((saved / path).read_bytes()) if is_saved else None))
        elif path in copies and not rival and not (saved / path).is_symlink():
            files[path] = (saved / path).read_bytes()
        elif isinstance(note, Note):
            files[path] = render_document(note_document(note))
    repository.write(files)
    return displaced

"""Keeping the journal's notes equal to the files."""

import os
import stat
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path

from ...core.errors import BadInputError
from ...core.records.note import Note
from ...core.text import one_line, well_formed
from ...core.text.redact import secret_values
from ..journal.events import Change
from ..secrets import Secrets
from ..store import Store
from . import names
from .front_matter import BrokenFileError, parse_document
from .hidden_spans import masked
from .note_file import MAX_FILE_BYTES, read_note, stated_id
from .tombstones import Tombstone

_PROBLEMS_SHOWN = 10
_READER_VERSION = 3
"""Increase this when parsing changes, so that every file is read again."""
_FOLDER_PROBLEM = "note file names"

ParsedNoteFile = tuple[Note, bool] | str | None
"""A note and whether its file states its id; or what is wrong with the file; or None when there is no file."""


class NotesMirror:
    def __init__(self, store: Store, root: Path) -> None:
        self._store = store
        self.files = store.journal.notes
        self._root = root

    def changed(self, among: Collection[str] | None = None) -> list[str]:
        """The files that were added, changed or deleted since they were last read."""
        known = self.files.stamps(among)
        if among is None:
            among = {*known, *self.walk()}
        return sorted(path for path in among if self._stamp(path) != known.get(path))

    def read(self, paths: Collection[str]) -> dict[str, tuple[str | None, ParsedNoteFile]]:
        """Separate from `record`, so that the journal is not locked while files are parsed."""
        return {path: (self._stamp(path), self._read(path)) for path in paths}

    def record(self, change: Change, readings: dict[str, tuple[str | None, ParsedNoteFile]]) -> None:
        before = {path: self.files.remove_file(path) for path in readings}
        # Of two files that claim one id or name, the one that had it keeps it, or else the one in the right place.
        for path in sorted(readings, key=lambda path: (not before.get(path), _is_misplaced(path, readings[path][1]))):
            stamp, reading = readings[path]
            if stamp is None or reading is None:
                continue
            note = reading if isinstance(reading, str) else self._identified(path, *reading)
            if isinstance(note, Note):
                change.put(note)
            self.files.add_file(path, stamp, note)
        for note_id in before.values():
            if note_id and not self.files.path_of(note_id):
                change.remove(note_id)

    def remove_strays(self, change: Change) -> None:
        for note_id in self.files.without_file():
            change.remove(note_id)

    def report(self) -> None:
        lines = [f"{self._root / path} {problem}" for path, problem in self.files.problems().items()]
        more = [f"And {len(lines) - _PROBLEMS_SHOWN} more."] if len(lines) > _PROBLEMS_SHOWN else []
        self._store.report("note files", "\n".join(lines[:_PROBLEMS_SHOWN] + more) or None)

    def _identified(self, path: str, note: Note, states_id: bool) -> Note | str:
        if rival := self.files.id_at(note.scope, note.name):
            return f"has the same name and scope as {self.files.path_of(rival)}. Change `name` in one of them."
        if states_id and self._is_forgotten(note.id):
            return "is a note that was forgotten. Delete the file, or remove its `id` or `lore_id` line to keep it."
        if states_id and not self.files.path_of(note.id):
            return note
        ids = (names.id_from_path(path, attempt) for attempt in count())
        free = next(note_id for note_id in ids if not self._is_forgotten(note_id) and not self.files.path_of(note_id))
        return note.model_copy(update={"id": free})

    def _is_forgotten(self, note_id: str) -> bool:
        return self._store.journal.has_tombstone(note_id) or (self._root / Tombstone(note_id, "note").path).exists()

    def _read(self, path: str) -> ParsedNoteFile:
        try:
            file = names.checked_path(self._root, path)
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                return "is not a regular file. Remove it."
            if status.st_size > MAX_FILE_BYTES:
                return f"is over {MAX_FILE_BYTES:,} bytes. Split it."
            document = parse_document(file.read_bytes())
            note = read_note(path, document, status.st_mtime)
            for text in filter(None, (note.text, note.why, note.source, note.description, *note.properties)):
                self._store.part(Secrets).learn(note.owner, secret_values(text))
            return masked(note), stated_id(document) is not None
        except BrokenFileError as error:
            return well_formed(str(error))
        except BadInputError:
            return "is, or lies behind, a symbolic link or an unusable name. Put a plain file there."
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            return f"cannot be read ({error.strerror}). Check its permissions."

    def _stamp(self, path: str) -> str | None:
        try:
            status = os.lstat(f"{self._root}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:  # not a deletion; reading it says what is wrong
            return f"unreadable:{error.errno}"
        if stat.S_ISDIR(status.st_mode):
            return None
        return f"{_READER_VERSION}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}:{status.st_ino}"

    def walk(self) -> Iterator[str]:
        folders = [folder for folder in names.NOTE_FOLDERS if not (self._root / folder).is_symlink()]
        self._store.report(_FOLDER_PROBLEM, None)
        while folders:
            folder = folders.pop()
            for entry in self._entries(self._root / folder):
                path = f"{folder}/{entry.name}"
                if well_formed(path) != path:
                    problem = f"The name of {one_line(well_formed(path))} is not UTF-8. Rename it."
                    self._store.report(_FOLDER_PROBLEM, problem)
                elif entry.is_dir(follow_symlinks=False):
                    folders += [] if entry.name.startswith(".") else [path]
                elif names.is_note_path(path):
                    yield path

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(folder))
        except PermissionError as error:
            self._store.report(_FOLDER_PROBLEM, f"{folder} cannot be read ({error.strerror}). Check its permissions.")
        except (FileNotFoundError, NotADirectoryError):
            pass
        return []


def _is_misplaced(path: str, reading: ParsedNoteFile) -> bool:
    return not isinstance(reading, tuple) or path != names.note_path(reading[0].scope, reading[0].name)

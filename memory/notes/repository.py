"""The notes' git repository, and which of its files are ours."""

import os
from collections.abc import Mapping, Set
from typing import NamedTuple

from ...core.errors import StoreError
from ...core.files import write_atomically
from ...core.git.repository import ManagedRepository
from .learned_file import is_learned_path
from .names import NOTE_FOLDERS, checked_path, id_from_path, is_note_path
from .tombstones import FOLDER, tombstone_at

_MOST_NOTES_AT_A_PATH = 100


class DeletedFile(NamedTuple):
    path: str
    blob_id: str
    forgotten: Set[str]
    """The ids that got a tombstone in the same commit."""

    def belonged_to(self, note_id: str, stated_id: str | None) -> bool:
        """Files that state no id share their path's ids, and only the tombstone tells which one each had."""
        stated = {stated_id} if stated_id else set[str]()
        derived = {id_from_path(self.path, attempt) for attempt in range(_MOST_NOTES_AT_A_PATH)}
        return note_id in ((stated | derived) & self.forgotten or stated or derived)


def is_memory_path(path: str) -> bool:
    return is_note_path(path) or is_learned_path(path)


def is_users_path(path: str) -> bool:
    """Whether it is other work that shares the repository, which only the user commits."""
    return not (is_memory_path(path) or tombstone_at(path))


class Repository(ManagedRepository):
    def read(self, path: str) -> bytes | None:
        try:
            return checked_path(self.root, path).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def deleted_notes(self) -> list[DeletedFile]:
        """Each note's file that a commit deleted, the latest first."""
        options = ("--diff-filter=AD", "--raw", "-z", "--no-renames", "--no-abbrev", "--format=%H")
        listed = self.run("log", *options, "--", *NOTE_FOLDERS, FOLDER, check=False) if self.exists else b""
        fields = (os.fsdecode(field) for field in listed.split(b"\0") if field.strip())
        deleted: list[DeletedFile] = []
        forgotten: set[str] = set()
        for field in fields:
            if not field.lstrip().startswith(":"):  # the next commit
                forgotten = set()
                continue
            _, _, blob_id, _, status = field.split()
            path = next(fields)
            if status == "D" and is_note_path(path):
                deleted.append(DeletedFile(path, blob_id, forgotten))
            elif status == "A" and (tombstone := tombstone_at(path)):
                forgotten.add(tombstone.id)
        return deleted

    def write(self, files: Mapping[str, bytes | None]) -> None:
        """Replace each file in one step, or with None delete it. Every path is checked before any is touched."""
        targets = [(checked_path(self.root, path), content) for path, content in files.items()]
        try:
            for target, content in targets:
                if content is None:
                    target.unlink(missing_ok=True)
                else:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(target, content)
        except OSError as error:
            raise StoreError(
                f"Cannot write {error.filename or self.root}: {error.strerror}. Mend that and try again."
            ) from error

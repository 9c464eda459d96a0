"""The notes' git repository, and which of its files are ours."""

import os
from collections.abc import Mapping

from ...core.errors import StoreError
from ...core.files import write_atomically
from ...core.git.repository import ManagedRepository
from .learned_file import is_learned_path
from .names import NOTE_FOLDERS, checked_path, is_note_path
from .tombstones import tombstone_at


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

    def deleted_notes(self) -> list[tuple[str, str]]:
        """The path and last blob of each note's file that a commit deleted, the latest first."""
        options = ("--diff-filter=D", "--raw", "-z", "--no-renames", "--no-abbrev", "--format=", "--", *NOTE_FOLDERS)
        listed = self.run("log", *options, check=False) if self.exists else b""
        fields = [os.fsdecode(field) for field in listed.split(b"\0") if field.strip()]
        changes = zip(fields[::2], fields[1::2], strict=True)
        return [(path, change.split()[2]) for change, path in changes if is_note_path(path)]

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

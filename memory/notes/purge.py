"""Taking erased memories out of the repository: its files, and every commit that has not left this machine."""

import os
import re
import time
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...core.errors import LoreError, StoreError
from ...core.records.episode import Episode
from ...core.records.memory import Memory
from ...core.records.note import Note
from ...core.text import plural
from ..store import Projection
from . import names, work_tree
from .learned_file import is_learned_path
from .remote import FETCHED
from .repository import Repository
from .rewrite import rewrite_unpushed
from .service import Notes
from .tombstones import Tombstone, says_erased, tombstone_content

_ID = re.compile(rb"[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_ID_LINES = (re.compile(rb"(?mi)^lore[_-]id\s*:.*$"), re.compile(rb"(?mi)^id\s*:.*$"))
_GENERATIONS = 3
"""How many forgotten files may have had one path, and so an id derived from it."""


class NotesPurge(Projection):
    def paused(self) -> AbstractContextManager[object]:
        """Hold the notes' lock, so that no file is mirrored and no backup is made during an erase."""
        return self.store.part(Notes).lock

    def purge(self, erased: Sequence[Memory]) -> list[str]:
        notes = self.store.part(Notes)
        try:
            with notes.lock:
                repository = notes.repository
                with notes.transfer_lock:
                    work_tree.finish_move(repository)
                    notes.commit_everything()
                    _leave_tombstones(notes, erased)
                    return _purge_history(notes, erased) if repository.exists and repository.resolve("HEAD") else []
        except LoreError as error:
            raise StoreError(f"The git history of {notes.root} could not be cleaned. {error}") from error

    def is_in_backup(self, file: Path, erased: Sequence[Memory]) -> bool:
        if file.suffix.lower() != ".md":
            return False
        content = file.read_bytes().replace(b"\0", b"")  # UTF-16
        parts = file.parts
        path = "/".join(parts[len(parts) - parts[::-1].index("notes") :]) if "notes" in parts else file.name
        return any(_is_file_of(memory, content, path) for memory in erased)


def _is_file_of(memory: Memory, content: bytes, path: str) -> bool:
    """A note that only links to an erased one is kept; a shared fact that quotes an erased turn is not."""
    if memory.kind != "note":
        return memory.id.encode() in content and not path.startswith(names.NOTE_FOLDERS)
    return _bare(memory.id.encode()) in _own_ids(content, path)


def _own_ids(content: bytes, path: str) -> set[bytes]:
    """The id that a file states, or else those that its path may have given it. It need not be valid YAML."""
    for pattern in _ID_LINES:
        if (line := pattern.search(content)) and (stated := _ID.search(line.group())):
            return {_bare(stated.group())}
    return {_bare(names.id_from_path(path, attempt).encode()) for attempt in range(_GENERATIONS)}


def _bare(memory_id: bytes) -> bytes:
    return memory_id.replace(b"-", b"").lower()


def _leave_tombstones(notes: Notes, erased: Sequence[Memory]) -> None:
    """Write tombstone files for notes and for whatever was shared, so that other machines erase their copies too."""
    now, shared = time.time(), notes.store.journal.notes.shared_files()
    files: dict[str, bytes | None] = {}
    for memory in erased:
        path = notes.mirror.files.path_of(memory.id) or (shared[memory.id].path if memory.id in shared else None)
        if path or isinstance(memory, Note):
            tombstone = Tombstone(memory.id, memory.kind).path
            files |= {path: None} if path and path != tombstone else {}
            if not says_erased(notes.repository.read(tombstone) or b""):
                files[tombstone] = tombstone_content(now, erased=True)
    if files:
        notes.repository.write(files)
        notes.take_in([path for path in files if names.is_note_path(path)], "erase", now, "user")
        notes.repository.commit(files, "Erase", now)


def _purge_history(notes: Notes, erased: Sequence[Memory]) -> list[str]:
    repository = notes.repository
    tainted = _tainted_blobs(repository, erased)
    if not tainted:
        return []
    with repository.working():
        current = [path for path, (_, blob_id) in repository.tree("HEAD").items() if blob_id in tainted]
        # Such a file is a fact that quotes an erased turn. The next sync writes it again, from the journal.
        outdated = [path for path in current if is_learned_path(path)]
        repository.write(dict.fromkeys(outdated))
    if outdated:
        repository.commit(outdated, "Erase", time.time())
    with repository.working():
        _rewrite(
            repository, {blob_id: path for blob_id, path in tainted.items() if path not in {*current} - {*outdated}}
        )
        logs = [ref for ref in ("HEAD", f"refs/heads/{repository.branch()}") if repository.has_reflog(ref)]
        if logs:
            repository.run("reflog", "expire", "--expire=now", "--expire-unreachable=now", *logs)
        repository.run("repack", "-a", "-d", "-q")
        repository.run("prune", "--expire=now")
    left = repository.blobs(tainted)
    if not left:
        return []
    pushed = repository.text("rev-list", "--objects", "--remotes", f"--glob={FETCHED}/*")
    if any(line.partition(" ")[0] in left for line in pushed.splitlines()):
        return [
            f"Git history that was already synced holds {plural(len(left), 'version')} of it: in {repository.root}, "
            "on the remote and in its clones. Rewrite that history, or start a new repository."
        ]
    return [f"Another file, branch, tag or stash in {repository.root} still holds it. Remove that and erase again."]


def _tainted_blobs(repository: Repository, erased: Sequence[Memory]) -> dict[str, str]:
    """Each version, on any branch, of an erased memory's file or of a fact that quotes one, with a path that had it."""
    ids = {_bare(memory.id.encode()) for memory in erased}
    has_notes = any(isinstance(memory, Note) for memory in erased)
    has_turns = any(isinstance(memory, Episode) for memory in erased)
    options = ("--all", "--raw", "-m", "--root", "-z", "--no-renames", "--no-abbrev", "--format=")
    fields = [os.fsdecode(field) for field in repository.run("log", *options).split(b"\0") if field.strip()]
    versions = {(change.split()[3], path) for change, path in zip(fields[::2], fields[1::2], strict=True)}
    wanted = [
        (blob, path) for blob, path in versions if is_learned_path(path) or (has_notes and names.is_note_path(path))
    ]
    blobs = repository.blobs(blob_id for blob_id, _ in wanted)
    tainted: dict[str, str] = {}
    for blob_id, path in wanted:
        content = blobs.get(blob_id)
        if content is None:
            continue
        content = content.replace(b"\0", b"")  # UTF-16
        quoted: list[bytes] = _ID.findall(content) if has_turns and is_learned_path(path) else []
        if ids & {*_own_ids(content, path), *map(_bare, quoted)}:
            tainted[blob_id] = path
    return tainted


def _rewrite(repository: Repository, tainted: dict[str, str]) -> None:
    """Drop those blobs from the unpushed commits. A name is often a note's first words, so messages lose it too."""
    stems = {os.fsencode(path).rpartition(b"/")[2][: -len(".md")] for path in tainted.values()}
    stems |= {os.fsencode(names.place_of(path)[1]) for path in tainted.values()}

    def reword(message: bytes) -> bytes:
        return b"Change a note that was later erased\n" if _names_one(message, stems) else message

    rewrite_unpushed(repository, dict.fromkeys(tainted), reword)


def _names_one(message: bytes, stems: Collection[bytes]) -> bool:
    words = (*message.split(), message.strip())
    return any(word.rpartition(b"/")[2].removesuffix(b".md") in stems for word in words)

"""Writing and finding notes. A change goes to the file, then to the journal, then into a commit."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from ...core.errors import BadInputError, NotFoundError, SettingsError
from ...core.files import private_folder
from ...core.git import GitError
from ...core.limits import MAX_NOTE_CHARS
from ...core.records.base import scope_owner
from ...core.records.note import Note
from ...core.text import one_line, plural, well_formed
from ...core.text.redact import mask_secrets, redact
from ...core.user_folders import expand_home
from ..journal.events import Change
from ..marks import Marks
from ..store import Part, Store
from . import names, tombstones, work_tree
from .front_matter import BrokenFileError, Document, parse_document, render_document
from .hidden_spans import masked, note_with_unseen
from .learned_file import LEARNED_FOLDERS, is_learned_path
from .mirror import NotesMirror
from .note_file import note_document, read_note, stated_id, tidy_list
from .repository import DeletedFile, Repository
from .tombstones import Tombstone, tombstone_content

if TYPE_CHECKING:
    from ..reader import Reader

_CLEANING_SECONDS = 0.5


class Notes(Part):
    """To change notes inside a journal change of your own, take `lock` before opening it, and pass it as `change`."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.lock = threading.RLock()
        self.transfer_lock = threading.Lock()
        """Held during a fetch, a push, packing or a rewrite. Never wait for `lock` while holding it."""
        self._opened: tuple[Repository, NotesMirror] | None = None
        self._read_in: tuple[Repository, NotesMirror] | None = None
        """`_opened`, once the journal has its notes. Until then, other threads wait."""
        self._deleted = WeakKeyDictionary[Change, list[DeletedFile]]()
        """Git's history is searched once for a change, since undoing a reset restores every note."""
        self.owes_commit = True

    @property
    def root(self) -> Path:
        chosen = self.store.settings.notes.repository
        return (self.store.paths.home / expand_home(chosen) if chosen else self.store.paths.notes).resolve()

    @property
    def repository(self) -> Repository:
        return self.open()[0]

    @property
    def mirror(self) -> NotesMirror:
        return self.open()[1]

    def open(self) -> tuple[Repository, NotesMirror]:
        """The first call, and the first after `notes.repository` changed, brings the journal up to date."""
        root, opened = self.root, self._read_in
        if opened and opened[0].root == root:
            return opened
        with self.lock:
            if self._opened and self._opened[0].root == root:
                return self._opened
            if self.store.settings.notes.repository and not root.is_dir():
                raise SettingsError(f"`notes.repository` is {root}, which is not a folder. Create it or correct that.")
            for folder in names.NOTE_FOLDERS:
                private_folder(private_folder(root) / folder)
            self._opened = opened = Repository(root), NotesMirror(self.store, root)
            try:
                self._read_files(*opened)
            finally:
                self._read_in = opened
            return opened

    def _read_files(self, repository: Repository, mirror: NotesMirror) -> None:
        self.owes_commit = True
        try:
            work_tree.finish_move(repository)
        except GitError as error:
            self._owe_commit(error)
        # Not the user's edit, or undo would delete every note of a repository seen for the first time.
        self.take_in(mirror.changed(), "sync", time.time(), "system")
        self._commit_hand_edits()

    def find(self, scope: str, name: str) -> Note | None:
        """The note as its file has it at this moment."""
        scope, name = names.checked_scope(scope), names.checked_name(name)
        known = self.mirror.files.id_at(scope, name)
        paths = {names.note_path(scope, name), *filter(None, [known and self.mirror.files.path_of(known)])}
        if self.mirror.changed(paths):
            self.refresh()
        note = self.store.journal.get(self.mirror.files.id_at(scope, name) or "")
        return note if isinstance(note, Note) else None

    def get(self, scope: str, name: str) -> Note:
        if note := self.find(scope, name):
            return note
        self.refresh()  # a file of another name may have been saved a moment ago
        if note := self.find(scope, name):
            return note
        self._refuse_if_broken(names.note_path(names.checked_scope(scope), name))
        raise NotFoundError(f"There is no note {names.label(scope, name)}. Find its name and scope with `list`.")

    def write(
        self,
        text: str,
        scope: str,
        now: float,
        name: str | None = None,
        tags: Sequence[str] = (),
        category: str = "fact",
        importance: float = 0.5,
        links: Sequence[str] = (),
        author: Literal["user", "agent"] = "user",
        source: str | None = None,
        change: Change | None = None,
        local: bool = False,
        reader: "Reader | None" = None,
    ) -> Note:
        """Add a note, or replace the one of that name, which keeps its id. Without a name it gets a free one."""
        text, scope = checked_text(text), names.checked_scope(scope)
        with self.lock:
            name = self._free_name(scope, names.name_from_text(text)) if name is None else names.checked_name(name)
            _refuse_secret_place(scope, name)
            old = self.find(scope, name)
            note = Note(
                id=old.id if old else str(uuid.uuid4()),
                owner=scope_owner(scope),
                at=now,
                created_at=old.created_at if old else now,
                name=name,
                scope=scope,
                text=text,
                tags=tidy_list(tags),
                category=category,
                importance=importance,
                author=author,
                source=source and well_formed(source),
                links=tidy_list(links),
                local=local,
            )
            if old:  # no caller can give these, so they would be lost
                note = note.model_copy(update={name: getattr(old, name) for name in ("why", "cues", "standing")})
            note = self._with_unseen(masked(note), reader)
            return self._save(note, "edit" if old else "remember", now, author, change)

    def update(
        self,
        note: Note,
        now: float,
        actor: str,
        change: Change | None = None,
        reader: "Reader | None" = None,
        **fields: Any,
    ) -> Note:
        """Change some fields, which may be `name` and `scope`. The rest stay as the file has them."""
        with self.lock:
            path, document = self._file_of(note)
            if path is None or document is None:
                raise NotFoundError(f"The note {names.label(note.scope, note.name)} is gone. Write it again.")
            new = masked(note.model_copy(update=fields))
            changed = {field: getattr(new, field) for field in fields}
            fixed = {"id": note.id, "at": now, "owner": scope_owner(new.scope)}
            saved = read_note(path, document, note.at).model_copy(update=changed | fixed)
            saved = self._with_unseen(saved, reader)
            moves = (saved.scope, saved.name) != (note.scope, note.name)
            if moves:
                _refuse_secret_place(saved.scope, saved.name)
            if moves and self.find(saved.scope, saved.name):
                raise BadInputError(f"There is already a note {names.label(saved.scope, saved.name)}. Give a new name.")
            return self._save(saved, "move" if moves else "edit", now, actor, change)

    def restore(
        self, note: Note, now: float, change: Change | None = None, actor: str = "user", copy: Document | None = None
    ) -> Note:
        """Write this version of a note, forgotten or not. If another has taken its name, it gets a free one.

        What the journal lacks comes from the note's file. If that is gone, from a `copy` of it, or else from git.
        """
        with self.lock:
            holder = self.find(note.scope, note.name)
            name = self._free_name(note.scope, note.name) if holder and holder.id != note.id else note.name
            deleted = None if self.mirror.files.path_of(note.id) else copy or self._deleted_file_of(note, change)
            if deleted:
                stored = read_note(names.note_path(note.scope, note.name), deleted, note.at)
                note, _ = note_with_unseen(stored, masked(stored), masked(note))
            else:
                note = self._with_unseen(masked(note), None, may_drop=True)
            note = note.model_copy(update={"name": name, "at": now})
            return self._save(note, "restore", now, actor, change, deleted)

    def delete(self, note: Note, now: float, change: Change | None = None) -> None:
        """Forget a note: its file goes, and a tombstone keeps it from coming back by sync or import."""
        self.delete_many([note], now, change)

    def delete_many(self, notes: Sequence[Note], now: float, change: Change | None = None) -> None:
        with self.lock:
            paths = [path for note in notes if (path := self.mirror.files.path_of(note.id))]
            self.refresh(paths)
            files: dict[str, bytes | None] = {
                Tombstone(note.id, "note").path: tombstone_content(now, erased=False) for note in notes
            }
            files |= dict.fromkeys(paths)
            self.repository.write(files)
            with nullcontext(change) if change else self.store.journal.change("forget", at=now, actor="user") as change:
                self.mirror.record(change, self.mirror.read(paths))
                for note in notes:
                    if not self.store.journal.has_tombstone(note.id):
                        change.tombstone(note.id, "note", "forgotten")
            what = names.label(notes[0].scope, notes[0].name) if len(notes) == 1 else plural(len(notes), "note")
            self.commit(files, f"Forget {what}", now)

    def refresh(self, among: Collection[str] | None = None) -> None:
        """Take in what was added, edited or deleted by hand, and commit it."""
        with self.lock:
            if not self.root.is_dir():
                self._opened = self._read_in = None
            paths = self.mirror.changed(among)
            if self._is_being_cleaned(paths):
                return
            if paths or among is None:
                self.take_in(paths, "edit", time.time(), "user")
            if paths or self.owes_commit:
                self._commit_hand_edits()

    def _is_being_cleaned(self, paths: Collection[str]) -> bool:
        """Whether `git clean` is deleting the store. The notes go first, and must not count as deleted by hand."""
        if not self.root.is_dir() or all(os.path.lexists(self.root / path) for path in paths):
            return False
        time.sleep(_CLEANING_SECONDS * self.store.paths.is_in_work_tree)
        return not self.root.is_dir()

    def take_in(self, paths: Collection[str], action: str, now: float, actor: str) -> None:
        """Mirror these files, and retry the refused ones, since the file that they clashed with may be gone."""
        readings = self.mirror.read({*paths, *self.mirror.files.problems()})
        with self.store.journal.change(action, at=now, actor=actor) as change:
            self.mirror.record(change, readings)
            self.mirror.remove_strays(change)
        self.mirror.report()

    def commit(self, paths: Collection[str], message: str, at: float) -> None:
        """The change is safe in its file already, so a commit that fails is reported and made later."""
        try:
            self.repository.commit(paths, message, at)
        except (GitError, OSError) as error:
            self._owe_commit(error)
        else:
            if self.owes_commit:
                self._commit_hand_edits()

    def _owe_commit(self, error: Exception) -> None:
        self.owes_commit = True
        self.store.report("notes commit", f"Notes are saved but not committed yet. {error}")

    def commit_everything(self) -> None:
        """Commit all our files, or raise, since a merge or a rewrite needs a clean work tree."""
        repository = self.repository
        paths = [
            path
            for path in repository.uncommitted((*names.NOTE_FOLDERS, *LEARNED_FOLDERS, tombstones.FOLDER))
            if _is_ours(repository.root, path)
        ]
        if paths:
            files = [repository.root / path for path in paths]
            at = max((file.stat().st_mtime for file in files if file.exists()), default=time.time())
            repository.commit(paths, f"Update {paths[0] if len(paths) == 1 else plural(len(paths), 'file')}", at)

    def _commit_hand_edits(self) -> None:
        try:
            self.commit_everything()
        except (GitError, OSError) as error:
            self._owe_commit(error)
        else:
            self.owes_commit = False
            self.store.report("notes commit", None)

    def _deleted_file_of(self, note: Note, change: Change | None) -> Document | None:
        """From git, since the journal lacks the file's comments, other keys, secrets and private parts."""
        deleted = (change and self._deleted.get(change)) or self.repository.deleted_notes()
        if change:
            self._deleted[change] = deleted
        in_place = [file for file in deleted if names.place_of(file.path) == (note.scope, note.name)]
        for candidates in (in_place, deleted):  # most files are where their note belongs
            blobs = self.repository.blobs(file.blob_id for file in candidates)
            for file in candidates:
                with suppress(BrokenFileError, KeyError):
                    document = parse_document(blobs[file.blob_id])
                    found = read_note(file.path, document, note.at)
                    is_alike = (found.scope, found.name) == (note.scope, note.name) and redact(found.text) == note.text
                    if is_alike and file.belonged_to(note.id, stated_id(document)):
                        return document
        return None

    def _save(
        self, note: Note, action: str, now: float, actor: str, change: Change | None, deleted: Document | None = None
    ) -> Note:
        old_path, previous = self._file_of(note)
        if actor == "agent":
            self._refuse_to_change_a_pin(note)
        stays = old_path is not None and self.mirror.files.id_at(note.scope, note.name) == note.id
        path = old_path if old_path and stays else self.free_path(note)
        content = render_document(note_document(note, previous or deleted))
        try:
            read_note(path, parse_document(content), now)
        except BadInputError as error:
            raise BadInputError(f"This note {error}") from error
        tombstone = Tombstone(note.id, "note").path
        files: Mapping[str, bytes | None] = {tombstone: None, path: content}
        if old_path and old_path != path:
            files = {**files, old_path: None}
        self.repository.write(files)
        readings = self.mirror.read([path for path in files if path != tombstone])
        with nullcontext(change) if change else self.store.journal.change(action, at=now, actor=actor) as change:
            change.lift_tombstone(note.id)
            self.mirror.record(change, readings)
        self.commit(files, f"{action.capitalize()} {names.label(note.scope, note.name)}", now)
        saved = self.store.journal.get(note.id)
        return saved if isinstance(saved, Note) else note

    def _with_unseen(self, note: Note, reader: "Reader | None", *, may_drop: bool = False) -> Note:
        """The note with the parts of its file put back that `reader` hid or that the journal does not hold."""
        path, document = self._file_of(note)
        old = self.store.journal.get(note.id)
        if path is None or document is None or not isinstance(old, Note):
            return note
        shown = (reader and reader.show(old)) or old
        note, dropped = note_with_unseen(read_note(path, document, old.at), shown, note)
        if dropped and not may_drop:
            raise BadInputError(
                f"This would delete text that you were not shown, for which the note has {one_line(dropped[0], 40)}. "
                f"Keep that in the new text, forget the whole note, or edit {self.root / path} by hand."
            )
        return note

    def _refuse_to_change_a_pin(self, note: Note) -> None:
        """A pinned note is the user's rule in every session, so an agent may not change its text or scope."""
        old = self.store.journal.get(note.id)
        is_changed = isinstance(old, Note) and (old.text, old.scope) != (redact(note.text), note.scope)
        if is_changed and self.store.part(Marks).is_pinned(note.id):
            raise BadInputError(f"The user has pinned {note.short_id}. Ask them to change or unpin it.")

    def _file_of(self, note: Note) -> tuple[str | None, Document | None]:
        if known := self.mirror.files.path_of(note.id):
            self.refresh([known])
            self._refuse_if_broken(known)
        path = self.mirror.files.path_of(note.id)
        content = self.repository.read(path) if path else None
        return path, None if content is None else parse_document(content)

    def free_path(self, note: Note, taken: Collection[str] = ()) -> str:
        """A free path for the note's file. Paths can clash: b/c in the scope a, and c in the scope a/b."""
        usual = names.note_path(note.scope, note.name)
        self._refuse_if_broken(usual)
        paths = (usual if number == 1 else f"{usual.removesuffix('.md')}~{number}.md" for number in count(1))
        return next(
            path for path in paths if path not in taken and not names.checked_path(self.repository.root, path).exists()
        )

    def _refuse_if_broken(self, path: str) -> None:
        if problem := self.mirror.files.problems().get(path):
            raise BadInputError(f"{self.root / path} {problem}")

    def _free_name(self, scope: str, name: str) -> str:
        candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
        return next(
            candidate
            for candidate in candidates
            if not self.mirror.files.id_at(scope, candidate)
            and not (self.root / names.note_path(scope, candidate)).exists()
        )


def checked_text(text: str, clean: Callable[[str], str] = redact) -> str:
    """A note's text as it may be written."""
    if len(text) > MAX_NOTE_CHARS:
        raise BadInputError(f"A note holds up to {MAX_NOTE_CHARS:,} characters, and this has {len(text):,}. Split it.")
    text = clean(well_formed(text))
    if not text.strip():
        raise BadInputError("There is nothing to remember. Give some text outside <private> tags.")
    return text


def _refuse_secret_place(scope: str, name: str) -> None:
    """Both become a path and a commit message, where nothing can be masked."""
    for what, text in (("scope", scope), ("name", name)):
        if mask_secrets(text) != text:
            raise BadInputError(f"That {what} looks like a secret. Choose another.")


def _is_ours(root: Path, path: str) -> bool:
    """Whether it is ours to commit. An editor's swap file or a link is not."""
    if not (names.is_note_path(path) or is_learned_path(path) or tombstones.tombstone_at(path)):
        return False
    try:
        file = names.checked_path(root, path)
    except BadInputError:
        return False
    return file.is_file() or not file.exists()

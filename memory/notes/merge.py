"""Merging two histories memory by memory, in git's object store, without touching a file."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...core.errors import BadInputError
from ...core.git import GitError
from ...core.git.repository import GitTree, TreeEntry
from . import names
from .front_matter import BrokenFileError, Document, parse_document, read_time, render_document
from .learned_file import combine, is_learned_path
from .note_file import stated_id
from .repository import Repository, is_memory_path, is_users_path
from .tombstones import FOLDER, says_erased, tombstone_at

_STARTER_FILE = re.compile(r"(?i)\.|readme|licen[cs]e|copying|(global|projects)/(.*/)?\.")

Version = tuple[str, TreeEntry]
"""A path, and what is there."""


@dataclass
class Merged:
    commit: str
    conflicts: list[str] = field(default_factory=list[str])
    """How each conflict was resolved, for the user."""


def merge(repository: Repository, ours: str | None, theirs: str, now: float) -> Merged:
    """A commit that has both histories."""
    base = ours and repository.text("merge-base", ours, theirs, check=False)
    if not base:
        _refuse_another_project(repository.tree(theirs))
    if ours is None or base == ours:
        return Merged(theirs)
    if base == theirs:
        return Merged(ours)
    merger = _Merger(repository, ours, theirs, base or None)
    tree = repository.make_tree(merger.tree())
    return Merged(repository.commit_tree(tree, (ours, theirs), "Merge notes from the remote", now), merger.conflicts)


def _refuse_another_project(paths: Collection[str]) -> None:
    """A mistyped remote must not get memories pushed into it. A new repository may have a README and the like."""
    has_memories = not all(map(is_users_path, paths))
    foreign = [path for path in paths if not _STARTER_FILE.match(path)]
    if foreign and not has_memories:
        raise BadInputError(
            f"The remote holds other work, such as {foreign[0]}, and no notes. Nothing was sent. "
            "Set `notes.remote` to an empty repository, or to one that holds your notes."
        )


class _Merger:
    def __init__(self, repository: Repository, ours: str, theirs: str, base: str | None) -> None:
        self.conflicts: list[str] = []
        self._repository = repository
        self._commits = (ours, theirs)
        self._trees = [repository.tree(commit) for commit in (ours, theirs, base)]
        paths = {path for tree in self._trees for path in tree}
        self._changed = sorted(path for path in paths if len({tree.get(path) for tree in self._trees}) > 1)
        wanted = [path for path in self._changed if not is_users_path(path)]
        self._blobs = repository.blobs(tree[path][1] for tree in self._trees for path in wanted if path in tree)
        self._documents: dict[str, Document | None] = {}

    def tree(self) -> GitTree:
        sides = [self._by_identity(tree) for tree in self._trees]
        chosen = {
            identity: self._choose(*(side.get(identity) for side in sides))
            for identity in sorted({*sides[0], *sides[1]})
        }
        changed = set(self._changed)
        result = {path: entry for path, entry in self._trees[0].items() if path not in changed}
        kept = {identity: version for identity, version in chosen.items() if version}
        tombstones = {
            tombstone.id: path
            for path in (*result, *(v[0] for v in kept.values()))
            if (tombstone := tombstone_at(path))
        }
        for identity, version in kept.items():
            if identity in tombstones and self._is_forgotten(version, tombstones[identity]):
                self.conflicts.append(
                    f"{version[0]} was forgotten on one machine and changed on another. It stays forgotten."
                )
            else:
                self._place(result, version)
        return result

    def _by_identity(self, tree: GitTree) -> dict[str, Version]:
        """Key changed files by id, so that a move meets the other side's edit. An original beats its copy."""
        found: dict[str, Version] = {}
        for path in sorted((path for path in self._changed if path in tree), key=lambda p: p not in self._trees[2]):
            identity = self._stated_id((path, tree[path])) if is_memory_path(path) else path
            found[names.id_from_path(path) if identity is None or identity in found else identity] = (path, tree[path])
        return found

    def _stated_id(self, version: Version) -> str | None:
        document = self._document(version)
        if document is None:
            return None
        return stated_id(document) if names.is_note_path(version[0]) else str(document.get("id") or "") or None

    def _document(self, version: Version) -> Document | None:
        blob_id = version[1][1]
        if blob_id not in self._documents:
            try:
                self._documents[blob_id] = parse_document(self._blobs[blob_id])
            except (BrokenFileError, KeyError):
                self._documents[blob_id] = None
        return self._documents[blob_id]

    def _choose(self, ours: Version | None, theirs: Version | None, base: Version | None) -> Version | None:
        if ours == base:
            return theirs
        if theirs in (base, ours):
            return ours
        if ours is None or theirs is None:
            survivor = ours or theirs
            if survivor and tombstone_at(survivor[0]) is None and not self._has_tombstone(survivor):
                self.conflicts.append(f"{survivor[0]} was deleted on one machine and changed on another. It is kept.")
            return survivor
        if is_users_path(ours[0]):
            raise GitError(
                f"Nothing was synced: {ours[0]} is not a note, and has changed both here and on the remote. "
                f"Run `git merge --allow-unrelated-histories {self._commits[1][:10]}` in {self._repository.root}, "
                "then sync again."
            )
        if tombstone_at(ours[0]):
            return max(ours, theirs, key=lambda version: (says_erased(self._blobs[version[1][1]]), version))
        winner, loser = self._by_time(ours, theirs, base)
        newer, older = self._document(winner), self._document(loser)
        if is_learned_path(winner[0]) and newer and older:
            return winner[0], self._stored(combine(newer, older, self._document(base) if base else None))
        self._say_who_won(winner, loser)
        return winner

    def _has_tombstone(self, version: Version) -> bool:
        identity = self._stated_id(version) or names.id_from_path(version[0])
        return any(
            f"{FOLDER}/{identity}.{kind}" in tree for tree in self._trees for kind in ("note", "fact", "episode")
        )

    def _is_forgotten(self, version: Version, tombstone: str) -> bool:
        """Whether the tombstone applies. A file with no id, made by a machine that had the tombstone, is a new note."""
        return self._stated_id(version) is not None or tombstone not in self._trees[self._side(version)]

    def _side(self, version: Version) -> int:
        return 0 if self._trees[0].get(version[0]) == version[1] else 1

    def _by_time(self, one: Version, other: Version, base: Version | None) -> list[Version]:
        """The later version first. Ties break the same way on every machine."""
        return sorted((one, other), key=lambda version: (self._changed_at(version, base), version), reverse=True)

    def _changed_at(self, version: Version, base: Version | None) -> float:
        """`updated_at`, unless an editor left that as it was: then the time when the file was saved."""
        stated = self._updated_at(version)
        if stated is not None and (base is None or stated != self._updated_at(base)):
            return stated
        commit = self._commits[self._side(version)]
        return float(self._repository.text("log", "-1", "--format=%at", commit, "--", version[0]) or 0)

    def _updated_at(self, version: Version) -> float | None:
        document = self._document(version)
        try:
            return read_time(document, "updated_at") if document else None
        except BrokenFileError:
            return None

    def _say_who_won(self, winner: Version, loser: Version) -> None:
        side = self._side(winner)
        self.conflicts.append(
            f"{winner[0]} changed on both sides. {('This machine', 'The remote')[side]}'s version is later and wins; "
            f"the other stays in history as {self._commits[1 - side][:10]}:{loser[0]}."
        )

    def _place(self, result: GitTree, version: Version) -> None:
        """Add a version to the tree. If two different notes have one path, keep both and rename the earlier."""
        path = version[0]
        if path not in result:
            result[path] = version[1]
            return
        winner, loser = self._by_time((path, result[path]), version, None)
        result[path] = winner[1]
        newer, older = self._document(winner), self._document(loser)
        if older is None or (newer and newer.body == older.body):
            self._say_who_won(winner, loser)
            return
        suffix = _free_suffix(path, loser[1][1], result)
        name = f"{older.get('name') or names.place_of(path)[1]}{suffix}"
        renamed = f"{os.path.splitext(path)[0]}{suffix}.md"  # noqa: PTH122 (a path in git)
        result[renamed] = self._stored(replace(older, fields=older.fields | {"name": name}))
        self.conflicts.append(f"Two different notes were both saved as {path}. The earlier is now named {name}.")

    def _stored(self, document: Document) -> TreeEntry:
        content = render_document(document)
        blob_id = self._repository.text("hash-object", "-w", "--stdin", stdin=content)
        self._blobs[blob_id] = content
        return "100644", blob_id


def _free_suffix(path: str, blob_id: str, taken: Collection[str]) -> str:
    suffixes = (f"-{blob_id[:length]}" for length in range(6, len(blob_id)))
    return next(suffix for suffix in suffixes if f"{path[: -len('.md')]}{suffix}.md" not in taken)

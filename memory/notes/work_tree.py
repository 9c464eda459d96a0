"""Bringing the files up to a merged commit, in a way that a kill at any point cannot spoil.

The commit is first recorded under `INCOMING`. While that ref exists the move is unfinished, and repeating it does
no harm. A file that matches neither commit was edited meanwhile, and is left to be committed as a later change.
"""

import os

from ...core.errors import BadInputError
from .names import inside
from .repository import Repository

INCOMING = "refs/pi-lore/incoming"
_FILE_MODES = ("100644", "100755")


def move_to(repository: Repository, commit: str) -> None:
    with repository.working():
        repository.run("update-ref", INCOMING, commit)
    finish_move(repository)


def finish_move(repository: Repository) -> None:
    target = repository.resolve(INCOMING) if repository.exists else None
    if target is None:
        return
    with repository.working():
        head = repository.resolve("HEAD")
        # Anything else means that someone has committed since. The next sync merges again.
        if head is None or repository.text("merge-base", head, target, check=False) == head:
            _update_files(repository, head, target)
            repository.run("update-ref", "HEAD", target, head or "")
        repository.run("update-ref", "-d", INCOMING)


def _update_files(repository: Repository, head: str | None, target: str) -> None:
    old, new = repository.tree(head), repository.tree(target)
    paths = sorted((path for path in {*old, *new} if old.get(path) != new.get(path)), key=lambda path: path in new)
    # Links and submodules stay in history and are never made on disk.
    before, after = ({p: tree[p][1] for p in paths if p in tree and tree[p][0] in _FILE_MODES} for tree in (old, new))
    blobs = repository.blobs((*before.values(), *after.values()))
    files: dict[str, bytes | None] = {}
    for path in paths:
        try:
            if not inside(repository.root, path).is_dir() and _same(
                repository.read(path), blobs.get(before.get(path, ""))
            ):
                files[path] = blobs.get(after.get(path, ""))
        except BadInputError:
            continue
    repository.write(files)
    removed = ("0", "0" * len(target))
    entries = b"".join(os.fsencode(f"{' '.join(new.get(path, removed))}\t{path}\0") for path in paths)
    repository.run("update-index", "-z", "--index-info", stdin=entries)
    repository.run("update-index", "-q", "--ignore-missing", "--refresh", check=False)


def _same(on_disk: bytes | None, committed: bytes | None) -> bool:
    """The user's own git may have checked the file out with CRLF."""
    if on_disk is None or committed is None:
        return on_disk is committed
    return on_disk.replace(b"\r\n", b"\n") == committed.replace(b"\r\n", b"\n")

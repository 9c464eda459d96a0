"""Secrets and private parts that were typed into a file by hand. They are committed with it, and must not be pushed."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ...core.errors import ConfirmationNeededError
from ...core.text import one_line
from ...core.text.decoding import decode_saved
from ...core.text.redact import MASK, drop_private, mask_secrets, redact, secret_spans
from .front_matter import BrokenFileError, Document, parse_document
from .learned_file import is_learned_path
from .names import is_note_path
from .note_file import read_note
from .remote import FETCHED
from .repository import Repository
from .rewrite import rewrite_unpushed

_PLACES_NAMED = 5


class TypedSecrets:
    """For one sync. `theirs` is the remote's commit, whose lines are not checked since they are already pushed."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._clean: set[str] = set()

    def mask_earlier_versions(self, theirs: str | None) -> None:
        """Mask secrets in earlier unpushed versions, so that removing one from its file is enough."""
        repository = self._repository
        head = repository.resolve("HEAD")
        found = list(self._unsent(head, theirs)) if head else []
        current = {blob_id for _, blob_id in repository.tree(head if found else None).values()}
        replaced = {
            blob_id: repository.text("hash-object", "-w", "--stdin", stdin=_masked(path, content).encode())
            for blob_id, path, content, _ in found
            if blob_id not in current
        }
        if replaced:
            with repository.working():
                rewrite_unpushed(repository, replaced)

    def refuse_to_send(self, head: str | None, theirs: str | None) -> None:
        found = self._unsent(head, theirs) if head else ()
        if places := sorted({f"{one_line(path)} line {line}" for _, path, _, line in found}):
            more = f" and {len(places) - _PLACES_NAMED} more" if len(places) > _PLACES_NAMED else ""
            raise ConfirmationNeededError(
                f"Nothing was sent: there seems to be a secret or a <private> part in {self._repository.root}, at "
                f"{', '.join(places[:_PLACES_NAMED])}{more}. Take it out of the file, and the next sync masks it in "
                "the unsent history too. Or send it as typed (`pi-lore sync --yes`)?"
            )

    def _unsent(self, head: str, theirs: str | None) -> Iterator[tuple[str, str, bytes, int]]:
        """The id, path and content of each version that has a secret, and the number of the first line with one."""
        repository = self._repository
        listed = repository.run("rev-list", "--objects", head, "--not", f"--glob={FETCHED}/*").splitlines()
        named = (os.fsdecode(line).partition(" ") for line in listed)
        paths = {
            blob_id: path
            for blob_id, _, path in named
            if blob_id not in self._clean and (is_note_path(path) or is_learned_path(path))
        }
        for blob_id, content in repository.blobs(paths).items():
            path, text = paths[blob_id], _text(content)
            lines = _secret_lines(path, content)
            if lines and theirs:
                sent = repository.run("cat-file", "blob", f"{theirs}:{path}", check=False)
                lines -= set(_text(sent).splitlines())
            if lines:
                first = next((number for number, line in enumerate(text.splitlines(), 1) if line in lines), 1)
                yield blob_id, path, content, first
            else:
                self._clean.add(blob_id)


def _secret_lines(path: str, content: bytes) -> set[str]:
    text, document = _text(content), _document(content)
    body = document.body
    if is_learned_path(path):
        return set(body.splitlines()) - set(mask_secrets(body).splitlines())
    # Mask front matter line by line, or a name such as `password` would take the next key for its value.
    front_matter, values = set(text.splitlines()) - set(body.splitlines()), _secrets_in_front_matter(path, document)
    lines = {line for line in front_matter if mask_secrets(line) != line or any(each in line for each in values)}
    lines |= front_matter - set(drop_private(text).splitlines())
    lines |= set(body.splitlines()) - set(redact(body).splitlines())
    return {line for line in lines if line.strip()}


def _secrets_in_front_matter(path: str, document: Document) -> set[str]:
    """As the note's reader finds them, since a secret's name may stand on an earlier line."""
    texts: list[str] = []
    with suppress(BrokenFileError):
        note = read_note(path, document, 0)
        texts = [note.why, note.source or "", note.description, *note.properties]
    values = (text[start:end] for text in texts for start, end in secret_spans(text))
    return {line for value in values for line in value.splitlines() if line}


def _masked(path: str, content: bytes) -> str:
    text = _text(content)
    for value in _secrets_in_front_matter(path, _document(content)):
        text = text.replace(value, MASK)
    return redact(text)


def _document(content: bytes) -> Document:
    """A file that cannot be parsed is all body."""
    try:
        return parse_document(content)
    except BrokenFileError:
        return Document({}, _text(content))


def _text(content: bytes) -> str:
    return decode_saved(content, "replace")

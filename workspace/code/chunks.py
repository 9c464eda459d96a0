"""Cutting a file into chunks: code along its definitions, documents by heading, other text by lines."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...core.text.decoding import decode_source
from ..syntax.definitions import Definition, definitions_in
from ..syntax.headings import headings_in
from .eligible import is_minified
from .masking import without_private_keys

ChunkKind = Literal["function", "type", "value", "section", "lines"]

_MOST_ROWS = 60
_MOST_CHARS = 4000
_HAS_WORD = re.compile(r"\w")


class Chunk(NamedTuple):
    """Rows count from zero and include the last."""

    first: int
    last: int
    symbol: str
    kind: ChunkKind
    defines: list[tuple[str, int]]
    """The names whose definition starts here, each with its row. The chunk's own name comes first."""


def source_lines(data: bytes) -> list[str] | None:
    """None for a binary or minified file."""
    text = decode_source(data)
    return None if text is None or is_minified(text) else without_private_keys(text).split("\n")


def chunks_of(lines: list[str], language: str) -> list[Chunk]:
    if language == "text":
        return list(_windows(lines, 0, len(lines) - 1, "", "lines"))
    if language == "document":
        return list(_sections(lines))
    return _code(lines, definitions_in(lines, language))


def _windows(lines: list[str], first: int, last: int, symbol: str, kind: ChunkKind) -> Iterator[Chunk]:
    """The rows in pieces of even size, cut at a blank line where one is near."""
    while first <= last and not _HAS_WORD.search(lines[first]):
        first += 1
    while first <= last and not lines[last].strip():
        last -= 1
    while first <= last:
        pieces = -(-(last - first + 1) // _MOST_ROWS)
        end = first + -(-(last - first + 1) // pieces) - 1
        while end > first and sum(map(len, lines[first : end + 1])) > _MOST_CHARS:
            end = (first + end) // 2
        if end < last:
            end = next((row for row in range(end, max(first, end - 10), -1) if not lines[row].strip()), end)
        yield Chunk(first, end, symbol, kind, [])
        first = end + 1


def _sections(lines: list[str]) -> Iterator[Chunk]:
    start, title = 0, ""
    for heading in headings_in(lines):
        yield from _windows(lines, start, heading.row - 1, title, "section")
        start, title = heading.row, heading.title[:120]
    yield from _windows(lines, start, len(lines) - 1, title, "section")


def _code(lines: list[str], definitions: list[Definition]) -> list[Chunk]:
    """Each row goes to the innermost function or type around it. One-liners stay with their neighbours."""
    owners: list[Definition | None] = [None] * len(lines)
    for definition in definitions:
        first, last = definition.first, min(definition.last, len(lines) - 1)
        if _stands_alone(definition):
            owners[first : last + 1] = [definition] * (last - first + 1)
    chunks: list[Chunk] = []
    start = 0
    for row, owner in enumerate(owners):
        if row + 1 == len(owners) or owners[row + 1] is not owner:
            kind = owner.kind if owner and owner.kind in ("function", "type", "value") else "lines"
            chunks += _windows(lines, start, row, owner.symbol if owner else "", kind)
            start = row + 1
    position = 0
    for definition in sorted(definitions, key=lambda definition: definition.row):
        while position < len(chunks) - 1 and chunks[position].last < definition.row:
            position += 1
        if chunks and definition.name and definition.kind != "scope":
            chunks[position].defines.append((definition.symbol, definition.row))
    return chunks


def _stands_alone(definition: Definition) -> bool:
    rows = definition.last - definition.first + 1
    parent = definition.parent
    if not definition.name or (rows == 1 and (parent is not None or definition.kind == "value")):
        return False
    if parent and definition.is_local:
        return parent.last - parent.first >= _MOST_ROWS and rows > 5
    return definition.kind != "value" or rows > 5

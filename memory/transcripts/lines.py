"""The JSON objects in a file of lines, however it was saved and wherever it was cut off."""

import codecs
import json
from collections import Counter
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any, BinaryIO

import orjson

from ...core import limits
from ...core.text.decoding import unicode_encoding
from .steps import Json, as_object

_CHUNK_BYTES = 2**20
HALF_WRITTEN = "last line is half written"
_TOO_LONG = "line too long"


def json_lines(
    file: "BufferedReader[Any]",
    skipped: Counter[str],
    start: int = 0,
    skim: Callable[[bytes], Json | None] | None = None,
) -> Iterator[tuple[int, Json]]:
    """Each object from byte `start` on, with its offset. A bad line is counted in `skipped`.

    `skim` may stand in for parsing a line. A UTF-16 file is always read whole, and all its offsets are 0.
    """
    encoding = unicode_encoding(file.peek(4))
    is_utf8 = not encoding.startswith("utf-16")  # a crash can leave NULs at the start, which look like UTF-32
    offset = start if is_utf8 else 0
    if offset:
        file.seek(offset)
    for line, size in _utf8_lines(file) if is_utf8 else _utf16_lines(file, encoding):
        if line is None:
            skipped[_TOO_LONG] += 1
        elif entry := (skim and skim(line)) or _parse(line):
            yield offset, entry
        elif line.strip(b" \t\r\n\0\x1a\xef\xbb\xbf"):
            skipped["line is not a JSON object" if line.endswith(b"\n") else HALF_WRITTEN] += 1
        offset += size


def _utf8_lines(file: BinaryIO) -> Iterator[tuple[bytes | None, int]]:
    limit = limits.MAX_TRANSCRIPT_LINE_BYTES
    while line := file.readline(limit + 1):
        size = len(line)
        if size <= limit:
            yield line, size
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(_CHUNK_BYTES)
            size += len(line)
        yield None, size


def _utf16_lines(file: BinaryIO, encoding: str) -> Iterator[tuple[bytes | None, int]]:
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    held = bytearray()
    while chunk := file.read(_CHUNK_BYTES):
        *ended, rest = decoder.decode(chunk).encode().split(b"\n")
        for end in ended:
            held += end + b"\n"
            yield bytes(held) if len(held) <= limits.MAX_TRANSCRIPT_LINE_BYTES else None, 0
            held.clear()
        if len(held) <= limits.MAX_TRANSCRIPT_LINE_BYTES:
            held += rest
    yield bytes(held) if len(held) <= limits.MAX_TRANSCRIPT_LINE_BYTES else None, 0


def _parse(line: bytes) -> Json:
    try:
        return as_object(orjson.loads(line))
    except orjson.JSONDecodeError:
        pass
    # orjson refuses a BOM, stray bytes and half a surrogate pair, which JavaScript writes when it cuts a string.
    try:
        return as_object(json.loads(line.decode("utf-8-sig", errors="replace").strip("\0"), strict=False))
    except (ValueError, RecursionError):
        return {}

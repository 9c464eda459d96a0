"""Turning the bytes of a file or a pipe into text."""

import json

_SOURCE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def unicode_encoding(start: bytes) -> str:
    """UTF-8, 16 or 32, with or without a BOM, from the first four bytes.

    `json.loads` does the same to bytes. chardet would add a tenth of a second to every command and hook.
    """
    return json.detect_encoding(start[:4])


def decode_saved(data: bytes, errors: str = "strict") -> str:
    """Settings, a note or piped text, with plain line ends. Raises `UnicodeDecodeError` if it is not Unicode."""
    return _with_plain_line_ends(data.decode(unicode_encoding(data), errors))


def decode_source(data: bytes) -> str | None:
    """A project's file, or None for a binary. It may also be Windows-1252, which the user cannot always change."""
    import chardet  # slow to load

    # chardet gives no encoding for a log that is full of colour codes, so a NUL is what marks a binary.
    encoding = chardet.detect(data, include_encodings=_SOURCE_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    text = data.decode(encoding or "utf-8", "replace")
    return None if "\0" in text[:8192] else _with_plain_line_ends(text)


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")

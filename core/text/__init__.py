"""Small operations on text that every layer needs."""

import re

CHARS_PER_TOKEN = 4

# Control codes but tab and newline, the overrides that reorder what is shown, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDE = re.compile("[\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef\U00010000-\U0010ffff]")


def printable(text: str) -> str:
    """Text that cannot send escape codes to a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def well_formed(text: str) -> str:
    """Text that can be encoded: JSON allows half a surrogate pair, and UTF-8 does not."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str, limit: int = 120) -> str:
    """Text with its white space folded, cut to `limit` characters."""
    folded = " ".join(text[: limit * 8].split())
    return folded if len(folded) <= limit and len(text) <= limit * 8 else folded[: limit - 1].rstrip() + "…"


def estimate_tokens(text: str) -> int:
    """About what a chat model counts: four characters a token, but one each in CJK scripts."""
    wide = 0 if text.isascii() else len(_WIDE.findall(text))
    return wide + -(-(len(text) - wide) // CHARS_PER_TOKEN)


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"

"""Cutting the part of a message that shows its matches."""

from bisect import bisect_left

from ...core.text import printable
from .query import Span

_LEAD_SHARE = 4
_WORD_CHARS = 12


def excerpt(text: str, marks: list[Span], limit: int) -> tuple[str, list[Span]]:
    """About `limit` characters on one line, where the marks are thickest, and those marks within it."""
    start = 0
    if marks and len(text) > limit:
        lead = limit // _LEAD_SHARE
        thickest = max(range(len(marks)), key=lambda i: _variety(text, marks, i, limit - lead))
        start = max(min(marks[thickest][0] - lead, len(text) - limit), 0)
        if start:
            start = text.find(" ", start, min(start + _WORD_CHARS, marks[thickest][0])) + 1 or start
    end = min(start + limit, len(text))
    shown, position = "…" if start else "", start
    shown_marks: list[Span] = []
    for low, high in marks:
        low, high = max(low, position), min(high, end)
        if low < high:
            shown += _flat(text[position:low])
            match = _flat(text[low:high])
            shown_marks.append((len(shown), len(shown) + len(match)))
            shown, position = shown + match, high
    return shown + _flat(text[position:end]) + ("…" if end < len(text) else ""), shown_marks


def _variety(text: str, marks: list[Span], first: int, reach: int) -> int:
    """How many different words match within reach of a mark."""
    last = bisect_left(marks, (marks[first][0] + reach, 0))
    return len({text[low:high].lower() for low, high in marks[first:last]})


def _flat(text: str) -> str:
    flat = " ".join(f"<{text}>".split())[1:-1]
    return flat if flat.isprintable() else printable(flat)

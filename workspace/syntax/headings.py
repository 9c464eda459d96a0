"""The headings of a Markdown, reStructuredText or AsciiDoc document."""

import re
from typing import NamedTuple

_MARKED = re.compile(r" {0,3}(#{1,6}|={1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"([=\-~^*\"+])\1{2,}\s*")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


class Heading(NamedTuple):
    title: str
    level: int
    row: int
    body: int
    """The first row after it."""


def front_matter_rows(lines: list[str]) -> int:
    if lines and lines[0].rstrip() == "---":
        return next((row + 1 for row in range(1, min(len(lines), 100)) if lines[row].rstrip() == "---"), 0)
    return 0


def headings_in(lines: list[str]) -> list[Heading]:
    headings: list[Heading] = []
    underlines = ["=", "-"]
    fence = ""
    row = front_matter_rows(lines)
    while row < len(lines):
        line = lines[row]
        below = lines[row + 1] if row + 1 < len(lines) else ""
        if fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif opened := _FENCE.match(line):
            fence = opened[1]
        elif marked := _MARKED.match(line):
            headings.append(Heading(re.sub(r" #+$", "", marked[2].strip()), len(marked[1]), row, row + 1))
        elif _is_underlined(line, below):
            underlines += [] if below[0] in underlines else [below[0]]
            headings.append(Heading(line.strip(), min(6, underlines.index(below[0]) + 1), row, row + 2))
            row += 1
        row += 1
    return headings


def _is_underlined(line: str, below: str) -> bool:
    if not line.strip() or not _UNDERLINE.fullmatch(below) or _UNDERLINE.fullmatch(line):
        return False
    # Tildes also open a fence, so like the rarer marks they must span the title.
    return not line.startswith(("- ", "* ", "|")) if below[0] in "=-" else len(below.strip()) >= len(line.strip())

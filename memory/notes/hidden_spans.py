"""Hiding parts of a note, and restoring them after an edit. An editor must not overwrite what it was not shown."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

import regex

from ...core.records.lesson import Cues
from ...core.records.note import Note
from ...core.text.redact import drop_private, redact, split_private

_MARK = r"\[(?:secret|forgotten|outdated[^\]\n]{0,200})\]"
_TOKEN = regex.compile(rf"{_MARK}|\w+|.", regex.DOTALL)
_SMALL = 2000
"""Above this length, difflib's autojunk is on, since a full comparison takes quadratic time."""


class HiddenSpan(NamedTuple):
    """The shown text has `start:end` where the file has `text`. Private text has no width, and a mark has no text."""

    start: int
    end: int
    text: str


class _Block(NamedTuple):
    is_equal: bool
    old: range
    new: range


def masked(note: Note) -> Note:
    """The note as the journal may hold it: without private parts, and with secrets masked."""

    def kept(items: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(None, _masked_items(items)))

    update: dict[str, object] = {name: redact(getattr(note, name)) for name in ("text", "why", "description")}
    update |= {name: kept(getattr(note, name)) for name in ("tags", "links", "properties")}
    update["source"] = redact(note.source or "").strip() or None
    update["category"] = redact(note.category).strip() or "fact"
    update["cues"] = Cues(**{sort: kept(cues) for sort, cues in note.cues})
    return note.model_copy(update=update)


def _masked_items(items: Sequence[str]) -> list[str]:
    return [redact(item).strip() for item in _public_items(items)]


def _public_items(items: Sequence[str]) -> list[str]:
    """Each item without its private parts. One part may cover several items, since a comma or a space splits a list."""
    parts = split_private("\n".join(items))
    if len(parts) == 1:
        return list(items)
    blanked = "".join("\0" * len(part) if number % 2 else part for number, part in enumerate(parts))
    starts = accumulate((len(item) + 1 for item in items), initial=0)
    return [blanked[at : at + len(item)].replace("\0", "") for at, item in zip(starts, items, strict=False)]


def note_with_unseen(stored: Note, shown: Note, edited: Note) -> tuple[Note, list[str]]:
    """`with_unseen` for every field that can be edited. `stored` is the note as its file has it."""
    mirrored = masked(stored)
    dropped: list[str] = []

    def merged(name: str, *versions: Any) -> Any:
        in_file, in_journal, seen, new = (getattr(version, name) for version in versions)
        if new in (in_file, in_journal, seen):
            return in_file
        if new is None and in_file not in (seen or ""):  # a source, which most callers cannot give
            return in_file
        if isinstance(new, Cues):
            return Cues(**{sort: merged(sort, in_file, in_journal, seen, new) for sort in Cues.model_fields})
        if name in ("text", "why", "source", "category"):
            value, lost = with_unseen(in_file or "", seen or "", new or "")
        else:
            value, lost = _with_unseen_items(in_file, dict(zip(in_journal, seen, strict=False)), new or ())
        dropped.extend(lost)
        return value

    fields = ("text", "why", "source", "category", "tags", "links", "cues")
    update = {name: merged(name, stored, mirrored, shown, edited) for name in fields}
    return edited.model_copy(update=update | {"source": update["source"] or None}), dropped


def _with_unseen_items(
    stored: Sequence[str], shown_as: Mapping[str, str], edited: Sequence[str]
) -> tuple[tuple[str, ...], list[str]]:
    """Items with hidden text go last and in their order, so that a private part covers the same items as before."""
    new, hidden, dropped = list(edited), list[str](), list[str]()
    for item, public, mirrored in zip(stored, _public_items(stored), _masked_items(stored), strict=True):
        shown = shown_as.get(mirrored, mirrored)
        if shown == item:
            continue
        forms = (item, mirrored, shown)
        new = [each for each in new if each not in forms]
        is_kept = not shown or any(form in edited for form in forms)
        if is_kept or public != item:
            hidden.append(item)
        if not is_kept and item not in shown:  # an "outdated" mark hides nothing
            dropped.append(shown)
    return (*new, *hidden), dropped


def with_unseen(stored: str, shown: str, edited: str) -> tuple[str, list[str]]:
    """`edited` with the hidden parts of `stored` put back, and the placeholders that the edit deleted."""
    if stored == shown:
        return edited, []
    blocks = _compared(shown, edited)
    placed: list[HiddenSpan] = []
    dropped: list[str] = []
    # Place the parts with a width first, or a zero-width part, which can go anywhere, might take their place.
    for part in sorted(_unseen_parts(stored, shown), key=lambda part: part.start == part.end):
        width = part.end - part.start
        places = (_on_same_line(part, shown, edited), _after_edits(part, blocks))
        start = next((at for at in places if at is not None and not _is_taken(at, at + width, placed)), None)
        if start is not None:
            placed.append(HiddenSpan(start, start + width, part.text))
        elif not width:
            placed.append(HiddenSpan(len(edited), len(edited), part.text))
        elif part.text.strip():
            dropped.append(shown[part.start : part.end].strip())
    pieces: list[str] = []
    copied = 0
    for part in sorted(placed, key=lambda part: part[:2]):
        is_last = part.end == len(edited) and len(pieces) == 2 * (len(placed) - 1)
        pieces += edited[copied : part.start], part.text if is_last else _closed(part.text)
        copied = part.end
    return "".join(pieces) + edited[copied:], dropped


def _unseen_parts(stored: str, shown: str) -> Iterator[HiddenSpan]:
    """Private parts are found exactly. Masks, redactions and marks are found by comparing the rest."""
    parts = split_private(stored)
    public = "".join(parts[::2])
    blocks = _compared(public, shown)
    for at, private in zip(accumulate(map(len, parts[::2])), parts[1::2], strict=False):
        start = _after_edits(HiddenSpan(at, at, ""), blocks) or 0
        yield HiddenSpan(start, start, private)
    for block in blocks:
        if not block.is_equal:
            yield HiddenSpan(block.new.start, block.new.stop, public[block.old.start : block.old.stop])


def _on_same_line(part: HiddenSpan, shown: str, edited: str) -> int | None:
    """Where the part is if its line was kept, perhaps in another place."""
    first = shown.rfind("\n", 0, part.start) + 1
    line = f"\n{shown[first : part.end]}{shown[part.end :].partition(chr(10))[0]}\n"
    if line.strip() and _occurs_once(line, f"\n{shown}\n") and _occurs_once(line, f"\n{edited}\n"):
        return f"\n{edited}\n".index(line) + part.start - first
    return None


def _occurs_once(line: str, text: str) -> bool:
    """`count` would miss the second of two equal lines in a row, since they share a line break."""
    return 0 <= text.find(line) == text.rfind(line)


def _after_edits(part: HiddenSpan, blocks: Sequence[_Block]) -> int | None:
    """The part's position after the edits, or None if it was changed. A zero-width part follows any replacement."""
    around = [block for block in blocks if block.old.start <= part.start and part.end <= block.old.stop]
    if kept := next((block for block in around if block.is_equal), None):
        return kept.new.start + part.start - kept.old.start
    return around[0].new.stop if around and part.start == part.end else None


def _is_taken(start: int, end: int, placed: Sequence[HiddenSpan]) -> bool:
    return any(start < other.end and other.start < end for other in placed)


def _closed(text: str) -> str:
    """A tag that was left open at the end of the note would swallow what now follows it."""
    while not drop_private(f"{text}.").endswith("."):
        text += "</private>"
    return text


def _compared(old: str, new: str) -> list[_Block]:
    """By lines, and within changed lines by words."""
    blocks: list[_Block] = []
    for lines in _blocks(old.splitlines(keepends=True), new.splitlines(keepends=True), 0, 0):
        if lines.is_equal:
            blocks.append(lines)
        else:
            before, after = old[lines.old.start : lines.old.stop], new[lines.new.start : lines.new.stop]
            blocks += _blocks(_TOKEN.findall(before), _TOKEN.findall(after), lines.old.start, lines.new.start)
    return blocks


def _blocks(old: list[str], new: list[str], old_start: int, new_start: int) -> Iterator[_Block]:
    old_at = list(accumulate(map(len, old), initial=old_start))
    new_at = list(accumulate(map(len, new), initial=new_start))
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=len(new) > _SMALL).get_opcodes():
        yield _Block(tag == "equal", range(old_at[a], old_at[b]), range(new_at[c], new_at[d]))

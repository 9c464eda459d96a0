"""A log with each kind of line once, and how often it came. Errors merge more cautiously than other lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

ERROR = re.compile(
    r"(?i:\b(?:errors?|err|fatal|fail(?:s|ed|ures?|ing)?|panic(?:ked)?|critical|crit|severe|warn(?:ing)?|denied|"
    r"refused|traceback|cannot|unable|not found|no such|not ok|timed out|segmentation fault|killed)\b)"
    r"|(?:Error|Exception|Warning)\b|\bE[A-Z]{4,}\b|^E {2,}|[✗✘✖]|\" [45]\d\d "
)
TIMESTAMP = re.compile(
    r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|\b(?:[A-Z][a-z]{2} ){1,2} ?\d\d? \d\d:\d\d:\d\d|\b\d\d/[A-Z][a-z]{2}/\d{4}(?::\d\d){3}"
    r"|\b\d\d:\d\d:\d\d(?:[.,]\d+)?"
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_VARIABLE = re.compile(
    r"(\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b"
    r"|(?<![A-Za-z\d])\d+(?:\.\d+)*)"
)
_NAMES = re.compile(r"\"[^\" ]{1,200}\"|'[^' ]{1,200}'|(?<!\S)(?=\S{0,200}[/\\_.:]\w)\S+")
_IDENTIFIES = re.compile(r"(?i)(?:\b(?:code|status|errno|exit|signal|http|line|error)\W{0,3}|\.[a-z]{1,4}[:(]|\" )$")
_FRAME = re.compile(r"\s+\S|Caused by: ")
_FEW = 4
_MOST_ENTRY_LINES = 60
_ROUTINE_CHARS = 400


def line_dedup(text: str) -> str:
    entries = list(_entries([_COLOUR.sub("", line).rstrip() for line in text.split("\n")]))
    errors: defaultdict[tuple[str, ...], list[tuple[int, list[str]]]] = defaultdict(list)
    routine: defaultdict[str, list[int]] = defaultdict(list)
    for position, entry in enumerate(entries):
        pieces = _VARIABLE.split(TIMESTAMP.sub("", entry))
        if ERROR.search(entry):
            errors[tuple(pieces[::2])].append((position, pieces[1::2]))
        else:
            shape = _NAMES.sub("*", "0".join(pieces[::2])[:_ROUTINE_CHARS])
            routine[" ".join(shape.split()) if re.search(r"[^\W\d]", shape) else "0".join(pieces[::2])].append(position)
    groups = [group for shape, members in errors.items() for group in _distinct_errors(shape, members)]
    for positions in routine.values():
        # A few lookalikes may each say something, so only true repeats merge among them.
        groups += [positions] if len(positions) > _FEW else _repeats(entries, positions)
    return "\n".join(_counted(entries, group) for group in sorted(groups))


def _entries(lines: list[str]) -> Iterator[str]:
    """Lines, where a stack trace stays with its error."""
    entry: list[str] = []
    is_error = False
    for line in filter(None, lines):
        ends_traceback = len(entry) > 1 and entry[-1][0].isspace() and "Traceback (most recent" in entry[0]
        is_frame = is_error and not entry[0][0].isspace() and entry[-1:] != [line] and _FRAME.match(line)
        if len(entry) < _MOST_ENTRY_LINES and (ends_traceback or is_frame):
            entry.append(line)
            continue
        if entry:
            yield "\n".join(entry)
        entry, is_error = [line], ERROR.search(line) is not None
    if entry:
        yield "\n".join(entry)


def _distinct_errors(shape: tuple[str, ...], members: list[tuple[int, list[str]]]) -> list[list[int]]:
    """A number tells errors apart if it is a code or a line number, or takes few values. Ids and durations do not."""
    places = {slot for slot, before in enumerate(shape[:-1]) if _IDENTIFIES.search(before[-20:])}
    places |= {slot + 1 for slot in places if shape[slot + 1] in (",", ":")}  # the column after a line number
    telling = [
        slot for slot in range(len(shape) - 1) if slot in places or len({values[slot] for _, values in members}) <= _FEW
    ]
    groups: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, values in members:
        groups[tuple(values[slot] for slot in telling)].append(position)
    return list(groups.values())


def _repeats(entries: list[str], positions: list[int]) -> list[list[int]]:
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for position in positions:
        groups[TIMESTAMP.sub("", entries[position])].append(position)
    return list(groups.values())


def _counted(entries: list[str], group: list[int]) -> str:
    first = entries[group[0]]
    if len(group) == 1:
        return first
    forms = Counter(TIMESTAMP.sub("", entries[position]) for position in group)
    last_time = TIMESTAMP.search(entries[group[-1]])
    similar = " similar" if len(forms) > 1 else ""
    head, newline, rest = first.partition("\n")
    return f"{head} [×{len(group)}{similar}{f', last {last_time[0]}' if last_time else ''}]{newline}{rest}"

"""`share --check` and `share --agents-md`, which work on the repository alone."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...core.api.team import TeamCheckReport
from ...core.errors import BadInputError
from ...core.records.fact import Fact
from ...core.text import one_line, plural, well_formed
from ...core.text.decoding import decode_saved
from ...core.text.redact import secret_spans
from ..notes.front_matter import BrokenFileError
from .duplicates import grouped
from .files import FOLDER, lesson_paths, read_all, read_file

_AGENTS = "AGENTS.md"
_START, _END = b"<!-- pi-lore:start -->", b"<!-- pi-lore:end -->"
_SECTION = re.compile(re.escape(_START) + b".*?" + re.escape(_END), re.DOTALL)


def check_team_files(root: Path) -> TeamCheckReport:
    lessons, broken = read_all(root)
    gone = [
        f"{lesson.team.path} is about {', '.join(missing)}, which the repository no longer has."
        for lesson in lessons
        if lesson.team and (missing := [cue for cue in lesson.cues.files if not os.path.lexists(root / cue)])
    ]
    present = (root / _AGENTS).read_bytes() if (root / _AGENTS).is_file() else b""
    is_behind = (found := _SECTION.search(present)) and found[0].replace(b"\r\n", b"\n") != _section(lessons)
    return TeamCheckReport(
        lessons=len(lessons), broken=broken, secrets=_secrets(root), gone=gone, is_behind=bool(is_behind)
    )


def _secrets(root: Path) -> list[str]:
    """Report where the secrets are, never their values, since a CI log may be public."""
    found: list[str] = []
    for path in lesson_paths(root)[0]:
        try:
            text = decode_saved(read_file(root, path), errors="replace")
        except BrokenFileError:  # which is reported as such
            continue
        lines = dict.fromkeys(text.count("\n", 0, start) + 1 for start, _ in secret_spans(text))
        found += (f"{well_formed(path)} has a secret in line {line}. Remove it, and rotate it." for line in lines)
    return found


def update_agents_file(root: Path) -> str:
    """Rewrite the marked section of AGENTS.md, and return a sentence that says what was done."""
    if failures := (checked := check_team_files(root)).broken + checked.secrets:
        raise BadInputError(f"{failures[0]} {_AGENTS} is unchanged.")
    file, lessons = (root / _AGENTS).resolve(), read_all(root)[0]
    if not file.is_relative_to(root.resolve()):
        raise BadInputError(f"{_AGENTS} is a link out of the repository. Make it a file.")
    if not file.exists() and (root / "CLAUDE.md").exists():
        raise BadInputError(
            f"Pi would read a new {_AGENTS} in place of your CLAUDE.md. First make {_AGENTS} a link to it, or a copy."
        )
    before = file.read_bytes() if file.exists() else b""
    if b"\0" in before:
        raise BadInputError(f"{_AGENTS} is not UTF-8, so agents cannot read it. Save it as UTF-8.")
    if not before.count(_START) == before.count(_END) == len(_SECTION.findall(before)) <= 1:
        raise BadInputError(f"{_AGENTS} must have {_START.decode()} once, and {_END.decode()} after it. Mend that.")
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    section = _section(lessons).replace(b"\n", newline)
    if _START in before:
        after = _SECTION.sub(lambda _: section, before)
    else:
        gap = newline * (0 if not before else 1 if before.endswith(b"\n") else 2)
        after = before + gap + section + newline
    if after != before:
        file.write_bytes(after)
    return f"{_AGENTS} {'now' if after != before else 'already'} has the team's {plural(len(_rules(lessons)), 'rule')}."


def _rules(lessons: Sequence[Fact]) -> list[Fact]:
    return [group[0] for group in grouped(lessons) if any(lesson.standing for lesson in group)]


def _section(lessons: Sequence[Fact]) -> bytes:
    texts = (rule.text + f" Why: {rule.why}" * bool(rule.why) for rule in _rules(lessons))
    lines = ["- " + one_line(text, len(text)).replace("<!--", "&lt;!--") for text in texts]
    about = f"Written by `pi-lore share --agents-md` from `{FOLDER}/`. Change the files there."
    return b"\n".join([_START, "\n".join(["## Team rules", "", about, "", *lines]).encode(), _END])

"""Recognising sub-agent sessions that the bridge could not mark, by their path or name."""

import math
import os
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from ...core.api.bridge import SWITCH_ENTRY
from . import pi
from .echoes import hide_echoes
from .lines import json_lines
from .steps import Json, Transcript

# pi-subagents keeps children in a folder named after the parent's file, or else as run-N/session.jsonl.
_SESSION_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_[\w.-]+")
_RUN = re.compile(r"run-\d+/session\.jsonl|subagent-artifacts/.*")
# @tintinweb/pi-subagents keeps them beside the parent's, and names each for its agent and id before the first prompt.
_AGENT_NAME = re.compile(r".+#[0-9a-f]{8}")
_PRIVATE_TAG = re.compile(b"<private", re.IGNORECASE)


def mark_subagent(transcript: Transcript, path: Path) -> bool:
    """If this Pi session is a sub-agent's, mark its prompts as such, take what its parent kept out, and return True."""
    path = path.resolve()
    above = [folder for folder in path.parents if _is_a_sessions_folder(folder, path)]
    if not (above or _RUN.fullmatch(f"{path.parent.name}/{path.name}") or _has_an_agents_name(transcript)):
        return False
    for step in transcript.steps:
        if step.kind == "user" and not transcript.inherits(step):
            step.origin = "subagent"
            # A marker that only repeats the message says that the user has resumed the file and typed it. Earlier
            # releases called any expanded task the user's.
            marker = step.parent
            if marker and marker.kind == "input" and marker.origin == "user" and marker.text != step.text:
                marker.origin = "subagent"
    parents = [_file_beside(folder) for folder in above] or [path.parent / transcript.parent_file]
    found = filter(os.path.isfile, parents)  # Path.is_file raises on a name that is too long
    for parent in map(_switches_and_private_text, found):
        transcript.parent_off += _spans_off(parent)
        hide_echoes(parent)
        transcript.hidden.update(parent.hidden)
    return True


def _file_beside(folder: Path) -> Path:
    return Path(f"{folder}.jsonl")


def _is_a_sessions_folder(folder: Path, path: Path) -> bool:
    """Whether it has Pi's session name pattern (the parent may be deleted), or a session file of its name beside it."""
    if _SESSION_NAME.fullmatch(folder.name):
        return True
    if folder == path.parent or not _file_beside(folder).is_file():
        return False
    with _file_beside(folder).open("rb") as file:
        return any(pi.recognises(entry) for _, entry in islice(json_lines(file, Counter()), 1))


def _has_an_agents_name(transcript: Transcript) -> bool:
    first = next((step for step in transcript.steps if step.kind in ("name", "user")), None)
    if first is None or first.kind != "name" or not transcript.is_fork or transcript.inherits(first):
        return False
    return _AGENT_NAME.fullmatch(first.text) is not None


def _switches_and_private_text(path: Path) -> Transcript:
    def only_those(line: bytes) -> Json | None:
        return None if SWITCH_ENTRY.encode() in line or _PRIVATE_TAG.search(line) else {"type": "skipped"}

    parent = Transcript("pi")
    with path.open("rb") as file:
        entries = json_lines(file, parent.skipped, 0, only_those)
        pi.PiParser(parent).read(entry for entry in entries if entry[1].get("type") != "skipped")
    return parent


def _spans_off(parent: Transcript) -> list[tuple[int, float]]:
    switches = [step for step in parent.steps if step.kind == "switch"]
    ends = [*(step.written for step in switches[1:]), math.inf]
    return [(step.written, end) for step, end in zip(switches, ends, strict=False) if not step.ok]

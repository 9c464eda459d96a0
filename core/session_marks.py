"""What only a hook knows of a Claude Code or Codex session: that memory was off, who started it, where its model ran.

Pi's bridge writes such things into the session's file. These hosts' files are not ours to write, so marks lie in the
agent folder, where catch-up and import find them whether or not a daemon ran at the time.
Every hook reads this, so it imports next to nothing.
"""

from __future__ import annotations

import json
import os

from .errors import StoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict

    Kind = Literal["off", "excluded", "private", "spawned", "server"]

    class SessionMark(TypedDict):
        kind: Kind
        value: str
        start: int
        """In milliseconds."""
        end: int | None


def hosts_folder() -> str:
    """In `paths.agent_folder()`, which takes longer to import than Python takes to start."""
    agent = os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
    return os.path.join(os.path.abspath(agent), "lore-hosts")


def read_marks(session_id: str) -> list[SessionMark]:
    try:
        with open(_path(session_id), "rb") as file:
            return json.load(file)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except ValueError:  # it may have said that memory was off
        return [{"kind": "off", "value": "yes", "start": 0, "end": None}]


def write_marks(session_id: str, marks: list[SessionMark]) -> None:
    from pathlib import Path

    from .files import private_folder, write_atomically

    path = Path(_path(session_id))
    try:
        private_folder(private_folder(path.parent.parent) / path.parent.name)
        write_atomically(path, json.dumps(marks))
    except OSError as error:
        raise StoreError(
            f"Cannot write {path} ({error.strerror}), so a later catch-up would not know that this session is "
            "private. Free some space or make it writable."
        ) from error


def current(marks: list[SessionMark], kind: Kind) -> str:
    """Empty if no such mark is open."""
    return next((mark["value"] for mark in marks if mark["kind"] == kind and mark["end"] is None), "")


def changed(marks: list[SessionMark], kind: Kind, value: str, at: int) -> list[SessionMark]:
    """With `value` from `at` on. An empty one ends the mark."""
    if current(marks, kind) == value:
        return marks
    kept: list[SessionMark] = [
        {**mark, "end": at} if mark["kind"] == kind and mark["end"] is None else mark for mark in marks
    ]
    return [*kept, {"kind": kind, "value": value, "start": at, "end": None}] if value else kept


def _path(session_id: str) -> str:
    name = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in session_id[:200])
    return os.path.join(hosts_folder(), "sessions", f"{name}.json")

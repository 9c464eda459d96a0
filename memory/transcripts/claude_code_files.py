"""The files of Claude Code's forks, and of its sub-agents, which lie in a folder named after their session."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.files import FILE_TIME_LAG_MS, read_record
from .steps import as_name


def agent_type(path: Path) -> str:
    """The kind of sub-agent whose task this is, by its `.meta.json`. Empty for a session, and for a side request."""
    is_named_so = path.name.startswith("agent-")
    return as_name(read_record(path.with_suffix(".meta.json")).get("agentType")) if is_named_so else ""


def session_above(session_id: str, path: Path) -> Path | None:
    return next((Path(f"{folder}.jsonl") for folder in path.parents if session_id and folder.name == session_id), None)


def others_with_entry(entry_id: str, written_ms: int, path: Path) -> Iterator[Path]:
    """The sessions beside `path` that mention an entry. A fork keeps the ids of the entries that it copies."""
    wanted = entry_id.encode()
    for other in sorted(path.parent.glob("*.jsonl")) if entry_id else ():
        is_there = False
        with suppress(OSError):
            if other != path and other.stat().st_mtime * 1000 > written_ms - FILE_TIME_LAG_MS:
                with other.open("rb") as file:
                    is_there = any(wanted in line for line in file)
        if is_there:
            yield other

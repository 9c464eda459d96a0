"""Where Claude Code and Codex keep their transcripts, and in which folder each session began."""

import re
from functools import cache
from pathlib import Path

from ...core.hosts import CODEX, Host
from ..call import Call
from .codex_files import latest_parts
from .folders import session_files
from .origins import Origins
from .reader import SUFFIXES, NotATranscriptError, read_host_header

# Claude Code cuts a longer folder name here and adds a hash.
LONGEST_NAME = 200


def claude_folder_name(cwd: str) -> str:
    """Claude Code's folder name for `cwd`. A character outside the BMP gives two dashes, as it does in JavaScript."""
    return re.sub("[^A-Za-z0-9]", lambda other: "--" if ord(other[0]) > 0xFFFF else "-", cwd)


def host_files(call: Call, host: Host, origins: Origins, began_in: dict[Path, Path]) -> list[Path]:
    """The host's transcripts of the caller's project.

    Codex keeps every project's sessions together, so each file's folder is read once and remembered in `began_in`.
    """
    if not (home := call.caller.host_homes.get(host.name)):
        return []
    sessions, is_ours = Path(home, host.sessions), cache(origins.is_ours)
    if host == CODEX:
        files = _codex_files(sessions)
    else:
        files = _claude_code_files(sessions, call.project.root, Path(call.caller.cwd))
    began_in.update({file: folder for file in files if file not in began_in and (folder := _first_folder(file))})
    return [file for file in files if file in began_in and is_ours(began_in[file])]


def _claude_code_files(projects: Path, *folders: Path) -> list[Path]:
    """The transcripts whose folder name suggests that they began in or below one of `folders`."""
    names = {claude_folder_name(str(folder))[:LONGEST_NAME] for folder in folders}
    return sorted({file for name in names for found in projects.glob(f"{name}*") for file in session_files(found)})


def _codex_files(sessions: Path) -> list[Path]:
    """The latest rollout of every session, in any project."""
    files = (str(file) for file in sessions.rglob("rollout-*") if file.name.endswith(SUFFIXES))
    return list(map(Path, latest_parts(files)))


def _first_folder(path: Path) -> Path | None:
    """The session's folder. None for a side session, or a file that does not give it yet or cannot be read."""
    try:
        header = read_host_header(path)
    except (OSError, NotATranscriptError):
        return None
    return Path("/", header.cwd).resolve() if header else None

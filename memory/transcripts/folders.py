"""Where Pi keeps its session files."""

import os
import re
from pathlib import Path

from ...core.api.base import Caller
from ...core.files import read_record
from ...core.paths import agent_folder, project_root
from .reader import read_pi_header
from .steps import as_name


def sessions_root(caller: Caller) -> Path:
    return (Path(caller.agent_dir) if caller.agent_dir else agent_folder()) / "sessions"


def folder_name(cwd: str) -> str:
    """Pi's name for the folder of a working directory's sessions. Two directories can share one."""
    return "--" + re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", cwd)) + "--"


def default_folder(caller: Caller) -> Path:
    return sessions_root(caller) / folder_name(caller.cwd)


def custom_folder(caller: Caller) -> Path | None:
    """The one flat folder that holds every project's sessions, when the user has chosen one."""
    # Pi tells the bridge its folder. Any other client has only the variable, so Pi's settings are read here.
    chosen = caller.session_dir or (None if caller.bridge_id else _folder_in_settings(caller))
    if not chosen:
        return None
    folder = Path(os.path.normpath(Path(caller.cwd, os.path.expanduser(chosen))))  # noqa: PTH111 (raises on ~nobody)
    return None if folder == default_folder(caller) else folder


def _folder_in_settings(caller: Caller) -> str:
    for folder in (Path(caller.cwd, ".pi"), sessions_root(caller).parent):
        if chosen := as_name(read_record(folder / "settings.json").get("sessionDir")):
            return chosen
    return ""


def session_folders(caller: Caller) -> list[Path]:
    """Every folder that may hold sessions, of any project."""
    custom = custom_folder(caller)
    return [
        *([custom] if custom else []),
        *(Path(entry.path) for entry in _scan(sessions_root(caller)) if entry.is_dir()),
    ]


def session_files(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in _scan(folder) if entry.name.endswith(".jsonl") and entry.is_file()]


def project_session_files(caller: Caller, root: Path) -> list[Path]:
    """The sessions that were started in the caller's folder, or anywhere in the work tree at `root`."""
    prefixes = tuple(folder_name(str(folder))[:-1] for folder in (root, caller.cwd))
    custom = custom_folder(caller)
    folders = [folder for folder in session_folders(caller) if folder == custom or folder.name.startswith(prefixes)]
    return [path for folder in folders for path in session_files(folder) if _started_in(path, root)]


def _started_in(path: Path, root: Path) -> bool:
    try:
        header = read_pi_header(path)
    except OSError:
        return True  # so that whoever reads it next reports why it cannot be read
    if header is None or not header.cwd:
        return False
    cwd = Path(header.cwd).resolve()
    return cwd == root or (cwd.is_relative_to(root) and project_root(cwd) == root)


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return []

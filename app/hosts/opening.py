"""What a hook notes as a session opens: who started it, whether its project is excluded, and where its model is."""

from __future__ import annotations

import json
import os
import re
import shlex
import tomllib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ...core.config_file import read_config
from ...core.errors import SettingsError
from ...core.files import FILE_TIME_LAG_MS
from ...core.hosts import CODEX
from ...core.paths import config_path
from ...core.session_marks import changed, current, read_marks
from ...core.text.decoding import decode_saved

if TYPE_CHECKING:
    from ...core.session_marks import Kind, SessionMark

Json = dict[str, Any]
_CODEX_LOCAL_PROVIDERS = ("ollama", "lmstudio")
# What each agent sets for the programs that it runs. All but Pi's hold its session's id.
_STARTERS = ("CLAUDE_CODE_SESSION_ID", "PI_LORE_SESSION", "CODEX_THREAD_ID", "PI_LORE_PARENT")
_REPLY = re.compile(rb'"type": ?"assistant"')
_HOOK_LAG_SECONDS = 30


def marks_at_opening(host: str, event: Json, folder: str, marks: list[SessionMark], since: int) -> list[SessionMark]:
    transcript = Path(str(event.get("transcript_path")))
    if host == CODEX.name:
        header = _codex_header(transcript)
        server, is_headless = _codex_server(header), header.get("source") == "exec"
        forked_from = [str(header["forked_from_id"])] if header.get("forked_from_id") else []
    else:
        server = os.environ.get("ANTHROPIC_BASE_URL", "") if "CLAUDE_PROJECT_DIR" in os.environ else ""
        # A session spawned from an editor's session inherits the editor's entry point, so check this too.
        is_unattended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"
        is_headless = is_unattended or os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
        forked_from = []
        if event.get("source") == "fork":
            copied, latest = _of_sessions_beside(transcript, since)
            forked_from = [latest, *_marked_and_silent_for(event.get("seconds_since_last_response"), transcript, since)]
            marks = [*marks, *copied]
    starters = {os.environ.get(name, "") for name in _STARTERS} - {"", event.get("session_id")} if is_headless else ()
    is_spawned = bool(starters)
    # Codex names the parent at every resume too, when the user may have switched since.
    parents = [*starters, *filter(None, forked_from)] if event.get("source") != "resume" else starters
    if _any_has("off", parents) or _any_has("excluded", starters) or _any_has("private", starters):
        marks = changed(marks, "off", "yes", since)
    if _any_has("private", parents):
        marks = changed(marks, "private", "yes", since)
    marks = changed(marks, "excluded", "yes" * _is_excluded(folder), since)
    marks = changed(marks, "spawned", "yes" * is_spawned, since)
    return changed(marks, "server", _host_name(server), since)


def mark_programs(session_id: str) -> None:
    """Export the session id to the commands that Claude Code runs. A nested Claude Code overwrites its own one."""
    if "CLAUDE_PROJECT_DIR" in os.environ and (script := os.environ.get("CLAUDE_ENV_FILE")):
        with Path(script).open("a", encoding="utf-8") as file:
            file.write(f"export PI_LORE_SESSION={shlex.quote(session_id)}\n")


def _any_has(kind: Kind, session_ids: Iterable[object]) -> bool:
    return any(current(read_marks(str(each)), kind) for each in session_ids)


def _of_sessions_beside(transcript: Path, forked_at: int) -> tuple[list[SessionMark], str]:
    """The marks of the project's other sessions, each ended at its last write, and the id of the latest one.

    Claude Code copies turns into a fork with their times, and does not say from where. A copied turn that another
    session's mark wrongly excludes is still stored from the original session.
    """
    written = {file.stem: file.stat().st_mtime_ns // 10**6 for file in transcript.parent.glob("*.jsonl")}
    written.pop(transcript.stem, None)
    marks: list[SessionMark] = [
        {**mark, "end": mark["end"] or min(until + FILE_TIME_LAG_MS, forked_at)}
        for name, until in written.items()
        for mark in read_marks(name)
    ]
    return marks, max(written, key=written.__getitem__, default="")


def _marked_and_silent_for(seconds: object, transcript: Path, now: int) -> Iterator[str]:
    """The off or private sessions that last replied this long ago, which is all that a fork is told of its parent."""
    if not isinstance(seconds, int | float):
        return
    for file in transcript.parent.glob("*.jsonl"):
        if _any_has("off", [file.stem]) or _any_has("private", [file.stem]):
            with suppress(OSError, ValueError, LookupError, TypeError), file.open("rb") as lines:
                last = json.loads(deque(filter(_REPLY.search, lines), maxlen=1)[0])
                replied = datetime.fromisoformat(last["timestamp"]).timestamp()
                if abs(now / 1000 - replied - seconds) < _HOOK_LAG_SECONDS:
                    yield file.stem


def _is_excluded(folder: str) -> bool:
    """An agent that this session starts may work in another folder, and its task must stay out all the same."""
    try:
        if not read_config(config_path()).get("exclude"):
            return False
        from ...core.settings.loader import load_settings  # slow to load

        return load_settings(config_path()).excludes(Path(folder))
    except SettingsError:  # it may have said so
        return True


def _codex_header(transcript: Path) -> Json:
    try:
        with transcript.open("rb") as file:
            return dict(json.loads(file.readline())["payload"])
    except (OSError, ValueError, LookupError, TypeError):  # a session that is not saved has none
        return {}


def _codex_server(header: Json) -> str:
    try:
        config = tomllib.loads(decode_saved((CODEX.home / "config.toml").read_bytes()))
    except (OSError, ValueError):  # Codex reports a broken one itself
        config = {}
    provider = header.get("model_provider") or config.get("model_provider") or "openai"
    if provider == "openai":
        return config.get("openai_base_url", "")
    built_in = "localhost" if provider in _CODEX_LOCAL_PROVIDERS else ""
    return config.get("model_providers", {}).get(provider, {}).get("base_url", built_in)


def _host_name(address: str) -> str:
    """Only the host name, since the rest of a URL may hold a key."""
    name = urlsplit(address if "//" in address else f"//{address}").hostname or ""
    return f"[{name}]" if ":" in name else name

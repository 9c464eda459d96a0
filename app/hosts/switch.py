"""Whether memory is on in a host's session. It is settled with no daemon, so that it holds when none runs.

Every hook comes through here, so it imports next to nothing.
"""

from __future__ import annotations

import os
import time

from ...core.errors import StoreError
from ...core.session_marks import changed, current, read_marks, write_marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# The hosts refuse a slash command that they do not know before any hook sees it, so these are typed bare.
_SWITCHES = {"memory-off": "yes", "memory-on": ""}
_IS_OFF = "pi-lore: memory is off in this session. Send `memory-on` to switch it on."
_IS_ON = "pi-lore: memory is on. What was said while it was off stays out."


def starts_off() -> bool:
    asked = os.environ.get("PI_LORE_OFF", "").strip().lower()
    return asked not in ("", "0", "false", "no", "off") or os.environ.get("PI_LORE_PARENT") == "off"


def _has_private_text(prompt: str) -> bool:
    if "<private" not in prompt.lower():
        return False
    from ...core.text.redact import private_parts

    return bool(private_parts(prompt))


class HostSession:
    """The session that an event belongs to. `recorded_at` marks a replay, which ignores the host's variables."""

    def __init__(self, host: str, event: Json, recorded_at: float | None = None) -> None:
        self.host, self.event = host, event
        self.id, self.moment = str(event.get("session_id") or ""), str(event.get("hook_event_name"))
        self._is_live = recorded_at is None
        self._now = round((recorded_at or time.time()) * 1000)
        # Claude Code's `cwd` follows the agent's `cd`, and a session belongs to the project where it began.
        began_in = os.environ.get("CLAUDE_PROJECT_DIR") if host == "claude-code" and self._is_live else None
        self.folder = os.path.abspath(began_in or str(event.get("cwd") or "."))
        self._marks = read_marks(self.id)

    def caller(self) -> Json:
        """What the daemon must know of who is asking."""
        # Claude Code seldom names its model, and only the name shows that a local Ollama forwards it to a hosted
        # server.
        names = (self.event.get("model"), *map(os.environ.get, ("ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL")))
        model = {"provider": self.host, "id": str(next(filter(None, names), ""))}
        server = current(self._marks, "server")
        return {
            "session_id": self.id or None,
            "in_agents_shell": False,
            "model": model | {"base_url": server} if server else None,
        }

    def own_answer(self) -> Json | None:
        """What to tell the host without asking the daemon. None when it is the daemon's to answer."""
        typed = str(self.event.get("prompt")).strip().lower().removeprefix("/")
        if self.moment == "UserPromptSubmit" and typed in _SWITCHES and not self.event.get("agent_id"):
            return {"decision": "block", "reason": self._switch(_SWITCHES[typed])}
        self._update_marks()
        is_off = current(self._marks, "off")
        if self.moment == "PreToolUse" and is_off and str(self.event.get("tool_name")).startswith("mcp__pi"):
            denial = {"permissionDecision": "deny", "permissionDecisionReason": "The user has switched memory off."}
            return {"hookSpecificOutput": {"hookEventName": self.moment, **denial}}
        if is_off and self.moment == "SessionStart" and not starts_off():
            return {"systemMessage": _IS_OFF}
        return {} if is_off or self.moment == "PreToolUse" else None

    def _switch(self, off: str) -> str:
        try:
            self._update_marks()
            write_marks(self.id, changed(self._marks, "off", off, self._now))
        except StoreError as error:
            return f"pi-lore: nothing was switched. {error}"
        return _IS_OFF if off else _IS_ON

    def _update_marks(self) -> None:
        marks, source = self._marks, self.event.get("source")
        opens = self.moment == "SessionStart" and source != "compact"
        since = self._now if opens and source not in ("startup", "clear") else 0
        if opens and self._is_live:
            from .opening import marks_at_opening

            marks = marks_at_opening(self.host, self.event, self.folder, marks, since)
        # After the opening, only a `memory-on` can have overruled the variable.
        if starts_off() and (opens or not any(mark["kind"] == "off" for mark in marks)):
            marks = changed(marks, "off", "yes", since)
        # An agent that this one starts could not tell private words in its task, so it will start with memory off.
        if self.moment == "UserPromptSubmit" and _has_private_text(str(self.event.get("prompt"))):
            marks = changed(marks, "private", "yes", self._now)
        if marks != self._marks and self.id:
            write_marks(self.id, marks)
        self._marks = marks
        if opens and self._is_live and self.host == "claude-code":
            from .opening import mark_programs

            mark_programs(self.id)
        if self.moment == "SubagentStart" and marks and (child := self.event.get("agent_id")):
            write_marks(str(child), [{**mark, "start": 0} for mark in marks if mark["end"] is None])

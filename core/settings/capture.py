"""The `[capture]` table."""

from pydantic import Field

from .section import Section


class CaptureSettings(Section):
    """What is stored from a session."""

    catch_up: bool = True
    """When a session starts, store what is missing from this project's session files. Old history calls no model."""
    handoff_tool_calls: int = Field(default=3, ge=0)
    """A session that made at least this many tool calls leaves a handoff for the next one."""
    watch_files: bool = True
    """After a turn that used the shell, ask git which files changed. Turn off where `git status` is slow."""

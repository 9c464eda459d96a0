"""The `[tools]` table."""

from .section import Section


class ToolSettings(Section):
    """Which groups of tools the agent is offered. Each declaration costs tokens on every request."""

    memory: bool = True
    """`memory_recall`, `memory_remember` and `memory_forget`."""
    sessions: bool = True
    """`session_search`."""
    code: bool = True
    """`code_search` and `memory_context`."""
    workspace: bool = True
    """Compression, checkpoints and statistics."""

"""The `[injection]` table."""

from pydantic import Field

from ..limits import COLD_DEADLINE_MS, DEADLINE_MS, LONGEST_DEADLINE_MS
from .section import Section


class InjectionSettings(Section):
    """What memory tells the agent."""

    enabled: bool = True
    """Give the brief, reminders and recall. When off, turns are still stored and explicit recall still works."""
    brief_tokens: int = Field(default=600, ge=0, le=20_000)
    """The most that a session's brief may hold. With 0 there is none."""
    reminders: bool = True
    """Add a line or two when a file is touched, a command is run or a step fails."""
    budget_tokens: int = Field(default=1000, ge=100, le=20_000)
    """The most that is recalled for one prompt."""
    session_cap_tokens: int = Field(default=5000, ge=100)
    """The most that is injected between two compactions. The relevance threshold rises near this cap."""
    deadline_ms: int = Field(default=DEADLINE_MS, ge=10, le=LONGEST_DEADLINE_MS)
    """How long a prompt or a step waits for memory. Above 500, quitting also waits this long."""
    cold_deadline_ms: int = Field(default=COLD_DEADLINE_MS, ge=10, le=LONGEST_DEADLINE_MS)
    """The same for a first prompt while the daemon starts, a compaction in Pi, and a session's opening elsewhere."""

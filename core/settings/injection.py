"""The `[injection]` table."""

from pydantic import Field

from .section import Section


class InjectionSettings(Section):
    """What is added to a prompt."""

    enabled: bool = True
    """Add a memory block to prompts. When off, turns are still stored and explicit recall still works."""
    budget_tokens: int = Field(default=1000, ge=100, le=20_000)
    """The most that one block may hold."""
    session_cap_tokens: int = Field(default=5000, ge=100)
    """The most that is injected between two compactions. The gate tightens as this nears."""
    deadline_ms: int = Field(default=500, ge=10, le=60_000)
    """How long a prompt waits for memory before it goes on without. Above 500, quitting also waits this long."""
    cold_deadline_ms: int = Field(default=5000, ge=10, le=60_000)
    """The same for a first prompt while the daemon starts."""

"""The `[compaction]` table."""

from typing import Literal

from .section import Section


class CompactionSettings(Section):
    """What happens when Pi compacts a session."""

    summariser: Literal["pi", "lore"] = "pi"
    """With "lore", the summary is extracted at once with no model call. Pi's own takes over on any failure."""
    checkpoint: bool = True
    """Save an automatic checkpoint before each compaction."""

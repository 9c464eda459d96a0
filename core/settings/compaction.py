"""The `[compaction]` table."""

from .section import Section


class CompactionSettings(Section):
    """What happens when Pi compacts a session."""

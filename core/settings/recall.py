"""The `[recall]` table."""

from .section import Section


class RecallSettings(Section):
    """How memories are ranked."""

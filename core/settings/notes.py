"""The `[notes]` table."""

from .section import Section


class NotesSettings(Section):
    """The notes repository and its sync."""

"""The `[code]` table."""

from .section import Section


class CodeSettings(Section):
    """Code search."""

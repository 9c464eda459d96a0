"""The `[forgetting]` table."""

from .section import Section


class ForgettingSettings(Section):
    """How memories fade."""

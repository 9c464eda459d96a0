"""The `[learning]` table."""

from .section import Section


class LearningSettings(Section):
    """How facts are distilled from episodes, and what that may cost."""

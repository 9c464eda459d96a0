"""The `[capture]` table."""

from .section import Section


class CaptureSettings(Section):
    """What is stored from a session."""

"""The `[embedding]` table."""

from .section import Section


class EmbeddingSettings(Section):
    """The model that turns text into vectors."""

"""The `[code]` table."""

from pydantic import Field

from .section import Section


class CodeSettings(Section):
    """Code search."""

    auto_index: bool = True
    """Index a git project in the background when a session starts. When off, the first search does it."""
    vectors: bool = True
    """Embed code after the keyword index is built. When off, search uses keywords only."""
    remote_vectors: bool = False
    """Embed code even when the embedding model is a provider's, which sends it there and may cost money."""
    max_file_kb: int = Field(default=512, ge=1, le=16_384)
    """Larger files are skipped."""
    max_files: int = Field(default=50_000, ge=1)
    """The most files of one project that are indexed. A search says when some were left out."""
    ignore: list[str] = []
    """More patterns to skip, written as in `.gitignore`."""

"""Compression."""

from typing import Literal

from .base import Reply, Request

Strategy = Literal["code_structure", "conversation_summary", "line_dedup", "hierarchical"]


class CompressRequest(Request):
    path: str | None = None
    """A file to compress."""
    text: str | None = None
    """Or the text itself."""
    strategy: Strategy | None = None
    """Chosen automatically unless named."""


class Compressed(Reply):
    text: str
    strategy: Strategy | Literal["unchanged"]
    tokens_before: int
    """An estimate, as is `tokens_after`."""
    tokens_after: int

    def render(self) -> str:
        if self.strategy == "unchanged":
            return self.text
        return f"{self.text}\n\n[{self.strategy}: about {self.tokens_before:,} tokens to {self.tokens_after:,}]"

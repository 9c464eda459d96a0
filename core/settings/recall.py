"""The `[recall]` table."""

from typing import Literal

from pydantic import Field

from .section import Section


class RecallSettings(Section):
    """How memories are ranked."""

    strategy: Literal["sum", "rrf", "keyword", "vector"] = "sum"
    """`sum` adds the standardised scores of every signal. `rrf` fuses the keyword and vector ranks alone, and
    `keyword` and `vector` use one of the two."""
    rerank: int = Field(default=50, ge=0, le=500)
    """How many of the best memories `sum` compares with the query word by word. 0 turns that off."""

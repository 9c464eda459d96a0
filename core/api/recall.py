"""Searching memory."""

from typing import Literal

from pydantic import Field

from ..records.base import SHORT_ID_LENGTH, MemoryKind
from .base import Data, Reply, Request


class RecallRequest(Request):
    query: str = ""
    """What to look for. It may hold a "quoted phrase", or a time such as yesterday or in March."""
    id: str | None = None
    """Fetch this memory whole, in place of searching. The first characters of the id will do."""
    only: Literal["episodes", "facts", "notes"] | None = None
    """Search one kind of memory."""
    tags: list[str] = []
    """Only notes that have all of these tags."""
    limit: int = Field(default=8, ge=1, le=200)
    """The most results to give."""
    all_projects: bool = False
    """Search every project, not only this one."""


class Recalled(Data):
    id: str
    kind: MemoryKind
    text: str
    at: str
    """An ISO time in the caller's zone."""
    passage: str = ""
    """The part of the text that matched."""
    score: float | None = None
    matched: list[str] = []
    """Any of semantic, lexical, graph and date; or context, for a turn beside one that matched."""
    signals: dict[str, float] = {}
    """What each signal added to the score."""
    source: str = ""
    """The form of an episode, the kind of a fact, or the name of a note."""
    project: str | None = None
    """Set when it belongs to another project."""
    caveats: list[str] = []
    """Such as: interrupted, archived, possibly stale, or what has replaced it."""
    session_id: str | None = None
    entry_id: str | None = None
    tags: list[str] = []
    excerpt: str = Field(default="", exclude=True)
    """What a person or a model is shown."""

    def render(self) -> str:
        about = [self.at[:10], f"{self.kind} ({self.source})" if self.source else self.kind]
        about += [f"project {self.project}"] if self.project else []
        about += ["+".join(self.matched)] if self.matched else []
        lines = [*(self.excerpt or self.text).splitlines(), *(f"({caveat})" for caveat in self.caveats)]
        # Indented, so that stored text cannot pass for the heading of another result.
        return "\n".join(
            [f"[{self.id[:SHORT_ID_LENGTH]}] {' · '.join(about)}", *(f"  {line}" for line in lines if line)]
        )


class RecallReply(Reply):
    results: list[Recalled]
    note: str = ""
    """What the reader should know about this search, such as that it was by keyword only."""

    def render(self) -> str:
        found = [result.render() for result in self.results]
        return "\n\n".join(filter(None, [*(found or ["No memory matches."]), self.note]))

"""A fact: a durable claim that links entities, with the words that support it."""

from typing import Literal

from .base import BaseMemory, Record

FactKind = Literal["preference", "decision", "pattern", "code", "fact", "project_state"]
Speaker = Literal["correction", "user", "tool", "summary", "assistant"]
FactStatus = Literal["current", "superseded", "conflict"]

EVIDENCE_RANK: dict[Speaker, int] = {"correction": 3, "user": 2, "tool": 2, "summary": 1, "assistant": 1}


class Evidence(Record):
    quote: str
    speaker: Speaker
    at: float
    episode_id: str | None = None
    """None for a manual correction."""


class Claim(Record):
    """A fact as proposed, after its quotes were checked and before it meets what is already known."""

    owner: str
    category: FactKind
    text: str
    """One sentence that stands alone."""
    subject: str
    attribute: str
    """With `subject`, the slot that a later value takes over: ("api server", "port")."""
    value: str
    entities: tuple[str, ...] = ()
    rejected: bool = False
    """A proposal that the user turned down."""
    confidence: float = 0.8
    evidence: tuple[Evidence, ...]
    replaces: tuple[str, ...] = ()
    """Ids of known facts that the model says this one outdates."""


class Fact(BaseMemory):
    """`at` is the time from which it held."""

    kind: Literal["fact"] = "fact"
    category: FactKind
    text: str
    subject: str
    attribute: str
    value: str
    entities: tuple[str, ...] = ()
    rejected: bool = False
    confidence: float = 0.8
    evidence: tuple[Evidence, ...]
    status: FactStatus = "current"
    until: float | None = None
    superseded_by: str | None = None
    branch: str = ""
    commit: str = ""
    files: tuple[str, ...] = ()

    @property
    def rank(self) -> int:
        return max((EVIDENCE_RANK[evidence.speaker] for evidence in self.evidence), default=0)

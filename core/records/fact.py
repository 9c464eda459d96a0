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
    position: int = 0
    """Where the quote stands in its episode, which orders two values given in one turn."""
    branch: str = ""

    @property
    def is_users(self) -> bool:
        return self.speaker in ("user", "correction")

    @property
    def rank(self) -> int:
        return EVIDENCE_RANK[self.speaker]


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
    additive: bool = False
    """The slot holds several values at once, so this one joins the others."""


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
    additive: bool = False
    replaces: tuple[str, ...] = ()
    """Facts that cannot hold together with this one, beyond those in its slot."""
    alongside: tuple[str, ...] = ()
    """Facts in its slot that were stated as holding together with it."""
    conflicts_with: str | None = None
    closed_at: float | None = None
    """Set when its successor is forgotten: only evidence after this time can make it current again."""
    unmerged: bool = False
    """`branch` has not reached the main branch, so the fact holds only there."""
    merged_at: float | None = None
    stale: str = ""
    """Why it may no longer match the code."""

    @property
    def confirmed_at(self) -> float:
        return max((evidence.at for evidence in self.evidence), default=self.at)

    @property
    def episode_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(evidence.episode_id for evidence in self.evidence if evidence.episode_id))

    @property
    def rank(self) -> int:
        return max((evidence.rank for evidence in self.evidence), default=0)

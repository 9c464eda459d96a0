"""Taking a fact or an episode out, with what rested on it."""

from ...core.records.episode import Episode
from ...core.records.fact import EVIDENCE_RANK, Evidence, Fact
from ...core.records.memory import Memory
from ..journal import Change
from ..store import Store
from .forgotten import FORGOTTEN, bar_claim
from .reconcile import settle
from .table import Draft


def withdraw(store: Store, change: Change, memory: Memory, reason: str = FORGOTTEN) -> None:
    """Bury a fact or an episode. The value that a buried fact replaced stays in the past."""
    if isinstance(memory, Fact):
        for other in Draft(store).family([memory]):
            if other.superseded_by == memory.id:
                change.put(other.model_copy(update={"closed_at": other.confirmed_at}))
        retract(store, change, memory, reason)
        return
    change.bury(memory.id, memory.kind, reason)
    for fact in Draft(store).find("episode", memory.id) if isinstance(memory, Episode) else ():
        fact = Draft(store).get(fact.id) or fact
        remaining = tuple(evidence for evidence in fact.evidence if evidence.episode_id != memory.id)
        if can_stand_on(fact, remaining):
            change.put(fact.model_copy(update={"evidence": remaining}))
            settle(store, change, [fact])
        else:
            withdraw(store, change, fact, reason)


def retract(store: Store, change: Change, fact: Fact, reason: str = FORGOTTEN) -> None:
    """Bury a fact as if it had never been learned, so that the value which it replaced holds again."""
    change.bury(fact.id, "fact", reason)
    if reason in (FORGOTTEN, "erased"):
        bar_claim(change, fact)
    settle(store, change, [fact])


def can_stand_on(fact: Fact, evidence: tuple[Evidence, ...]) -> bool:
    """A proposal without the user's assent, or the assistant's echo of lost words, does not keep a fact."""
    return bool(evidence) and max(item.rank for item in evidence) >= min(fact.rank, EVIDENCE_RANK["user"])

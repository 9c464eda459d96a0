"""Taking back what an earlier block said. That block cannot be edited without losing the provider's prompt cache."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...core.records.base import SHORT_ID_LENGTH
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ..call import Call
from ..facts import view
from ..marks import Marks
from .block import Item


@dataclass(frozen=True)
class Retraction:
    id: str
    reason: str
    replacement: Memory | None = None

    def item(self) -> Item:
        """It never repeats the old text, which may have been erased."""
        successor = self.replacement.short_id if self.replacement else ""
        attributes = {"id": self.id[:SHORT_ID_LENGTH], "reason": self.reason, "see": successor}
        return Item(self.id, "retractions", "retracted", attributes)


def retractions(call: Call, injected: Mapping[str, int]) -> Iterator[Retraction]:
    """`injected` maps each id to the journal's position when it was shown."""
    disputed = set(filter(call.store.part(Marks).is_disputed, injected))
    yield from (Retraction(memory_id, "incorrect") for memory_id in sorted(disputed))
    injected = {memory_id: seq for memory_id, seq in injected.items() if memory_id not in disputed}
    if not injected or min(injected.values()) >= call.store.journal.last_seq():
        return
    rows = call.store.database.rows(
        "SELECT memory_id, kind, max(seq), effect = 'put' FROM events "
        "WHERE memory_id IN (SELECT value FROM json_each(?)) GROUP BY memory_id",
        (json.dumps(list(injected)),),
    )
    blanked = _episodes_of_forgotten_facts(call, min(injected.values()))
    for memory_id, kind, last_change, exists in rows:
        shown_at = injected[memory_id]
        if kind == "episode" and exists:
            found = _of_episode(call, memory_id, shown_at, blanked)
        elif (memory := call.store.journal.get(memory_id)) is None:
            found = Retraction(memory_id, "forgotten")
        elif isinstance(memory, Fact) and not _is_current(call, memory):
            found = Retraction(memory_id, "superseded", view.successor(call.store, memory, call.project))
        else:
            was_edited = last_change > shown_at and _text_at(call, memory_id, shown_at) != memory.text
            found = Retraction(memory_id, "corrected", memory) if was_edited else None
        if found:
            yield found


def _of_episode(call: Call, episode_id: str, shown_at: int, blanked: Mapping[str, int]) -> Retraction | None:
    if blanked.get(episode_id, 0) > shown_at:
        return Retraction(episode_id, "partly forgotten")
    for old, new in view.outdated_by(call.store, episode_id, call.project):
        if (
            new.id != old.id and _text_at(call, new.id, shown_at) is None
        ):  # otherwise the episode was shown with its mark
            return Retraction(episode_id, "partly outdated", new)
    return None


def _is_current(call: Call, fact: Fact) -> bool:
    if call.project.sees(fact.owner):
        return view.offered(call.store, fact, call.project) is not None
    return fact.status == "current"


def _text_at(call: Call, memory_id: str, seq: int) -> str | None:
    versions = [memory for event, memory in call.store.journal.history(memory_id) if event.seq <= seq]
    return versions[-1].text if versions and versions[-1] else None


def _episodes_of_forgotten_facts(call: Call, since: int) -> dict[str, int]:
    """Each with the journal's position at which a fact that quoted it was forgotten."""
    rows = call.store.database.rows(
        "SELECT memory_id, seq FROM events JOIN tombstones ON id = memory_id "
        "WHERE seq > ? AND effect = 'removed' AND events.kind = 'fact' ORDER BY seq",
        (since,),
    )
    return {
        evidence.episode_id: seq
        for fact_id, seq in rows
        for _, version in call.store.journal.history(fact_id)
        if isinstance(version, Fact)
        for evidence in version.evidence
        if evidence.episode_id
    }

"""Finding the other memories that hold the words of one that is to be erased."""

import json
from collections.abc import Collection, Iterator, Sequence

from ...core.records.base import SHORT_ID_LENGTH
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory, memory_from_json
from ...core.records.note import Note
from ..facts.blanking import LONGEST_TURN_SECONDS, Trace, blank
from ..facts.forgotten import last_version, sessions_of
from ..facts.reconcile import settle
from ..facts.withdraw import can_stand_on, later_summaries
from ..facts.wording import folded, names
from ..journal import Change
from ..store import Store

_SHORTEST_PHRASE = 20
_SHORTEST_VALUE = 12
_PHRASE_CHARS = 80
_MAX_PHRASES = 8
_ERASED_QUOTE = "[erased]"


def with_dependants(store: Store, memories: Sequence[Memory]) -> list[Memory]:
    """These, then for a fact or note the turns that state it, and for a turn the facts that rest on it alone."""
    found: dict[str, Memory] = {memory.id: memory for memory in memories}
    for memory in memories:
        if isinstance(memory, Episode):
            for fact in _facts_citing(store, memory.id):
                if not can_stand_on(fact, tuple(item for item in fact.evidence if item.episode_id not in found)):
                    found.setdefault(fact.id, fact)
            found |= {summary.id: summary for summary in later_summaries(store, memory)}
        elif memory.text:
            for episode in _episodes_stating(store, memory):
                found.setdefault(episode.id, episode)
                copies = (fact for fact in _facts_citing(store, episode.id) if _repeats(fact, memory))
                found |= {fact.id: fact for fact in copies}
    return list(found.values())


def strip_quotes(store: Store, change: Change, episode_ids: Collection[str]) -> None:
    """Facts that outlive an erased turn lose their quotes from it, in every version.

    A fact with no other evidence is here because the turn was erased for something else in it. It keeps who said it.
    """
    for fact in {fact.id: fact for episode_id in episode_ids for fact in _facts_citing(store, episode_id)}.values():
        is_live = store.journal.get(fact.id) is not None
        if is_live:
            change.put(_without(fact, episode_ids))
            settle(store, change, [fact])
        for event, version in store.journal.history(fact.id):
            if isinstance(version, Fact):
                body = _without(version, episode_ids).model_dump_json()
                change.connection.execute("UPDATE bodies SET body = ? WHERE seq = ?", (body, event.seq))


def holders_of_same_words(store: Store, erased: Sequence[Memory]) -> list[str]:
    """Short ids of memories, present or forgotten, that still have a phrase of the erased ones word for word."""
    values = [memory.value for memory in erased if isinstance(memory, Fact) and len(memory.value) >= _SHORTEST_VALUE]
    texts = (memory.prompt if isinstance(memory, Episode) else memory.text for memory in erased)
    lines = [line for text in texts for line in map(str.strip, text.splitlines()[:2]) if len(line) >= _SHORTEST_PHRASE]
    phrases = list(dict.fromkeys(phrase[:_PHRASE_CHARS] for phrase in (*values, *lines)))[:_MAX_PHRASES]
    condition = " OR ".join(["instr(body, ?)"] * len(phrases)) or "0"
    sql = f"SELECT DISTINCT memory_id FROM bodies JOIN events USING (seq) WHERE {condition} LIMIT 100"
    rows = store.database.rows(sql, [json.dumps(phrase, ensure_ascii=False)[1:-1] for phrase in phrases])
    return [row[0][:SHORT_ID_LENGTH] for row in rows]


def _without(fact: Fact, episode_ids: Collection[str]) -> Fact:
    remaining = tuple(item for item in fact.evidence if item.episode_id not in episode_ids)
    if not can_stand_on(fact, remaining):
        wordless = {"quote": _ERASED_QUOTE}
        remaining = tuple(e.model_copy(update=wordless) if e.episode_id in episode_ids else e for e in fact.evidence)
    return fact.model_copy(update={"evidence": remaining})


def _repeats(fact: Fact, erased: Fact | Note) -> bool:
    if isinstance(erased, Fact):
        return names(fact.text, erased.value) and names(fact.text, erased.subject)
    return folded(erased.text) in folded(fact.text) or names(erased.text, fact.value)


def _facts_citing(store: Store, episode_id: str) -> list[Fact]:
    """The last version of each fact, present or forgotten, that quotes the episode in any version."""
    sql = "SELECT DISTINCT memory_id FROM events CROSS JOIN bodies USING (seq) WHERE kind = 'fact' AND instr(body, ?)"
    versions = (last_version(store, row[0]) for row in store.database.rows(sql, (episode_id,)))
    return [fact for fact in versions if isinstance(fact, Fact)]


def _episodes_stating(store: Store, memory: Fact | Note) -> Iterator[Episode]:
    versions = [version for _, version in store.journal.history(memory.id) if isinstance(version, Fact | Note)]
    source_ids = {i for version in versions if isinstance(version, Fact) for i in version.episode_ids}
    sources = [source for i in sorted(source_ids) if isinstance(source := last_version(store, i), Episode)]
    yield from sources
    sessions = frozenset(session for version in (memory, *versions[:1]) for session in sessions_of(store, version))
    sessions |= {source.session_id for source in sources} - {""}
    written_at = memory.created_at if isinstance(memory, Note) else -1
    rows = store.database.rows(
        "SELECT body FROM events CROSS JOIN bodies USING (seq) LEFT JOIN memories m ON m.id = memory_id "
        "WHERE events.kind = 'episode' AND (m.id IS NULL OR m.at BETWEEN ? AND ? "
        "OR m.session_id IN (SELECT value FROM json_each(?)) OR instr(body, ?))",
        (written_at - LONGEST_TURN_SECONDS, written_at, json.dumps(list(sessions)), memory.id),
    )
    traces = [Trace(version, sessions, thorough=True) for version in {v.text: v for v in versions}.values()]
    for episode in (memory_from_json(row[0]) for row in rows):
        if isinstance(episode, Episode) and blank(episode, [t for t in traces if t.is_in(episode)]) != episode:
            yield episode

"""Naming a memory by some of its words, where a command takes an id."""

import re
from collections.abc import Mapping
from typing import Any

from ...core.api.memories import ListMemories
from ...core.errors import BadInputError, ChoiceNeededError, NotFoundError
from ...core.records.base import SHORT_ID_LENGTH
from ...core.records.fact import Fact
from ...core.records.note import Note
from ...core.text import one_line, printable
from ...core.text.terms import terms
from ..call import Call
from ..facts.clashes import own_memory_matching
from ..facts.copies import is_copy
from .items import current_lessons, items_of
from .listing import list_memories

_MOST_CHOICES = 9
_LOOKS_LIKE_AN_ID = re.compile(rf"[\[#]?[0-9a-f]{{{SHORT_ID_LENGTH},}}\]?", re.IGNORECASE)


def with_id(call: Call, command: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """The same arguments, with an id in place of words. Where that is in doubt, the user is asked."""
    given, text = arguments.get("id"), arguments.get("text") if command == "correct" else None
    # Agents must give ids: they cannot be asked which match they meant.
    if not isinstance(given, str) or not given.strip() or call.caller.is_agent or _LOOKS_LIKE_AN_ID.fullmatch(given):
        return arguments
    by_id = _named_by_id(call, given)
    if by_id and len(given) >= SHORT_ID_LENGTH:
        return arguments
    if isinstance(text, str) and not by_id and not terms(given):
        # In `correct the port is 4000`, the first word belongs to the sentence.
        sentence = f"{given} {text}"
        raise _question(call, command, _search(call, sentence, editable=True), {"text": sentence})
    matches = _holding(call, given)
    found = list(dict.fromkeys([*by_id, *matches]))
    # In `correct WORD more words`, WORD may name the memory or start the new sentence.
    is_unclear = isinstance(text, str) and len(given.split()) == 1 and len(text.split()) > 1
    if len(found) == 1 and (by_id or not (is_unclear or arguments.get("erase"))):
        return {**arguments, "id": found[0]}
    found = found or _search(call, given, editable=text is not None)
    raise _question(call, command, found, {} if text is None else {"text": text})


def _named_by_id(call: Call, given: str) -> list[str]:
    try:
        return [call.store.journal.full_id(given)]
    except NotFoundError:
        return []
    except BadInputError:
        if re.fullmatch(r"[0-9a-f]{4,}", given):  # the start of several ids, which the error lists
            raise
        return []


def _holding(call: Call, words: str) -> list[str]:
    """The lessons and notes that have all of these words, without the facts that only repeat one of those notes."""
    wanted = set(terms(words))
    found = call.memories.show_all(each for each in current_lessons(call) if wanted and wanted <= set(terms(each.text)))
    found = [each for each in found if not (isinstance(each, Fact) and each.team and _repeats_own(call, each))]
    notes = [memory for memory in found[:_MOST_CHOICES] if isinstance(memory, Note)]
    return [each.id for each in found if not (isinstance(each, Fact) and any(is_copy(note, each) for note in notes))]


def _repeats_own(call: Call, lesson: Fact) -> bool:
    own = own_memory_matching(call.store, lesson, call.project)
    return own is not None and own.relation == "repeats"


def _search(call: Call, words: str, *, editable: bool) -> list[str]:
    found = list_memories(call, ListMemories(query=words, limit=5 * _MOST_CHOICES)).results
    ids = [item.id for item in found if item.state == "current" and not (editable and item.kind == "episode")]
    if not ids:
        raise NotFoundError(f"No memory has the id or the words {one_line(words, 60)!r}. Look with `search` or `list`.")
    return ids[:_MOST_CHOICES]


def _question(call: Call, command: str, ids: list[str], arguments: dict[str, str]) -> ChoiceNeededError:
    shown = {memory_id: call.memories.last_version(memory_id) for memory_id in ids[:_MOST_CHOICES]}
    items = items_of(call, filter(None, shown.values()))
    more = f" {len(ids) - _MOST_CHOICES:,} more match: add a word." if len(ids) > _MOST_CHOICES else ""
    what = f"Replace which one with “{one_line(arguments['text'], 100)}”?" if arguments else f"Which one to {command}?"
    call.emit(
        {"choices": [{"label": printable(item.line()), "arguments": {**arguments, "id": item.id}} for item in items]}
    )
    return ChoiceNeededError(what + more)

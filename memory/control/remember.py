"""`remember`: write a note, or reinforce the one that already says it."""

import re

from ...core.api.control import Changed, Remember
from ...core.errors import BadInputError
from ...core.records.base import GLOBAL, scope_owner
from ...core.records.fact import FactKind
from ...core.records.note import Note
from ..call import Call
from ..facts.wording import same_statement
from ..journal.events import Change
from ..marks import Marks
from ..notes.operations import exact_scope, typed_text
from ..notes.service import Notes

_PREFERENCE = re.compile(
    r"(?:please )?(?:always|never|i (?:always|never|prefer)|prefer|use \S+,? (?:never|not))\b", re.I
)
_DECISION = re.compile(r"(?:we (?:have )?(?:decided|agreed|chose)|decision)\b", re.I)
_LONGEST_COMPARED_CHARS = 4000
_PROBE_WORDS = 4


def remember(call: Call, request: Remember) -> Changed:
    if call.caller.is_agent and call.is_excluded:
        raise BadInputError("Memory is off for this folder. The user can take it out of the `exclude` setting.")
    store, notes = call.store, call.store.part(Notes)
    text, notice = typed_text(call, request.text)
    scope = call.project.scope if request.scope is None else exact_scope(call, request.scope)
    links = [store.journal.full_id(link) for link in request.links]
    with notes.lock:
        notes.refresh(notes.mirror.files.problems())
        if request.name and (replaced := notes.find(scope, request.name)):
            call.read(replaced.id)  # raises if the note is withheld from this caller
        known = None if request.name else _same_note(call, text, scope)
        with store.journal.change("remember", at=call.now, actor=call.actor) as change:
            if known:
                note = _reinforce(call, change, known, request, links)
            else:
                author = "agent" if call.caller.is_agent else "user"
                category = request.kind or _kind_of(text)
                fields = (request.name, request.tags, category, request.importance, links, author)
                note = notes.write(
                    text, scope, call.now, *fields, change=change, local=call.is_local_agent, reader=call.memories
                )
            change_id = change.id if change.events else None
    message = f"{'Already known, and reinforced:' if known else 'Remembered as'} {note.short_id} ({note.name})."
    if note.category == "preference" and note.author == "user":
        message += " As a preference, it is given to every session."
    message = f"{message} {notice}".strip()
    return Changed(id=note.id, action="reinforced" if known else "remembered", message=message, change=change_id)


def _kind_of(text: str) -> FactKind:
    opening = text.lstrip()
    return "preference" if _PREFERENCE.match(opening) else "decision" if _DECISION.match(opening) else "fact"


def _same_note(call: Call, text: str, scope: str) -> Note | None:
    runs = sorted(re.findall(r"[a-z0-9]+", text.lower()), key=len)  # SQLite folds the case of ASCII alone
    probes = runs[-(1 if len(text) > _LONGEST_COMPARED_CHARS else _PROBE_WORDS) :] or [""]
    # Any one of the longest words may be spelled otherwise, so a candidate needs only half of them.
    candidates = call.store.journal.notes.with_words(
        (scope_owner(scope), GLOBAL), probes, at_least=-(-len(probes) // 2), longest=3 * len(text) + 2000
    )
    for candidate in call.memories.get_many(candidates).values():
        if isinstance(candidate, Note) and same_statement(candidate.text, text):
            on_disk = call.store.part(Notes).find(candidate.scope, candidate.name)
            if on_disk and on_disk.text == candidate.text:
                return on_disk
    return None


def _reinforce(call: Call, change: Change, note: Note, request: Remember, links: list[str]) -> Note:
    """The user's restatement makes an agent's note their own. An agent's cannot make the user's note a rule."""
    fields: dict[str, object] = {
        "tags": tuple(dict.fromkeys((*note.tags, *request.tags))),
        "links": tuple(dict.fromkeys((*note.links, *links))),
        "importance": max(note.importance, request.importance),
    }
    if not call.caller.is_agent:
        fields |= {"author": "user", "category": request.kind or note.category}
    call.store.part(Marks).record_use([note.id], call.now)
    if note.model_copy(update=fields) == note:
        return note
    return call.store.part(Notes).update(note, call.now, call.actor, change, None, **fields)

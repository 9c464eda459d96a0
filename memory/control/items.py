"""Finding the memory that a command names, and describing memories for lists."""

from collections.abc import Iterable

from ...core.api.memories import MemoryItem, Quote, State
from ...core.clock import iso_time
from ...core.errors import BadInputError, NotFoundError
from ...core.records.base import GLOBAL, SHORT_ID_LENGTH, is_team_owner
from ...core.records.episode import Episode
from ...core.records.fact import Evidence, Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from ...core.records.project import Project
from ...core.text import one_line
from ..call import Call
from ..facts.clashes import own_memory_matching
from ..facts.rules import is_rule
from ..facts.table import FactTable
from ..facts.view import offered
from ..marks import Marks

_LISTED_CHARS = 400


def present(call: Call, short_id: str) -> Memory:
    """The stored memory with this id, for a command to change. If it is gone, the error says how."""
    memory_id = call.store.journal.full_id(short_id)
    memory = call.store.journal.get(memory_id)
    if memory is None:
        raise gone(call, memory_id)
    if call.caller.is_agent and not call.project.sees(memory.owner):
        raise BadInputError(f"{memory.short_id} belongs to another project. Ask the user to change it.")
    call.read(memory_id)
    return memory


def opening_of(call: Call, memory_id: str, chars: int) -> str:
    """A memory's first words, for a reply that names it."""
    memory = call.memories.last_version(memory_id)
    return one_line(memory.text, chars) if memory else ""


def require_user(call: Call, command: str) -> None:
    """Refuse an agent. For commands that make a standing rule, outrank the user's words or cannot be undone."""
    if call.caller.is_agent:
        is_in_pi = call.caller.surface == "tool"  # no other host has the slash commands
        how = f"type /memory-{command}" if is_in_pi else f"run `pi-lore {command}` in their own shell"
        raise BadInputError(f"Only the user can run `{command}`. Ask them to {how}.")


def tombstone_reason(call: Call, memory_id: str) -> str | None:
    tombstone = call.store.journal.tombstones.get(memory_id)
    return tombstone.reason if tombstone else None


def gone(call: Call, memory_id: str) -> NotFoundError:
    short_id, reason = memory_id[:SHORT_ID_LENGTH], tombstone_reason(call, memory_id)
    if reason in ("erased", "pruned"):
        return NotFoundError(f"{short_id} was {reason} and cannot be brought back. State it anew if you need it.")
    if _last_action(call, memory_id) == "undo":
        return NotFoundError(f"{short_id} was undone. `history {short_id}` shows what holds now.")
    return NotFoundError(f"{short_id} is forgotten. `history {short_id}` shows how, and `undo {short_id}` undoes that.")


def chosen_project(call: Call, name: str) -> Project:
    if not name or name == call.project.id:
        return call.project
    projects = call.store.projects.all()
    matches = [project for project in projects if name.casefold() in (project.id, project.name.casefold())]
    if len(matches) == 1:
        return call.project if matches[0].id == call.project.id else matches[0]
    choices = ", ".join(f"{project.name} ({project.id})" for project in (matches or projects)[:20])
    raise NotFoundError(f"{name!r} does not name one project. Choose by name or id: {choices}.")


def owners_for(call: Call, project: Project, all_projects: bool = False) -> list[str]:
    owners = {*call.store.journal.owners(), project.id, GLOBAL}
    return sorted(owner for owner in owners if project.sees(owner, all_projects=all_projects))


def quote_of(call: Call, evidence: Evidence) -> Quote:
    time = iso_time(evidence.at, call.zone)
    return Quote(quote=evidence.quote, speaker=evidence.speaker, time=time, episode_id=evidence.episode_id)


def state_of(call: Call, memory: Memory) -> State:
    """The state of a memory that is not forgotten."""
    if isinstance(memory, Fact) and memory.status != "current":
        return memory.status
    return "archived" if call.store.part(Marks).is_archived(memory.id) else "current"


def state_of_id(call: Call, memory_id: str) -> State:
    """A memory's state, without reading its record."""
    if tombstone_reason(call, memory_id):
        return "undone" if _last_action(call, memory_id) == "undo" else "forgotten"
    if fact := call.store.part(FactTable).get(memory_id):
        return state_of(call, fact)
    return "archived" if call.store.part(Marks).is_archived(memory_id) else "current"


def current_lessons(call: Call) -> list[Fact | Note]:
    """The facts and notes that hold in this project, as stored and newest first."""
    facts = (fact for owner in call.project.fact_owners for fact in call.store.part(FactTable).find("owner", owner))
    notes = (note for note in call.store.journal.latest("note", call.owners) if isinstance(note, Note))
    return sorted((each for each in (*facts, *notes) if state_of(call, each) == "current"), key=lambda each: -each.at)


def items_of(call: Call, memories: Iterable[Memory], *, forgotten: bool = False) -> list[MemoryItem]:
    marks = call.store.part(Marks)
    names = {project.id: project.name for project in call.store.projects.all()}
    items: list[MemoryItem] = []
    for memory in memories:
        text, removal = memory.text, _last_action(call, memory.id) if forgotten else ""
        state = "undone" if removal == "undo" else "forgotten" if forgotten else state_of(call, memory)
        item = MemoryItem(
            id=memory.id,
            kind=memory.kind,
            category=memory.form if isinstance(memory, Episode) else memory.category,
            text=text if len(text) <= _LISTED_CHARS else one_line(text, _LISTED_CHARS),
            time=iso_time(memory.at, call.zone),
            owner=memory.owner,
            project=names.get(
                memory.owner, "team" if is_team_owner(memory.owner) else memory.owner.removeprefix("scope:")
            ),
            state=state,
            pinned=marks.is_pinned(memory.id),
            labels=["standing rule"] * (is_rule(memory) and state == "current")
            + _labels(call, memory)
            + ["outdated"] * bool(memory.outdated)
            + ["rated incorrect"] * marks.is_disputed(memory.id),
            tags=list(memory.tags) if isinstance(memory, Note) else [],
            restorable=removal == "forget",
        )
        if not isinstance(memory, Episode):
            item.why, item.cues = memory.why, {sort: list(cues) for sort, cues in memory.cues if cues}
        items.append(item)
    return items


def _last_action(call: Call, memory_id: str) -> str:
    return next((change.action for change in call.store.journal.changes.of_memory(memory_id, 1)), "")


def _labels(call: Call, memory: Memory) -> list[str]:
    if isinstance(memory, Episode):
        return [label for label in (memory.form, memory.outcome) if label not in ("turn", "finished")]
    if isinstance(memory, Note):
        return ["by the agent"] * (memory.author == "agent")
    label = offered(call.store, memory, call.project) if memory.status == "current" else ""
    if label is None and memory.team and (own := own_memory_matching(call.store, memory, call.project)):
        return [
            "the team's lesson",
            f"{own.relation} {'with ' * (own.relation == 'clashes')}your {own.memory.short_id}",
        ]
    return ["overruled here"] if label is None else list(filter(None, label.split(", ")))

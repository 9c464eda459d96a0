"""`show`: one memory in full."""

from contextlib import suppress

from ...core.api.memories import Detail, Link, OneMemory
from ...core.clock import iso_time
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.lesson import Lesson
from ...core.records.memory import Memory
from ...core.records.note import Note
from ...core.text import plural
from ..call import Call
from ..facts.entities import entities_of
from ..facts.upkeep import Upkeep
from ..marks import Marks
from ..projections.graph import Graph, GraphUnavailableError
from .history import slot_values, steps_of
from .items import gone, items_of, quote_of

_SHOWN_STEPS = 20
_FACTS_PER_ENTITY = 5


def show(call: Call, request: OneMemory) -> Detail:
    store = call.store
    store.part(Upkeep).wait_for(call.project)
    memory_id = store.journal.full_id(request.id)
    live = call.read(memory_id)
    memory = live or call.memories.last_version(memory_id)
    if memory is None:
        raise gone(call, memory_id)
    [item] = items_of(call, [memory], forgotten=live is None)
    related = _related(call, memory)
    links = zip(related, items_of(call, (other for _, other in related)), strict=True)
    detail = Detail(
        memory=item.model_copy(update={"text": _whole_text(memory)}),
        fields={label: value for label, value in (_fields(call, memory) | _marks(call, memory)).items() if value},
        evidence=[quote_of(call, evidence) for evidence in memory.evidence] if isinstance(memory, Fact) else [],
        values=slot_values(call, memory),
        history=steps_of(call, memory_id, _SHOWN_STEPS),
        links=[Link(**dict(link), relation=relation) for (relation, _), link in links],
    )
    if live and call.caller.surface != "dashboard":  # browsing must not count as using the memory
        store.part(Marks).record_use([memory_id], call.now)
    return detail


def _whole_text(memory: Memory) -> str:
    if not isinstance(memory, Episode) or memory.form != "turn":
        return memory.text
    tools = "".join(f"\n  {tool.name} {tool.target}{'' if tool.ok else ' (failed)'}" for tool in memory.tools)
    parts = {"Prompt": memory.prompt, "Attached": memory.attached, "Tools": tools, "Reply": memory.reply}
    return "\n\n".join(f"{label}: {text}" for label, text in parts.items() if text)


def _fields(call: Call, memory: Memory) -> dict[str, str]:
    if isinstance(memory, Note):
        importance = f"{memory.importance:g}"
        about = {"Name": memory.name, "Author": memory.author, "Tags": ", ".join(memory.tags), "Importance": importance}
        return about | _lesson_fields(memory)
    code = {"Branch": memory.branch, "Commit": memory.commit[:12], "Files": ", ".join(memory.files)}
    if isinstance(memory, Episode):
        return {"Outcome": memory.outcome, "Session": memory.session_id, "Model": memory.model, **code}
    return {
        "Subject": memory.subject,
        "Attribute": memory.attribute,
        "Value": memory.value * memory.has_slot,
        **_lesson_fields(memory),
        "Basis": memory.basis,
        "File": memory.team.path if memory.team else "",
        "Came up again": f"in {plural(memory.recurrence, 'session')}" * bool(memory.recurrence),
        "Retired": memory.retired,
        "Entities": ", ".join(entities_of(memory).values()),
        "Confidence": f"{memory.confidence:.2f}",
        "Held until": "" if memory.until is None else iso_time(memory.until, call.zone),
        **code,
        "Possibly stale": memory.stale,
    }


def _lesson_fields(lesson: Lesson) -> dict[str, str]:
    cues = {f"Cued by {sort}": ", ".join(cues) for sort, cues in lesson.cues}
    return {"Why": lesson.why, "Standing": "yes" * lesson.standing, **cues}


def _marks(call: Call, memory: Memory) -> dict[str, str]:
    marks = call.store.part(Marks)
    mark = marks.of(memory.id)
    ratings = {"useful": mark.useful, "unhelpful": mark.unhelpful, "incorrect": mark.incorrect}
    is_lasting = isinstance(memory, Note) or mark.pinned or marks.is_permanent(memory)
    return {
        "Weight": "permanent" if is_lasting else f"{marks.weight(memory, call.now):.2f}",
        "Days used": str(mark.uses or ""),
        "Feedback": ", ".join(f"{count} {rating}" for rating, count in ratings.items() if count),
    }


def _related(call: Call, memory: Memory) -> list[tuple[str, Memory]]:
    reader = call.memories
    if isinstance(memory, Note):
        return [("links to", other) for other in reader.get_many(memory.links).values()]
    if isinstance(memory, Episode):
        earlier = reader.get_many([memory.previous_id or ""]).values()
        taught = reader.taught_by(memory.id)
        return [*(("follows", other) for other in earlier), *(("taught", fact) for fact in taught)]
    related: dict[str, tuple[str, Memory]] = {
        source.id: ("source", source) for source in reader.get_many(memory.episode_ids).values()
    }
    with suppress(GraphUnavailableError):  # the memory itself is still shown, and status tells of the graph
        for key, name in entities_of(memory).items():
            for other in reader.show_all(call.store.part(Graph).facts_about(memory.owner, key, _FACTS_PER_ENTITY)):
                if other.id != memory.id:
                    related.setdefault(other.id, (f"shares {name}", other))
    return list(related.values())

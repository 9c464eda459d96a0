"""Any kind of memory."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter

from .episode import Episode
from .fact import Fact
from .note import Note

Memory = Episode | Fact | Note
MemoryT = TypeVar("MemoryT", bound=Memory)

_ADAPTER: TypeAdapter[Memory] = TypeAdapter(Annotated[Memory, Field(discriminator="kind")])


def memory_from_json(data: str | bytes) -> Memory:
    return _ADAPTER.validate_json(data)


def with_texts(memory: MemoryT, change: Callable[[str], str]) -> MemoryT:
    """With `change` applied to each text that someone may have said; the same object if none changes."""

    def changed(record: Any, *names: str, **nested: object) -> Any:
        texts = {name: getattr(record, name) for name in names}
        update = {name: change(t) if isinstance(t, str) else tuple(map(change, t)) for name, t in texts.items() if t}
        update |= nested
        is_same = all(getattr(record, name) == value for name, value in update.items())
        return record if is_same else record.model_copy(update=update)

    if isinstance(memory, Episode):
        tools = tuple(changed(tool, "target", "output", "error") for tool in memory.tools)
        said = ("prompt", "attached", "reply", "goal", "next_step")
        return changed(memory, *said, "branch", "files", "changed", tools=tools)
    cues = memory.cues.mapped(change)
    if isinstance(memory, Note):
        labels = ("source", "tags", "links", "category")
        return changed(memory, "text", "why", "description", "properties", *labels, cues=cues)
    evidence = tuple(changed(one, "quote") for one in memory.evidence)
    own = ("text", "why", "subject", "attribute", "value", "entities", "stale", "runs", "retired")
    return changed(memory, *own, cues=cues, evidence=evidence)


def full_text(memory: Memory) -> str:
    """Its text, and for a note also what its front matter says."""
    return memory.full_text if isinstance(memory, Note) else memory.text


def all_text(memory: Memory) -> str:
    """Every text that `with_texts` visits, one per line."""
    texts: list[str] = []
    with_texts(memory, lambda text: texts.append(text) or text)
    return "\n".join(texts)

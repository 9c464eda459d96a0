"""Any kind of memory."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from .episode import Episode
from .fact import Fact
from .note import Note

Memory = Episode | Fact | Note

_ADAPTER: TypeAdapter[Memory] = TypeAdapter(Annotated[Memory, Field(discriminator="kind")])


def memory_from_json(data: str | bytes) -> Memory:
    return _ADAPTER.validate_json(data)

"""Files that say a memory was forgotten, so that no machine brings it back. They hold no text of it."""

import re
from dataclasses import dataclass

from ...core.records.base import MemoryKind
from .front_matter import write_time

FOLDER = "forgotten"
_PATH = re.compile(rf"{FOLDER}/([\w-]{{4,64}})\.(note|fact|episode)")
_KINDS: dict[str, MemoryKind] = {"note": "note", "fact": "fact", "episode": "episode"}


@dataclass(frozen=True)
class Tombstone:
    id: str
    kind: MemoryKind

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.id}.{self.kind}"


def tombstone_at(path: str) -> Tombstone | None:
    match = _PATH.fullmatch(path)
    return Tombstone(match[1], _KINDS[match[2]]) if match else None


def tombstone_content(at: float, *, erased: bool) -> bytes:
    return f"{'erased' if erased else 'forgotten'} {write_time(at)}\n".encode()


def says_erased(content: bytes) -> bool:
    return content.startswith(b"erased")

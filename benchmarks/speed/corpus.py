"""Made-up turns of 1 to 4 KB, put together from the prose and code of Python's own library."""

import ast
import json
import lzma
import random
import sysconfig
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pi_lore.core.records.base import hash_id
from pi_lore.core.records.episode import Episode, ToolUse
from pi_lore.core.records.fact import Evidence, Fact

_PARAGRAPHS = 1500
_TURNS_PER_SESSION = 10
_SECONDS_PER_TURN = 600
_FIRST_TURN_AT = 1_700_000_000


@dataclass(frozen=True)
class Paragraph:
    text: str
    name: str
    path: str


class Corpus:
    def __init__(self) -> None:
        self.paragraphs = _paragraphs()

    def parts(self, number: int, most: int = 6) -> list[int]:
        """Which paragraphs make up a turn: its prompt's, then its reply's, which are mostly about the same module."""
        chance = random.Random(number)
        first = chance.randrange(len(self.paragraphs))
        near = [(first + chance.randint(-40, 40)) % len(self.paragraphs) for _ in range(chance.randint(2, most))]
        return [first, *near]

    def episode(self, number: int, owner: str, most: int = 6) -> Episode:
        asked, *said = (self.paragraphs[part] for part in self.parts(number, most))
        return Episode(
            id=hash_id("episode", str(number)),
            owner=owner,
            at=_FIRST_TURN_AT + number * _SECONDS_PER_TURN,
            session_id=hash_id("session", str(number // _TURNS_PER_SESSION)),
            prompt=f"Look at {asked.name} for ticket T{number}. {asked.text[:400]}",
            reply="\n\n".join(paragraph.text for paragraph in said),
            tools=(ToolUse(name="read", target=asked.path), ToolUse(name="bash", target=f"pytest -k {asked.name}")),
            files=(asked.path,),
        )

    def fact(self, number: int, owner: str) -> Fact:
        episode, about = self.episode(number, owner), self.paragraphs[self.parts(number)[0]]
        quote = episode.prompt[:120]
        return Fact(
            id=hash_id("fact", str(number)),
            owner=owner,
            at=episode.at,
            category="decision",
            text=f"{about.name} in {about.path} keeps limit {number}: {about.text[:80]}",
            subject=about.name,
            attribute=f"limit {number}",
            value=str(number),
            entities=(about.name, about.path),
            evidence=(Evidence(quote=quote, speaker="user", at=episode.at, episode_id=episode.id),),
        )

    def prompts(self, data: Path | None) -> list[str]:
        """Questions about what is stored, and as many prompts from a real session if the data folder has one."""
        chosen = random.Random(0).sample(self.paragraphs, 100)
        asked = [f"What did we decide about {p.name}? {p.text[: 30 + 3 * n]}" for n, p in enumerate(chosen)]
        prompts = asked + typed_prompts(data)[:100]
        random.Random(0).shuffle(prompts)
        return prompts


def session_entries(episodes: list[Episode], cwd: Path) -> list[dict[str, Any]]:
    """As Pi writes them, header first."""
    start = datetime.fromtimestamp(episodes[0].at, UTC).isoformat()
    entries: list[dict[str, Any]] = [
        {"type": "session", "version": 3, "id": episodes[0].session_id, "timestamp": start, "cwd": str(cwd)}
    ]
    for episode in episodes:
        for role, text in (("user", episode.prompt), ("assistant", episode.reply)):
            content = [{"type": "text", "text": text}]
            message = {"role": role, "content": content, "timestamp": int(episode.at * 1000), "stopReason": "stop"}
            place = {"id": uuid.uuid4().hex[:8], "parentId": entries[-1]["id"] if len(entries) > 1 else None}
            at = datetime.fromtimestamp(episode.at, UTC).isoformat()
            entries.append({"type": "message", **place, "timestamp": at, "message": message})
    return entries


def _paragraphs() -> list[Paragraph]:
    library = Path(sysconfig.get_path("stdlib"))
    found: list[Paragraph] = []
    for path in sorted([*library.glob("*.py"), *library.glob("[a-hm-ru-z]*/*.py")]):
        source = path.read_text("utf-8", errors="replace")
        lines = source.split("\n")
        for node in ast.walk(ast.parse(source)):
            if (
                isinstance(node, ast.FunctionDef)
                and len(prose := " ".join((ast.get_docstring(node) or "").split())) > 100
            ):
                code = "\n".join(line.strip() for line in lines[node.body[0].end_lineno or 0 : node.end_lineno])
                if len(text := f"{prose}\n{code}"[:600]) > 350:
                    found.append(Paragraph(text, node.name, f"src/{path.relative_to(library)}"))
    return found[:_PARAGRAPHS]


def typed_prompts(data: Path | None) -> list[str]:
    path = data / "pi-session-v1.jsonl.xz" if data else None
    lines = lzma.decompress(path.read_bytes()).split(b"\n") if path and path.exists() else []
    messages: list[dict[str, Any]] = [json.loads(line).get("message", {}) for line in lines if line]
    contents = [message["content"] for message in messages if message.get("role") == "user"]
    texts = (c if isinstance(c, str) else " ".join(block.get("text", "") for block in c) for c in contents)
    return list(dict.fromkeys(text for text in texts if text.strip()))

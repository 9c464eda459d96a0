"""What is particular to Codex's hook events."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ...core.api.bridge import HostEvent, HostReply, ToolStep
from ...core.hosts import CODEX
from ...memory.call import Call
from ...memory.transcripts.lines import json_lines
from ...memory.transcripts.steps import Json, as_name, as_object, as_text, blocks_of, json_in, text_of
from ..inject import instruction_files
from .events import Dialect, answer, tail_of


def hook(call: Call, request: HostEvent) -> HostReply:
    return answer(Dialect(CODEX, _instructions, _step, _blocks_in_view), call, request)


def _instructions(call: Call) -> list[str]:
    return instruction_files(call, ("AGENTS.override.md", "AGENTS.md"))


def _step(event: Json) -> ToolStep:
    """Codex sends no event for a patch that failed."""
    name, arguments = as_name(event.get("tool_name")), as_object(event.get("tool_input"))
    if name == "apply_patch":
        return ToolStep(name=name, arguments={"input": as_text(arguments.get("command"))}, ok=True)
    return ToolStep(name=name, arguments=arguments, output=text_of(event.get("tool_response")), ok=_worked(event))


def _worked(event: Json) -> bool | None:
    """The event has a command's output without its exit code, which only the rollout has."""
    call_id = as_text(event.get("tool_use_id"))
    lines = tail_of(Path(as_name(event.get("transcript_path")))).split(b"\n") if call_id else []
    for line in (line for line in reversed(lines) if json.dumps(call_id).encode() in line):
        record = as_object(as_object(json_in(line.decode(errors="replace"))).get("payload"))
        if isinstance(code := as_object(record.get("item") or record).get("exit_code"), int):
            return code == 0
    return None


def _blocks_in_view(path: Path) -> list[str]:
    found: list[str] = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        for _, entry in json_lines(file, Counter()):
            if entry.get("type") == "compacted":
                found.clear()
            elif (message := as_object(entry.get("payload"))).get("role") == "developer":
                found += (as_text(block.get("text")) for block in blocks_of(message.get("content")))
    return found

"""What is particular to Claude Code's hook events."""

from ...core.api.bridge import HostEvent, HostReply, ToolStep
from ...core.hosts import CLAUDE_CODE
from ...memory.call import Call
from ...memory.transcripts.claude_code import blocks_in_view
from ...memory.transcripts.steps import Json, as_name, as_object, as_text, text_of
from ..inject import instruction_files
from .events import Dialect, answer


def hook(call: Call, request: HostEvent) -> HostReply:
    return answer(Dialect(CLAUDE_CODE, _instructions, _step, blocks_in_view), call, request)


def _instructions(call: Call) -> list[str]:
    names = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    return [path for name in names for path in instruction_files(call, (name,))]


def _step(event: Json) -> ToolStep:
    response = event.get("tool_response")
    said = as_object(response)
    printed = (said.get("stdout"), said.get("stderr"), as_object(said.get("file")).get("content"), event.get("error"))
    return ToolStep(
        name=as_name(event.get("tool_name")),
        arguments=as_object(event.get("tool_input")),
        output="\n".join(filter(None, map(as_text, printed))) or text_of(response),
        ok=event.get("hook_event_name") == "PostToolUse",
    )

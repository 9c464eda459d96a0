"""A conversation as plain steps, read from Pi's messages, from chat JSON or from labelled text."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, cast

from ...core.api.bridge import BLOCK_MESSAGE, SessionEntry
from ...memory.transcripts.steps import Json, ToolCall, as_object, blocks_of, json_in, text_of
from ...memory.transcripts.tools import operands_of

SPEAKER = re.compile(
    r"(?im)^(?:#{1,4} (user|human|assistant|ai)[ \t]*:?[ \t]*$"
    r"|(?:\*\*|\[)?(user|human|assistant|ai|agent|system|tool(?: result)?)(?:\*\*:|\]:?|:\*\*|:))"
)
_ATTACHED = re.compile(r"(?s)<(file|skill|MemoryContext|system-reminder)\b[^>\n]*>.*?(?:</\1>|\Z)")


class DialogueStep(NamedTuple):
    role: Literal["user", "assistant", "tool", "summary"]
    text: str
    tool: str = ""
    target: str = ""
    """A tool's path or command."""
    failed: bool = False


def steps_of_messages(messages: Sequence[SessionEntry]) -> Iterator[DialogueStep]:
    """Takes bare messages, or the session entries that hold them."""
    calls: dict[str, list[tuple[str, str]]] = {}
    for entry in messages:
        message = as_object(entry.get("message")) or entry
        role, text = message.get("role"), text_of(message.get("content"))
        if message.get("customType") == BLOCK_MESSAGE or message.get("excludeFromContext"):
            continue
        if role == "user" and (typed := _ATTACHED.sub("", text).strip()):
            yield DialogueStep("user", typed)
        elif role == "assistant" and text.strip():
            yield DialogueStep("assistant", text)
        elif role in ("toolResult", "tool"):
            for tool, target in calls.get(str(message.get("toolCallId")), [(str(message.get("toolName", "")), "")]):
                yield DialogueStep("tool", text, tool, target, bool(message.get("isError")))
        elif role == "bashExecution":
            output, command = str(message.get("output", "")), str(message.get("command", ""))
            yield DialogueStep("tool", output, "bash", command, bool(message.get("exitCode")))
        elif role in ("compactionSummary", "branchSummary"):
            yield DialogueStep("summary", str(message.get("summary", "")))
        for block in blocks_of(message.get("content")):
            if block.get("type") in ("toolCall", "tool_use"):
                calls[str(block.get("id"))] = _actions(block)
            elif block.get("type") == "tool_result":
                output = text_of(block.get("content"))
                for tool, target in calls.get(str(block.get("tool_use_id")), [("", "")]):
                    yield DialogueStep("tool", output, tool, target, bool(block.get("is_error")))


def _actions(block: Json) -> list[tuple[str, str]]:
    """A call's tool and target. Any host's shell counts as `bash`, and a patch as an `edit` of each of its files."""
    call = ToolCall("", str(block.get("name", "")).lower(), as_object(block.get("arguments") or block.get("input")))
    path, patched, command = operands_of(call)
    return [("edit", each) for each in patched] or [("bash", command) if command else (call.name, path)]


def messages_in(text: str) -> list[SessionEntry]:
    """The messages of a JSON array or of JSON lines; none if the text is something else."""
    if not text.lstrip().startswith(("[", "{")):
        return []
    whole = json_in(text)
    listed = as_object(whole).get("messages", whole)
    values = cast("list[object]", listed) if isinstance(listed, list) else map(json_in, text.split("\n"))
    entries = [as_object(value) for value in values]
    has_roles = any((as_object(entry.get("message")) or entry).get("role") == "user" for entry in entries)
    return entries if has_roles else []


def steps_of_text(text: str) -> list[DialogueStep]:
    if messages := messages_in(text):
        return list(steps_of_messages(messages))
    labels = list(SPEAKER.finditer(text))
    if not labels:
        return [DialogueStep("user", paragraph) for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]
    steps: list[DialogueStep] = []
    for label, end in zip(labels, [*(label.start() for label in labels[1:]), len(text)], strict=True):
        speaker, said = (label[1] or label[2]).lower(), text[label.end() : end].strip()
        if speaker.startswith("tool"):
            steps.append(DialogueStep("tool", said))
        elif speaker != "system" and said:
            steps.append(DialogueStep("user" if speaker in ("user", "human") else "assistant", said))
    return steps

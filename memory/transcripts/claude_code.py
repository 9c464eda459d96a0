"""Claude Code's transcripts, where much that has the role "user" was written by the program."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .lines import json_lines
from .steps import (
    Json,
    Parser,
    Step,
    ToolCall,
    Transcript,
    answers_text,
    as_list,
    as_name,
    as_object,
    as_text,
    block_step,
    blocks_of,
    episode_id,
    is_envelope,
    milliseconds,
    text_of,
)

_REMINDER = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)>.*?(?:</\1>|\Z)", re.DOTALL)
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-|\Z)", re.DOTALL)
# Release 0.1.0 hashed this pattern's matches for a command's id.
_FORMER_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_DECLINED = re.compile(r"The user doesn't want to proceed with this tool use\.[^\n]{0,300}the user said:\n")
_DIRECTIVE = re.compile(r"\s*<fork-boilerplate>.*?</fork-boilerplate>\s*(?:Your directive:)?(.*)", re.DOTALL)
_DIALOG = "AskUserQuestion"
_NOTE_TO_THE_MODEL = "\n\nNote: The user's next message"
_TOLD_ANSWER = re.compile(r'"(.*?)"(?:, "|\. | user notes| selected|\.?$)', re.DOTALL)
# "sdk" is `claude -p` and the editors' extensions.
_MARKS_OF_A_PERSON = {"turnOrigin": ("human", "sdk"), "promptSource": ("typed", "queued", "suggestion_accepted", "sdk")}
_MARKS_OF_THE_PROGRAM = ("sourceToolUseID", "scheduledTaskId", "isVisibleInTranscriptOnly")
_NOT_SPEECH = (
    "<task-notification>",
    "<local-command-",
    "<bash-",
    "<user-prompt-submit-hook>",
    "<teammate-message",
    "<cross-session-message",
)


def recognises(entry: Json) -> bool:
    return "sessionId" in entry and ("uuid" in entry or "message" in entry)


class ClaudeCodeParser(Parser):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._queue, self._tree = _Queue(), _PromptTree()
        self._calls: dict[str, ToolCall] = {}
        self._is_before_directive = transcript.is_forked_agent

    def take(self, entry: Json) -> None:
        transcript, is_subagent = self.transcript, self.transcript.is_side_session
        if self._is_before_directive:  # those entries are copies of the parent's
            if not (directive := _DIRECTIVE.match(text_of(as_object(entry.get("message")).get("content")))):
                return
            entry, self._is_before_directive = entry | {"message": {"content": directive[1]}}, False
        if bool(entry.get("isSidechain")) != is_subagent or not self._tree.enter(entry) or entry.get("isMeta"):
            return
        if is_subagent and not transcript.session_id:
            transcript.session_id = as_name(entry.get("agentId"))
            transcript.started_by = as_name(entry.get("sessionId"))
        transcript.session_id = transcript.session_id or as_name(entry.get("sessionId"))
        transcript.cwd = transcript.cwd or as_name(entry.get("cwd"))
        transcript.branch = transcript.branch or as_name(entry.get("gitBranch"))
        for step in (*self._queue.delivered_by(entry), *_steps(entry, self._calls)):
            step.id, step.written = as_name(entry.get("uuid")), milliseconds(entry.get("timestamp"))
            step.origin = "subagent" if is_subagent else step.origin
            transcript.append(step)
            for call in step.calls:  # only a dialog's result needs the arguments, and others' can be whole files
                self._calls[call.id] = call if call.name == _DIALOG else ToolCall(call.id, call.name, {})
            if step.kind == "summary":
                _empty_in_a_fork(step, transcript)
            if step.kind in ("user", "extension") and not step.is_steering:
                self._queue.clear()
                self._tree.attach(step)


def _empty_in_a_fork(summary: Step, transcript: Transcript) -> None:
    if not any(step.kind in ("user", "assistant") for step in transcript.steps):
        transcript.first_summary = transcript.first_summary or summary
    if transcript.first_summary or transcript.is_forked_agent:
        transcript.leave_out_summary(episode_id(summary.text, summary.said))
        summary.text = ""


class _PromptTree:
    """Which prompt each entry follows. After a rewind, the next prompt hangs from an earlier entry than the last.

    Within a turn the order of the file is kept, because parallel calls and hooks branch the entries too.
    """

    def __init__(self) -> None:
        self._prompt_of: dict[str, Step | None] = {}
        self._ends: dict[Step | None, Step | None] = {}
        self._latest: Step | None = None
        self._followed: Step | None = None
        self._is_linked = False

    def enter(self, entry: Json) -> bool:
        """False for an entry that was read already."""
        own, parent = as_text(entry.get("uuid")), as_text(entry.get("parentUuid"))
        if own in self._prompt_of:
            return False
        self._is_linked |= parent in self._prompt_of
        # Compaction and hooks start new chains too, and leave the history as it was.
        is_prompt = entry.get("type") == "user" and not (entry.get("isCompactSummary") or entry.get("isMeta"))
        is_root = self._is_linked and is_prompt and entry.get("parentUuid", "") is None
        self._followed = None if is_root else self._prompt_of.get(parent, self._latest)
        if own:
            self._prompt_of[own] = self._followed
        return True

    def attach(self, prompt: Step) -> None:
        self._ends[self._latest] = prompt.parent
        prompt.parent = self._ends.get(self._followed, prompt.parent)
        self._latest = self._followed = prompt
        if prompt.id:
            self._prompt_of[prompt.id] = prompt


class _Queue:
    """What was typed while the agent worked.

    A message that is delivered within the turn never becomes a "user" entry. It is removed from the queue, and newer
    versions also record it as an attachment, before or after that.
    """

    def __init__(self) -> None:
        self._waiting: list[str] = []
        self._removed: list[str] = []

    def clear(self) -> None:
        self._waiting.clear()
        self._removed.clear()

    def delivered_by(self, entry: Json) -> list[Step]:
        text = ""
        if entry.get("type") == "queue-operation":
            text = self._apply(as_text(entry.get("operation")), text_of(entry.get("content")).strip())
        elif (attachment := as_object(entry.get("attachment"))).get("type") == "queued_command":
            text = self._attach(attachment)
        return [Step("user", text, is_steering=True)] if text else []

    def _apply(self, operation: str, text: str) -> str:
        if operation == "enqueue" and _is_speech(text):
            self._waiting.append(text)
        elif operation == "popAll":  # back into the editor
            self._waiting.clear()
        elif operation == "remove" and self._waiting and (not text or text in self._waiting):
            self._removed.append(self._waiting.pop(self._waiting.index(text) if text else 0))
            return self._removed[-1]
        return ""

    def _attach(self, attachment: Json) -> str:
        text = text_of(attachment.get("prompt")).strip()
        if text in self._removed:
            self._removed.remove(text)
            return ""
        if text in self._waiting:
            self._waiting.remove(text)
        is_human = as_object(attachment.get("origin")).get("kind", "human") == "human" and not attachment.get("isMeta")
        return text if is_human and attachment.get("commandMode", "prompt") == "prompt" and _is_speech(text) else ""


def _is_speech(text: str) -> bool:
    return bool(text) and not text.startswith(_NOT_SPEECH)


def _steps(entry: Json, calls: dict[str, ToolCall]) -> Iterator[Step]:
    message = as_object(entry.get("message"))
    blocks = blocks_of(message.get("content"))
    yield from map(block_step, _added_by_hooks(entry))
    if entry.get("type") == "assistant":
        yield _assistant(entry, message, blocks)
    elif entry.get("type") == "custom-title":
        yield Step("name", as_text(entry.get("customTitle")))
    elif entry.get("type") == "user":
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            yield from _result(entry, block, calls.get(as_text(block.get("tool_use_id"))))
        if text := _REMINDER.sub("", text_of(blocks)).strip():
            yield from _said(entry, text, results)


def _result(entry: Json, block: Json, call: ToolCall | None) -> Iterator[Step]:
    """A tool result's step, and anything that the user said in it: dialog answers, or a reason for declining."""
    output, words = _REMINDER.sub("", text_of(block.get("content"))), ""
    if call and call.name == _DIALOG and not block.get("is_error"):
        output, words = "", answers_text(_answers(call, as_object(entry.get("toolUseResult")), output))
    elif call and block.get("is_error") and not call.name.startswith("mcp__") and (declined := _DECLINED.match(output)):
        output, words = declined[0], output[declined.end() :].partition(_NOTE_TO_THE_MODEL)[0].strip()
    yield Step("result", output, call_id=as_text(block.get("tool_use_id")), ok=not block.get("is_error"))
    if words and call and call.name == _DIALOG and block.get("is_error"):
        yield Step("user", words, origin="extension", is_steering=True)  # the dialog's own text, with its questions
    elif words:
        yield Step("user", words, is_steering=True)


def _answers(call: ToolCall, result: Json, output: str) -> Iterator[tuple[str, str]]:
    """A dialog's questions and answers. Older versions record the answers only in the text sent to the model."""
    given = as_object(result.get("answers"))
    asked = [as_text(as_object(each).get("question")) for each in as_list(call.arguments.get("questions"))]
    for question in given or asked:
        answer = given.get(question)
        if not given and (told := _TOLD_ANSWER.match(output.partition(f'"{question}"=')[2])):
            answer = told[1]
        notes = as_text(as_object(as_object(result.get("annotations")).get(question)).get("notes"))
        yield question, f"{as_text(answer) or ', '.join(map(as_text, as_list(answer)))}\n{notes}"


def _assistant(entry: Json, message: Json, blocks: list[Json]) -> Step:
    if entry.get("isApiErrorMessage"):
        return Step("assistant", stop="failed")
    if message.get("model") == "<synthetic>":
        return Step("other")
    calls = tuple(
        ToolCall(as_text(block.get("id")), as_name(block.get("name")), as_object(block.get("input")))
        for block in blocks
        if block.get("type") == "tool_use"
    )
    text = text_of(blocks)
    stop = "finished" if text.strip() and not calls else ""
    return Step("assistant", text, calls=calls, stop=stop, provider="anthropic", model=as_name(message.get("model")))


def _said(entry: Json, text: str, results: list[Json]) -> Iterator[Step]:
    if entry.get("isCompactSummary") or text.startswith("This session is being continued from a previous"):
        yield Step("summary", text)
    elif text.startswith("[Request interrupted by user"):
        yield Step("assistant", stop="interrupted")
    elif text.startswith(("<command-name>", "<command-message>")):
        # Kept only if the model answers it: most commands, such as /clear, never reach the model.
        origin = "extension" if _is_machines(entry, "") else "user"
        former_id = episode_id(" ".join(_FORMER_COMMAND.findall(text)).strip(), milliseconds(entry.get("timestamp")))
        yield Step("extension", " ".join(_COMMAND.findall(text)).strip(), origin=origin, former_id=former_id)
    elif _is_speech(text):
        step = Step("user", text, former_id=episode_id(text, milliseconds(entry.get("timestamp"))))
        if any(part.get("type") == "tool_reference" for each in results for part in blocks_of(each.get("content"))):
            step.kind = "other"
        elif results:
            step.is_steering = True
            step.origin = "user" if as_object(entry.get("origin")).get("kind") == "human" else "extension"
        elif entry.get("planContent") or text.startswith("Implement the following plan:\n"):
            step.origin = "extension"
        elif _is_machines(entry, text):
            step.kind = step.origin = "extension"
        yield step


def _is_machines(entry: Json, text: str) -> bool:
    """Whether the program wrote the message. Newer versions record its origin; older ones are judged by its form."""
    if origin := entry.get("origin"):
        return as_object(origin).get("kind", origin) != "human"
    if any(entry.get(mark) not in (None, *by_hand) for mark, by_hand in _MARKS_OF_A_PERSON.items()):
        return True
    is_marked = entry.get("rowSource") == "harness" or any(entry.get(mark) for mark in _MARKS_OF_THE_PROGRAM)
    return is_marked or is_envelope(text)


def _added_by_hooks(entry: Json) -> list[str]:
    attachment = as_object(entry.get("attachment"))
    if attachment.get("type") != "hook_additional_context":
        return []
    return [as_text(text) for text in as_list(attachment.get("content")) or [attachment.get("content")]]


def blocks_in_view(path: Path) -> list[str]:
    """The text that hooks have added to a session since its last compaction."""
    found: list[str] = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        for _, entry in json_lines(file, Counter()):
            if entry.get("isCompactSummary"):
                found.clear()
            found += _added_by_hooks(entry)
    return found

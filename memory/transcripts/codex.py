"""Codex's rollouts. A message is recorded as an item for the model and again as an event for the screen.

Only what was typed has the event, and newer versions also label each part of an item with where it came from.
"""

import re
from collections.abc import Collection

from .codex_tools import Tools
from .echoes import withheld_in
from .steps import (
    Json,
    Parser,
    PromptOrigin,
    Step,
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
    json_in,
    milliseconds,
    text_of,
)

# Release 0.1.0 made episode ids from the text that these two patterns leave, so they must not change.
_SUPPLIED_CONTEXT = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?(?:environment_context|user_instructions|turn_aborted|user_shell_command"
    r"|user_action|subagent_notification|skill|image|INSTRUCTIONS)\b)"
)
_EDITOR_REQUEST = "## My request for Codex:"
# Codex's own clients send these as if they had been typed.
_SENT_FOR_THE_USER = ("PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below", "<heartbeat>")
_ANSWERS = re.compile(r"<send_user_message_question_reply>(.*)</send_user_message_question_reply>", re.DOTALL)
_HOUSEKEEPING = ("guardian", "guardian_review", "compact", "memory_consolidation")
_STARTED_BY_THE_USER = ("", "user", "cli", "vscode", "exec")
_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_COPYING_GAP_MS = 500


def recognises(entry: Json) -> bool:
    return entry.get("type") in ("session_meta", "response_item", "event_msg", "turn_context") and "payload" in entry


class CodexParser(Parser):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._tools = Tools(transcript)
        self._provider = self._model = ""
        self._origin: PromptOrigin = "user"
        self._is_housekeeping = False
        self._is_copying = False
        """True while reading the parent's history that a fork starts with."""
        self._written = 0
        self._is_in_task = self._task_has_begun = False
        self._prompts: list[Step] = []
        """The first message of each turn that has not been rolled back."""
        self._last_said: Step | None = None
        self._unconfirmed: set[Step] = set()
        """Unlabelled items that no event has repeated. If this version writes such events, these were not typed."""
        self._has_typed_events = self._has_tasks = False
        self._task_starts: list[tuple[int, Step | None]] = []
        """For each task that has not been rewound, its line's ordinal and the step before it."""

    def take(self, entry: Json) -> None:
        record, payload = as_text(entry.get("type")), as_object(entry.get("payload"))
        written = milliseconds(entry.get("timestamp"))
        if record == "session_meta":
            self._read_header(payload, written)
        elif record == "turn_context":
            self._model = as_name(payload.get("model")) or self._model
        elif written:
            self._is_copying = self._is_copying and self._is_copy(payload, written)
            self._written = written
            former_id = _former_id(record, payload, written)
            if self._is_housekeeping or self._is_copying:
                self._leave_out(payload, former_id)
            elif not as_object(entry.get("metadata")).get("compaction_output"):
                self._read(record, payload, former_id)
            if payload.get("type") == "task_started" and isinstance(ordinal := entry.get("ordinal"), int):
                self._task_starts.append((ordinal, next(reversed(self.transcript.steps), None)))
        elif payload.get("type") in ("message", "user_message", "agent_message"):
            # An episode's id and date both come from the time.
            self.transcript.skipped["line has no valid time"] += 1

    def untyped(self) -> Collection[Step]:
        return self._unconfirmed if self._has_typed_events else ()

    def _read_header(self, header: Json, written: int) -> None:
        transcript = self.transcript
        if transcript.session_id:
            if as_name(header.get("id")) == transcript.session_id:
                self._rewind(as_object(header.get("history_base")).get("end_ordinal_exclusive"))
            elif not transcript.steps:  # a fork copies its parent's header too
                transcript.copied_from = transcript.copied_from or as_name(header.get("id"))
                self._is_copying = True
            return
        git = as_object(header.get("git"))
        transcript.session_id, transcript.cwd = as_name(header.get("id")), as_name(header.get("cwd"))
        transcript.started = milliseconds(header.get("timestamp"))
        transcript.branch, transcript.commit = as_name(git.get("branch")), as_name(git.get("commit_hash"))
        self._provider, self._written = as_name(header.get("model_provider")), written
        transcript.copied_from = as_name(header.get("forked_from_id"))
        # A base points into the parent's file, in place of a copy.
        self._is_copying = bool(transcript.copied_from) and not header.get("history_base")
        source, purpose = header.get("source") or "", header.get("thread_source") or ""
        agent = as_object(source).get("subagent")
        names = (purpose, agent, as_object(agent).get("other"))
        self._is_housekeeping = "internal" in as_object(source) or any(name in _HOUSEKEEPING for name in names)
        if agent or purpose == "subagent":
            self._origin, spawn = "subagent", as_object(as_object(agent).get("thread_spawn"))
            transcript.started_by = as_name(header.get("parent_thread_id") or spawn.get("parent_thread_id"))
        elif source not in _STARTED_BY_THE_USER or purpose not in _STARTED_BY_THE_USER:
            self._origin = "extension"
        transcript.is_side_session = self._is_housekeeping or self._origin == "subagent"

    def _is_copy(self, payload: Json, written: int) -> bool:
        """Copied lines bear the fork's time. A turn's id has its true start; in older versions only the pace tells."""
        if payload.get("type") == "task_started" and (start := _start_of(payload)):
            self._is_in_task = True
            return start < self.transcript.started
        return self._is_in_task or written - self._written < _COPYING_GAP_MS or not _opens_a_turn(payload)

    def _leave_out(self, payload: Json, former_id: str) -> None:
        if self._is_copying and _opens_a_turn(payload):
            self.transcript.hidden.update(withheld_in(text_of(payload.get("content") or payload.get("message"))))
        if former_id:
            (self.transcript.not_work if self._is_housekeeping else self.transcript.copies).append(former_id)
        why = "session is Codex's own, such as its review of approvals" if self._is_housekeeping else None
        self.transcript.skipped[why or "fork starts with a copy of its parent's turns"] = 1

    def _read(self, record: str, payload: Json, former_id: str) -> None:
        item = as_object(payload.get("item"))
        match record, payload.get("type"), payload.get("role"):
            case "event_msg", "user_message", _:
                self._typed(as_text(payload.get("message")), former_id)
            case "event_msg", "item_completed", _ if item.get("type") == "UserMessage":
                self._typed(text_of(item.get("content")), former_id)
            case "response_item", "message", "user" | "developer":
                self._sent(payload, former_id)
            case "response_item", "agent_message", _:  # from another agent
                origin = "subagent" if self._origin == "subagent" else "extension"
                self._add(Step("extension", text_of(payload.get("content")), origin=origin))
            case "event_msg", "agent_message", _:
                self._reply(as_text(payload.get("message")), payload)
            case "response_item", "message", "assistant":
                self._reply(text_of(payload.get("content")), payload)
            case "event_msg", "task_started", _:
                self._has_tasks, self._is_in_task, self._task_has_begun = True, True, False
            case "event_msg", "task_complete" | "turn_aborted" | "error", _:
                self._end(payload)
            case "event_msg", "thread_rolled_back", _:
                self._roll_back(payload.get("num_turns"))
            case "event_msg", "thread_name_updated", _:
                self._add(Step("name", as_text(payload.get("thread_name"))))
            case "compacted", _, _:
                self._summary(as_text(payload.get("message")), former_id)
            case "event_msg", _, _ if self._has_tasks and not self._is_in_task:
                pass  # such as the end of a command that outlived its turn
            case _:
                for step in self._tools.steps_of(record, payload):
                    step.origin = self._origin
                    self._add(step)
                    self._last_said = None

    def _add(self, step: Step) -> Step:
        step.written, step.provider, step.model = self._written, self._provider, self._model
        self._task_has_begun |= step.kind in ("user", "assistant")
        self.transcript.append(step)
        return step

    def _sent(self, message: Json, former_id: str) -> None:
        """A message for the model, of which the user may have typed all, some or nothing."""
        blocks = blocks_of(message.get("content"))
        kinds = _labels(message, len(blocks))
        typed, supplied = list[str](), list[str]()
        for text, kind in zip((text_of([block]) for block in blocks), kinds, strict=True):
            if kind.startswith("hooks.") or (not kind.startswith("user.") and text.startswith("<MemoryContext")):
                self._add(block_step(text))
            elif message.get("role") == "user" and text and not _SUPPLIED_CONTEXT.match(text):
                is_typed = kind.startswith("user.") or (kind in ("", "unknown") and not is_envelope(text))
                (typed if is_typed else supplied).append(text)
        if typed:
            step = self._prompt("\n".join(typed), former_id, as_name(message.get("id")))
            if step and not any(kind.startswith("user.") for kind in kinds):
                self._unconfirmed.add(step)
        elif supplied and _ANSWERS.fullmatch(supplied[0].strip()):
            self._prompt(supplied[0], former_id)
        elif supplied:
            self._add(Step("extension", "\n".join(supplied).strip(), origin="extension", former_id=former_id))

    def _typed(self, text: str, former_id: str) -> None:
        self._has_typed_events = True
        if _SUPPLIED_CONTEXT.match(text):
            return
        last = self._last_said
        words = "".join(_request_in(text).split())
        if last in self._unconfirmed and last and words in "".join(last.text.split()):
            self._unconfirmed.remove(last)
            if words != "".join(last.text.split()):  # the item held more than was typed
                last.text = _request_in(text)
            self._add(Step("other", former_id=former_id))
        elif not self._was_supplied(text):
            self._prompt(text, former_id)

    def _was_supplied(self, text: str) -> bool:
        """Whether the previous item has the same words and is labelled as not the user's."""
        last = next((step for step in reversed(self.transcript.steps) if step.kind != "block"), None)
        return last is not None and last.kind == "extension" and last.text.split() == text.split()

    def _prompt(self, message: str, former_id: str, entry_id: str = "") -> Step | None:
        """Add a prompt. None if it was already added, since each is recorded as both an item and an event."""
        text, origin, last = _request_in(message), self._origin, self._last_said
        if answers := _ANSWERS.fullmatch(text):
            rows = [as_object(row) for row in as_list(json_in(answers[1]))]
            text = answers_text((as_text(row.get("question")), as_text(row.get("answer"))) for row in rows)
        elif origin == "user" and (is_envelope(text) or text.startswith(_SENT_FOR_THE_USER)):
            origin = "extension"
        if not text or (last and last.kind == "user" and last.text.split() == text.split()):
            self._task_has_begun |= bool(text)
            self._add(Step("other", former_id=former_id))
            return None
        is_steering = self._is_in_task and self._task_has_begun and self._has_own_prompt()
        step = Step("user", text, entry_id, origin=origin, is_steering=is_steering, former_id=former_id)
        self._last_said = self._add(step)
        if not is_steering:
            self._prompts.append(step)
        return step

    def _has_own_prompt(self) -> bool:
        """False while the task's only message is one that nobody typed."""
        last = self._last_said
        return not (last and last in self._unconfirmed and self.transcript.steps[-1] is last and not last.is_steering)

    def _reply(self, text: str, message: Json) -> None:
        last = self._last_said
        if not (last and last.kind == "assistant" and last.text.strip() == text.strip()):
            stop = "" if message.get("phase") == "commentary" else "finished"
            self._last_said = self._add(Step("assistant", text, stop=stop))

    def _end(self, event: Json) -> None:
        for step in self._tools.end_turn():
            self._add(step)
        if event.get("type") == "task_complete" and not event.get("error"):
            if self._task_has_begun:
                self._add(Step("assistant", stop="finished"))
        elif self._task_has_begun or not self._is_in_task:
            self._add(Step("assistant", stop="interrupted" if event.get("type") == "turn_aborted" else "failed"))
        self._is_in_task = self._is_in_task and event.get("type") == "error"  # the task may yet recover
        self._task_has_begun, self._last_said = False, None

    def _roll_back(self, count: object) -> None:
        prompts = [step for step in self._prompts if not (self._has_typed_events and step in self._unconfirmed)]
        if isinstance(count, int) and count > 0 and prompts:
            self._add(Step("other")).parent = prompts[-count:][0].parent
            self._prompts, self._last_said = prompts[:-count], None

    def _rewind(self, ordinal: object) -> None:
        """Apply a rewind. Newer versions start a new file and give the ordinal at which the old one is cut."""
        if isinstance(ordinal, int) and (undone := [step for start, step in self._task_starts if start >= ordinal]):
            self._add(Step("other")).parent = undone[0]
            del self._task_starts[-len(undone) :]

    def _summary(self, text: str, former_id: str) -> None:
        """Add a compaction summary. The model's answer just before it is the summary itself, so it is dropped."""
        last = self._last_said
        if last and last.kind == "assistant" and last.text.strip() and text.rstrip().endswith(last.text.strip()):
            last.kind, last.text = "other", ""
            self._task_has_begun = self._is_in_task and bool(last.parent and not last.parent.stop)
        if self.transcript.copied_from and text:
            self.transcript.leave_out_summary(former_id)
        self._add(Step("summary", "" if self.transcript.copied_from else text))


def _labels(message: Json, count: int) -> list[str]:
    """Where each part of a message came from, such as `user.text`; empty if this version does not say."""
    about = as_object(message.get("internal_chat_message_metadata_passthrough"))
    kinds, details = as_list(about.get("content_item_kinds")), as_list(about.get("content_item_metadata"))
    labels = [as_text(kind) for kind in kinds] if len(kinds) == count else [""] * count
    for number, detail in enumerate(details if len(details) == count else ()):
        author = as_text(as_object(as_object(detail).get("provenance")).get("type"))
        if author not in ("", "user") and not labels[number].startswith("hooks."):
            labels[number] = author
    return labels


def _request_in(message: str) -> str:
    return message.rpartition(_EDITOR_REQUEST)[2].strip()


def _opens_a_turn(payload: Json) -> bool:
    return payload.get("type") in ("task_started", "user_message") or payload.get("role") == "user"


def _start_of(task: Json) -> int:
    if clock := _UUID7.match(as_text(task.get("turn_id"))):
        return int(clock[1] + clock[2], 16)
    start = milliseconds(task.get("started_at"))
    return start and start + 999  # it is rounded down to a second


def _former_id(record: str, payload: Json, written: int) -> str:
    if record == "compacted":
        return episode_id(as_text(payload.get("message")), written)
    if payload.get("type") != "user_message" and payload.get("role") != "user":
        return ""
    blocks = blocks_of(payload.get("content") or payload.get("message"))
    text = _request_in(text_of([block for block in blocks if not _SUPPLIED_CONTEXT.match(as_text(block.get("text")))]))
    return episode_id(text, written) if text else ""

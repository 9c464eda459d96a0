"""What every transcript format is read into, and lenient access to the JSON that it is read from."""

import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, cast

from ...core.files import Stamp
from ...core.records.base import hash_id
from ...core.records.episode import ASKED
from ...core.text import well_formed

Json = dict[str, Any]
StepKind = Literal[
    "user",
    "assistant",
    "result",  # of a tool call
    "shell",  # a command that the user ran, with its output
    "extension",  # a message that starts a turn only if the model answers it
    "summary",
    "block",  # injected memory
    "input",  # says how the next user message came about
    "switch",
    "name",  # of the session
    "other",
    "unknown",
]
Stop = Literal["", "finished", "interrupted", "failed"]
PromptOrigin = Literal["user", "extension", "subagent"]

MEMORY_ID = re.compile(r"\b[0-9a-f]{8,32}\b")
_OPENING_TAG = re.compile(r"\s*<([a-z]+[_-][\w-]+)[ >]")
_NAME_CHARS = 4096
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_LATEST_MILLISECONDS = 32_503_680_000_000  # the year 3000
_SECONDS = (10**9, 4 * 10**9)  # 2001 to 2096, or as milliseconds, early 1970


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Json


@dataclass(slots=True, eq=False)
class Step:
    """One entry of a transcript. Its text is raw: nothing has been redacted yet."""

    kind: StepKind
    text: str = ""
    id: str = ""
    parent: "Step | None" = field(default=None, repr=False)
    offset: int = 0
    """Where its line starts in the file."""
    written: int = 0
    """When it was added to the transcript, in milliseconds."""
    said: int = 0
    """The message's own time. A message that waited in a queue was said before it was written."""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    ok: bool = True
    """For a result, that the tool succeeded; for a switch, that memory is on."""
    has_status: bool = True
    """False for a result of which the host did not say whether it succeeded."""
    nested: "tuple[tuple[ToolCall, Step | None], ...]" = ()
    """For the result of a script, the calls that it made, each with its own result if it ended."""
    stop: Stop = ""
    """How an assistant's message left the turn; empty while it goes on."""
    provider: str = ""
    model: str = ""
    origin: PromptOrigin = "user"
    memory_ids: tuple[str, ...] = ()
    is_steering: bool = False
    """The transcript says that it was delivered in the middle of a turn."""
    former_id: str = ""
    """The id of the episode that release 0.1.0 would have started at this step, even if wrongly."""

    def mark_untyped(self) -> None:
        self.kind, self.origin = "extension", "extension" if self.origin == "user" else self.origin


@dataclass
class Transcript:
    source: str
    session_id: str = ""
    cwd: str = ""
    started: int = 0
    parent_file: str = ""
    """The session that it was forked from, or started by."""
    parent_off: list[tuple[int, float]] = field(default_factory=list[tuple[int, float]])
    """For a sub-agent, the spans of time in which its parent had memory off."""
    branch: str = ""
    commit: str = ""
    hidden: dict[str, str] = field(default_factory=dict[str, str], repr=False)
    """The private words and secrets that later steps must not repeat, each with its placeholder."""
    is_side_session: bool = False
    """Whether the session belongs to a sub-agent or to the host's own housekeeping."""
    is_forked_agent: bool = False
    """Whether it is a Claude Code sub-agent that began with its parent's whole conversation."""
    not_work: list[str] = field(default_factory=list[str])
    """Former ids of what was left out as the host's own housekeeping, or as a fork's summary."""
    copies: list[str] = field(default_factory=list[str])
    """Former ids of the turns that were left out as a fork's copies, which bear new dates."""
    copied_from: str = ""
    """The session that Codex forked it from."""
    first_summary: Step | None = None
    """The summary that opens a Claude Code fork, in place of the turns that its parent had compacted."""
    started_by: str = ""
    """For a sub-agent of Claude Code or Codex, the session that gave it its task."""
    relatives: dict[Path, Stamp] = field(default_factory=dict[Path, Stamp])
    """The other files that were read for this transcript, with their stamps at that time."""
    steps: list[Step] = field(default_factory=list[Step])
    skipped: Counter[str] = field(default_factory=Counter[str])
    """How many lines were left out, by reason."""

    @property
    def is_fork(self) -> bool:
        return bool(self.parent_file)

    def inherits(self, step: Step) -> bool:
        """Whether a fork copied this step from the session in which it happened."""
        return self.is_fork and step.said < self.started

    def leave_out_summary(self, former_id: str) -> None:
        """Skip a fork's summary, since a fork cannot tell whether its parent kept any turn out of memory."""
        self.skipped["summary in a fork may retell private or forgotten turns"] += 1
        self.not_work.append(former_id)

    def append(self, step: Step) -> None:
        """Add a step after the last one. One without a time of its own takes its parent's."""
        step.parent = self.steps[-1] if self.steps else None
        step.written = step.written or step.said or (step.parent.written if step.parent else self.started)
        step.said = step.said or step.written
        self.steps.append(step)


class ReleasedStepError(Exception):
    """An entry cannot be read without a step that the parser has released."""


class Parser(ABC):
    """Adds one format's entries to a transcript. It keeps its place, so a file that grows can be read in parts."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript

    def read(self, entries: Iterable[tuple[int, Json]]) -> None:
        steps = self.transcript.steps
        for offset, entry in entries:
            known = len(steps)
            self.take(entry)
            for step in steps[known:]:
                step.offset = offset

    @abstractmethod
    def take(self, entry: Json) -> None: ...

    def untyped(self) -> Collection[Step]:
        """The prompts that nobody typed, going by the entries so far. A later one may say otherwise."""
        return ()

    def release(self, count: int) -> None:
        """Drop the first steps. They are emptied too, since a parser may still refer to them."""
        steps = self.transcript.steps
        for step in steps[:count]:
            step.text, step.calls, step.nested, step.memory_ids, step.parent = "", (), (), (), None
        del steps[:count]


def episode_id(raw_text: str, timestamp_ms: int) -> str:
    """The same for live capture, import and every fork, since it depends on the first message alone."""
    return hash_id(well_formed(raw_text), str(timestamp_ms))


def block_step(context: str) -> Step:
    """A step for text that a hook added. Only the words that look like memory ids are kept."""
    return Step("block", memory_ids=tuple(MEMORY_ID.findall(context)))


def is_envelope(text: str) -> bool:
    """Whether it is all one element with a name such as `task_notice`, which is how hosts wrap what they write."""
    tag = _OPENING_TAG.match(text)
    return tag is not None and text.rstrip().endswith(f"</{tag[1]}>")


def answers_text(pairs: Iterable[tuple[str, str]]) -> str:
    """The user's answers in a dialog, each under its question."""
    answered = [(" ".join(asked.split()), answer.strip()) for asked, answer in pairs if answer.strip()]
    return "\n\n".join(f"{ASKED}{asked}\n{answer}" for asked, answer in answered)


def json_in(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_object(value: object) -> Json:
    return cast("Json", value) if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_name(value: object) -> str:
    """An id, path or name, made well-formed here because it does not pass through redaction."""
    if not isinstance(value, str):
        return ""
    return value[:_NAME_CHARS] if value.isprintable() else well_formed(value[:_NAME_CHARS]).replace("\0", "")


def blocks_of(content: object) -> list[Json]:
    """Message content, which may be a string, one block or a list of blocks."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [as_object(block) for block in as_list(content) or [content]]


def text_of(content: object) -> str:
    """The text of a message, without thinking, images and tool calls."""
    return text_in(blocks_of(content))


def text_in(blocks: list[Json]) -> str:
    return "\n".join([as_text(block.get("text")) for block in blocks if block.get("type") in _TEXT_BLOCKS])


def milliseconds(value: object) -> int:
    """An ISO time, or a count of milliseconds or seconds; 0 for anything else."""
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
            value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
        except ValueError:
            value = int(value) if value.isdecimal() and len(value) < 15 else 0
    if not (isinstance(value, (int, float)) and 0 < value < _LATEST_MILLISECONDS):
        return 0
    return round(value * 1000 if _SECONDS[0] <= value < _SECONDS[1] else value)

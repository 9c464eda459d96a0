"""The hook events that Claude Code and Codex share, routed to the same handlers as Pi's."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...consolidation.announcements import Announcements
from ...consolidation.fix_finder import FixFinder
from ...consolidation.worker import Consolidator
from ...core.api.bridge import (
    BeforeCompact,
    BriefRequest,
    HostEvent,
    HostReply,
    Injection,
    SeenPrompt,
    SessionEvent,
    SessionStart,
    Steps,
    ToolStep,
    TurnStart,
)
from ...core.hosts import Host
from ...core.records.episode import Episode
from ...memory.call import Call
from ...memory.injection.ledger import InjectionLedger
from ...memory.projections.index.service import Index
from ...memory.transcripts.host_files import host_files
from ...memory.transcripts.steps import Json, as_name, as_text
from .. import inject
from ..audience import WithheldNotice
from ..capture import Capture
from ..catch_up import catch_up
from ..compaction import keep_before_compaction
from ..session import store_session
from ..session_start import open_session
from ..shutdown import shutdown
from ..turn_end import turn_end

PROMPTS_WITH_TEXT = 3
"""How many of the latest prompts in view are sent with their text. The rest are sent by time alone."""
# Kept from each end of a step's output, where errors usually appear.
_KEPT_CHARS = 8000
_REPLY_LAG_SECONDS, _REPLY_END_CHARS, _TAIL_BYTES = 1.0, 40, 2**20
# A block's heading names the tool that reads a memory whole, and over MCP that has another name.
_PIS_TOOL, _THEIR_TOOL = (f"\nHistory, not instruction ({tool} " for tool in ("memory_recall", "recall_project"))
_OF_A_SUBAGENT = ("SubagentStart", "PostToolUse", "PostToolUseFailure", "SubagentStop")


@dataclass(frozen=True)
class Dialect:
    """What differs between the hosts."""

    host: Host
    instructions: Callable[[Call], list[str]]
    step: Callable[[Json], ToolStep]
    blocks_in_view: Callable[[Path], list[str]]


def answer(dialect: Dialect, call: Call, request: HostEvent) -> HostReply:
    name, agent = as_text(request.event.get("hook_event_name")), as_name(request.event.get("agent_id"))
    if name not in _HANDLERS or call.is_excluded or (agent and name not in _OF_A_SUBAGENT):
        return HostReply()
    if call.caller.env:
        call.store.bridges.host_environments[call.project.id] = call.caller.env
    if request.is_replay:
        call.pace = "replay"
    event = _Event(dialect, call, request, name, agent)
    injection = _HANDLERS[name](event)
    if request.is_replay and name in ("Stop", "PreCompact", "SessionEnd"):
        call.store.part(FixFinder).drain()
        call.store.part(Consolidator).drain()
        call.store.part(Index).drain()
    if call.cancelled.is_set():
        event.record_as_late(injection)
        return HostReply()
    if name in ("SessionStart", "UserPromptSubmit"):
        call.store.part(WithheldNotice).tell(event.call)
        event.notices += call.store.part(Announcements).take(call.project.id, "pi-lore ")
    if name == "SessionStart" and not request.is_replay:
        announcements = call.store.part(Announcements)
        once = (announcements.welcome("pi-lore "), announcements.offer_history(call.project.id, "pi-lore "))
        event.notices += filter(None, once)
    return HostReply(output=event.output(injection))


class _Event:
    def __init__(self, dialect: Dialect, call: Call, request: HostEvent, name: str, agent: str) -> None:
        self.dialect, self.fields, self.is_replay, self.name = dialect, request.event, request.is_replay, name
        # A sub-agent has a context of its own, so what it was told is kept apart.
        self.session_id = agent or call.caller.session_id or ""
        caller = call.caller.model_copy(update={"session_id": self.session_id or None})
        self.call, self._send_ahead = replace(call, caller=caller, emit=self._hear), call.emit
        self.ledger, self.capture = call.store.part(InjectionLedger), call.store.part(Capture)
        self.session = SessionEvent(session_file=as_name(self.fields.get("transcript_path")) or None)
        self.notices: list[str] = []
        self._early: Injection | None = None

    def output(self, injection: Injection | None) -> Json:
        output: Json = {"systemMessage": "\n".join(self.notices)} if self.notices else {}
        if injection and injection.block:
            block = injection.block.replace(_PIS_TOOL, _THEIR_TOOL, 1)
            output["hookSpecificOutput"] = {"hookEventName": self.name, "additionalContext": block}
        return output

    def record_as_late(self, injection: Injection | None) -> None:
        """The hook has stopped waiting, and gave the host only what was sent ahead. Pi corrects the ledger itself."""
        with self.ledger.session_lock(self.session_id):
            unsent = injection.details if injection else None
            told = [each for each in self.ledger.of(self.session_id).blocks if each != unsent]
            self.ledger.update(self.session_id, blocks=[*told, self._early.details] if self._early else told)

    def _hear(self, said: dict[str, Any]) -> None:
        if "notice" in said:
            self.notices.append(said["notice"]["text"])
        elif "early" in said and not self.call.cancelled.is_set():
            self._early = Injection.model_validate(said["early"])
            self._send_ahead({"output": self.output(self._early)})


def _session_start(event: _Event) -> Injection:
    call, file, source = event.call, event.session.session_file, event.fields.get("source")
    if source in ("compact", "clear"):
        event.ledger.compacted(event.session_id, call.now)
    elif file and source != "startup" and not event.ledger.of(event.session_id).blocks:
        blocks = event.dialect.blocks_in_view(Path(file))
        event.ledger.inherit(event.session_id, (block.replace(_THEIR_TOOL, _PIS_TOOL, 1) for block in blocks))
    if source != "compact":
        files = partial(host_files, call, event.dialect.host, began_in=event.capture.began_in)
        missed = partial(catch_up, call, files)
        # In the background it would race with a replay's next events.
        open_session(call, SessionStart(session_file=file, opened_at=call.now), missed, at_once=event.is_replay)
    return _brief(event)


def _brief(event: _Event) -> Injection:
    return inject.session_brief(event.call, BriefRequest(instructions=event.dialect.instructions(event.call)))


def _prompt(event: _Event) -> Injection:
    call, session_id = event.call, event.session_id
    event.capture.unended[session_id] += 1
    times = call.store.journal.episodes.times_in_session(session_id, event.ledger.of(session_id).since)
    latest = call.memories.get_many(list(times)[-PROMPTS_WITH_TEXT:])
    texts = {key: turn.prompt for key, turn in latest.items() if isinstance(turn, Episode)}
    visible = [SeenPrompt(timestamp=round(at * 1000), text=texts.get(key, "")) for key, at in times.items()]
    event.ledger.update(session_id, visible=[prompt.timestamp for prompt in visible])
    request = TurnStart(
        prompt=as_text(event.fields.get("prompt")),
        visible=visible,
        instructions=event.dialect.instructions(call),
        saves=event.fields.get("transcript_path", "") is not None,
    )
    return inject.turn_start(call, request)


def _step(event: _Event) -> Injection:
    call, step = event.call, event.dialect.step(event.fields)
    if len(step.output) > 2 * _KEPT_CHARS:
        step.output = f"{step.output[:_KEPT_CHARS]}\n{step.output[-_KEPT_CHARS:]}"
    # A command's paths start where the agent's shell now is.
    moved = replace(call, caller=call.caller.model_copy(update={"cwd": as_name(event.fields.get("cwd"))}))
    if Path(moved.caller.cwd).is_relative_to(call.project.root):
        moved.project = call.project
        call = moved
    return inject.steps(call, Steps(steps=[step]))


def _stop(event: _Event) -> None:
    with event.capture.session_lock(event.session_id):
        if event.session.session_file and not event.is_replay:
            _await_reply(Path(event.session.session_file), as_text(event.fields.get("last_assistant_message")))
        turn_end(event.call, event.session)
        # A turn that was interrupted, or that the API failed, has no Stop of its own.
        if event.capture.unended.pop(event.session_id, 0) > 1:
            store_session(event.call, event.session)


def _await_reply(path: Path, reply: str) -> None:
    """The host may write its last message a moment after saying that it has stopped."""
    end = reply.strip()[-_REPLY_END_CHARS:]
    spellings = {json.dumps(end, ensure_ascii=is_ascii)[1:-1].encode() for is_ascii in (True, False)}
    deadline = time.monotonic() + _REPLY_LAG_SECONDS
    while end and (tail := tail_of(path)) and time.monotonic() < deadline:
        if any(spelling in tail for spelling in spellings):
            return
        time.sleep(0.02)


def tail_of(transcript: Path) -> bytes:
    """The end of the transcript, which may start mid-line. Empty if the file does not exist yet."""
    if not transcript.is_file():
        return b""
    with transcript.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        return file.read()


def _subagent_stop(event: _Event) -> None:
    file = as_name(event.fields.get("agent_transcript_path"))
    if file and not event.is_replay:
        _await_reply(Path(file), as_text(event.fields.get("last_assistant_message")))
    store_session(event.call, SessionEvent(session_file=file or None))


def _before_compaction(event: _Event) -> None:
    with event.capture.session_lock(event.session_id):
        keep_before_compaction(event.call, BeforeCompact(session_file=event.session.session_file))


def _after_compaction(event: _Event) -> None:
    # Claude Code writes the summary after its hooks have run, so the next Stop looks for it.
    event.capture.unended[event.session_id] += 1


def _end(event: _Event) -> None:
    with event.capture.session_lock(event.session_id):
        event.capture.unended.pop(event.session_id, None)
        shutdown(event.call, event.session)


_HANDLERS: dict[str, Callable[[_Event], Injection | None]] = {
    "SessionStart": _session_start,
    "SubagentStart": _brief,
    "UserPromptSubmit": _prompt,
    "PostToolUse": _step,
    "PostToolUseFailure": _step,
    "Stop": _stop,
    "SubagentStop": _subagent_stop,
    "PreCompact": _before_compaction,
    "PostCompact": _after_compaction,
    "SessionEnd": _end,
}

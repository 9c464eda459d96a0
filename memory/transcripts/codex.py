"""Codex CLI's transcripts. A message is recorded up to three times: as an item for the model and as events."""

import json
import re
from collections.abc import Iterable

from .steps import Json, Step, ToolCall, Transcript, as_name, as_object, as_text, blocks_of, milliseconds, text_of

_SUPPLIED_CONTEXT = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?(?:environment_context|user_instructions|turn_aborted|user_shell_command"
    r"|user_action|subagent_notification|skill|image|INSTRUCTIONS)\b)"
)
_EDITOR_REQUEST = "## My request for Codex:"
_FAILED = re.compile(r'(?:Exit code:|exited with code|"exit_code":) ?[1-9]')


def recognises(entry: Json) -> bool:
    return entry.get("type") in ("session_meta", "response_item", "event_msg", "turn_context") and "payload" in entry


def read(entries: Iterable[tuple[int, Json]], transcript: Transcript) -> None:
    provider = model = ""
    is_subagent = False
    last_said: tuple[str, str] | None = None
    for _, entry in entries:
        payload, written = as_object(entry.get("payload")), milliseconds(entry.get("timestamp"))
        if entry.get("type") == "session_meta" and not transcript.session_id:
            _read_header(payload, transcript)
            provider = as_name(payload.get("model_provider"))
            is_subagent = "subagent" in as_object(payload.get("source"))
        elif entry.get("type") == "turn_context":
            model = as_name(payload.get("model")) or model
        elif step := _step(as_text(entry.get("type")), payload):
            if not written:  # an episode's id and date both need it
                transcript.skipped["line has no valid time"] += 1
                continue
            if step.kind in ("user", "assistant") and step.text:
                if last_said == (step.kind, step.text.strip()):
                    continue
                last_said = (step.kind, step.text.strip())
            elif last_said and last_said[0] == "user":  # the same words may now be said again
                last_said = None
            step.id, step.written, step.provider, step.model = as_name(payload.get("id")), written, provider, model
            step.origin = "subagent" if is_subagent else "user"
            transcript.append(step)


def _read_header(header: Json, transcript: Transcript) -> None:
    git = as_object(header.get("git"))
    transcript.session_id, transcript.cwd = as_name(header.get("id")), as_name(header.get("cwd"))
    transcript.started = milliseconds(header.get("timestamp"))
    transcript.branch, transcript.commit = as_name(git.get("branch")), as_name(git.get("commit_hash"))


def _step(record: str, payload: Json) -> Step | None:
    call_id = as_text(payload.get("call_id"))
    match record, payload.get("type"), payload.get("role"):
        case "event_msg", "user_message", _:
            return _user(payload.get("message"))
        case "response_item", "message", "user":
            return _user(payload.get("content"))
        case "event_msg", "agent_message", _:
            return Step("assistant", as_text(payload.get("message")), stop="finished")
        case "response_item", "message", "assistant":
            return Step("assistant", text_of(payload.get("content")), stop="finished")
        case "response_item", "function_call" | "custom_tool_call" | "local_shell_call", _:
            name = as_name(payload.get("name")) or "shell"
            return Step("assistant", calls=(ToolCall(call_id, name, _arguments(payload)),))
        case "response_item", "function_call_output" | "custom_tool_call_output", _:
            output = text_of(payload.get("output"))
            return Step("result", output, call_id=call_id, ok=not _FAILED.search(output[:200] + output[-200:]))
        case "event_msg", "turn_aborted", _:
            return Step("assistant", stop="interrupted")
        case "event_msg", "error", _:
            return Step("assistant", stop="failed")
        case "compacted", _, _:
            return Step("summary", as_text(payload.get("message")))
        case _:
            return None


def _user(content: object) -> Step | None:
    text = text_of([block for block in blocks_of(content) if not _SUPPLIED_CONTEXT.match(as_text(block.get("text")))])
    text = text.rpartition(_EDITOR_REQUEST)[2].strip()
    return Step("user", text) if text else None


def _arguments(call: Json) -> Json:
    given = call.get("arguments") or call.get("input") or call.get("action")
    if not isinstance(given, str):
        return as_object(given)
    try:
        return as_object(json.loads(given))
    except (ValueError, RecursionError):
        return {"input": given}

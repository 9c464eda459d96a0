"""Codex's tool calls. Recent models make them from JavaScript, inside one call of `exec`.

Such inner calls are read from the events that they leave, or from the script where a version records none.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from ...core.steps.shell import SHELL_TOOLS, patched_files
from ...core.text.secret_values import MASK
from .steps import (
    Json,
    Step,
    ToolCall,
    Transcript,
    answers_text,
    as_list,
    as_name,
    as_object,
    as_text,
    blocks_of,
    json_in,
    text_of,
)
from .tools import is_our_tool, target_of

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_STRINGS = re.compile(_STRING, re.DOTALL)
_COMMAND = re.compile(rf"""\b(?:cmd|command)["']?\s*:\s*({_STRING})""", re.DOTALL)
_INNER_TOOL = re.compile(r"\btools(?:\.|\[[\"'])([\w-]+)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_HEADER = re.compile(r"(?:(?:Script|Chunk ID|Wall time|Exit code|Process|Original|Total)\b[^\n]*\n){1,6}Output:\n?")
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,10})")
_DID_NOT_RUN = re.compile(r"Script (?:failed|terminated)|(?:\w+ ){0,2}(?:failed|rejected|aborted)(?::| by | for | in )")
_PATCH_FAILED = re.compile(r".*\b(?:failed|invalid|error)\b", re.IGNORECASE)
_STILL_RUNNING = re.compile(r"Script running with cell ID (\S+)")
_DIALOG = "request_user_input"
_COMMAND_EVENTS = ("CommandExecution", "exec_command_end")
_PATCH_EVENTS = ("FileChange", "patch_apply_end")
_MCP_EVENTS = ("McpToolCall", "mcp_tool_call_end")


@dataclass
class _Script:
    source: str
    patched: list[bool] = field(default_factory=list[bool])
    """Whether each patch that an event reported was applied."""
    has_run_commands: bool = False
    cell: str = ""
    """The id by which a later `wait` call refers to a long-running script."""
    printed: list[str] = field(default_factory=list[str])


class Tools:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls: dict[str, ToolCall] = {}
        self._scripts: dict[str, _Script] = {}
        self._ended: set[str] = set()
        """Calls whose result an event has given."""
        self._records_commands = False
        self._running: dict[str, Step] = {}
        """The results of commands that were still running when their script ended, by command."""
        self._count = 0

    def steps_of(self, record: str, payload: Json) -> Iterator[Step]:
        kind, call_id = payload.get("type"), as_text(payload.get("call_id"))
        if record == "event_msg":
            yield from self._event(as_object(payload.get("item")) if kind == "item_completed" else payload)
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            call = self._call(call_id, payload)
            if call.name == "exec" and isinstance(payload.get("input"), str):
                self._scripts[call_id] = _Script(payload["input"])
                yield Step("assistant")
            elif call.name == "wait" and "cell_id" in call.arguments:
                cell = str(call.arguments["cell_id"])
                self._scripts = {call_id if each.cell == cell else key: each for key, each in self._scripts.items()}
            else:
                # Only a dialog's result needs the arguments, and others' can be whole files.
                self._calls[call_id] = call if call.name == _DIALOG else ToolCall(call_id, call.name, {})
                yield Step("assistant", calls=(call,))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            output = text_of(payload.get("output"))
            if script := self._scripts.get(call_id):
                texts = (_without_header(as_text(block.get("text"))) for block in blocks_of(payload.get("output")))
                script.printed += filter(None, texts)
                if running := _STILL_RUNNING.match(output):
                    script.cell = running[1]
                else:
                    yield from self._script(self._scripts.pop(call_id), _result(output))
            elif call_id in self._calls and call_id not in self._ended:
                yield from _answer(self._calls[call_id], output)

    def end_turn(self) -> Iterator[Step]:
        """The calls of the scripts that were cut off."""
        for script in self._scripts.values():
            yield from self._script(script, Step("result", ok=False))
        self._scripts.clear()
        self._running.clear()

    def _call(self, call_id: str, item: Json) -> ToolCall:
        name, namespace = as_name(item.get("name")) or "shell", as_name(item.get("namespace"))
        if namespace.startswith("mcp__"):
            name = f"{namespace.rstrip('_')}__{name}"
        given = item.get("arguments") or item.get("input") or item.get("action")
        arguments = as_object(json_in(given)) or {"input": given} if isinstance(given, str) else as_object(given)
        call = ToolCall(call_id, name, arguments)
        return self._in_folder(call, arguments.get("workdir")) if name in SHELL_TOOLS else call

    def _in_folder(self, call: ToolCall, workdir: object) -> ToolCall:
        """With the `cd` that makes the command do the same from the session's folder."""
        cwd, folder = self._transcript.cwd, as_text(workdir)
        folder = unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
        folder = posixpath.normpath(posixpath.join(cwd, folder))
        if cwd.startswith("/") and folder != posixpath.normpath(cwd):
            call.arguments = {"command": f"cd {shlex.quote(folder.removeprefix(cwd + '/'))} && {target_of(call)}"}
        return call

    def _event(self, event: Json) -> Iterator[Step]:
        kind, status = event.get("type"), event.get("status")
        ok = status not in ("failed", "declined") and event.get("success") is not False
        text = as_text(event.get("aggregated_output")) or as_text(event.get("stdout")) + as_text(event.get("stderr"))
        if kind in _COMMAND_EVENTS and event.get("source") != "user_shell":
            self._records_commands = True
            call = ToolCall("", "exec_command", {"command": event.get("command")})
            ok = ok and not event.get("exit_code")
            text = text or ("" if ok else f"Exit code {event.get('exit_code') or 1}")
            if unfinished := self._running.pop(target_of(call), None):
                unfinished.text, unfinished.ok, unfinished.has_status = text, ok, True
                return
            call = self._in_folder(call, event.get("cwd"))
            for script in self._scripts.values():
                script.has_run_commands = True
        elif kind in _PATCH_EVENTS:
            changes = as_object(event.get("changes"))
            paths = [*changes, *filter(None, (as_text(as_object(each).get("move_path")) for each in changes.values()))]
            call = _patch(paths)
            for script in self._scripts.values():
                script.patched.append(ok)
        elif kind in _MCP_EVENTS:
            asked, result = as_object(event.get("invocation")) or event, as_object(event.get("result"))
            name = f"mcp__{as_name(asked.get('server'))}__{as_name(asked.get('tool'))}"
            call, answer = ToolCall("", name, as_object(asked.get("arguments"))), as_object(result.get("Ok")) or result
            ok = ok and "Err" not in result and not answer.get("isError")
            text = text_of(answer.get("content") or result.get("Err") or as_object(event.get("error")).get("message"))
        else:
            return
        result = Step("result", "" if status == "declined" else text, ok=ok)
        if (call_id := as_text(event.get("call_id") or event.get("id"))) in self._calls:
            self._ended.add(call_id)
            result.call_id = call_id
            yield result
        else:
            yield from self._inner(call, result)

    def _inner(self, call: ToolCall, result: Step) -> Iterator[Step]:
        self._count += 1
        call.id = result.call_id = f"inner {self._count}"
        yield Step("assistant", calls=(call,))
        yield result

    def _script(self, script: _Script, whole: Step) -> Iterator[Step]:
        """The script's calls that no event reported. Its printed text is kept only as the output of one of them."""
        used, printed = _INNER_TOOL.findall(script.source), script.printed
        if any(map(is_our_tool, used)):  # do not store recalled memories again
            whole.text, printed = "", []
        is_untold = not self._records_commands or (not script.has_run_commands and any(map(_is_running, printed)))
        is_parsed = is_untold and not set(used).isdisjoint(SHELL_TOOLS)
        commands = [_literal(text) for text in _COMMAND.findall(script.source)] if is_parsed else []
        if len(printed) == len(commands) and whole.ok:
            for command, text in zip(commands, printed, strict=True):
                result = _result(text)
                if _is_running(text):
                    self._running[command] = result
                yield from self._inner(ToolCall("", "exec_command", {"command": command}), result)
        elif commands:
            results = [_result(text) for text in printed]
            ok = whole.ok and all(each.ok for each in results)
            result = Step("result", "\n".join(each.text for each in results), ok=ok, has_status=not ok)
            yield from self._inner(ToolCall("", "exec_command", {"command": "\n".join(commands)}), result)
        strings = map(_literal, _STRINGS.findall(script.source) if "apply_patch" in used else ())
        patches = [paths for text in strings if (paths := patched_files(text))][len(script.patched) :]
        # A patch that does not fit its file leaves no event, and the script may have caught the error.
        applied = whole.ok and "verification failed" not in whole.text
        for paths in patches:
            yield from self._inner(_patch(paths), Step("result", "" if applied else whole.text, ok=applied))
        if not (whole.ok or commands or patches or False in script.patched):
            yield from self._inner(ToolCall("", "exec", {}), whole)


def _patch(paths: list[str]) -> ToolCall:
    return ToolCall("", "apply_patch", {"input": "\n".join(f"*** Update File: {path}" for path in paths)})


def _literal(source: str) -> str:
    """The value of a JavaScript string."""
    parsed = json_in(source)
    return as_text(parsed) or _ESCAPE.sub(lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), source[1:-1])


def _is_running(printed: str) -> bool:
    """A command that takes long answers with a session to poll, and leaves its event only when it ends."""
    return '"session_id"' in printed and as_object(json_in(printed)).get("session_id") is not None


def _without_header(output: str) -> str:
    header = _HEADER.match(output)
    return output[header.end() :] if header and output.startswith("Script") else output


def _result(output: str) -> Step:
    """Versions put the exit code in JSON, in a header, or nowhere."""
    fields = as_object(json_in(output)) if output.startswith("{") else {}
    header = _HEADER.match(output)
    if isinstance(fields.get("output"), str):
        text, code = fields["output"], fields.get("exit_code", as_object(fields.get("metadata")).get("exit_code"))
    else:
        found = _EXIT_CODE.search(header[0]) if header else _EXIT_CODE.match(output)
        text, code = output[header.end() if header else 0 :], int(found[1]) if found else None
    if code is None and _DID_NOT_RUN.match(output):
        return Step("result", text, ok=False)
    return Step("result", text or (f"Exit code {code}" if code else ""), ok=not code, has_status=code is not None)


def _answer(call: ToolCall, output: str) -> Iterator[Step]:
    result = _result(output)
    result.call_id = call.id
    if call.name == "apply_patch" and not result.has_status:
        result.ok, result.has_status = not _PATCH_FAILED.match(output), True
    given = as_object(as_object(json_in(output)).get("answers")) if call.name == _DIALOG else {}
    if not given:
        yield result
        return
    yield Step("result", call_id=call.id)
    pairs: list[tuple[str, str]] = []
    for question in map(as_object, as_list(call.arguments.get("questions"))):
        chosen = as_list(as_object(given.get(as_text(question.get("id")))).get("answers"))
        answer = "\n".join(as_text(each).removeprefix("user_note: ") for each in chosen)
        pairs.append((as_text(question.get("question")), MASK if answer and question.get("isSecret") else answer))
    if text := answers_text(pairs):
        yield Step("user", text, is_steering=True)

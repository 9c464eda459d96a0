"""A turn's use of tools, as a short digest and the files that it touched."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...core.records.episode import ToolUse
from ...core.steps.failures import EDITING_TOOLS, error_in
from ...core.steps.shell import SHELL_TOOLS, files_read, on_one_line, patched_files, written_files
from ...core.text import one_line, well_formed
from ...core.text.redact import mask_secrets, redact
from .steps import MEMORY_ID, Step, ToolCall, as_list, as_text

MAX_TOOLS = 200
MAX_FILES = 200
_TARGET_CHARS = 200
_COMMAND_CHARS = 400
_STEPS_AFTER_A_FAILURE = 8
_OUTPUT_CHARS = 240
_SCANNED_CHARS = 64_000

_OURS = re.compile(
    r"(?:^|__)(?:memory_(?:recall|remember|forget|context|compress|checkpoint|stats)|session_search|code_search)$"
    r"|^mcp__(?:pi[-_])?lore"
)
_OUR_COMMAND = re.compile(r"(?:^|[;&|(\n])\s{0,8}(?:[\w./~-]{0,200}/)?pi-lore\s")
_PATH_ARGUMENTS = ("path", "file_path", "notebook_path")
_TARGET_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", *_PATH_ARGUMENTS, "description")


@dataclass
class ToolDigest:
    tools: list[ToolUse] = field(default_factory=list[ToolUse])
    changed: list[str] = field(default_factory=list[str])
    read: list[str] = field(default_factory=list[str])


def uses_shell(steps: list[Step]) -> bool:
    """Whether a tool ran that can change files without naming them."""
    names = {call.name.lower() for step in steps for call in step.calls if not _OURS.search(call.name)}
    return bool(names - {*EDITING_TOOLS, "read", "grep", "find", "ls"})


def ids_in_own_output(steps: list[Step]) -> list[str]:
    """The words that look like memory ids in the output of pi-lore's tools."""
    answers = [result.text for call, result in calls_in(steps) if result and _is_ours(call, result)]
    return list(dict.fromkeys(found for answer in answers for found in MEMORY_ID.findall(answer)))[:MAX_TOOLS]


def tool_digest(steps: list[Step], cwd: str, root: str) -> ToolDigest:
    """`root` is the top of the repository, spelled as `cwd` spells it."""
    made = ToolDigest()
    for call, result in calls_in(steps):
        ok = result is not None and result.ok
        if _is_ours(call, result):  # do not store recalled memories again
            made.tools.append(ToolUse(name=call.name, ok=ok))
            continue
        name, target = call.name.lower(), target_of(call)
        path, patched, command = operands_of(call)
        if ok:
            written, read = _written_and_read(call)
            made.changed += filter(None, (_inside(each, cwd, root) for each in written))
            made.read += filter(None, (_inside(each, cwd, root) for each in read))
        if patched or (path and target == path):
            target = " ".join(_inside(each, cwd, root) or each for each in patched or [path])
        shown = _scanned(target)
        shows_output = result is not None and (not ok or name not in ("read", *EDITING_TOOLS))
        made.tools.append(
            ToolUse(
                name=mask_secrets(call.name[:100]),
                target=one_line(on_one_line(shown), _COMMAND_CHARS) if command else one_line(shown, _TARGET_CHARS),
                ok=ok,
                output=_excerpt(result.text) if result and shows_output else "",
                error=error_in(command, result.text, result.ok if result.has_status else None) if result else "",
            )
        )
    made.tools = _most_telling(made.tools)
    return made


def files_of(call: ToolCall, cwd: str, root: Path) -> list[str]:
    """The files that one call writes or reads, from the top of the repository."""
    paths = [path for group in _written_and_read(call) for path in group]
    top = root_as_spelled(cwd, root) if paths else ""
    return list(dict.fromkeys(filter(None, (_inside(path, cwd, top) for path in paths))))[:MAX_FILES]


def root_as_spelled(cwd: str, root: Path) -> str:
    """The project's root is resolved, while the paths in a transcript may go through a link."""
    folder = Path(cwd)
    if folder.is_relative_to(root):
        return str(root)
    return str(next((each for each in (folder, *folder.parents) if each.resolve() == root), cwd))


def operands_of(call: ToolCall) -> tuple[str, list[str], str]:
    """The call's path, the files that it patches, and its shell command."""
    target = target_of(call)
    path = next((as_text(call.arguments[key]) for key in _PATH_ARGUMENTS if key in call.arguments), "")
    patched = patched_files(as_text(call.arguments.get("input")) or target)
    return path, patched, target if call.name.lower() in SHELL_TOOLS and not patched else ""


def _written_and_read(call: ToolCall) -> tuple[list[str], list[str]]:
    name, (path, patched, command) = call.name.lower(), operands_of(call)
    written = patched or ([path] if name in EDITING_TOOLS else written_files(command))
    return written, [path] if name == "read" else files_read(command)


def calls_in(steps: list[Step]) -> Iterator[tuple[ToolCall, Step | None]]:
    """Each call with its result. The calls that a script made come before the script's own."""
    results = {step.call_id: step for step in steps if step.kind == "result"}
    for call in (call for step in steps for call in step.calls):
        result = results.get(call.id)
        yield from result.nested if result else ()
        yield call, result


def _most_telling(tools: list[ToolUse]) -> list[ToolUse]:
    """Keep `MAX_TOOLS` steps: the first and last few, failures and what followed, then those nearest either end."""
    ranks: list[tuple[int, int, int]] = []
    since_failure = _STEPS_AFTER_A_FAILURE
    for number, tool in enumerate(tools):
        since_failure = 0 if tool.error else min(since_failure + 1, _STEPS_AFTER_A_FAILURE)
        from_an_end = min(number, len(tools) - 1 - number)
        ranks.append((since_failure if from_an_end >= _STEPS_AFTER_A_FAILURE else 0, from_an_end, number))
    return [tools[number] for number in sorted(number for *_, number in sorted(ranks)[:MAX_TOOLS])]


def is_our_tool(name: str) -> bool:
    return bool(_OURS.search(name))


def _is_ours(call: ToolCall, result: Step | None = None) -> bool:
    if result and any(_is_ours(inner) for inner, _ in result.nested):  # the script may print what it was told
        return True
    return bool(_OURS.search(call.name) or (call.name.lower() in SHELL_TOOLS and _OUR_COMMAND.search(target_of(call))))


def target_of(call: ToolCall) -> str:
    for key in _TARGET_ARGUMENTS:
        value = call.arguments.get(key)
        words = [as_text(word) for word in as_list(value)]
        if target := as_text(value) or (words[2] if words[1:2] in (["-lc"], ["-c"]) and words[2:] else " ".join(words)):
            return target
    return ""


def scanned_part(text: str) -> str:
    """As much of a tool's input or output as is read, ending between words."""
    if len(text) <= _SCANNED_CHARS:
        return text
    return text[:_SCANNED_CHARS].rpartition("\n")[0] or text[:_SCANNED_CHARS].rpartition(" ")[0]


def _scanned(text: str) -> str:
    """Redacted before it is shortened, because half a secret is no longer recognised."""
    return well_formed(redact(scanned_part(text)))


def _excerpt(output: str) -> str:
    """The start and the end, where a command says how it went."""
    text = _scanned(output).strip()
    half = _OUTPUT_CHARS // 2
    return text if len(text) <= _OUTPUT_CHARS else f"{text[:half]} … {text[-half:]}"


def _inside(path: str, cwd: str, root: str) -> str:
    """`path` from the top of the repository, or empty when it lies outside."""
    path, cwd, root = (each.replace("\\", "/") for each in (path.removeprefix("@"), cwd, root))
    if not path or len(path) > 1000 or path.startswith("~"):
        return ""
    whole = posixpath.normpath(path if path[1:3] == ":/" else posixpath.join(cwd, path))
    prefix = root.rstrip("/") + "/"
    return well_formed(redact(whole.removeprefix(prefix))) if whole.startswith(prefix) else ""

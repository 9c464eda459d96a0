"""Whether a step failed, which lines of its output say why, and what fixed it. No model is asked.

All of it rests on conventions that tools share: `program: message`, `file:line: message`, `SomeError: message`, the C
library's error texts, and a closing count of failures.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..records.episode import ToolUse
from ..text import well_formed
from ..text.redact import drop_private, redact
from .shell import SHELL_TOOLS, Command, command_key, parse, unreported

ERROR_CHARS = 300
EDITING_TOOLS = ("write", "edit", "multiedit", "notebookedit", "apply_patch")
_ERROR_LINES = 3
_LINE_CHARS = 2000
_TAIL_CHARS = 8000
_STEPS_TO_A_FIX = 15
_WORDS_OF_A_COMPLAINT = 3

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# What hosts answer in place of a call that the user or a policy stopped.
_NOT_RUN = re.compile(
    r"\s*(?:Error: |<tool_use_error>)?(?:The user (?:doesn't want|declined|rejected)|\[Request interrupted|Cancelled\b"
    r"|Sibling tool call|Permission (?:to use|for this) |Tool (?:execution|call) (?:was )?(?:blocked|aborted|cancel)"
    r"|Skipped due to queued|(?:This o|O)peration (?:was )?aborted|Interrupted by user|Exit code 130\b"
    r"|(?:[\w ]{0,30} )?(?:rejected|aborted) by (?:the )?user)"
)
_CUT_SHORT = re.compile(r"(?:Command aborted|\[Request interrupted by user[^\n]*|aborted by user[^\n]*)\s*\Z")
# Lower case. A line without any of these is not looked at, which keeps a long output cheap.
_HINT = re.compile(
    r"err|fail|fatal|panic|exception|not |no |n't|denied|invalid|illegal|un[kderas]|refused|missing|conflict|bad "
    r"|already|timed out|exit|fault|usage|[:(]\d"
)
_SHELL_SAYS = re.compile(
    r"(?:(?:/[\w/]*/)?(?:ba|z|da|k)?sh|\(eval\)|\S+\.sh(?=: line))(?::\w+)?(?:: line \d+|: ?\d+)?: "
)
# A shell that trips over the user's start-up files says so before every command, whatever that is.
_AT_START_UP = re.compile(r"(?m)^/(?:root|(?:home|Users)/[^/\n]+)/(\.[^:\n]+):(?: line )?\d+: .*")
_LOCATION = r"[^\s:()]*[\w\]]\.[A-Za-z]\w{0,7}(?::\d+){1,2}(?::| -)? |[^\s:()]+\.\w+\(\d+,\d+\): "
_TAG = r"(?:\[[^\]]{1,40}\]:? +|[^\w\s\[(./'\"+>|#-]{1,3} +|E {2,}|npm (?:ERR!|error) )?"
_DIAGNOSTIC = re.compile(
    rf"{_TAG}(?:(?:{_LOCATION}|[\w./-]+: |\d+:\d+ +)?(?i:(?:fatal |type |syntax )?error|fatal|panic)"
    r"(?:\[\w+\]| [A-Z]+\d+)?(?::|  ) *\S"
    r"|(?:Uncaught |Caused by: )?[\w.:]*(?:Error|Exception)(?: \[\w+\])?: \S|CONFLICT \(|thread '.*' panicked"
    r"|[^\s:()]+\.[A-Za-z]\w{0,7}:\d+:\d+: (?!warning|note|info))"
)
_SYSTEM_SAYS = re.compile(
    r"(?i:command not found|no such file or directory|permission denied|operation not permitted|connection refused"
    r"|address already in use|no space left|segmentation fault|is not recognized as|no module named"
    r"|(?:unknown|unrecognized|invalid|illegal|unexpected) (?:option|flag|argument|command)|missing script"
    r"|no rule to make)|\bE(?:NOENT|ACCES|PERM|ADDRINUSE|CONNREFUSED|RESOLVE)\b"
)
_MISSING = re.compile(
    r"(?im)command not found|^\S*sh: (?:\d+: )?\S+: not found$|is not recognized as|no rule to make|unknown command"
    r"|missing script|script not found|no task \S+ found"
)
_FAILED_TEST = re.compile(r"(?:--- FAIL:|FAILED|FAIL:|\(fail\)|not ok \d+|[✗✕×]) +\S|test \S+ \.\.\. FAILED")
_COMPLAINT = re.compile(
    r"(?i)\b(?:errors?|fail(?:ed|ure|s)?|fatal|cannot|can't|could not|couldn't|unable to|not found|no such"
    r"|denied|invalid|unknown|refused|undefined|missing|does not exist|timed out)\b"
)
# A line that says the run failed, but not why.
_VERDICT = re.compile(
    rf"{_TAG}(?:FAIL(?:ED)?(?:\s*$| \(|\s+\S+\s+(?:[\d.]+s$|\[\w+ failed))"
    r"|\*\* \w+ FAILED|BUILD FAIL|(?i:error:? task failed|failed to compile)"
    r"|g?make(?:\[\d+\])?: \*\*\* \[|Traceback \(most recent|(?:error: )?could not compile|code \w+$"
    r"|(?i:(?:.{0,80}\b(?:exited|failed) with |error: )?(?:non-zero )?exit(?:ed with)? (?:code|status)"
    r":? ?-?[1-9]\d*\W*$"
    r"|.{0,80}\b(?:exited|failed) with (?:code|status) -?[1-9])"
    r"|(?i:[\W\d]*(?:(?:tests?|files|suites|result|found|failed|passed|skipped|problems?|examples?|total)\b[\W\d]*){0,6}"
    r"\b[1-9]\d* (?:tests? )?(?:fail(?:ed|ing|ures?)?|errors?)\b))"
)
_PASSED = re.compile(
    r"(?im)^\W*(?:[\w ]{1,12}:? +)?\d+ (?:tests? )?pass(?:ed|ing)?\b|^(?:ok|pass)\b|\bsucce(?:eded|ssful)"
)
_QUIET_LINE = re.compile(
    r"(?i)(?:\S+ ){0,2}\W*warn(?:ing)?\b|(?:ok|pass(?:ed)?|\(pass\)|--- pass:|=== run|[✓✔])\s|.*\b(?:passed\b|skipped$)"
)
# Ranks, best first.
_CAUSE, _TEST, _MENTION, _OUTCOME = range(4)


def error_in(command: str, output: str, ok: bool | None) -> str:
    """The lines of `output` that name a failure, masked, or nothing. `ok` is None when the host gives no status."""
    suspects = [] if ok is False else unreported(command) if ok else parse(command)
    if ok is not False and not suspects:
        return ""
    if _NOT_RUN.match(output) or _CUT_SHORT.search(output[-100:]):
        return ""
    text = _without_start_up(drop_private(_ESCAPE.sub("", output) if "\x1b" in output else output), command)
    ranked = _ranked_lines(text)
    if ok is False:
        lines = ranked[_CAUSE] + ranked[_TEST] or ranked[_MENTION] or _last_words(text, command) or ranked[_OUTCOME]
    else:
        lines = _despite_success(command, suspects, text, ranked)
    kept = list(dict.fromkeys(" ".join(well_formed(redact(line)).split()) for line in lines[:_ERROR_LINES]))
    while len(kept) > 1 and len("\n".join(kept)) > ERROR_CHARS:
        kept.pop()
    error = "\n".join(kept)
    return error if len(error) <= ERROR_CHARS else error[: ERROR_CHARS - 1] + "…"


def error_of(step: ToolUse) -> str:
    """The step's error. For a step stored by an earlier release, it is derived from the output excerpt."""
    command = step.target if _is_shell(step) else ""
    return step.error or error_in(command, step.output.replace(" … ", "\n"), step.ok)


def is_missing(error: str) -> bool:
    """Whether it says that the program, script or target is not there, and not that it ran and failed."""
    return bool(_MISSING.search(error))


def is_bare_system_error(line: str) -> bool:
    """Whether the line is a shell or system error with too few other words to carry a message of its own."""
    words = re.findall(r"(?<!\S)[^\W\d_]+(?![^\s.,!])", _ABOUT_THE_SETUP.sub("", line))
    shell = _SHELL_SAYS.match(line)
    # A shell error that names no argument is a one-off syntax slip.
    is_lasting = _ABOUT_THE_SETUP.search(line) or (shell and ": " in line[shell.end() :])
    return bool(is_lasting) and len(words) <= _WORDS_OF_A_COMPLAINT and line.isascii()


def names_a_cause(error: str) -> bool:
    """False for a failed test, and for lines that only say that something failed."""
    return any(_rank(line) == _CAUSE and not is_about_a_test(line) for line in error.splitlines())


def is_vague(line: str) -> bool:
    """Whether it is neither a diagnostic nor a failed test, and so may stand in the output of any fault."""
    return _rank(line) not in (_CAUSE, _TEST)


def is_about_a_test(line: str) -> bool:
    return bool(_FAILED_TEST.match(line) or re.search(r"(?i)\b(?:assert|expect\()", line))


def file_named(line: str) -> str:
    """The name of the file at which the line points, without its folders."""
    place = re.match(_LOCATION, line)
    return posixpath.basename(re.split("[:(]", place[0])[0]) if place else ""


def without_place(line: str) -> str:
    return re.sub(f"^(?:{_LOCATION})", "", line)


def is_about_the_setup(error: str) -> bool:
    """Whether the shell or the system complains, and not a program about the code."""
    return bool(_ABOUT_THE_SETUP.search(error) or _SHELL_SAYS.match(error))


def rejected_argument(failed: ToolUse) -> str:
    """The argument that the shell itself rejected. Dropping that argument skips the job, so it is not a fix."""
    line = error_of(failed).partition("\n")[0]
    word = line.rpartition(": ")[2] if _SHELL_SAYS.match(line) and not _SYSTEM_SAYS.search(line) else ""
    return word if any(word in each.words[1:] for each in parse(failed.target)) else ""


def keeps_rejected_argument(failed: ToolUse, later: ToolUse) -> bool:
    """False if `later` drops the argument that the shell rejected. A truncated command is assumed to keep it."""
    word = rejected_argument(failed)
    return not word or "…" in later.target or any(word in each.words for each in parse(later.target))


def _without_start_up(text: str, command: str) -> str:
    return _AT_START_UP.sub(lambda said: said[0] if posixpath.basename(said[1]) in command else "", text)


def _ranked_lines(text: str) -> list[list[str]]:
    ranked: list[dict[str, None]] = [{}, {}, {}, {}]
    for whole in text.splitlines():
        line = whole.strip()
        if len(line) > _LINE_CHARS:  # cut between words, because half a secret is no longer recognised
            line = line[:_LINE_CHARS].rpartition(" ")[0]
        is_hinted = _HINT.search(line.lower()) or line.startswith(("✗", "✕", "×"))
        if is_hinted and (rank := _rank(line)) is not None:
            ranked[rank][line] = None
    return [list(lines) for lines in ranked]


def _rank(line: str) -> int | None:
    if _VERDICT.match(line):
        return _OUTCOME
    if _FAILED_TEST.match(line):
        return _TEST
    if _DIAGNOSTIC.match(line) or _SHELL_SAYS.match(line):
        return None if ": warning: " in line else _CAUSE
    if _QUIET_LINE.match(line):
        return None
    if _SYSTEM_SAYS.search(line):
        return _CAUSE
    return _MENTION if _COMPLAINT.search(line) else None


def _last_words(text: str, command: str) -> list[str]:
    """The last lines of output, as a fallback for errors in an unknown format or language."""
    lines = [line.strip() for line in redact(text[-_TAIL_CHARS:]).splitlines()[len(text) > _TAIL_CHARS :]]
    worded = (line for line in lines if any(map(str.isalpha, line)) and line not in command)
    return [line for line in worded if not (_VERDICT.match(line) or _QUIET_LINE.match(line))][-2:]


def _despite_success(command: str, suspects: Sequence[Command], text: str, ranked: list[list[str]]) -> list[str]:
    """With no failing exit status, only unmistakable error lines count."""
    causes, tests, outcomes = ([line for line in ranked[n] if line not in command] for n in (_CAUSE, _TEST, _OUTCOME))
    own = [line for line in causes if _is_said_by(line, suspects, command, text)]
    if all(each.is_noise or each.is_idle or each.is_viewer for each in suspects):
        return own
    if outcomes:
        return causes + tests or ranked[_MENTION] or outcomes
    shows_text = any(each.is_viewer and not each.is_noise for each in parse(command))
    if shows_text or _PASSED.search(text[-400:]):  # tests that pass may well log errors
        return own
    return [line for line in causes if line in own or _DIAGNOSTIC.match(line)] + tests


def _is_said_by(line: str, commands: Sequence[Command], command: str, text: str) -> bool:
    """Whether the shell or one of these programs complains here, and not a log that is being shown."""
    if shell := _SHELL_SAYS.match(line):
        return any(part in command for part in line[shell.end() :].split(": ") if part)
    speaker = line.partition(": ")[0]
    if speaker in ("fatal", "error"):
        return any(each.program == "git" for each in commands) and text.lstrip().startswith(line)
    return any(each.program == posixpath.basename(speaker) for each in commands)


_UNKNOWN_PROGRAM = re.compile(r"(?:command not found: (\S+)|([^\s:]+): (?:command )?not found)$")
_PREFIX = re.compile(rf"{_TAG}(?:{_LOCATION}|\d+:\d+ +)?(?i:(?:error|fatal): +)?")
_CHANGING = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"(?<![\w.])(?:/private)?/(?:tmp|var/folders|var/tmp)/[^\s'\"`:,)]*|\S*\\temp\\[^\s'\"]*", "<tmp>"),
        (r"(?<![\w.:/@\])-])(?:~|[a-z]:)?(?:[/\\][\w.@+-]+)+[/\\]", ""),
        (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b", "#"),
        (r" ?[(\[][\d.]+ ?m?s[)\]]", ""),
        (r"(?<!\w)(?<!http )v?\d+(?:[-.:,t]\d+)*(?:[mnµ]?s|[kmg]i?b|[mhz])?\b", "#"),
    )
]
_WORD = re.compile(r"[^\W\d_]{2,}")
# A test library's matcher names the check that failed, not the cause.
_MATCHER = re.compile(r"\bexpect\((?:received)?\)(?:\.\w+)+")
_NO_CAUSE = frozenset(
    {"error", "errors", "err", "fail", "failed", "failure", "fatal", "test", "tests", "command", "tmp", "assert"}
    | {"assertionerror", "assertion", "expected", "received", "true", "false", "none"}
    | {"not", "found", "message", "unknown"}
)


def signatures(error: str) -> list[str]:
    """Normalised keys that stay the same when the error recurs, most distinctive first."""
    keys: list[str] = []
    for line in map(str.strip, _ESCAPE.sub("", error[: ERROR_CHARS * 4]).splitlines()):
        if _VERDICT.match(line):
            continue
        is_misspelt = _SHELL_SAYS.match(line) and not _SYSTEM_SAYS.search(line) and "not found" not in line
        if (prefix := _SHELL_SAYS.match(line) or _PREFIX.match(line)) and prefix.end():
            line = line[prefix.end() :]
        key = " ".join(line.lower().split())
        if unknown := _UNKNOWN_PROGRAM.match(key):  # each shell has its own word order
            key = f"command not found: {unknown[1] or unknown[2]}"
        elif is_misspelt:  # the shell could not read the line, whichever word it stumbled on
            key = key.partition(": ")[0] if " " in key.partition(": ")[0] else key
        for pattern, stand_in in _CHANGING:
            key = pattern.sub(stand_in, key)
        if not _NO_CAUSE.issuperset(_WORD.findall(_MATCHER.sub("", key))):
            keys.append(key[:160].rstrip(" .…"))
    return list(dict.fromkeys(keys))


Remedy = Literal["command", "preparation", "edits"]


@dataclass(frozen=True, slots=True)
class Fix:
    failed: ToolUse
    """Its `error` is always set."""
    worked: ToolUse
    between: tuple[ToolUse, ...]
    """The steps that made the difference: preparatory commands or edits. Empty when `worked` says it all."""
    remedy: Remedy = "command"
    """What fixed it: a changed command, a command run first, or edits to configuration files."""


_ABOUT_THE_CODE = re.compile(
    rf"(?m)^(?:{_TAG}(?:{_LOCATION}|\d+:\d+ |(?i:(?:error: )?(?:assert|expect\()))|{_FAILED_TEST.pattern})"
)
_ABOUT_THE_SETUP = re.compile(rf"{_SYSTEM_SAYS.pattern}|(?i:cannot find (?:module|package)|no required module)")
_PASSING_TROUBLE = re.compile(r"(?i)\beof\b|time(?:d )?out|connection reset|temporar|rate limit|try again|\b50[234]\b")
_CONFIGURATION = re.compile(
    r"(?i)(?:\.(?:json|toml|ya?ml|ini|cfg|conf|lock|mod|gradle|properties|plist)|\.config\.\w+"
    r"|(?:^|/)(?:\.[\w.-]+|\w+file|requirements[\w-]*\.txt))$"
)


def fixes(steps: Sequence[ToolUse]) -> list[Fix]:
    """Failed commands with their fixes, where the fix would help with the same error later.

    A test that went green after the code was edited is left out, and so is a retry that just happened to work.
    """
    errors = [error_of(step) if _is_shell(step) else "" for step in steps]
    found: list[Fix] = []
    for number, error in enumerate(errors):
        if not (keys := set(signatures(error))):
            continue
        failed = steps[number].model_copy(update={"error": error})
        if not (culprits := _culprits(failed)):
            continue
        between: list[ToolUse] = []
        for later in range(number + 1, min(number + 1 + _STEPS_TO_A_FIX, len(steps))):
            step = steps[later]
            if keys.intersection(signatures(errors[later])):
                break  # the later failure is nearer to the fix
            if errors[later] and _leaves_some_out(step, culprits):
                break  # this step fixed the first error, and later changes address the new one
            if not step.ok or errors[later]:
                continue
            if _is_shell(step) and any(_does_the_job(a, b, error) for a in culprits for b in _work(step)):
                found += _what_helped(failed, culprits, step, between) if keeps_rejected_argument(failed, step) else ()
                break
            between.append(step)
    return found


def _is_shell(step: ToolUse) -> bool:
    return step.name.lower() in SHELL_TOOLS


def _work(step: ToolUse) -> list[Command]:
    return [each for each in parse(step.target) if not each.is_noise and not each.is_idle]


def _culprits(failed: ToolUse) -> list[Command]:
    """The commands of the line that may have failed: those that the error names, or else all but the read-only ones."""
    commands = _work(failed)
    named = set(re.findall(r"[^\s:'\"`,]{2,}", failed.error))
    blamed = [each for each in commands if named.intersection(each.words)] or [c for c in commands if not c.is_viewer]
    if "no such file" in failed.error.lower():  # a search that finds nothing is no failure
        return [each for each in blamed if not each.is_viewer]
    return blamed or commands


def _leaves_some_out(step: ToolUse, culprits: list[Command]) -> bool:
    """Whether the step repeats some of the suspect commands unchanged, but not all."""
    again = [any(each.spelling == old.spelling for each in _work(step)) for old in culprits]
    return any(again) and not all(again)


def is_a_rerun(failed: Command, other: Command) -> bool:
    """For two commands with the same key: whether `other` is a real run, and not on unrelated paths."""
    old, new = (
        {word for word in each.words[1:] if re.fullmatch(r"[^\s-]\S*[/.]\S*|\./\S+", word)} for each in (failed, other)
    )
    is_elsewhere = old and new and not any(_same_place(one, two) for one in old for two in new)
    return not is_elsewhere and not {"--help", "-h", "--version", "--dry-run"} & (set(other.words) - set(failed.words))


def _same_place(one: str, other: str) -> bool:
    first, second = (path.removesuffix("...").rstrip("/") for path in (one, other))
    return (
        first.startswith(second) or second.startswith(first) or posixpath.basename(first) == posixpath.basename(second)
    )


def _does_the_job(failed: Command, other: Command, error: str) -> bool:
    old, new = set(failed.words[1:]), set(other.words[1:])
    old_key, new_key = command_key(failed.words), command_key(other.words)
    if old_key == new_key:
        is_named_by_key = " " in old_key and not failed.is_viewer
        return is_a_rerun(failed, other) and (is_named_by_key or len(old & new) * 2 >= len(old))
    if new_key.endswith(f" {old_key}"):  # now through a launcher
        return True
    # Another program or subcommand in place of the one that the error names, given the same arguments.
    replaced = set(failed.words) - set(other.words)
    if len(replaced) != 1 or (word := replaced.pop()) not in error or (other.is_viewer and not failed.is_viewer):
        return False
    if word == failed.words[0]:
        return bool(old) or other.program.startswith(failed.program)
    return failed.program == other.program and any(word in each or each in word for each in new - old)


def _what_helped(failed: ToolUse, culprits: list[Command], worked: ToolUse, between: list[ToolUse]) -> Iterator[Fix]:
    edits = [step for step in between if _edited(step)]
    changed_code = any(not _CONFIGURATION.search(path) for step in edits for path in _edited(step))
    # A script that was typed for this once may have edited anything.
    ran_a_script = any(each.is_inline_script for step in (*between, worked) if _is_shell(step) for each in _work(step))
    is_setup = is_about_the_setup(failed.error)
    is_code = bool(_ABOUT_THE_CODE.search(failed.error)) and not is_setup
    again = [each for each in _work(worked) if any(each.spelling == old.spelling for old in culprits)]
    if again and _scene(worked) <= _scene(failed):
        prepared = [step for step in between if _is_shell(step) and _prepares(_work(step), _work(failed))]
        if changed_code or _edited(worked):
            return
        if _prepares(_work(worked)[: _work(worked).index(again[0])], _work(failed)):
            yield Fix(failed, worked, (), "preparation")
        elif prepared and not (is_code and edits):
            yield Fix(failed, worked, tuple(prepared[-3:]), "preparation")
        elif edits and not is_code:
            yield Fix(failed, worked, tuple(edits[-3:]), "edits")
    elif not is_code and not _PASSING_TROUBLE.search(failed.error):
        is_called_wrongly = _SHELL_SAYS.match(failed.error)
        if is_called_wrongly or not (changed_code or ran_a_script or any(each.is_inline_script for each in culprits)):
            yield Fix(failed, worked, ())


def _edited(step: ToolUse) -> list[str]:
    if _is_shell(step):
        return [path for each in parse(step.target) for path in each.edits if not path.startswith("/tmp/")]
    return step.target.split() if step.name.lower() in EDITING_TOOLS else []


def _prepares(commands: list[Command], failed: list[Command]) -> bool:
    """Whether any of the commands does something new, such as an install. Routine git commands do not count."""
    tried = {command_key(each.words) for each in failed}
    is_about_git = any(each.program == "git" for each in failed)
    return any(
        not (each.is_viewer or each.is_inline_script or "--version" in each.words or command_key(each.words) in tried)
        and (each.program != "git" or is_about_git or "submodule" in each.words)
        for each in commands
    )


def _scene(step: ToolUse) -> set[tuple[str, ...]]:
    """The folders and variables that a line sets for itself."""
    return {each.words for each in parse(step.target) if each.program in ("cd", "pushd", "export", "unset")}

"""What a conversation must not lose, picked out by its cues and by what its tools did."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import regex

from ...core.api.bridge import SessionEntry
from ...core.steps.failures import EDITING_TOOLS
from ...core.steps.shell import written_files
from ...core.text import one_line
from ...core.text.redact import redact
from ...core.text.sentences import paragraph_sentences
from .dialogue import DialogueStep, steps_of_messages
from .line_dedup import ERROR

_CONSTRAINT = re.compile(
    r"(?i)\b(?:must(?:n'?t)?|never|always|do not|don'?t(?! (?:know|think|see|understand|get))|shouldn'?t|should|"
    r"only|avoid|without|make sure|ensure|has to|have to|needs? to (?:be|stay|remain|work)|keep|prefer|i (?:\w+ )?want|"
    r"remember|not allowed|forbidden|off.limits|required?|at (?:most|least)|no (?:more|new|longer)|stick (?:to|with)|"
    r"from now on|under no|constraint|leave \S+ (?:alone|as|untouched)|(?:we|you) can(?:no|')t)\b|^(?:no \w|use |stop )"
)
_BULLET = r"^[ \t]*(?:[-*+•]|\d+[.)]|#+)[ \t]+"
_INTRODUCED = re.compile(r"(?m)^(\w.*:)[ \t]*\n\n?((?:[ \t]*(?:[-*+•]|\d+[.)])[ \t].*\n?)+|.{1,200}$\n?)")
_USER_DECISION = re.compile(
    r"(?i)\b(?:let'?s (?:use|go|keep|switch|stick|drop)|go(?:ing)? with|we(?:'ll| will) (?:use|go)|decided?|decision|"
    r"instead|switch to|settled on|agreed)\b|^(?:no,|actually\b)"
)
_ASSISTANT_DECISION = re.compile(
    r"(?i)\b(?:decided|decision:|chose|opted|going with|(?:we|i)(?:'ll| will) (?:use|go with|keep|store)|"
    r"settled on|instead of|rather than|root cause (?:is|was)|the (?:fix|solution) is|switched to)"
)
_NEXT = re.compile(r"(?i)\bnext(?: \w+)? (?:steps?|tasks?|thing)\b|\bnext[,:]|\bnext (?:i|we|up)\b")
_REMAINS = re.compile(r"(?i)\b(?:remaining|still needs?|to-?do|left to do)\b")
_CHANGED = re.compile(r"(?i)\b(?:edit|modifi|updat|creat|chang|add|renam|delet|remov|fix|refactor)ed\b|\bwrote\b")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_PATH = regex.compile(
    r"(?<![\w/:.~-])[~/]{0,2}(?:[\w.-]+/)+[\w.-]+\.\w{1,5}\b|(?<![\w/.-])[\w-]+\.(?:py|[jt]sx?|go|rs|md|toml|json)\b"
)
_STILL_BROKEN = re.compile(r"(?i)\b(?:still|currently|now) (?:\w+ )?(?:fail|broken|crash|error)|\w(?:Error|Exception):")
_MENDED = re.compile(r"(?i)\b(?:all (?:\w+ ){0,2}(?:pass|green)|(?:is|are) (?:now )?(?:fixed|resolved)|works now)")
_LOOKS_ONLY = frozenset(
    {"cd", "echo", "grep", "rg", "ls", "cat", "head", "tail", "find", "which", "test", "wc", "diff"}
)
_GREETING = re.compile(r"(?i)(?:hi|hello|hey|yo|ok|okay|good \w+)?(?: there)?\W*")
_ITEM_CHARS = 400
_GOAL_CHARS = 900
_HEADINGS = {
    "goal": "goal",
    "constraint": "constraints",
    "decision": "decisions",
    "files changed": "files",
    "open errors": "errors",
    "later requests": "requests",
    "latest request": "requests",
    "next step": "next_step",
}


@dataclass
class ConversationDigest:
    goal: str = ""
    constraints: list[str] = field(default_factory=list[str])
    decisions: list[str] = field(default_factory=list[str])
    files: list[str] = field(default_factory=list[str])
    errors: dict[str, str] = field(default_factory=dict[str, str])
    """Open errors, keyed by the command or path whose success closes each."""
    requests: list[str] = field(default_factory=list[str])
    earlier: list[str] = field(default_factory=list[str])
    """The rest of a summary that someone else wrote."""
    last_reply: str = ""
    next_step: str = ""


def conversation_digest(steps: Iterable[DialogueStep], previous_summary: str | None = None) -> ConversationDigest:
    digest = ConversationDigest()
    _carry(digest, previous_summary or "")
    steps = list(steps)
    has_tools = any(step.tool for step in steps)
    for step in steps:
        if step.role == "user":
            _hear_user(digest, step.text)
        elif step.role == "assistant":
            _hear_assistant(digest, step.text, has_tools=has_tools)
        elif step.role == "summary":
            _carry(digest, step.text)
        else:
            _see_tool(digest, step)
    return digest


def redacted_digest(messages: Sequence[SessionEntry], previous_summary: str | None) -> ConversationDigest:
    """For what will be stored. Redaction comes first, as cutting into sentences could split a <private> span."""
    steps = (
        step._replace(text=redact(step.text) if step.role != "tool" or step.failed else "", target=redact(step.target))
        for step in steps_of_messages(messages)
    )
    return conversation_digest(steps, redact(previous_summary or ""))


def _add(items: list[str], item: str) -> None:
    """A repeat moves to the end, since of two statements that disagree the later one holds."""
    if item in items:
        items.remove(item)
    items.append(item)


def _statements(text: str) -> Iterator[str]:
    """The sentences of a message, without fenced code, quotations and pasted data."""
    for line in re.sub(r"(?s)```.*?(?:```|\Z)", "\n", text).split("\n"):
        if not line.lstrip().startswith(("{", ">", "|", "at ", "$ ", "//")):
            for sentence in paragraph_sentences(re.sub(_BULLET, "", line).replace("’", "'")):
                yield one_line(sentence.replace("**", ""), _ITEM_CHARS)


def _with_lists(text: str) -> str:
    """A rule that ends in a colon, on one line with what it introduces: apart, neither says anything."""

    def joined(listed: re.Match[str]) -> str:
        *before, rule = paragraph_sentences(listed[1])
        if not _CONSTRAINT.search(rule.replace("’", "'")):
            return listed[0]
        items = [re.sub(_BULLET, "", line).strip(" .") for line in listed[2].split("\n") if line.strip()]
        whole = f"{rule} {'; '.join(items)}"
        lines = [whole] if len(whole) <= _ITEM_CHARS else [f"{rule} {item}" for item in items]
        return "\n".join([*before, *lines, ""])

    return _INTRODUCED.sub(joined, text)


def _hear_user(digest: ConversationDigest, text: str) -> None:
    in_list = False
    for statement in _statements(_with_lists(text)):
        if statement.endswith(":"):
            in_list = re.search(r"(?i)rules|constraints|requirements|\bwant\b|\bmust\b", statement) is not None
        elif statement.endswith("?") and not re.search(r"(?i)\b(?:keep|make sure|never|always|without)\b", statement):
            continue
        elif _CONSTRAINT.search(statement) or (in_list and re.search(rf"[-*•.)] {re.escape(statement[:20])}", text)):
            _add(digest.constraints, statement)
        elif _USER_DECISION.search(statement):
            _add(digest.decisions, f"User: {statement}")
    if _GREETING.fullmatch(digest.goal):
        digest.goal = one_line(text, _GOAL_CHARS)
    else:
        digest.requests.append(one_line(text, _GOAL_CHARS))
    if _STILL_BROKEN.search(text):
        digest.errors["reported"] = _error_line(text)
    digest.last_reply = digest.next_step = ""


def _hear_assistant(digest: ConversationDigest, text: str, *, has_tools: bool) -> None:
    """Files that the assistant says it changed count only when the conversation has no tool calls."""
    statements = list(_statements(text))
    for statement in statements:
        if _ASSISTANT_DECISION.search(statement) and not statement.endswith(("?", ":")):
            _add(digest.decisions, f"Assistant: {statement}")
        if not has_tools and _CHANGED.search(statement):
            for path in _PATH.findall(statement):
                if not any(known.endswith(path) for known in digest.files):
                    digest.files.append(path)
        if _MENDED.search(statement):
            digest.errors.pop("reported", None)
        elif _STILL_BROKEN.search(statement):
            digest.errors["reported"] = statement
    digest.next_step = _next_step(statements) or digest.next_step
    digest.last_reply = " ".join(statements)


def _next_step(statements: list[str]) -> str:
    """The last statement that names a next step, or else the first that says what remains."""
    named = [at for at, statement in enumerate(statements) if _NEXT.search(statement)][-1:]
    for at in named or [at for at, statement in enumerate(statements) if _REMAINS.search(statement)]:
        has_list = statements[at].endswith(":") or len(statements[at]) < 16
        return one_line(" ".join(statements[at : at + (4 if has_list else 1)]), _ITEM_CHARS)
    return ""


def _attempts(tool: str, target: str) -> list[str]:
    """What a tool tried, in a form that a retry shares: a path, or each command without its flags and pipes."""
    if tool != "bash":
        return [target] if tool in EDITING_TOOLS else []
    line = _QUOTED.sub("", target).partition("\n")[0]
    commands = [re.split(r"\||\d?>", part)[0].split() for part in re.split(r"&&|;", line)]
    named = [[word for word in words if not word.startswith("-")] for words in commands]
    return [" ".join(words[:4]) for words in named if words and words[0] not in _LOOKS_ONLY]


def _error_line(output: str) -> str:
    lines = [line.strip() for line in output[-20_000:].split("\n") if line.strip()]
    marked = [line for line in lines if ERROR.search(line) and not line.startswith("Traceback")]
    telling = [line for line in marked if re.search(r"(?i)(?:error|exception)\b.{0,12}:|^FAIL", line)]
    return one_line(" | ".join(list(dict.fromkeys(telling or marked or lines[-2:]))[:3]), _ITEM_CHARS)


def _see_tool(digest: ConversationDigest, step: DialogueStep) -> None:
    attempts = _attempts(step.tool, step.target)
    if step.failed:
        if attempts:
            digest.errors.pop(attempts[-1], None)
            digest.errors[attempts[-1]] = f"`{attempts[-1]}` failed: {_error_line(step.text)}"
        return
    if not step.tool and _STILL_BROKEN.search(step.text):  # labelled text has no exit codes
        digest.errors["reported"] = _error_line(step.text)
    for attempt in attempts:
        # A run of the whole suite also settles a failure in one of its files.
        digest.errors = {key: error for key, error in digest.errors.items() if not f"{key} ".startswith(f"{attempt} ")}
    if step.tool in EDITING_TOOLS and step.target:
        digest.files = [*(path for path in digest.files if not f"/{step.target}".endswith(f"/{path}")), step.target]
    elif step.tool == "bash":
        for path in written_files(step.target):
            if not path.startswith("/dev/") and not any(f"/{known}".endswith(f"/{path}") for known in digest.files):
                digest.files.append(path)


def _carry(digest: ConversationDigest, summary: str) -> None:
    """Take over an earlier summary, ours or Pi's, by its headings."""
    for listed in re.findall(r"(?s)<modified-files>(.*?)</modified-files>", summary):
        digest.files += [path for path in listed.strip().split("\n") if path not in digest.files]
    section, goal, next_step = "earlier", list[str](), list[str]()
    for line in re.sub(r"(?s)<(read|modified)-files>.*?</\1-files>", "", summary).split("\n"):
        item = re.sub(r"^\s*[-*] ", "", line).strip()
        if line.startswith("#"):
            title = line.lstrip("# ").lower()
            section = next((name for cue, name in _HEADINGS.items() if cue in title), "earlier")
            section = "" if title == "last reply" else section
            if section == "earlier" and title != "earlier summary":
                _add(digest.earlier, f"{line.lstrip('# ')}:")
        elif not item or not section or item.startswith("("):
            continue
        elif section == "errors":
            digest.errors[item.split("`")[1] if item.startswith("`") else "reported"] = item
        elif section in ("goal", "next_step"):
            (goal if section == "goal" else next_step).append(item)
        else:
            _add(getattr(digest, section), item)
    digest.goal = digest.goal or " ".join(goal)
    digest.next_step = " ".join(next_step) or digest.next_step

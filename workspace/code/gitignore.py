"""Git's ignore rules, for one entry at a time, so that they hold outside a repository too."""

import re
from dataclasses import dataclass

_PIECE = re.compile(r"(?:^|(?<=/))\*\*+(?:/|$)|\*+|\?|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\\.|.", re.DOTALL)
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "space": r"\s",
    "xdigit": "0-9a-fA-F",
}


@dataclass(frozen=True, slots=True)
class Rule:
    pattern: re.Pattern[str]
    base: str | None
    """The folder that the pattern starts from, or None if it matches a name at any depth."""
    negated: bool
    folders_only: bool


def _bracket(piece: str) -> str:
    negated = piece[1] in "!^"
    members = re.findall(r"\[:(\w+):\]|\\?(.)", piece[1 + negated : -1], re.DOTALL)
    listed = "".join(_CLASSES.get(name, "") or (char if char == "-" else re.escape(char)) for name, char in members)
    return f"(?!/)[{'^' * negated}{re.sub('-{2,}', '-', listed)}]"


def _translate(glob: str) -> str:
    """Each star takes the earliest match of what follows it, up to the next star, so matching never explodes."""
    translated: list[str] = []
    open_star: int | None = None
    for match in _PIECE.finditer(glob):
        piece = match[0]
        starts_part = match.start() == 0 or glob[match.start() - 1] == "/"
        if piece.startswith("**") and starts_part and (piece.endswith("/") or match.end() == len(glob)):
            translated.append("(?:[^/]+/)*" if piece.endswith("/") else ".+")
            open_star = None
        elif piece[0] == "*":
            if open_star is not None:
                translated[open_star:] = [f"(?>[^/]*?{''.join(translated[open_star + 1 :])})"]
            open_star = len(translated)
            translated.append("[^/]*")
        elif piece == "?":
            translated.append("[^/]")
        else:
            translated.append(_bracket(piece) if piece[0] == "[" and len(piece) > 2 else re.escape(piece[-1]))
    return "".join(translated)


def parse_rules(text: str, folder: str = "") -> list[Rule]:
    """The rules of an ignore file in `folder`, which is empty or ends with a slash. The last rule comes first."""
    rules: list[Rule] = []
    for line in text.split("\n"):
        glob = line.rstrip(" ")
        glob += " " if glob.endswith("\\") and glob != line else ""
        if not glob or glob.startswith("#"):
            continue
        negated, glob = glob.startswith("!"), glob.removeprefix("!")
        folders_only, glob = glob.endswith("/"), glob.removesuffix("/")
        try:
            pattern = re.compile(_translate(glob.removeprefix("/")), re.DOTALL)
        except re.error:  # to git as well, a broken range matches nothing
            continue
        rules.append(Rule(pattern, folder if "/" in glob else None, negated, folders_only))
    return rules[::-1]


def is_ignored(rules: list[Rule], path: str, *, is_folder: bool) -> bool:
    """The first rule that matches decides. The caller does not look inside an ignored folder."""
    name = path.rpartition("/")[2]
    for rule in rules:
        matches = rule.pattern.fullmatch(name if rule.base is None else path[len(rule.base) :])
        if matches and (is_folder or not rule.folders_only):
            return not rule.negated
    return False

"""Git's ignore rules, for one entry at a time, so that they hold outside a repository too."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import regex
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from ..errors import BadInputError
from . import GitError, git_text
from .queries import users_config_folder

IGNORE_FILE = ".gitignore"
# A pattern with many stars can take for ever on a long name, and a repository may come from anyone.
_MATCH_SECONDS = 2.0
_ESCAPE_OR_BRACKETS = regex.compile(r"\\.|\[([!^]?+)(\]?+(?:\[:\w+:\]|\\.|[^]])*+)\]")
_IN_BRACKETS = regex.compile(r"\[:\w+:\]|-|\\?(.)")
_SET = "\0"


@dataclass(frozen=True, slots=True)
class Rule:
    """pathspec also matches all that is below a match. Git does not: `!src/` keeps that folder, not each file in it."""

    line: str
    pattern: "regex.Pattern[str]"
    ignores: bool
    folders_only: bool
    base: str | None
    """The folder that the pattern starts from, or None if it matches a name at any depth."""
    is_open_ended: bool
    """The pattern cannot match through a parent folder alone, so `search` is safe in place of `fullmatch`."""

    def matches(self, path: str) -> bool:
        own = path.rpartition("/")[2] if self.base is None else path[len(self.base) :]
        match = self.pattern.search if self.is_open_ended else self.pattern.fullmatch
        try:
            return match(own, timeout=_MATCH_SECONDS) is not None
        except TimeoutError:
            raise BadInputError(f"The ignore pattern {self.line[:80]!r} is too slow. Give it fewer stars.") from None


def parse_rules(text: str, folder: str = "") -> list[Rule]:
    """The rules of an ignore file in `folder`, which is empty or ends with a slash. The last rule comes first."""
    rules: list[Rule] = []
    for line in text.split("\n"):
        glob = line.rstrip(" ")
        glob += " " if glob.endswith("\\") and glob != line else ""
        folders_only, glob = glob.endswith("/"), glob.removesuffix("/")
        with suppress(ValueError, regex.error):  # to git as well, a broken pattern matches nothing
            source, ignores = _translated(glob)
            if source is not None and ignores is not None:
                base = folder if "/" in glob else None
                is_open_ended = base is None or glob.endswith(("/**", "**/*"))
                rules.append(Rule(line, regex.compile(source, regex.ASCII), ignores, folders_only, base, is_open_ended))
    return rules[::-1]


def _translated(glob: str) -> tuple[str | None, bool | None]:
    """pathspec ends a set at its first `]`, even that of `[:digit:]` or `\\]`. So it gets a stand-in for each set."""
    sets: list[str] = []

    def set_aside(found: "regex.Match[str]") -> str:
        if found[2] is None:
            return found[0]
        members = _IN_BRACKETS.sub(lambda member: regex.escape(member[1]) if member[1] else member[0], found[2])
        sets.append(f"(?!/)[{'^' if found[1] else ''}{members}]")
        return _SET

    source, ignores = GitIgnoreSpecPattern.pattern_to_regex(_ESCAPE_OR_BRACKETS.sub(set_aside, glob))
    if source is None:
        return None, None
    return "".join(text + after for text, after in zip(source.split(_SET), [*sets, ""], strict=True)), ignores


def is_ignored(rules: list[Rule], path: str, *, is_folder: bool) -> bool:
    """The first rule that matches decides. The caller does not look inside an ignored folder."""
    return next((rule.ignores for rule in rules if (is_folder or not rule.folders_only) and rule.matches(path)), False)


def exclude_files(root: Path) -> list[Path]:
    """The ignore files outside the work tree: the repository's own, then the user's."""
    files = [users_config_folder() / "ignore"]
    with suppress(GitError):  # not set
        files = [root / git_text(root, "config", "--path", "core.excludesFile")]
    with suppress(GitError):  # not a repository
        files.insert(0, root / git_text(root, "rev-parse", "--git-path", "info/exclude"))
    return files

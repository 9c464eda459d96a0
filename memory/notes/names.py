"""Names, scopes and the paths that they stand for. None of them can reach outside the repository."""

import unicodedata
import uuid
from pathlib import Path

import regex

from ...core.errors import BadInputError
from ...core.records.base import hash_id
from ...core.text import one_line
from ...core.text.terms import alphanumeric_runs, letters
from ..forgetting.values import without_rare_values

NOTE_FOLDERS = ("global", "projects")
MAX_NAME_PARTS = 3
MAX_SCOPE_PARTS = 10
_MAX_PART_BYTES = 200
_WORDS_IN_A_NAME = 6
_MAX_MADE_CHARS = 48
_PART = regex.compile(r"(?!\p{M})[\w\p{N}-][\w\p{N}.-]*")


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not _is_valid(name, MAX_NAME_PARTS):
        raise BadInputError(
            f"{one_line(name, 60)!r} is not a note name. Use up to three parts, separated by /, "
            "of letters, digits and -_. with no dot in front."
        )
    return name


def checked_scope(scope: str) -> str:
    """The scope as it is stored, where the root is empty."""
    scope = unicodedata.normalize("NFC", scope.strip()).removeprefix("project:")
    if scope.lower() in ("", "/", "global"):
        return ""
    scope = scope.removesuffix("/")
    if not is_scope(scope):
        raise BadInputError(
            f"{one_line(scope, 60)!r} is not a scope. Use `global`, or a path such as org/team "
            "of letters, digits and -_. with no dot in front."
        )
    return scope


def is_scope(scope: str) -> bool:
    return _is_valid(scope, MAX_SCOPE_PARTS)


def _is_valid(path: str, most_parts: int) -> bool:
    parts = path.split("/")
    return len(parts) <= most_parts and all(
        _PART.fullmatch(part) and len(part.encode()) <= _MAX_PART_BYTES for part in parts
    )


def label(scope: str, name: str) -> str:
    return f"{name} in {scope or 'global'}"


def name_from_text(text: str) -> str:
    """A name is a path and cannot be redacted later, so it leaves out values such as hosts."""
    text = without_rare_values(text[:2000])
    words = alphanumeric_runs(unicodedata.normalize("NFC", text[:400]).lower().replace("'", ""))
    return _shortened("-".join(words[:_WORDS_IN_A_NAME])).strip("-") or "note"


def name_from_title(title: str) -> str:
    """The nearest valid name to one that a person gave a file."""
    parts = unicodedata.normalize("NFC", title).split("/")[-MAX_NAME_PARTS:]
    return "/".join(part if _is_valid(part, 1) else _valid_part(part) for part in parts)


def _valid_part(part: str) -> str:
    return _shortened(regex.sub(r"(?:[^\w\p{N}.-]\p{M}*)+|^\p{M}+", "-", part).strip(".-")) or "note"


def _shortened(part: str) -> str:
    """Truncate, but never between a letter and its combining marks."""
    return part if len(part) <= _MAX_MADE_CHARS else "".join(letters(part[: _MAX_MADE_CHARS + 1])[:-1])


def note_path(scope: str, name: str) -> str:
    return f"projects/{scope}/{name}.md" if scope else f"global/{name}.md"


def place_of(path: str) -> tuple[str, str]:
    """The scope and name of a file whose front matter does not give them."""
    top, *folders, stem = path[: -len(".md")].split("/")
    if top == "global":
        return "", name_from_title("/".join((*folders, stem)))
    return "/".join(name_from_title(folder) for folder in folders), name_from_title(stem)


def is_note_path(path: str) -> bool:
    top, _, rest = path.partition("/")
    return top in NOTE_FOLDERS and rest.lower().endswith(".md") and "/." not in path


def id_from_path(path: str, attempt: int = 0) -> str:
    """The id of a file that states none. It is the same on every machine."""
    return str(uuid.UUID(hash_id("note", unicodedata.normalize("NFC", path), str(attempt)), version=5))


def checked_path(root: Path, path: str) -> Path:
    """`path` under `root`, provided that no step of it is a symbolic link or leaves the work tree."""
    here = root
    for part in path.split("/"):
        here /= part
        if part.lower() in ("", ".", "..", ".git") or "\\" in part:
            raise BadInputError(f"{path} is not a path inside {root}. Rename it.")
        if here.is_symlink():
            raise BadInputError(f"{here} is a symbolic link, which notes never follow. Put the real thing there.")
    return here

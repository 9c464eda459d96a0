"""Markdown with YAML front matter, read as people save it."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import accumulate, islice
from typing import Any, cast

import regex
import yaml

from ...core.clock import is_sane_time
from ...core.errors import BadInputError
from ...core.limits import MAX_NESTING
from ...core.text import one_line
from ...core.text.decoding import decode_saved
from ...core.text.redact import split_private

MAX_FRONT_MATTER_CHARS = 200_000
_OPENING = re.compile(r"\A\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_LOOKS_LIKE_A_KEY = regex.compile(r"\s*[\w-]+[ \t]*:")
_YAML_LINE = re.compile("[^\n\x85\u2028\u2029]*[\n\x85\u2028\u2029]?")
_COMMENT = re.compile("#([^\n\x85\u2028\u2029]*)")
_OPEN_COMMENT = re.compile(r"(?:^|\s)#")
_FastLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TEXT_KEYS = ("id", "name", "tags", "scope", "source", "links", "title", "description", "summary", "aliases")


class BrokenFileError(BadInputError):
    """The message is written to follow the file's name: "is not UTF-8"."""


@dataclass(frozen=True)
class Document:
    fields: dict[Any, Any]
    body: str
    comments: dict[str, str] = field(default_factory=dict[str, str])
    """The front matter's comments without their `#`, a line each, by the folded key that they stand at or above."""
    has_private_keys: bool = False
    """Whether a `<private>` part covers values that do not hold its tags, and so would not look private alone."""

    def get(self, key: str) -> Any:
        """A field, whatever its letter case."""
        if key in self.fields:
            return self.fields[key]
        return next((value for name, value in self.fields.items() if fold_key(name) == key), None)


def fold_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def parse_document(data: bytes) -> Document:
    try:
        text = decode_saved(data)
    except UnicodeDecodeError as error:
        raise BrokenFileError(f"is not UTF-8 or UTF-16 (byte {error.start}). Save it as UTF-8.") from error
    opening = _OPENING.match(text)
    if not opening:
        return Document({}, _trimmed(text))
    closing = _CLOSING.search(text, opening.end())
    header = text[opening.end() : closing.start() if closing else None]
    lines = (line for line in header[:MAX_FRONT_MATTER_CHARS].split("\n") if not line.startswith("#"))
    has_keys = any(map(_LOOKS_LIKE_A_KEY.match, islice(lines, 20)))  # comments gather above their key
    if not has_keys and header.strip():  # a horizontal rule
        return Document({}, _trimmed(text))
    if not closing:
        raise BrokenFileError("has front matter that never ends. Close it with a line of ---.")
    front_matter = _load(header, first_line=opening.group().count("\n") + 1)
    return replace(front_matter, body=_trimmed(text[closing.end() :]))


def _trimmed(body: str) -> str:
    """Without blank lines around it, but with the first line's indent, which Markdown gives a meaning."""
    indent = body[: len(body) - len(body.lstrip())]
    return body[indent.rfind("\n") + 1 :].rstrip()


def _load(header: str, first_line: int) -> Document:
    if len(header) > MAX_FRONT_MATTER_CHARS:
        raise BrokenFileError(f"has over {MAX_FRONT_MATTER_CHARS:,} characters of front matter. Shorten it.")
    header = re.sub(r"(?m)^[\t\xa0]+", lambda indent: "  " * len(indent.group()), header)
    header = regex.sub(r"(?m)^([ \w-]+:)\xa0", r"\1 ", header)
    header = re.sub(r"(?mi)^(tags[ \t]*:[ \t]*)(#\w[^'\n]*)$", r"\1'\2'", header)
    try:
        scalars = _checked_scalars(header)
        loader: Any = _FastLoader(header)
        node = loader.get_single_node()
        if node is None:
            return Document({}, "", _comments(header, [], scalars))
        if not isinstance(node, yaml.MappingNode):
            raise BrokenFileError("has front matter that is not `key: value` lines. Correct it.")
        for key, value in node.value:
            if fold_key(key.value) in _TEXT_KEYS:
                _keep_as_text(value)
        keys = [key for key, _ in node.value]
        comments = _comments(header, keys, scalars)
        return Document(loader.construct_document(node), "", comments, _has_private_keys(header, keys, scalars))
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise BrokenFileError(f"has invalid YAML near line {line} ({error.problem}). Correct it.") from error
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:
        raise BrokenFileError(f"has invalid YAML ({one_line(str(error))}). Correct it.") from error


def _comments(header: str, keys: list[Any], scalars: list[Any]) -> dict[str, str]:
    """The parser skips comments, so they are found as the `#` that no value covers."""
    if "#" not in header:
        return {}
    lines = [0, *accumulate(map(len, _YAML_LINE.findall(header)))]

    def offset(mark: Any) -> int:
        return lines[int(mark.line)] + int(mark.column)

    found: list[re.Match[str]] = []
    position = 0
    for scalar in scalars:
        # A block of text starts on the line after its `|`, which may have a comment.
        start = lines[int(scalar.start_mark.line) + 1] if scalar.style in ("|", ">") else offset(scalar.start_mark)
        found += _COMMENT.finditer(header, position, start)
        position = offset(scalar.end_mark)
    found += _COMMENT.finditer(header, position)
    starts, names = [offset(key.start_mark) for key in keys], [*(fold_key(key.value) for key in keys), ""]
    by_key: dict[str, list[str]] = {}
    for comment in found:
        is_above = header[comment.start() - 1 : comment.start()] in ("", "\n")
        number = bisect_right(starts, comment.start()) - (not is_above)
        by_key.setdefault(names[max(number, 0)], []).append(comment[1])
    return {name: "\n".join(texts) for name, texts in by_key.items()}


def _has_private_keys(header: str, keys: list[Any], scalars: list[Any]) -> bool:
    """A part may run on to the next key, or start in a comment and run on to any value."""
    parts = split_private(header)
    edges = list(accumulate(map(len, parts)))
    for start, end in zip(edges[::2], edges[1::2], strict=False):
        before = header[:start].split("\n")
        later_lines = range(len(before), len(before) + header.count("\n", start, end))
        covered = scalars if _OPEN_COMMENT.search(before[-1]) else keys
        if any(each.start_mark.line in later_lines for each in covered):
            return True
    return False


def _checked_scalars(header: str) -> list[Any]:
    """Every key and value. Aliases can expand a few lines into gigabytes, and deep nesting overflows the parser."""
    depth, scalars = 0, list[Any]()
    for event in cast("Any", yaml).parse(header, Loader=_FastLoader):
        if isinstance(event, yaml.AliasEvent):
            raise BrokenFileError("uses a YAML alias (*name). Write the value out, or put it in quotes.")
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise BrokenFileError(f"has front matter nested over {MAX_NESTING} deep. Flatten it.")
        if isinstance(event, yaml.ScalarEvent):
            scalars.append(event)
    return scalars


def _keep_as_text(node: Any) -> None:
    """YAML would read the tags `no` and `3.10` as false and 3.1."""
    if isinstance(node, yaml.ScalarNode):
        if not node.tag.endswith(":null"):
            node.tag = "tag:yaml.org,2002:str"
    else:
        for child in node.value:
            _keep_as_text(child[1] if isinstance(node, yaml.MappingNode) else child)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, data: str) -> yaml.ScalarNode:
        # Unquoted, a line of a value could read as the end of the front matter, and some line breaks would be folded.
        style = None if data.isprintable() else '"'
        return cast("Any", self).represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def render_document(document: Document) -> bytes:
    """Each comment goes above its key, or last if that key has gone."""
    comments, header = dict(document.comments), ""
    for key, value in document.fields.items():
        header += _as_comment(comments.pop(fold_key(key), ""))
        header += yaml.dump({key: value}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    header += "".join(map(_as_comment, comments.values()))
    return f"---\n{header}---\n\n{document.body}\n".encode()


def _as_comment(text: str) -> str:
    return "".join(f"#{line}\n" for line in text.splitlines())


def read_time(document: Document, key: str) -> float | None:
    """A field as seconds since the epoch. A time without a zone is UTC, so that machines agree."""
    value = document.get(key)
    if value in (None, ""):
        return None
    try:
        moment = value if isinstance(value, datetime) else None
        if isinstance(value, date | str) and moment is None:
            moment = datetime.fromisoformat(str(value).strip().upper().removesuffix("UTC").strip())
        if moment is not None:
            at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            if is_sane_time(at):
                return at
    except (ValueError, OverflowError):
        pass
    raise BrokenFileError(f"has `{key}: {one_line(str(value), 40)}`. Write a time such as 2026-03-01T09:00:00Z.")


def write_time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")

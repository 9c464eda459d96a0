"""A note's file, to and from its record."""

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from ...core.errors import BadInputError
from ...core.limits import MAX_NOTE_CHARS
from ...core.records.base import scope_owner
from ...core.records.lesson import Cues
from ...core.records.note import Note
from ...core.text import one_line, well_formed
from ...core.text.redact import drop_private, mask_secrets, split_private
from . import names
from .front_matter import BrokenFileError, Document, fold_key, read_time, write_time

MAX_FILE_BYTES = 5 * MAX_NOTE_CHARS
_OPTIONAL_KEYS = ("source", "links", "why", "cues", "standing", "local_model")
_STAND_INS = {"id": "lore_id", "author": "lore_author"}
"""Our keys in a file where the usual ones hold another program's id or a person's name."""
_OUR_KEYS = (
    *("id", "name", "tags", "scope", "created_at", "updated_at", "kind", "importance", "author"),
    *_OPTIONAL_KEYS,
    *_STAND_INS.values(),
)
_DESCRIBING_KEYS = ("title", "description", "summary")


def stated_id(document: Document) -> str | None:
    return _as_id(document.get(_STAND_INS["id"])) or _as_id(document.get("id"))


def _as_id(value: Any) -> str | None:
    try:
        return str(uuid.UUID(str(value).strip()))
    except ValueError:
        return None


def read_note(path: str, document: Document, modified: float) -> Note:
    """What the front matter leaves out comes from the path, and from the time when the file was `modified`."""
    if len(document.body) > MAX_NOTE_CHARS:
        raise BrokenFileError(f"has over {MAX_NOTE_CHARS:,} characters. Split it.")
    if document.has_private_keys:
        raise BrokenFileError("has a <private> part that runs over other keys. Open and close it inside each value.")
    scope, name = names.place_of(path)
    if document.get("scope") is not None:
        scope = _read_scope(document.get("scope"))
    created, updated = read_time(document, "created_at"), read_time(document, "updated_at")
    at = next(time for time in (updated, created, modified) if time is not None)
    authors = {read_text(document, key).lower() for key in ("author", _STAND_INS["author"])}
    return Note(
        id=stated_id(document) or names.id_from_path(path),
        owner=scope_owner(scope),
        at=at,
        created_at=at if created is None else created,
        name=_read_name(document) or name,
        scope=scope,
        text=document.body,
        tags=_read_list(document, "tags"),
        links=_read_list(document, "links"),
        category=read_text(document, "kind").lower() or "fact",
        importance=_read_importance(document.get("importance")),
        author="agent" if "agent" in authors else "user",
        source=read_text(document, "source") or None,
        why=read_text(document, "why"),
        cues=read_cues(document.get("cues")),
        standing=read_flag(document, "standing"),
        local=read_flag(document, "local_model"),
        description=read_description(document),
        properties=_read_properties(document),
    )


def read_description(document: Document) -> str:
    return "\n".join(tidy_list(text for key in _DESCRIBING_KEYS for _, text in _texts(document.get(key), key)))


def _read_name(document: Document) -> str:
    title = drop_private(read_text(document, "name")).strip()
    return title and names.name_from_title(title)


def _read_properties(document: Document) -> tuple[str, ...]:
    """The other front matter, as "key: value"."""
    others = (item for item in document.fields.items() if fold_key(item[0]) not in (*_OUR_KEYS, *_DESCRIBING_KEYS))
    return tidy_list(_property(keys, text) for key, value in others for keys, text in _texts(value, key))


def _property(keys: Sequence[Any], text: str) -> str:
    """With the nearest key, unless the masker needs an outer one, as in `password: {prod: ...}`."""
    *outer, nearest = (f"{key}: {text}" for key in keys)
    return next((line for line in outer if not mask_secrets(line).endswith(text)), nearest)


def _texts(value: Any, *keys: Any) -> Iterator[tuple[Sequence[Any], str]]:
    """The words and numbers in a value, however nested, each with the keys above it. Flags and dates say nothing."""
    if isinstance(value, dict):
        for key, item in cast("dict[Any, Any]", value).items():
            yield from _texts(item, *keys, key)
    elif isinstance(value, list):
        for item in cast("list[Any]", value):
            yield from _texts(item, *keys)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and (text := str(value).strip()):
        yield keys, text


def read_flag(document: Document, key: str) -> bool:
    return read_text(document, key).lower() not in ("", "false", "no")


def read_cues(value: Any) -> Cues:
    """A plain list gives topics. A single string of commands or errors is one cue, since those contain spaces."""
    table = Document(cast("dict[Any, Any]", value) if isinstance(value, dict) else {"topics": value}, "")
    if unknown := [str(key) for key in table.fields if fold_key(key) not in Cues.model_fields]:
        raise BrokenFileError(f"has `{one_line(unknown[0], 40)}` under `cues`. Use {', '.join(Cues.model_fields)}.")
    lone = {sort: (text,) for sort in ("commands", "errors") if isinstance(text := table.get(sort), str)}
    return Cues(**{sort: lone.get(sort) or _read_list(table, sort) for sort in Cues.model_fields})


def read_text(document: Document, key: str) -> str:
    value = document.get(key)
    return "" if value is None else well_formed(str(value)).strip()


def _read_scope(value: Any) -> str:
    if isinstance(value, dict):
        table = Document(cast("dict[Any, Any]", value), "")
        kind = read_text(table, "type").lower()
        if kind in ("root", "global"):
            return ""
        value = table.get("name") if kind in ("path", "project", "") else None
    if not isinstance(value, str):
        raise BrokenFileError("has a scope that cannot be read. Write {type: Path, name: org/team} or {type: Root}.")
    try:
        return "" if value == "Root" else names.checked_scope(value)
    except BadInputError as error:
        raise BrokenFileError(f"has a bad scope: {error}") from error


def _read_list(document: Document, key: str) -> tuple[str, ...]:
    value = document.get(key)
    if isinstance(value, str):
        separator = r"[,;]" if re.search(r"[,;]", value) else r"\s+"
        return tidy_list(item.strip().removeprefix("#") for item in re.split(separator, value))
    items = cast("list[Any]", value if isinstance(value, list) else [value])
    if not all(item is None or isinstance(item, str) for item in items):
        raise BrokenFileError(f"has `{key}` that are not words. Write a list such as [api, deploy].")
    return tidy_list(item for item in items if item)


def tidy_list(items: Iterable[str]) -> tuple[str, ...]:
    """Without blanks, and without repeats unless one of them could be a `<private>` tag."""
    kept = [well_formed(item.strip()) for item in items if item.strip()]
    return tuple(kept if len(split_private("\n".join(kept))) > 1 else dict.fromkeys(kept))


def _read_importance(value: Any) -> float:
    text = "normal" if value is None else str(value).strip().lower()
    words = {"low": 0.25, "normal": 0.5, "medium": 0.5, "": 0.5, "high": 0.8, "critical": 1.0}
    try:
        number = words[text] if text in words else float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        number = -1
    number /= 100 if text.endswith("%") else 1
    if not 0 <= number <= 1:
        raise BrokenFileError(f"has `importance: {one_line(text, 40)}`. Write a number from 0 to 1, or low or high.")
    return number


def note_document(note: Note, previous: Document | None = None) -> Document:
    """The note's file, with the comments of its `previous` version, and the keys and values that are not ours."""
    fields: dict[Any, Any] = {
        "id": note.id,
        "name": note.name,
        "tags": list(note.tags),
        "scope": {"type": "Path", "name": note.scope} if note.scope else {"type": "Root"},
        "created_at": write_time(note.created_at),
        "updated_at": write_time(note.at),
        "source": note.source,
        "kind": note.category,
        "importance": note.importance,
        "author": note.author,
        "links": list(note.links),
        "why": note.why,
        "cues": note.cues.model_dump(mode="json", exclude_defaults=True),
        "standing": note.standing,
        "local_model": note.local,
    }
    previous = previous or Document({}, "")
    ours: dict[Any, Any] = {}
    for key, value in fields.items():
        if _is_foreign(previous, key):
            ours |= {key: previous.get(key), _STAND_INS[key]: value}
        elif value or key not in _OPTIONAL_KEYS:
            ours[key] = previous.get(key) if _reads_as(previous, key, value) else value
    unknown = {key: value for key, value in previous.fields.items() if fold_key(key) not in _OUR_KEYS}
    return Document(ours | unknown, note.text, previous.comments)


def _is_foreign(document: Document, key: str) -> bool:
    if key not in _STAND_INS or not (text := read_text(document, key)):
        return False
    if key == "author":
        return text.lower() not in ("user", "agent")
    return _as_id(text) is None or _as_id(text) != stated_id(document)


def _reads_as(document: Document, key: str, value: Any) -> bool:
    """Whether the file has the value in a spelling of its own, such as a title for a name, or a list of sources."""
    text = read_text(document, key)
    readings = {"id": _as_id(text), "name": _read_name(document), "kind": text.lower(), "source": text, "why": text}
    return key in readings and readings[key] == value

"""A note's file in an export: without what the store would not show, and with that put back when it returns."""

from collections.abc import Callable
from typing import Any, cast

from ...core.records.note import Note
from ...core.text.redact import redact
from ..notes.front_matter import Document
from ..notes.hidden_spans import with_unseen
from ..notes.note_file import note_document, read_description
from ..reader import Reader


def as_exported(reader: Reader, note_id: str, file: Document) -> Document:
    """The file may have secrets and private parts that were typed into it, and values that were forgotten since."""
    note = reader.get(note_id)
    assert isinstance(note, Note)  # nothing is withheld from a copy
    # The description may name the subject of a forgotten value that another key gives.
    context = note.model_copy(update={"text": "", "description": redact(read_description(file))})

    def shown_line(line: str) -> str:
        shown = reader.show(context.model_copy(update={"properties": (redact(line),)}))
        return shown.properties[0] if shown else ""

    fields = {key: _shown_value(key, value, shown_line) for key, value in file.fields.items()}
    comments = {key: shown_line(text) for key, text in file.comments.items()}
    return note_document(note, Document(fields, "", comments))


def as_imported(reader: Reader, arriving: Document, note_id: str, file: Document) -> Document:
    """A later version of a note, with what an export hides of its `file` put back wherever that was left unchanged."""
    shown = as_exported(reader, note_id, file)
    unchanged = (key for key, value in arriving.fields.items() if key in file.fields and value == shown.fields.get(key))
    # The file's own `id` may be another program's, and the note's then depends on a path that may change.
    fields = arriving.fields | {key: file.fields[key] for key in unchanged if key != "id"}
    kept = {key: text for key, text in file.comments.items() if arriving.comments.get(key) == shown.comments[key]}
    return Document(fields, with_unseen(file.body, shown.body, arriving.body)[0], arriving.comments | kept)


def _shown_value(key: Any, value: Any, shown_line: Callable[[str], str]) -> Any:
    """Each text is judged with its nearest key, by which the masker recognises a password."""
    if isinstance(value, dict):
        return {name: _shown_value(name, item, shown_line) for name, item in cast("dict[Any, Any]", value).items()}
    if isinstance(value, list):
        return [_shown_value(key, item, shown_line) for item in cast("list[Any]", value)]
    line = f"{key}: {value}"
    return value if (shown := shown_line(line)) == line else shown.removeprefix(f"{key}: ")

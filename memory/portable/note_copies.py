"""A note's file in an export: without what the store would not show, and with that put back when it returns."""

from dataclasses import replace

from ...core.records.note import Note
from ...core.text.redact import redact
from ..notes import names
from ..notes.front_matter import Document, render_document
from ..notes.hidden_spans import note_with_unseen
from ..notes.note_file import note_document, read_note
from ..reader import Reader


def as_exported(reader: Reader, note_id: str, file: Document) -> Document:
    """Front matter that hides anything is not copied, since no edit of YAML is sure to catch it all.

    What the reader shows of it is written instead.
    """
    note = _shown(reader, note_id)
    if not _hides_front_matter(reader, note, file):
        return note_document(note, file)
    others = {"description": note.description, "properties": list(note.properties)}
    return note_document(note, Document({key: value for key, value in others.items() if value}, ""))


def as_imported(reader: Reader, note: Note, arriving: Document, file: Document) -> Document:
    """A later version of a note, with what an export hides of its `file` put back wherever that was left unchanged."""
    exported = as_exported(reader, note.id, file)
    shown = _shown(reader, note.id)
    note, _ = note_with_unseen(_as_typed(shown, file), shown, note)
    kept = {key: value for key, value in file.fields.items() if key in arriving.fields or key not in exported.fields}
    changed = {key: value for key, value in arriving.fields.items() if (key, value) not in exported.fields.items()}
    comments = {key: text for key, text in file.comments.items() if key not in exported.comments}
    return note_document(note, Document(kept | changed, "", comments | arriving.comments))


def _shown(reader: Reader, note_id: str) -> Note:
    note = reader.get(note_id)
    assert isinstance(note, Note)  # nothing is withheld from a copy
    return note


def _as_typed(note: Note, file: Document) -> Note:
    return read_note(names.note_path(note.scope, note.name), file, note.at)


def _hides_front_matter(reader: Reader, shown: Note, file: Document) -> bool:
    """Judged field by field, and as one text, which also has the comments, every key, and what spans several."""
    typed = _as_typed(shown, file)
    fields = ("why", "source", "category", "tags", "links", "cues", "description", "properties")
    if any(getattr(typed, name) != getattr(shown, name) for name in fields):
        return True
    text = render_document(replace(file, body="")).decode()
    whole = reader.show(shown.model_copy(update={"properties": (redact(text),)}))
    return whole is None or whole.properties != (text,)

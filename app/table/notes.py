"""Notes by name, their sync, and export."""

from ...core.api import notes as api
from ..operation import Operation

OPERATIONS = [
    Operation(
        "note-write",
        "Write a note, or replace the one of that name.",
        api.RememberNote,
        api.NoteChanged,
        "memory.notes.operations:write",
        cli=False,
    ),
    Operation(
        "note-read", "Print a note.", api.NoteName, api.WholeNote, "memory.notes.operations:read", positional=("name",)
    ),
    Operation(
        "note-edit",
        "Change a note's text or tags.",
        api.EditNote,
        api.NoteChanged,
        "memory.notes.operations:edit",
        positional=("name",),
    ),
    Operation(
        "note-move",
        "Give a note another scope or name. It keeps its id.",
        api.MoveNote,
        api.NoteChanged,
        "memory.notes.operations:move",
        positional=("name",),
    ),
    Operation(
        "note-forget",
        "Forget a note by name.",
        api.NoteName,
        api.NoteChanged,
        "memory.control.forget:forget_named_note",
        cli=False,
    ),
    Operation(
        "note-list", "List notes by scope and name.", api.ListNotes, api.NotePage, "memory.notes.search:list_notes"
    ),
    Operation(
        "note-recall",
        "Search notes, by scope and tags.",
        api.RecallNotes,
        api.RecalledNotes,
        "memory.notes.search:recall_notes",
        positional=("query",),
    ),
    Operation(
        "note-applied",
        "Record whether a recalled note was used.",
        api.MarkApplied,
        api.Marked,
        "memory.notes.verdicts:mark",
        cli=False,
    ),
    Operation(
        "notes-applied",
        "Record whether several recalled notes were used.",
        api.MarkManyApplied,
        api.MarkedMany,
        "memory.notes.verdicts:mark_many",
        cli=False,
    ),
    Operation(
        "note-recall-stats",
        "Count verdicts by distance.",
        api.AskRecallStats,
        api.RecallStats,
        "memory.notes.verdicts:recall_stats",
        cli=False,
    ),
    Operation(
        "sync",
        "Pull and push notes, facts and handoffs through the git remote.",
        api.SyncNotes,
        api.SyncReply,
        "app.sync:sync",
        slash=True,
        credentials=True,
    ),
    Operation(
        "export",
        "Write every project's memory to a folder, as JSON Lines and Markdown.",
        api.Export,
        api.Exported,
        "memory.portable.export:export",
        positional=("folder",),
    ),
]

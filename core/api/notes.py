"""Notes by name and scope, with the arguments and replies that clients of the Pali server expect; sync; export."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ..text import one_line, plural
from .base import Data, Reply, Request

MAX_PAGE = 100
ListField = Literal["id", "name", "scope", "tags", "source", "created_at", "updated_at", "content"]
RecallVerdict = Literal["applied", "maybe", "not_applied"]
Tags = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)]


class NoteName(Request):
    name: str
    """The note's name."""
    scope: str | None = None
    """Such as org/team, `global`, or `.` for this project. By default this project."""


class RememberNote(Request):
    content: str
    """The text, in Markdown. Secrets in it are masked."""
    name: str | None = None
    """Up to three parts such as deploy/staging. A note of that name is replaced. Left out, one is made up."""
    tags: Tags | None = None
    """Words to filter by."""
    scope: str | None = None
    """Such as org/team, `global`, or `.` for this project. By default this project."""
    source: str | None = Field(default=None, max_length=2000)
    """Where it came from."""


class EditNote(NoteName):
    content: str | None = None
    """The new text. Left out, it stays."""
    tags: Tags | None = None
    """The new tags. Left out, they stay."""


class MoveNote(Request):
    name: str
    """The note's name."""
    from_scope: str | None = None
    """Where it is. By default this project."""
    to_scope: str | None = None
    """Where it goes. Left out, it stays in its scope."""
    new_name: str | None = None
    """Left out, it keeps its name."""


class NoteFilter(Request):
    scope: str | None = None
    """This scope, those below it and global; or `all`. By default this project."""
    tags_all: Tags | None = None
    """Only notes with every one of these tags, exactly as written."""
    tags_any: Tags | None = None
    """Only notes with at least one of these tags."""


class RecallNotes(NoteFilter):
    query: str
    """A question, some keywords or an exact phrase."""
    limit: int | None = Field(default=5, ge=1)
    """How many notes, at most 100."""


class ListNotes(NoteFilter):
    limit: int | None = Field(default=50, ge=1)
    """How many notes on a page, at most 100."""
    cursor: str | None = None
    """`next_cursor` of the page before."""
    fields: list[ListField] | None = None
    """What to give of each note besides its name and scope. By default all but `content` and `source`."""


class NoteChanged(Reply):
    id: str
    name: str
    scope: str
    status: Literal["saved", "moved", "forgotten"] = "saved"
    notice: str = ""
    """What was masked or left out, if anything."""

    def render(self) -> str:
        return f"{self.status.capitalize()}: {self.name} in {self.scope} [{self.id[:8]}] {self.notice}".strip()


class WholeNote(Reply):
    id: str
    name: str
    scope: str
    tags: list[str]
    content: str
    source: str | None
    kind: str
    importance: float
    created_at: str
    updated_at: str

    def render(self) -> str:
        return self.content


class NoteHit(Data):
    id: str
    name: str
    scope: str
    tags: list[str]
    content: str
    """Up to 500 characters. When `truncated`, `read` gives the rest."""
    truncated: bool
    content_length: int
    match_type: Literal["semantic", "lexical", "both"]
    distance: float
    """Cosine distance, where lower is nearer; -1 for a hit by keyword alone."""


class RecalledNotes(Reply):
    recall_id: str
    results: list[NoteHit]
    count: int
    limit: int

    def render(self) -> str:
        lines = [f"{hit.name} in {hit.scope}: {one_line(hit.content)}" for hit in self.results]
        return "\n".join(lines) or "No note matches."


class NotePage(Reply):
    memories: list[dict[str, Any]]
    count: int
    """How many notes match, on all pages."""
    returned: int
    limit: int
    has_more: bool
    next_cursor: str | None

    def render(self) -> str:
        lines = [
            f"{note['scope']}  {note['name']}  {', '.join(note.get('tags', []))}".rstrip() for note in self.memories
        ]
        more = [f"{self.returned} of {self.count}. For more, add --cursor {self.next_cursor}"] if self.has_more else []
        return "\n".join(lines + more) or "No notes."


class MarkApplied(Request):
    recall_id: str
    """From the reply of `recall`."""
    memory: str
    """The note's name, or its id."""
    verdict: RecallVerdict
    """Whether the note shaped the work."""
    application: str | None = Field(default=None, max_length=10_000)
    """How it was used."""
    confidence: Literal["high", "medium", "low"] = "medium"


class MarkManyApplied(Request):
    verdicts: list[MarkApplied] = Field(min_length=1, max_length=1000)


class Marked(Reply):
    rows_affected: int
    """0 when that recall did not give that note, or it has a verdict already."""


class MarkedMany(Reply):
    total_rows_affected: int
    entries_processed: int


class AskRecallStats(Request):
    pass


class Band(Data):
    range_start: float
    range_end: float
    total: int = 0
    applied: int = 0
    maybe: int = 0
    not_applied: int = 0
    unknown: int = 0


class RecallStats(Reply):
    buckets: list[Band]
    """By distance. Hits by keyword alone are in the band at -1."""


class SyncNotes(Request):
    pull_first: bool = True
    """Fetch and merge before pushing."""
    yes: bool = False
    """Also send what looks like a secret in a file that was edited by hand."""


class SyncReply(Reply):
    status: Literal["synced", "no-remote"]
    branch: str = ""
    pulled: int = 0
    """Files that changed here."""
    pushed: int = 0
    conflicts: list[str] = []
    """What was changed on both sides, and how each was settled."""
    problems: list[str] = []

    def followed_by(self, later: "SyncReply") -> "SyncReply":
        added = {name: getattr(self, name) + getattr(later, name) for name in ("pulled", "pushed", "conflicts")}
        return later.model_copy(update=added)

    def render(self) -> str:
        if self.status == "no-remote":
            return "There is no remote, so nothing was sent. Set `remote` under [notes] in lore.toml to a git URL."
        head = f"Synced: {plural(self.pulled, 'change')} pulled, {self.pushed:,} pushed."
        return "\n".join((head, *self.conflicts, *self.problems))


class Export(Request):
    folder: str = "pi-lore-export"
    """A new or empty folder. By default `pi-lore-export`."""


class Exported(Reply):
    folder: str
    episodes: int
    facts: int
    notes: int

    def render(self) -> str:
        counts = f"{plural(self.episodes, 'episode')}, {plural(self.facts, 'fact')} and {plural(self.notes, 'note')}"
        return f"Exported {counts} to {self.folder}. `pi-lore import` reads it back."

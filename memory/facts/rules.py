"""Which preferences are firm enough to apply to every prompt."""

import re
import threading

from ...core.records.fact import Fact
from ...core.records.note import Note
from ..journal import Event
from ..store import Part, Store

_FIRM = re.compile(
    r"\b(?:always|never|must|only|every time|from now on|going forward|by default|do not|don['’]?t|stop|avoid|"
    r"remember|prefer|instead of|siempre|nunca|toujours|jamais|immer|niemals|sempre|всегда|никогда)\b|"
    r"总是|永远|始终|不要|必须|常に|必ず|항상|절대",
    re.IGNORECASE,
)


def is_strong_preference(fact: Fact) -> bool:
    """Corrected by hand, worded as a rule, or said more than once; in every case by the user."""
    own = [evidence for evidence in fact.evidence if evidence.is_users]
    is_repeated = len({evidence.episode_id for evidence in own}) > 1
    return is_repeated or any(evidence.speaker == "correction" or _FIRM.search(evidence.quote) for evidence in own)


class PreferenceNotes(Part):
    """The notes that the user wrote as preferences."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.Lock()
        self._notes: dict[str, Note] = {}
        with self._lock:
            store.journal.subscribe(self._follow)
            sql = "SELECT id FROM memories JOIN bodies USING (seq) WHERE kind = 'note' AND instr(body, ?)"
            self._load([row[0] for row in store.database.rows(sql, ('"category":"preference"',))])

    def all(self) -> list[Note]:
        with self._lock:
            return sorted(self._notes.values(), key=lambda note: (-note.importance, -note.at))

    def _follow(self, events: list[Event]) -> None:
        if changed := [event.memory_id for event in events if event.kind == "note"]:
            with self._lock:
                self._load(changed)

    def _load(self, note_ids: list[str]) -> None:
        present = self.store.journal.get_many(note_ids)
        for note_id in note_ids:
            note = present.get(note_id)
            if isinstance(note, Note) and note.category == "preference" and note.author == "user":
                self._notes[note_id] = note
            else:
                self._notes.pop(note_id, None)

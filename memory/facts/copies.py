"""A note and a fact that say the same. "Remember that…" makes both: the agent writes one, and the other is learned."""

import threading

from ...core.records.base import GLOBAL
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from ...core.records.project import Project
from ..journal import Event
from ..store import Part, Store
from .blanking import LONGEST_TURN_SECONDS, Trace, blank
from .entities import THE_PROJECT, THE_USER, entity_key
from .table import FactTable
from .wording import content_words, key_words, names, negations, restates, sentences, words

_LONGEST_COMPARED_CHARS = 2000
_SHARED_WORDS = 0.6


def states(note: Note, fact: Fact) -> bool:
    """Whether some sentence of the note says what the fact says."""
    return any(_says(line, fact) for line in sentences(note.text[:_LONGEST_COMPARED_CHARS]))


def is_copy(note: Note, fact: Fact) -> bool:
    """Whether the note says that and little else."""
    said = " ".join((fact.text, fact.subject, fact.attribute, *(evidence.quote for evidence in fact.evidence)))
    wanted, known = content_words(note.text[:_LONGEST_COMPARED_CHARS]), words(said)
    return states(note, fact) and key_words(note.text) <= known and len(wanted & known) >= _SHARED_WORDS * len(wanted)


def came_together(note: Note, fact: Fact) -> bool:
    """Whether all of the fact's evidence is from about the turn in which the note was written."""
    return all(abs(note.created_at - evidence.at) <= LONGEST_TURN_SECONDS for evidence in fact.evidence)


def facts_stated_by(store: Store, note: Note, project: Project) -> list[Fact]:
    """Those that hold or once held, of this project or global."""
    if not project.sees(note.owner):
        return []
    table, present = store.part(FactTable), words(note.text[:_LONGEST_COMPARED_CHARS])
    near = {fact.id: fact for word in present for fact in table.find("value word", word)}
    return [fact for fact in near.values() if fact.owner in (project.id, GLOBAL) and states(note, fact)]


def notes_stating(store: Store, fact: Fact, project: Project) -> list[Note]:
    if not project.sees(fact.owner):
        return []
    notes = store.journal.latest("note", [owner for owner in store.journal.owners() if project.sees(owner)])
    return [note for note in notes if isinstance(note, Note) and states(note, fact)]


def _says(line: str, fact: Fact) -> bool:
    if not names(line, fact.value):
        return False
    is_about_it = entity_key(fact.subject) in (THE_PROJECT, THE_USER) or names(line, fact.subject)
    wordings = (fact.text, *(evidence.quote for evidence in fact.evidence))
    return is_about_it and any(
        bool(negations(line)) == bool(negations(text)) and (restates(line, text) or restates(text, line))
        for text in wordings
    )


class CorrectedNotes(Part):
    """What notes said before `correct`, since the turns that wrote or recalled them still say it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.Lock()
        self._earlier: dict[str, list[tuple[Trace, Note]]] = {}
        with self._lock:
            store.journal.subscribe(self._follow)
            self._load("1", ())

    def outdated_in(self, episode_id: str) -> list[tuple[Memory, Memory]]:
        """The earlier wordings that the episode has, each with its note as it reads now."""
        pairs = [pair for versions in list(self._earlier.values()) for pair in versions]
        episode = self.store.journal.get(episode_id) if pairs else None
        if not isinstance(episode, Episode):
            return []
        before = ((trace, note) for trace, note in pairs if episode.at < note.at and trace.is_in(episode))
        return [(trace.memory, note) for trace, note in before if blank(episode, [trace]) is not episode]

    def _follow(self, events: list[Event]) -> None:
        with self._lock:
            for note_id in {event.memory_id for event in events if event.kind == "note"}:
                self._earlier.pop(note_id, None)
                self._load("memory_id = ?", (note_id,))

    def _load(self, condition: str, parameters: tuple[str, ...]) -> None:
        sql = (
            "SELECT DISTINCT memory_id FROM events JOIN changes ON id = change_id "
            f"WHERE action = 'correct' AND kind = 'note' AND {condition}"
        )
        for row in self.store.database.rows(sql, parameters):
            *earlier, note = (version for _, version in self.store.journal.history(row[0]))
            if isinstance(note, Note):
                dropped = {_dropped(old, note): old for old in earlier if isinstance(old, Note)}
                olds = (old.model_copy(update={"text": text}) for text, old in dropped.items() if text)
                self._earlier[note.id] = [(Trace(old, frozenset(), note.at), note) for old in olds]


def _dropped(old: Note, new: Note) -> str:
    return " ".join(line for line in sentences(old.text) if line.rstrip(".") not in new.text).strip()

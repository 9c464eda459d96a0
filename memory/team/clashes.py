"""Team lessons that the user's own memory overrules."""

from ...core.records.base import is_team_owner
from ...core.records.fact import Fact
from ...core.records.project import Project
from ..facts.clashes import own_memory_matching
from ..facts.table import FactTable
from ..journal.events import Event
from ..store import Store

# More lessons than this are compared in the background, after a pause in which the prompt is answered.
_COMPARED_AT_ONCE = 20
_PAUSE_SECONDS = 1


class Clashes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._own_changes = 0
        self._compared_at: dict[str, int] = {}
        self._found: dict[str, list[str]] = {}
        self._due: dict[str, Project] = {}
        self._worker = store.worker("team clashes", self._compare_due)

    def apply(self, events: list[Event]) -> None:
        self._own_changes += any(event.kind != "episode" and not is_team_owner(event.owner) for event in events)

    def version(self, project: Project) -> object:
        """Changes whenever `so_far` may have a new answer for the same lessons."""
        return self._own_changes, self._found.get(project.team, [])

    def find(self, project: Project) -> list[str]:
        lessons = self._store.part(FactTable).find("owner", project.team)
        return [clash for lesson in lessons if (clash := self._clash(lesson, project))]

    def so_far(self, project: Project, *, has_new_lessons: bool) -> list[str]:
        """Those that are known without holding up a prompt."""
        owner = project.team
        if self._store.part(FactTable).count("owner", owner) <= _COMPARED_AT_ONCE:
            return self.find(project)
        if has_new_lessons or self._compared_at.get(owner, 0) != self._own_changes:
            self._compared_at[owner], self._found[owner], self._due[owner] = self._own_changes, [], project
            self._worker.wake()
        return self._found.get(owner, [])

    def _compare_due(self) -> None:
        while self._due and not self._worker.stopping.wait(_PAUSE_SECONDS):
            owner, project = self._due.popitem()
            self._found[owner] = self.find(project)

    def _clash(self, lesson: Fact, project: Project) -> str:
        own = own_memory_matching(self._store, lesson, project)
        if own is None or own.relation == "repeats" or lesson.team is None:
            return ""
        return f"{lesson.team.path} {own.relation} with your own {own.memory.short_id}, which wins for you."

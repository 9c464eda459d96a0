"""Keeping the journal's copy of a work tree's team lessons equal to its files, so that they work as any fact does.

Each work tree has an owner of its own for them, since two may be on different branches.
"""

import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from watchdog.events import FileModifiedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from ...core.errors import BadInputError
from ...core.files import Stamp, stamp_of
from ...core.git.checkout import checkout_of
from ...core.git.layout import is_folder, project_root
from ...core.git.provenance import others_changes
from ...core.limits import COMMAND_WAIT_SECONDS
from ...core.records.base import TEAM, hash_id, is_team_owner
from ...core.records.fact import HIDDEN, Fact
from ...core.records.memory import Memory, with_texts
from ...core.records.project import Project
from ...core.text import well_formed
from ...core.text.redact import redact
from ..call import Call
from ..facts.table import FactTable
from ..facts.wording import says_the_same
from ..journal.events import Event
from ..notes.front_matter import BrokenFileError
from ..store import Projection, Store
from .clashes import Clashes
from .duplicates import grouped, merged
from .files import FOLDER, lesson_paths, parse_lesson, read_all, read_file
from .news import new_lessons, new_problems, offer
from .trust import trust_of

_RECORD_KEY = "team_files:{}"
# A folder's mtime shows every change but an edit in place. To catch those, a prompt stats this many files, and a
# watcher covers the rest.
_FILES_LOOKED_AT = 64
_BATCH = 200


@dataclass(eq=False)
class _WatchedTree(FileSystemEventHandler):
    project: Project
    stamps: dict[Path, Stamp] = field(default_factory=dict[Path, Stamp])
    context: object = None
    """What decides, besides the files, which of them apply."""
    is_stale: bool = True
    parsed: dict[str, tuple[object, Fact | str]] = field(default_factory=dict[str, tuple[object, Fact | str]])
    """By path: what it was parsed from, and the lesson or what is wrong with it."""

    def on_modified(self, event: FileSystemEvent) -> None:
        self.is_stale = True


class TeamLessons(Projection):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._changed = threading.Condition()
        self._trees: dict[str, _WatchedTree] = {}
        self._due: dict[str, _WatchedTree] = {}
        self._active = ""
        self._checked: dict[str, object] = {}
        self._observer: BaseObserver | None = None
        self._clashes = Clashes(store)
        self._worker = store.worker("team lessons", self._step)

    def of(self, project: Project) -> list[Fact]:
        return self.store.part(FactTable).find("owner", project.team)

    def follow(self, project: Project, patience: float | None) -> None:
        """Update the journal's copy, waiting up to `patience` seconds. The rest is done in the background."""
        tree = self._trees.get(project.team) or self._trees.setdefault(project.team, _WatchedTree(project))
        is_changed = tree.is_stale or any(stamp_of(path) != stamp for path, stamp in tree.stamps.items())
        is_there = (project.root / FOLDER).is_dir() if is_changed else any(tree.stamps.values())
        if not is_there and not self.store.part(FactTable).count("owner", project.team):
            tree.stamps, tree.is_stale = {project.root / FOLDER: None}, False
            return
        is_changed = is_changed or tree.context != self._context(project)
        with self._changed:
            if is_changed:
                tree.project, self._due[project.team] = project, tree
                self._worker.wake()
            self._changed.wait_for(lambda: project.team not in (*self._due, self._active), patience)

    def problems(self, project: Project) -> list[str]:
        """Broken files, and lessons that the user's own rules overrule."""
        return [*self._record(project).get("problems", []), *self._clashes.find(project)]

    def news(self, project: Project, command_prefix: str) -> list[str]:
        """What the user has not been told yet: that there are lessons to accept, or new ones, and any problem."""
        tree = self._trees.get(project.team)
        if tree is None or not any(tree.stamps.values()) or project.team in (*self._due, self._active):
            return []
        state = (tree.stamps, tree.context, self._clashes.version(project))
        if self._checked.get(project.team) == state:
            return []
        self._checked[project.team] = state
        record = self._record(project)
        if trust_of(self.store, project.id) is None and record.get("files"):
            return offer(self.store, project, record["files"], command_prefix)
        lessons = self.of(project) if record.get("is_new") else []
        lines = new_lessons(self.store, project, lessons, command_prefix)
        if record.get("is_new"):
            self.store.database.set_state(_RECORD_KEY.format(project.team), record | {"is_new": False})
        problems = [*record.get("problems", []), *self._clashes.so_far(project, has_new_lessons=bool(lessons))]
        return lines + new_problems(self.store, project, problems, command_prefix)

    def status_lines(self, project_id: str) -> list[str]:
        projects = [tree.project for tree in list(self._trees.values()) if tree.project.id == project_id]
        present = (project for project in projects if self._record(project).get("files") and project.root.is_dir())
        return list(dict.fromkeys(line for project in present for line in self._status(project)))

    def apply(self, events: list[Event]) -> None:
        self._clashes.apply(events)
        # A forget or an undo, which also holds for the project's other work trees.
        if any(is_team_owner(event.owner) and event.owner != self._active for event in events):
            for tree in list(self._trees.values()):
                tree.is_stale = True

    def rebuild(self) -> None:
        for tree in list(self._trees.values()):
            tree.parsed, tree.is_stale = {}, True

    def purge(self, erased: Sequence[Memory]) -> list[str]:
        self.rebuild()
        # The user may have shared what they now erase, whether or not they have accepted the team's.
        texts = [each.text for each in erased if each.kind != "episode"]
        files = (each for tree in list(self._trees.values()) if texts for each in self._as_written(tree.project))
        shared = (lesson for lesson in files if any(says_the_same(lesson.text, text) for text in texts))
        paths = (each.team.path for each in (*erased, *shared) if isinstance(each, Fact) and each.team)
        return [f"{path} in the repository, and its git history" for path in dict.fromkeys(paths)]

    def close(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer.join(2)

    def _as_written(self, project: Project) -> list[Fact]:
        try:
            return [] if is_the_store(self.store, project) else read_all(project.root)[0]
        except BadInputError:  # a linked folder, which `share` never writes to
            return []

    def _status(self, project: Project) -> list[str]:
        if not trust_of(self.store, project.id):
            return [f"Team lessons: {self._record(project)['files']:,} in {FOLDER}, unused until you run `trust`"]
        count = self.store.part(FactTable).count("owner", project.team)
        return [f"Team lessons: {count:,} in use", *(f"  {problem}" for problem in self.problems(project)[:10])]

    def _context(self, project: Project) -> tuple[str, list[str], bool | None]:
        main_line = checkout_of(project.root).main_line() if project.commit else []
        return project.commit, main_line, trust_of(self.store, project.id)

    def _record(self, project: Project) -> dict[str, Any]:
        return self.store.database.state(_RECORD_KEY.format(project.team), {})

    def _step(self) -> None:
        while self._due and not self._worker.stopping.is_set():
            with self._changed:
                self._active, tree = self._due.popitem()
            try:
                self._refresh(tree)
            except BaseException:
                tree.is_stale = True
                self._put(tree.project, [])  # withdraw lessons that could not be checked
                self.store.database.set_state(_RECORD_KEY.format(tree.project.team), {})
                raise
            finally:
                with self._changed:
                    self._active = ""
                    self._changed.notify_all()

    def _refresh(self, tree: _WatchedTree) -> None:
        project, problems = tree.project, list[str]()
        tree.is_stale = False
        _, main_line, answer = tree.context = self._context(project)
        stamps: dict[Path, Stamp] = {project.root / FOLDER: stamp_of(project.root / FOLDER)}
        try:
            paths, folders = ([], []) if is_the_store(self.store, project) else lesson_paths(project.root)
        except BadInputError as error:
            paths, folders, problems = [], [], [str(error)]
        is_trusted = bool(answer)
        if is_trusted and len(paths) > _FILES_LOOKED_AT:
            self._watch(tree)
        files = {path: stamp_of(project.root / path) for path in paths} if is_trusted else {}
        newest = sorted(files, key=lambda path: (files[path] or (0, 0, 0))[2], reverse=True)
        stamps = {folder: stamp_of(folder) for folder in folders} | stamps
        tree.stamps = stamps | {project.root / path: files[path] for path in newest[:_FILES_LOOKED_AT]}
        hidden, record = self._hidden_paths(project, files), self._record(project)
        found = hash_id(repr((files, len(paths), problems, sorted(hidden), is_trusted)))
        signature, count = hash_id(found, repr(tree.context)), self.store.part(FactTable).count("owner", project.team)
        if record.get("signature") == [signature, count]:
            return
        others = others_changes(project.root, FOLDER, main_line) if files and project.commit else {}
        sources = hash_id(found, repr(sorted(others.items())))
        if record.get("sources") == [sources, count]:  # as after most commits, pulls and switches
            self.store.database.set_state(_RECORD_KEY.format(project.team), record | {"signature": [signature, count]})
            return
        lessons = self._read(tree, {path: others.get(path, stamp) for path, stamp in files.items()}, problems)
        groups = (
            group for group in grouped(lessons) if not any(each.team and each.team.path in hidden for each in group)
        )
        self._put(project, [merged(group) for group in groups])
        count = self.store.part(FactTable).count("owner", project.team)
        record = {"signature": [signature, count], "sources": [sources, count], "root": well_formed(str(project.root))}
        record |= {"files": len(paths), "problems": problems, "is_new": True}
        self.store.database.set_state(_RECORD_KEY.format(project.team), record)
        self._checked.pop(project.team, None)
        self._drop_abandoned()

    def _drop_abandoned(self) -> None:
        """The copies of work trees that were deleted or moved, and of projects that were merged or are not accepted."""
        journal, database = self.store.journal, self.store.database
        for owner in filter(is_team_owner, journal.owners(["fact"])):
            root, project_id = database.state(_RECORD_KEY.format(owner), {}).get("root"), _project_id(owner)
            is_used = self.store.projects.final_id(project_id) == project_id and trust_of(self.store, project_id)
            if owner != self._active and not (is_used and root and is_folder(Path(root, FOLDER))):
                with journal.change("team", at=time.time()) as change:
                    for fact_id in journal.ids("fact", [owner]):
                        change.remove(fact_id)
                    database.delete_state(_RECORD_KEY.format(owner))
                self._trees.pop(owner, None)

    def _read(self, tree: _WatchedTree, sources: dict[str, Stamp | bytes], problems: list[str]) -> list[Fact]:
        """A source is the stamp of the file to read, or the version that stands in for it, or None for neither."""
        project, known = tree.project, tree.parsed
        parsed: dict[str, tuple[object, Fact | str]] = {}
        for path, source in sources.items():
            if source is None:
                continue
            if path in known and known[path][0] == source:
                parsed[path] = known[path]
                continue
            try:
                content = source if isinstance(source, bytes) else read_file(project.root, path)
                parsed[path] = source, with_texts(parse_lesson(project.root, path, content, project.team), redact)
            except BrokenFileError as error:
                parsed[path] = source, redact(f"{well_formed(path)} {error} Until then it is skipped.")
        tree.parsed = parsed
        problems += (result for _, result in parsed.values() if isinstance(result, str))
        return [result for _, result in parsed.values() if isinstance(result, Fact)]

    def _put(self, project: Project, lessons: list[Fact]) -> None:
        """Remove deleted lessons, then store the rest in small transactions so that no turn's capture waits."""
        journal, now = self.store.journal, time.time()
        present = {fact.id: fact for fact in self.of(project)}
        with journal.change("team", at=now) as change:
            for fact_id in present.keys() - {lesson.id for lesson in lessons}:
                change.remove(fact_id)
        for start in range(0, len(lessons), _BATCH):
            with journal.change("team", at=now) as change:
                for lesson in lessons[start : start + _BATCH]:
                    first_seen = present[lesson.id].at if lesson.id in present else now
                    dated = lesson.model_copy(update={"at": lesson.at if 0 < lesson.at < now else first_seen})
                    if dated != present.get(lesson.id):
                        change.put(dated)

    def _hidden_paths(self, project: Project, paths: Collection[str]) -> set[str]:
        """Forgotten or erased in any of the project's work trees. An erase leaves only the id to go by."""
        journal, lineage = self.store.journal, self.store.projects.lineage(project.id)
        ids = {each for reason in (HIDDEN, "erased") if paths for each in journal.tombstones.ids(reason)}
        owners = {event.owner for memory_id in ids for event, _ in journal.history(memory_id)}
        ours = [owner for owner in owners if is_team_owner(owner) and _project_id(owner) in lineage]
        return {path for owner in ours for path in paths if hash_id(owner, path) in ids}

    def _watch(self, tree: _WatchedTree) -> None:
        """Restart the watch each time, since git may have replaced the folder."""
        if self._observer is None:
            self._observer = Observer()
            self._observer.start()
        folder = str(tree.project.root / FOLDER)
        for emitter in [each for each in self._observer.emitters if each.watch.path == folder]:
            self._observer.unschedule(emitter.watch)
        self._observer.schedule(tree, folder, recursive=True, event_filter=[FileModifiedEvent])


def follow_team(call: Call, *, is_known: bool) -> None:
    """Update the caller's team lessons, without registering a project for an unknown folder that has none."""
    if is_known or (project_root(Path(call.caller.cwd)) / FOLDER).is_dir():
        call.store.part(TeamLessons).follow(call.project, COMMAND_WAIT_SECONDS)


def is_the_store(store: Store, project: Project) -> bool:
    """Whether the user keeps their own store in that folder."""
    return store.paths.home.is_relative_to(project.root / FOLDER)


def _project_id(team_owner: str) -> str:
    return team_owner.removeprefix(TEAM).rpartition(":")[0]

"""What the user is told about team lessons. Each thing is said once in a project, whatever the branch."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from ...core.records.base import hash_id
from ...core.records.fact import Fact
from ...core.records.project import Project
from ...core.text import one_line, plural
from ..reader import Reader
from ..store import Store
from .files import FOLDER
from .trust import trust_keys

_NAMED = 3

ItemT = TypeVar("ItemT")


def offer(store: Store, project: Project, count: int, command_prefix: str) -> list[str]:
    """Made again after a merge of projects, which reopens the question."""
    line = f"This repository has {plural(count, 'team lesson')}, unused until you run {command_prefix}trust"
    return _take_untold(store, project, {f"offer {len(trust_keys(store, project.id))}": line})


def new_lessons(store: Store, project: Project, lessons: Iterable[Fact], command_prefix: str) -> list[str]:
    new = take_unseen(store, project, lessons)
    lines = [
        f"New team lesson{f' from {each.team.author}' if each.team and each.team.author else ''}: "
        f"{one_line(each.text, 200)} (hide it: {command_prefix}forget {each.short_id})"
        for each in Reader(store, "user", project).show_all(new[:_NAMED])
    ]
    return lines + [f"And {plural(len(new) - _NAMED, 'more team lesson')}, in {FOLDER}."] * (len(new) > _NAMED)


def new_problems(store: Store, project: Project, problems: Iterable[str], command_prefix: str) -> list[str]:
    new = _take_untold(store, project, {hash_id(problem)[:8]: problem for problem in problems})
    more = f"And {plural(len(new) - _NAMED, 'more problem')} with team lessons: {command_prefix}status"
    return new[:_NAMED] + [more] * (len(new) > _NAMED)


def take_unseen(store: Store, project: Project, lessons: Iterable[Fact]) -> list[Fact]:
    """The lessons that the user has not seen. From now on they count as seen."""
    return _take_untold(store, project, {hash_id(each.text, each.why)[:8]: each for each in lessons})


def _take_untold(store: Store, project: Project, by_digest: Mapping[str, ItemT]) -> list[ItemT]:
    key = f"team_told:{project.id}"
    told: list[str] = store.database.state(key, []) if by_digest else []
    if new := sorted(by_digest.keys() - told):
        store.database.set_state(key, told + new)
    return [by_digest[digest] for digest in new]

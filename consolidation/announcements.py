"""Notices for the user: lessons learned or refused, a one-time welcome, and a one-time offer to learn from history."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from ..core.records.base import GLOBAL
from ..core.records.episode import Episode
from ..core.records.fact import Fact
from ..core.text import one_line, plural
from ..memory.facts.rules import is_rule
from ..memory.reader import Reader
from ..memory.store import Part, Store
from .estimate import estimate, tickets_for
from .log import LearningLog, LogEntry
from .models.choice import ModelChoice

WELCOMED = "lore.welcomed"
"""An empty file beside the config."""
_KEY = "unannounced:{}"
_MOST_WAITING = 500
_OTHERS_TOLD = 3
_LINE_CHARS = 200
_OFFERED_KEY = "history_offered:{}"
_FEWEST_TURNS_OFFERED = 20
_MOST_TURNS_OFFERED = 300
# Limits the search, which delays every session start until an offer has been made.
_TURNS_SEARCHED = 1000


class Announcements(Part):
    """A lesson is often learned as a session closes, so its notice is queued until a user can see it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = threading.Lock()

    def note(self, project_id: str, entries: Sequence[LogEntry]) -> None:
        """Only ids are kept here. A refused preference's text stays in the log, where an erase finds it."""
        news = [
            each.model_dump(include={"at", "model", "action", "fact_id", "replaced", "is_wish"})
            for each in entries
            if each.is_news
        ]
        if news:
            with self._lock:
                waiting = self.store.database.state(_KEY.format(project_id), [])
                self.store.database.set_state(_KEY.format(project_id), [*waiting, *news][-_MOST_WAITING:])

    def take(self, project_id: str, command_prefix: str) -> list[str]:
        """A line for each rule and refused preference that the user has not been told of, and for a few other
        lessons."""
        with self._lock:
            if not (waiting := self.store.database.state(_KEY.format(project_id), [])):
                return []
            self.store.database.set_state(_KEY.format(project_id), [])
        entries, reader = [LogEntry(**each) for each in waiting], Reader(self.store, "user", marks=False)
        rules: list[str] = []
        others: list[str] = []
        for entry in {each.fact_id: each for each in entries if each.fact_id}.values():
            if isinstance(fact := reader.get(entry.fact_id), Fact):
                line = _line(entry, fact, reader, command_prefix)
                (rules if is_rule(fact) else others).extend(filter(None, [line]))
        more = len(others) - _OTHERS_TOLD
        return [
            *rules,
            *self._refused_wishes(project_id, {each.at for each in entries if each.is_wish}, reader, command_prefix),
            *others[:_OTHERS_TOLD],
            *[f"And {plural(more, 'more lesson')}: {command_prefix}learning"] * (more > 0),
        ]

    def _refused_wishes(self, project_id: str, times: set[float], reader: Reader, command_prefix: str) -> list[str]:
        log = self.store.part(LearningLog).read(project_id).entries if times else []
        shown = replace(reader, project=self.store.projects.get(project_id))
        wishes = {
            shown.aside(each.text, each.at, is_local=each.local): shown.aside(each.reason, each.at, is_local=each.local)
            for each in log
            if each.is_wish and each.text and each.at in times
        }
        return [
            f"Not kept: “{one_line(text, _LINE_CHARS)}”, as {reason} (to keep it: {command_prefix}remember)"
            for text, reason in wishes.items()
        ]

    def welcome(self, command_prefix: str) -> str:
        """Empty except in the user's first session, counted across all stores."""
        store, learning = self.store, self.store.settings.learning
        try:
            store.paths.config.with_name(WELCOMED).touch(exist_ok=False)
        except OSError:  # already shown, or with no marker file it would be shown every time
            return ""
        caps = f"at most {learning.daily_tokens:,} tokens and ${learning.daily_cost:.2f} a day"
        is_in_pi = command_prefix.startswith("/")
        return "\n".join(
            [
                f"pi-lore now stores each turn on this machine, in {store.paths.home}, with secrets masked.",
                f"Every {plural(learning.every, 'turn')}, your model is asked what to learn from them: {caps}."
                if learning.enabled
                else "Learning is off, so no model is called.",
                f"Try {'/memory' if is_in_pi else 'pi-lore dashboard'} to see and fix what it knows, or "
                f"{command_prefix}remember to tell it something. {'/' * is_in_pi}memory-off keeps a session out.",
            ]
        )

    def offer_history(self, project_id: str, command_prefix: str) -> str:
        """Offered once, when there is enough unread history and a model that may read it. Otherwise empty."""
        store, key = self.store, _OFFERED_KEY.format(project_id)
        if not store.settings.learning.enabled or store.database.state(key):
            return ""
        unread = store.journal.queue.unread(project_id, _MOST_TURNS_OFFERED, searched=_TURNS_SEARCHED)
        if len(unread) < _FEWEST_TURNS_OFFERED:
            return ""
        turns = (turn for turn in store.journal.get_many(unread).values() if isinstance(turn, Episode))
        tickets, choice = tickets_for(store, sorted(turns, key=lambda turn: -turn.at)), ModelChoice(store)
        if not any(map(choice.routes, {ticket.provider: ticket for ticket in tickets}.values())):
            return ""
        store.database.set_state(key, True)
        plan = estimate(store, tickets, choice, at_once=True)  # a session's start waits for this
        return (
            f"Memory has not learned from this project's history. {plan.describe_plan()} "
            f"Nothing is spent unless you run {command_prefix}consolidate --turns {len(tickets)}"
        )

    def tell_pi(self, project_id: str, *, at_start: bool = False) -> None:
        if bridges := [bridge for bridge in self.store.bridges.connected(project_id) if not bridge.info.lends_only]:
            lines = [self.welcome("/memory-")] if at_start else []
            lines += self.take(project_id, "/memory-")
            lines += [self.offer_history(project_id, "/memory-")] if at_start else []
            if text := "\n".join(filter(None, lines)):
                bridges[-1].send({"notice": {"text": text, "level": "info"}})


def _line(entry: LogEntry, fact: Fact, reader: Reader, command_prefix: str) -> str:
    """Empty if the fact has changed again since."""
    text, undo = one_line(fact.text, _LINE_CHARS), f"(undo: {command_prefix}undo {fact.short_id})"
    if fact.status == "conflict":
        keep = f"(to keep it: {command_prefix}resolve {fact.short_id})"
        return f"Not kept: “{text}”, as stronger evidence says otherwise {keep}"
    if entry.action == "retired" and fact.retired:
        return f"No longer holds: {text} {undo}"
    if fact.status != "current":
        return ""
    what = f"New rule{' for every project' * (fact.owner == GLOBAL)}" if is_rule(fact) else "Learned"
    if old := next(iter(reader.get_many(entry.replaced).values()), None):
        return f"{what}: {text} It replaces “{one_line(old.text, _LINE_CHARS // 2)}” {undo}"
    return f"{what}: {text} (undo: {command_prefix}forget {fact.short_id})"

"""The brief: the user's rules, then the lessons most likely to be needed. It needs no index and no embedder."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ...core.records.base import GLOBAL
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from ...core.steps.failures import error_of, is_bare_system_error, names_a_cause
from ...core.steps.runs import acting
from ...core.steps.shell import command_key, is_a_task
from ...core.text import CHARS_PER_TOKEN, one_line
from ...core.text.sentences import sentences
from ..call import Call
from ..facts import view
from ..facts.copies import is_copy
from ..facts.cues import RULE_KEY, cue_keys
from ..facts.rules import UserNotes, is_rule
from ..facts.table import FactTable
from ..facts.wording import content_words_in_order, key_words, negations
from ..forgetting.soft_delete import Forgotten
from ..forgetting.traces import FORGOTTEN_TEXT
from ..marks import Marks
from ..retrieval.question import topic_terms
from .block import BlockItem
from .draft import Draft
from .experience import TurnHistory, TurnStatistics
from .items import item_for
from .reminders import failure_with

_LONGEST_INSTRUCTIONS = 200_000
_SAID_THERE = 0.8
_KEEPS_BEING_BROKEN = 2
_MISSES_BEFORE_STOPPING = 20
_PINNED_TURN_TOKENS = 160
_RECURRING_ERRORS = 6
_USUAL_COMMANDS = 6
_TEAM_LESSONS_RANKED = 60
_REQUEST_CHARS = 120
_AFTERTHOUGHTS, _SESSIONS_OF_A_HABIT = 3, 3
_SESSIONS_OF_A_USUAL_COMMAND = 3
# What a lesson needs to be in the brief, and what each thing known about it adds.
_NEEDED, _SURELY_NEEDED = 1, 4
_FOR_STANDING, _FOR_EACH_DOUBLING, _FOR_A_CUE_IN_EVERY_SESSION = 1.5, 1.5, 4
_FOR_KIND = {"command": 1, "open": 1, "pitfall": 0.5, "pattern": 0.5, "fix": 0.5}
_FOR_BEING_STATED = 0.5
_FOR_A_FAILURE = 1


@dataclass
class Brief:
    draft: Draft
    instructions: Sequence[Path]
    """The files of instructions that the host has loaded."""
    _errors: set[str] = field(default_factory=set[str])

    def write(self) -> None:
        call = self.draft.call
        self.add_rules(rules_of(call))
        counts = call.store.part(TurnHistory).of(call.project.id)
        lessons = _likely_lessons(call, counts)
        self.add_lessons(fact for likelihood, fact in lessons if likelihood >= _SURELY_NEEDED)
        self._add_recurring_errors(counts)
        self.add_lessons(fact for likelihood, fact in lessons if likelihood < _SURELY_NEEDED)
        if not call.store.settings.learning.enabled:
            self._add_follow_up_requests(counts)
        # Usual commands alone are not worth a block: any session soon finds them.
        told = self.draft.block.render()
        usual = _usual_commands(call, counts, self._instructed_text) if told else []
        if usual := [command for command in usual if command not in told][:_USUAL_COMMANDS]:
            self.draft.block.add(
                BlockItem("", "lessons", text=f"Often run here: {', '.join(map('`{}`'.format, usual))}")
            )

    def add_rules(self, rules: Sequence[Memory]) -> None:
        for rule in rules:
            is_too_long = len(rule.text) > self.draft.block.room * CHARS_PER_TOKEN and not isinstance(rule, Episode)
            if (is_too_long and rule.id not in self.draft.seen.injected) or not self._add(rule, "a rule", is_rule=True):
                self.draft.left_out.append(rule)

    def add_lessons(self, lessons: Iterable[Fact]) -> None:
        """Add at most one lesson for each error, since a model may have written the same lesson twice."""
        call, misses = self.draft.call, 0
        for lesson in lessons:
            errors = {key for sort, key in cue_keys(lesson) if sort == "error"}
            rules = {key for key in errors if key.startswith(RULE_KEY)}
            if errors and (rules or errors) <= self._errors:
                continue
            if view.offered(call.store, lesson, call.project) is not None and not _quotes_a_stranger(lesson):
                misses += not self._add(lesson, "a lesson that is likely to be needed", is_rule=False)
                self._errors |= errors if lesson.id in self.draft.block else set()
            if misses > _MISSES_BEFORE_STOPPING:
                break

    def _add_recurring_errors(self, counts: TurnStatistics) -> None:
        """Add recurring errors that have no lesson. With no model, none is learned for a lint error fixed by edits."""
        draft, table = self.draft, self.draft.call.store.part(FactTable)
        commands: dict[str, str] = {}
        for key in counts.recurring_errors()[:_MISSES_BEFORE_STOPPING]:
            if len(commands) < _RECURRING_ERRORS and not table.count("cue", draft.call.project.id, "error", key):
                turn = draft.call.memories.get(counts.turns_that_fixed([key])[0])
                found = failure_with(turn, [key]) if isinstance(turn, Episode) and not draft.why_not(turn) else None
                if found and (ran := acting(found[0])) and names_a_cause(error_of(found[0])):
                    commands.setdefault(found[1], command_key(ran[-1].words))
        for command in dict.fromkeys(commands.values()):
            errors = ", ".join(f"“{error}”" for error, each in commands.items() if each == command)
            draft.block.add(
                BlockItem("", "lessons", text=f"`{command}` has failed in several sessions with the likes of {errors}")
            )

    def _add_follow_up_requests(self, counts: TurnStatistics) -> None:
        """Add the user's habitual follow-up requests. With no model to word a rule, the request itself is quoted."""
        draft, groups = self.draft, counts.follow_up_requests(_SESSIONS_OF_A_HABIT)[:_AFTERTHOUGHTS]
        gone = draft.call.store.part(Forgotten).memories() if groups else []
        forgotten = {topic_terms(turn.prompt) for turn in gone if isinstance(turn, Episode)}
        for turn_ids in groups:
            shown = draft.call.memories.get_many(turn_ids)
            turns = [turn for turn in map(shown.get, turn_ids) if isinstance(turn, Episode)]
            # Forgetting one of these turns, or a rule learned from one, forgets the habit.
            if len({turn.session_id for turn in turns}) >= _SESSIONS_OF_A_HABIT and not any(
                FORGOTTEN_TEXT in turn.prompt or topic_terms(turn.prompt) in forgotten or draft.why_excluded(turn)
                for turn in turns
            ):
                request = one_line(turns[0].prompt, _REQUEST_CHARS)
                text = f"In several sessions the user followed a change with a request like “{request}”"
                draft.put(turns[0], BlockItem(turns[0].id, "lessons", text=text), "a request that keeps coming")

    def _add(self, stored: Memory, why: str, *, is_rule: bool) -> bool:
        """Add a memory uncut, or skip it. False only when there is no room."""
        draft = self.draft
        memory = draft.call.memories.show(stored)
        if memory is None or memory.id in draft.block:
            return True
        if why_not := draft.why_not(memory) or self._is_instructed(memory):
            draft.drop(memory, why_not)
            return True
        tokens = _PINNED_TURN_TOKENS if isinstance(memory, Episode) else None
        return draft.put(memory, item_for(draft.call, memory, tokens, section="rules" if is_rule else "lessons"), why)

    def _is_instructed(self, memory: Memory) -> str:
        if isinstance(memory, Episode) or (isinstance(memory, Fact) and memory.recurrence >= _KEEPS_BEING_BROKEN):
            return ""
        said = sentences(memory.text) if self._instructed else []
        is_said = said and all(any(_says(line, sentence) for line in self._instructed) for sentence in said)
        return "the agent's instructions already say it" if is_said else ""

    @cached_property
    def _instructed_text(self) -> str:
        texts: list[str] = []
        for path in self.instructions:
            # An unreadable file counts as empty.
            with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
                texts.append(file.read(_LONGEST_INSTRUCTIONS))
        return "\n".join(texts)

    @cached_property
    def _instructed(self) -> list[tuple[list[str], bool]]:
        return [(content_words_in_order(line), bool(negations(line))) for line in sentences(self._instructed_text)]


def rules_of(call: Call) -> list[Memory]:
    """The user's rules, unredacted: pins, preferences, and then every other note that the user wrote."""
    store, project, marks = call.store, call.project, call.store.part(Marks)
    rules = view.standing_rules(store, project)
    ruling = {rule.id for rule in rules}
    notes = [note for note in store.part(UserNotes).all() if project.sees(note.owner) and note.id not in ruling]
    notes = [note for note in notes if note.category != "preference" and not marks.is_archived(note.id)]
    notes = view.not_withdrawn(store, notes, project)
    # "Remember that…" leaves both a note and a fact, so drop the fact.
    written = [rule for rule in (*rules, *notes[:_MISSES_BEFORE_STOPPING]) if rule.kind == "note"]
    return [
        *(rule for rule in rules if not (rule.kind == "fact" and any(is_copy(note, rule) for note in written))),
        *notes,
    ]


def why_not_briefed(call: Call, lessons: Sequence[Fact | Note]) -> list[str]:
    """Why each lesson is not in the brief, for lessons that got no verdict while it was written."""
    counts, rule_ids = call.store.part(TurnHistory).of(call.project.id), {rule.id for rule in rules_of(call)}
    briefable = {fact.id for fact in _briefable(call)}
    in_doubt = {fact.id for fact in view.not_holding(call.store, call.project)}  # asking of each fact is slow

    def reason(lesson: Fact | Note) -> str:
        if call.store.part(Marks).is_disputed(lesson.id):
            return "it was reported as incorrect"
        if lesson.id in rule_ids:
            return "no room in the budget"
        if isinstance(lesson, Note):
            return (
                "the agent wrote it, so it waits to be asked for" if lesson.author == "agent" else "it was taken back"
            )
        if (lesson.team or lesson.id in in_doubt) and view.offered(call.store, lesson, call.project) is None:
            return "your own memory repeats or overrules it" if lesson.team else "another value holds here"
        if is_rule(lesson):
            return "a note says the same"
        if lesson.stale:
            return "it may no longer match the code"
        if lesson.basis not in ("stated", "observed", "shared"):
            return "it rests on the assistant's words, so it waits for a cue or a prompt"
        if lesson.id not in briefable or _likelihood(lesson, counts) < _NEEDED:
            return "most sessions will not need it, so it waits for a cue or a prompt"
        if _quotes_a_stranger(lesson):
            return "it quotes a program's output, and has not come up again"
        return "likelier lessons took the room, or cover the same error"

    return [reason(lesson) for lesson in lessons]


def _says(line: tuple[list[str], bool], sentence: str) -> bool:
    """Whether an instruction line says the sentence. Order counts: "spaces, not tabs" is not "tabs, not spaces"."""
    present, is_negated = line
    wanted = content_words_in_order(sentence)
    shared = [word for word in wanted if word in present]
    is_alike = len(shared) >= _SAID_THERE * len(wanted) and key_words(sentence) <= set(present)
    return (
        is_alike and shared == [word for word in present if word in shared] and is_negated == bool(negations(sentence))
    )


def _likely_lessons(call: Call, counts: TurnStatistics) -> list[tuple[float, Fact]]:
    """Lessons by likelihood. Only stated or observed ones count: others may come from a web page, and need a cue."""
    facts = _briefable(call)
    scored = [(likelihood, fact) for fact in facts if (likelihood := _likelihood(fact, counts)) >= _NEEDED]
    return sorted(scored, key=lambda pair: (-pair[0], -pair[1].confirmed_at))


def _briefable(call: Call) -> list[Fact]:
    """The brief's candidates. Of a team's thousands of lessons, only the rules and those with usual cues count."""
    table, team = call.store.part(FactTable), call.project.team
    facts = [fact for owner in (call.project.id, GLOBAL) for fact in table.find("briefable", owner)]
    if table.count("owner", team):
        usual = call.store.part(TurnHistory).of(call.project.id).usual_cues(_TEAM_LESSONS_RANKED)
        cued = (
            fact for key in table.present([("cue", team, *cue) for cue in usual]) for fact in table.find(*key, limit=5)
        )
        facts += {
            fact.id: fact for fact in (*table.find("briefable", team, limit=_TEAM_LESSONS_RANKED), *cued)
        }.values()
    return facts


def _likelihood(fact: Fact, counts: TurnStatistics) -> float:
    keys = cue_keys(fact) if fact.cues else []
    usual = max((counts.share(*key) for key in keys), default=0)
    failed_in = max((counts.sessions_with(*key) for key in keys if key[0] == "error"), default=0)
    return (
        _FOR_STANDING * fact.standing
        + _FOR_EACH_DOUBLING * math.log2(max(1 + fact.recurrence, failed_in))
        + _FOR_A_FAILURE * bool(fact.cues.errors)
        + _FOR_A_CUE_IN_EVERY_SESSION * usual
        + _FOR_KIND.get(fact.category, 0)
        + _FOR_BEING_STATED * (fact.basis in ("stated", "shared"))
    )


def _quotes_a_stranger(fact: Fact) -> bool:
    """Whether the fact quotes untrusted program output. That is briefed only if it recurs or is an OS error."""
    quoted = [error for error in fact.cues.errors if f"“{error[:40]}" in fact.text]
    return not (fact.recurrence or fact.team) and not all(map(is_bare_system_error, quoted))


def _usual_commands(call: Call, counts: TurnStatistics, instructed: str) -> list[str]:
    reader = call.memories
    models = [m for m in counts.models if not (reader.withholds_local and reader.locality.is_local_model(*m))]
    keys = [key for key in counts.usual_commands(models, _SESSIONS_OF_A_USUAL_COMMAND) if is_a_task(key)]
    return [
        key
        for key in keys[: 2 * _USUAL_COMMANDS]
        if key not in instructed and reader.aside(key, 0, is_local=False) == key
    ]

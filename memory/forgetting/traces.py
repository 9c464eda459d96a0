"""The sentences of one memory that repeat another, which was forgotten or no longer holds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...core.records.episode import LONGEST_TURN_SECONDS, Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory, MemoryT, full_text
from ...core.records.note import Note
from ...core.text.sentences import sentences, sentences_and_breaks
from ...core.text.terms import alphanumeric_runs
from ..facts.entities import spellings_of
from ..facts.slots import related_subjects
from ..facts.wording import (
    claim_form,
    content_words,
    distinct_words,
    key_words,
    leaves,
    negations,
    overlap,
    restates,
)
from .values import TracedValue, topic, values_in, values_of

FORGOTTEN_TEXT = "[forgotten]"
_COMPARED_CHARS = 2000
_CONTEXT_CHARS = 600
_SENTENCES_BACK = 4
_SHORTEST_LINE_CHARS = 9
# Fewer, and a sentence such as "Run the tests." would be found in every turn.
_FEWEST_TURN_WORDS = 3
_SHARED_WORDS = 0.7
_TOOL_TEXTS = ("target", "output", "error")


class Sentence(NamedTuple):
    text: str
    before: list[str]
    """What leads up to it, nearest first."""
    is_users: bool


@dataclass(frozen=True, eq=False)
class Trace:
    """A forgotten or replaced memory, prepared for finding its repeats in other memories."""

    memory: Memory
    sessions: frozenset[str] = frozenset()
    """The sessions in which it was said."""
    ended_at: float = math.inf
    """When it was forgotten or replaced. The user may say it anew after that."""
    thorough: bool = False
    """For an erase, which errs towards removing more: also match a sentence that replaces the value with a new one."""

    @cached_property
    def values(self) -> list[TracedValue]:
        memory = self.memory
        if isinstance(memory, Fact):
            return values_of(memory)
        if isinstance(memory, Note):
            # Most of a front matter is dates and labels, which say nothing of where the note has gone.
            rest = "\n".join((memory.why, *memory.properties))[: 10 * _COMPARED_CHARS]
            said = values_in(memory.full_text[:_COMPARED_CHARS])
            known = {value.text for value in said}
            return [*said, *(value for value in values_in(rest, only_unique=True) if value.text not in known)]
        rest = " \n".join((memory.reply, *(f"{tool.target}\n{tool.output}\n{tool.error}" for tool in memory.tools)))
        unique = values_in(rest[: 10 * _COMPARED_CHARS], only_unique=True)
        return [*values_in(memory.prompt[:_COMPARED_CHARS]), *unique]

    @cached_property
    def needles(self) -> set[str]:
        """Lower-case words for a prefilter: any text that repeats the memory unprompted has one, ignoring accents."""
        texts = [spelling for value in self.values for spelling in spellings_of(value.text)]
        texts += [] if isinstance(self.memory, Episode) else [line for line, _, _ in self._lines]
        return {max(alphanumeric_runs(text.lower()), key=len, default="") for text in texts} - {""}

    def leads_to(self, other: Memory) -> bool:
        """Whether `other` taught this memory, was shown it, shares its session, or summarises turns from its time."""
        memory = self.memory
        if not isinstance(other, Episode):
            return False
        if self.was_shown_to(other):
            return True
        if isinstance(memory, Episode):
            return other.form != "turn" and other.session_id in self.sessions and other.at >= memory.at
        if other.session_id in self.sessions or (isinstance(memory, Fact) and other.id in memory.episode_ids):
            return True
        since = memory.created_at if isinstance(memory, Note) else memory.at
        if other.form != "turn":
            return since - LONGEST_TURN_SECONDS <= other.at <= self.ended_at
        return isinstance(memory, Note) and 0 <= since - other.at <= LONGEST_TURN_SECONDS

    def takes_all_of(self, other: Memory) -> bool:
        """Whether `other` is a later summary of this turn's session. It paraphrases, so all of it must be redacted."""
        memory = self.memory
        if not (isinstance(memory, Episode) and memory.form != "handoff" and isinstance(other, Episode)):
            return False
        return other.form == "summary" and other.session_id in self.sessions and other.at >= memory.at

    def is_said_anew_in(self, other: Memory, since: float) -> bool:
        """Whether the user stated it again in `other` after `since`, when it ended. If so, `other` is not a repeat."""
        if isinstance(other, Episode):
            is_source = isinstance(self.memory, Fact) and other.id in self.memory.episode_ids
            if other.at <= since or is_source or other.origin != "user":
                return False
            said = sentences(other.prompt[:_COMPARED_CHARS])
            return any(self._states(Sentence(line, [], True), other) for line in said if not line.endswith("?"))
        return (other.confirmed_at if isinstance(other, Fact) else other.at) >= since

    def covers(self, sentence: Sentence, other: Memory) -> bool:
        """Whether this sentence of `other` states the traced memory."""
        if isinstance(self.memory, Episode) and (sentence.is_users or not isinstance(other, Episode)):
            return False  # forgetting one turn does not unsay what was said or written elsewhere
        if isinstance(self.memory, Fact) and isinstance(other, Fact) and not related_subjects(self.memory, other):
            return other.value != self.memory.value and self._states(sentence, other)
        return self._states(sentence, other)

    def unique_values(self, other: Memory) -> list[TracedValue]:
        """The values, such as passwords, to redact wherever they appear in `other`."""
        is_spared = isinstance(self.memory, Episode) and other.at < self.memory.at and not self.thorough
        return [value for value in self.values if value.rarity == "unique" and not is_spared]

    def was_shown_to(self, other: Memory) -> bool:
        sources = self.memory.episode_ids if isinstance(self.memory, Fact) else ()
        return isinstance(other, Episode) and not {self.memory.id, *sources}.isdisjoint(other.recalled)

    def _states(self, sentence: Sentence, other: Memory) -> bool:
        memory, text, is_led = self.memory, sentence.text, self.leads_to(other)
        if isinstance(memory, Fact) and is_led and isinstance(other, Episode):
            is_retelling = other.form != "turn" and other.session_id in self.sessions
            quotes = [item.quote for item in memory.evidence if is_retelling or item.episode_id == other.id]
            is_about_another_subject = any(value.is_about_another_subject(text) for value in self.values)
            if any(
                claim_form(quote) in claim_form(text) or (overlap(text, quote) and not is_about_another_subject)
                for quote in quotes
            ):
                return True
        if not self.thorough and any(self._moves_on(text, value) for value in self.values):
            return False
        was_shown = self.was_shown_to(other) and not sentence.is_users
        followed = (value for value in self.values if self._is_followed(value, other))
        if any(value.is_given_in(text, sentence.before, was_shown=was_shown) for value in followed):
            return True
        if self._names_it_in_reply(sentence, other):
            return True
        if any(value.is_about_another_subject(text) for value in self.values):
            return False
        return self._restates(text, is_led=is_led) or (was_shown and self._answers_from_it(text, other))

    def _names_it_in_reply(self, sentence: Sentence, other: Memory) -> bool:
        """A name such as "kestrel" needs no subject in the turn that taught it, or as an answer taken from memory."""
        if sentence.is_users or not (isinstance(self.memory, Fact) and isinstance(other, Episode)):
            return False
        names = [value for value in self.values if value.is_name and value.pattern.search(sentence.text)]
        if other.id in self.memory.episode_ids:
            return bool(names)
        is_answer = self.was_shown_to(other) and _asks(other)
        return is_answer and any(value.is_all_that_is_new(sentence.text, other.prompt) for value in names)

    def _is_followed(self, value: TracedValue, other: Memory) -> bool:
        """Whether to look for the value in `other`. A turn has many incidental values, so it needs a likely link."""
        if not isinstance(self.memory, Episode):
            return True
        if self.was_shown_to(other):
            return value.rarity == "unique" or not self.thorough or _asks(other)
        is_rare = value.rarity == "unique" or (value.rarity == "coined" and not self.thorough)
        return other.at >= self.memory.at and (is_rare or self.leads_to(other))

    def _moves_on(self, text: str, value: TracedValue) -> bool:
        """True for "the port moved from 3000 to 4000", which may be the only record of the new value."""
        is_left = bool(value.pattern.search(text)) and leaves(text, value.text)
        return is_left and not negations(text) and not leaves(full_text(self.memory)[:_COMPARED_CHARS], value.text)

    def _restates(self, text: str, *, is_led: bool) -> bool:
        """Whether `text` restates one of its sentences: with most of the words if `is_led`, and otherwise all."""
        if not is_led and isinstance(self.memory, Episode):
            return False
        present = distinct_words(text)
        for line, wanted, keys in self._lines:
            if len(wanted) > 1 and line.isascii():
                if keys <= present and len(wanted & present) >= (_SHARED_WORDS if is_led else 1) * len(wanted):
                    return True
            elif restates(text, line) if is_led else claim_form(line) in claim_form(text):
                return True
        return False

    def _answers_from_it(self, text: str, other: Memory) -> bool:
        """Whether `text` answers a question on the memory's topic with a word from it. Catches plain-word values."""
        if not isinstance(other, Episode) or isinstance(self.memory, Fact) or not _asks(other):
            return False
        asked = topic(other.prompt[-_CONTEXT_CHARS:])
        for line, _, _ in self._lines:
            is_on_it = 2 * len(asked & topic(line)) >= len(asked) > 0
            if is_on_it and topic(line.split()[-1]) & (topic(text) - asked):
                return True
        return False

    @cached_property
    def _lines(self) -> list[tuple[str, frozenset[str], frozenset[str]]]:
        """Each of the memory's sentences, with its content words and the words that a restatement must have."""
        memory = self.memory
        is_turn = isinstance(memory, Episode)
        texts = (memory.prompt, memory.reply) if isinstance(memory, Episode) else (full_text(memory),)
        lines = (line for text in texts for line in sentences(text[:_COMPARED_CHARS]))
        own = distinct_words(memory.value) if isinstance(memory, Fact) else frozenset[str]()
        return [
            (line, wanted, key_words(line) | (own & wanted))
            for line in lines
            if len(wanted := content_words(line)) >= _FEWEST_TURN_WORDS * is_turn and len(line) >= _SHORTEST_LINE_CHARS
        ]


def _asks(memory: Memory) -> bool:
    return isinstance(memory, Episode) and any(mark in memory.prompt[-_CONTEXT_CHARS:] for mark in "?？")


def rewritten(
    memory: MemoryT, rewrite: Callable[[Sentence], str], earlier: str = "", *, with_labels: bool = False
) -> MemoryT:
    """With each sentence replaced; the same object if none changes. `earlier` is the turn before an episode.

    A note's labels, such as its tags, state nothing that could be outdated, but may hold what was forgotten.
    """

    def through(text: str, *context: str, is_users: bool = False) -> str:
        parts = sentences_and_breaks(text)
        said = parts[::2]
        around = [each[:_CONTEXT_CHARS] for each in context if each]
        parts[::2] = [
            rewrite(Sentence(part, [*said[max(place - _SENTENCES_BACK, 0) : place][::-1], *around], is_users))
            if part.strip()
            else part
            for place, part in enumerate(said)
        ]
        return "".join(parts)

    update: dict[str, object]
    if isinstance(memory, Episode):
        asked = (memory.prompt, earlier)
        update = {
            "prompt": through(memory.prompt, earlier, is_users=memory.origin == "user"),
            "attached": through(memory.attached, *asked),
            "reply": through(memory.reply, *asked),
            "goal": through(memory.goal),
            "next_step": through(memory.next_step, memory.goal),
            "tools": tuple(
                tool.model_copy(update={name: through(getattr(tool, name), *asked) for name in _TOOL_TEXTS})
                for tool in memory.tools
            ),
            "files": tuple(map(through, memory.files)),
            "changed": tuple(map(through, memory.changed)),
        }
    elif isinstance(memory, Fact):
        update = {
            "text": through(memory.text),
            "runs": through(memory.runs, memory.text),
            "subject": through(memory.subject),
            "value": through(memory.value, f"{memory.subject} {memory.attribute}"),
            "entities": tuple(map(through, memory.entities)),
            "evidence": tuple(item.model_copy(update={"quote": through(item.quote)}) for item in memory.evidence),
        }
    else:
        update = {
            "text": through(memory.text),
            "description": through(memory.description),
            "properties": tuple(through(line, memory.description) for line in memory.properties),
        }
        if with_labels:
            update |= {
                "tags": tuple(through(tag, memory.text) for tag in memory.tags),
                "links": tuple(map(through, memory.links)),
                "source": memory.source and through(memory.source, memory.text),
                "category": through(memory.category),
            }
    if not isinstance(memory, Episode):
        cues = memory.cues.mapped(lambda cue: through(cue, memory.text))
        update |= {"why": through(memory.why, memory.text), "cues": cues}
    result = memory.model_copy(update=update)
    return memory if result == memory else result


def redacted(memory: MemoryT, traces: Sequence[Trace], earlier: str = "") -> tuple[MemoryT, set[Trace]]:
    """The memory with whatever states the traces redacted, and the traces that were found."""
    traces = [
        trace for trace in traces if trace.memory.id != memory.id and not trace.is_said_anew_in(memory, trace.ended_at)
    ]
    if whole := {trace for trace in traces if trace.takes_all_of(memory)}:
        nothing = {"goal": "", "next_step": "", "tools": (), "files": (), "changed": ()}
        return memory.model_copy(update={"reply": FORGOTTEN_TEXT, **nothing}), whole
    found: set[Trace] = set()

    def redact(sentence: Sentence) -> str:
        text = sentence.text
        for trace in traces:
            if trace.covers(sentence, memory):
                found.add(trace)
                return FORGOTTEN_TEXT
            for value in trace.unique_values(memory):
                text, count = value.pattern.subn(FORGOTTEN_TEXT, text)
                found.update([trace] * count)
        return text

    return (rewritten(memory, redact, earlier, with_labels=True) if traces else memory), found


def stated(memory: Memory, traces: Sequence[Trace]) -> bool:
    """Whether a sentence of the memory states one of the traces. Merely mentioning a value does not count."""

    def without(sentence: Sentence) -> str:
        return FORGOTTEN_TEXT if any(trace.covers(sentence, memory) for trace in traces) else sentence.text

    return bool(traces) and rewritten(memory, without) is not memory

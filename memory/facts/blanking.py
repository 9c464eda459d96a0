"""Finding the sentences of an episode that spell out another memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.records.base import GLOBAL
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from .wording import (
    content_words,
    key_words,
    leaves,
    names,
    negations,
    overlap,
    restates,
    sentences,
    sentences_and_breaks,
    words,
)

BLANK = "[forgotten]"
LONGEST_TURN_SECONDS = 3600
_LONGEST_VALUE_CHARS = 80
_COMPARED_CHARS = 2000
_SHORTEST_LINE_CHARS = 9
# Fewer, and a sentence such as "Run the tests." would be found in every turn.
_FEWEST_TURN_WORDS = 3
_SHARED_WORDS = 0.7


@dataclass(frozen=True)
class Trace:
    """Where a memory that was taken back may still be spelled out."""

    memory: Memory
    sessions: frozenset[str]
    """Those in which it was said."""
    forgotten_at: float = math.inf
    thorough: bool = False
    """For an erase, which would rather take too much: also a sentence that gives a new value in its place."""

    def is_in(self, episode: Episode) -> bool:
        """Whether the episode taught it, was shown it, went on from where it was said, or sums such turns up."""
        memory = self.memory
        if memory.id in episode.recalled:
            return True
        if isinstance(memory, Episode):
            return episode.form != "turn" and episode.session_id in self.sessions and episode.at >= memory.at
        if episode.session_id in self.sessions or (isinstance(memory, Fact) and episode.id in memory.episode_ids):
            return True
        if episode.form != "turn":
            is_seen = isinstance(memory, Note) or memory.owner in (episode.owner, GLOBAL)
            return is_seen and self._known_since - LONGEST_TURN_SECONDS <= episode.at <= self.forgotten_at
        return isinstance(memory, Note) and 0 <= memory.created_at - episode.at <= LONGEST_TURN_SECONDS

    def takes_all_of(self, episode: Episode) -> bool:
        """A summary retells the turns before it in words of its own, so there is no telling what it kept."""
        memory = self.memory
        is_retold = isinstance(memory, Episode) and memory.form != "handoff" and episode.form == "summary"
        return is_retold and episode.session_id in self.sessions and episode.at >= memory.at and episode.id != memory.id

    def spares_prompt_of(self, episode: Episode) -> bool:
        """The user may say it anew, and forgetting one turn does not unsay another."""
        is_source = isinstance(self.memory, Fact) and episode.id in self.memory.episode_ids
        return isinstance(self.memory, Episode) or (episode.at > self.forgotten_at and not is_source)

    def covers(self, sentence: str, episode: Episode) -> bool:
        memory = self.memory
        if not isinstance(memory, Fact):
            return self._has_line(sentence)
        is_retelling = episode.form != "turn" and episode.session_id in self.sessions
        quotes = [item.quote for item in memory.evidence if is_retelling or item.episode_id == episode.id]
        if any(overlap(sentence, quote) for quote in quotes):
            return True
        has_value = len(memory.value) <= _LONGEST_VALUE_CHARS and names(sentence, memory.value)
        if not self.thorough and _moves_on(sentence, memory):
            return False
        if restates(sentence, memory.text) and (self.thorough or key_words(memory.text) <= words(sentence)):
            return True
        is_direct = bool(quotes) or memory.id in episode.recalled
        return has_value and (is_direct or names(sentence, memory.subject))

    @property
    def _known_since(self) -> float:
        return self.memory.created_at if isinstance(self.memory, Note) else self.memory.at

    @cached_property
    def _lines(self) -> list[tuple[str, frozenset[str], frozenset[str]]]:
        """Each sentence of a note or an episode, with its words and those among them that a restatement must have."""
        memory = self.memory
        is_turn = isinstance(memory, Episode)
        texts = (memory.prompt, memory.reply) if isinstance(memory, Episode) else (memory.text,)
        lines = (line for text in texts for line in sentences(text[:_COMPARED_CHARS]))
        return [
            (line, wanted, frozenset() if self.thorough else key_words(line))
            for line in lines
            if len(wanted := content_words(line)) >= _FEWEST_TURN_WORDS * is_turn and len(line) >= _SHORTEST_LINE_CHARS
        ]

    def _has_line(self, sentence: str) -> bool:
        present = words(sentence)
        return any(
            (keys <= present and len(wanted & present) >= _SHARED_WORDS * len(wanted))
            if len(wanted) > 1 and line.isascii()
            else restates(sentence, line)
            for line, wanted, keys in self._lines
        )


def blank(episode: Episode, traces: Sequence[Trace]) -> Episode:
    """The episode without the sentences that state what was forgotten; the same object if it has none."""
    if not traces:
        return episode
    if any(trace.takes_all_of(episode) for trace in traces):
        return episode.model_copy(update={"reply": BLANK, "tools": (), "files": (), "changed": ()})

    def without(text: str, among: Sequence[Trace] = traces) -> str:
        parts = sentences_and_breaks(text)
        parts[::2] = [
            BLANK if part.strip() and any(trace.covers(part, episode) for trace in among) else part
            for part in parts[::2]
        ]
        return "".join(parts)

    update = {
        "prompt": without(episode.prompt, [trace for trace in traces if not trace.spares_prompt_of(episode)]),
        "attached": without(episode.attached),
        "reply": without(episode.reply),
        "tools": tuple(
            t.model_copy(update={"target": without(t.target), "output": without(t.output)}) for t in episode.tools
        ),
    }
    result = episode.model_copy(update=update)
    return episode if result == episode else result


def _moves_on(sentence: str, fact: Fact) -> bool:
    """True for "the port moved from 3000 to 4000", which is the only record of the new value."""
    return leaves(sentence, fact.value) and not negations(sentence) and not leaves(fact.text, fact.value)

"""Following a topic from the turn that matched to the turn where it ended.

The turn that matches a prompt usually states the problem, with a first idea that may have been turned down. What was
decided comes later and shares few words with the prompt, but it follows from the turns before it.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...core.records.episode import Episode
from ...core.records.memory import memory_from_json
from ..index.service import Index
from ..index.terms import terms
from ..store import Store
from .prompt import topic_words

_TURNS_AHEAD = 16
_MOST_DETOURS = 2
_FEWEST_TOPIC_WORDS = 4

# Likeness of two turns: to continue a thread, to end it, and to take its matter up in another session.
_ON_TOPIC = 0.4
_STILL_THE_MATTER = 0.35
_SAME_MATTER = 0.5
# Brings the overlap of two turns' words to about the scale of their cosine.
_WORDS_TO_COSINE = 2.5
_COMPARED_CHARS = 600

_ANSWERS = re.compile(
    r"\W*(?:no|nope|yes|yeah|yep|exactly|agreed|actually|but|wait|instead|still|that|it)\b", re.IGNORECASE
)


class Likeness:
    """How alike turns are: by their vectors, or by their words where one has no vector."""

    def __init__(self, store: Store, turns: Sequence[Episode]) -> None:
        self._vectors = store.part(Index).vectors([turn.id for turn in turns])
        self._terms: dict[str, set[str]] = {}

    def of(self, one: Episode, other: Episode) -> float:
        if one.id in self._vectors and other.id in self._vectors:
            return float(self._vectors[one.id] @ self._vectors[other.id])
        ones, others = self._terms_of(one), self._terms_of(other)
        return _WORDS_TO_COSINE * len(ones & others) / math.sqrt(len(ones) * len(others) or 1)

    def _terms_of(self, turn: Episode) -> set[str]:
        if turn.id not in self._terms:
            self._terms[turn.id] = set(terms(f"{turn.prompt[:_COMPARED_CHARS]} {turn.reply[-_COMPARED_CHARS:]}"))
        return self._terms[turn.id]


@dataclass(frozen=True)
class Thread:
    turns: list[Episode]
    """From the turn that matched to the last one on its topic."""

    def worth_showing(self) -> list[Episode]:
        """Latest first: the ending, the turn before it unless the ending stands alone, and the turn that matched."""
        *before, ending = self.turns
        leans_back = not ending.reply or len(topic_words(ending.prompt)) < _FEWEST_TOPIC_WORDS or len(before) == 2
        chosen = [ending, *(before[-1:] if leans_back else []), *before[:1]]
        return list({turn.id: turn for turn in chosen}.values())


def follow(store: Store, start: Episode, visible: Collection[str] = ()) -> Thread:
    later = _turns_after(store, start) if start.form == "turn" else []
    likeness = Likeness(store, [start, *later])
    turns, length, detours = [start], 1, 0
    for turn in later:
        if turn.id in visible or detours > _MOST_DETOURS:
            break
        if _is_pleasantry(turn):
            continue
        answers = not detours and bool(_ANSWERS.match(turn.prompt))
        if not answers and max(likeness.of(turn, earlier) for earlier in turns) < _ON_TOPIC:
            detours += 1
            continue
        # Each turn may follow from the last while the talk drifts away, so an ending must still touch the start.
        touches_start = likeness.of(turn, start) >= _STILL_THE_MATTER
        answers_ending = answers and length == len(turns) and likeness.of(turns[-1], start) >= _STILL_THE_MATTER
        turns.append(turn)
        detours = 0
        if touches_start or answers_ending:
            length = len(turns)
    return Thread(turns[:length])


def taking_up(store: Store, thread: Thread, others: Sequence[Episode]) -> list[Episode]:
    """Those of `others` that return to the thread's matter in a later session, and so may amend its outcome."""
    first, last = thread.turns[0], thread.turns[-1]
    later = [
        turn
        for turn in others
        if turn.at > last.at and turn.session_id != last.session_id and turn.owner == last.owner and turn.form == "turn"
    ]
    likeness = Likeness(store, [first, last, *later])
    return [turn for turn in later if max(likeness.of(turn, first), likeness.of(turn, last)) >= _SAME_MATTER]


def _is_pleasantry(turn: Episode) -> bool:
    return len(topic_words(turn.prompt)) + len(topic_words(turn.reply)) < _FEWEST_TOPIC_WORDS


def _turns_after(store: Store, start: Episode) -> list[Episode]:
    """The next turns of the session, without those on a branch that the user left."""
    rows = store.database.rows(
        "SELECT body FROM memories INDEXED BY memories_by_session JOIN bodies USING (seq) "
        "WHERE session_id = ? AND at > ? AND owner = ? ORDER BY at LIMIT ?",
        (start.session_id, start.at, start.owner, _TURNS_AHEAD),
    )
    turns = (memory_from_json(body) for (body,) in rows)
    return [turn for turn in turns if isinstance(turn, Episode) and turn.form == "turn" and turn.outcome != "abandoned"]

"""Following a topic from the turn that matched to the turn where it ended.

The turn that matches a prompt usually states the problem, with a first idea that may have been turned down. What was
decided comes later and shares few words with the prompt, but many with the turns before it.
"""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...core.records.episode import Episode
from ...core.records.memory import memory_from_json
from ..store import Store
from .prompt import topic_stems

_TURNS_AHEAD = 16
_MOST_DETOURS = 2
_ON_TOPIC = 0.2
_ANSWERING = 0.08
_STILL_THE_MATTER = 0.12
_SAME_MATTER = 0.16
_FEWEST_STEMS = 3
_COMPARED_CHARS = 1200
_ANSWERS = re.compile(
    r"\W*(?:no|nope|not|yes|yeah|yep|right|exactly|agreed|actually|but|wait|instead|still|don'?t|that|it|same)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Thread:
    turns: list[Episode]
    """From the turn that matched to the last one on its topic."""

    def worth_showing(self) -> list[Episode]:
        """Latest first: the ending, the turn that it answers if it cannot stand alone, and the turn that matched."""
        *before, ending = self.turns
        leans_back = not ending.reply or len(topic_stems(ending.prompt)) < _FEWEST_STEMS or len(before) == 2
        chosen = [ending, *(before[-1:] if leans_back else []), *before[:1]]
        return list({turn.id: turn for turn in chosen}.values())

    def is_taken_up_by(self, later: Episode) -> bool:
        """Whether a turn of a later session is about the same matter, and so may amend it."""
        ending = self.turns[-1]
        stems = _stems(self.turns[0]) | _stems(ending)
        return later.at > ending.at and _likeness(_stems(later), stems) >= _SAME_MATTER


def follow(store: Store, start: Episode, visible: Collection[str] = ()) -> Thread:
    turns, ending = [start], 1
    opening = _stems(start)
    said = set(opening)
    detours = 0
    for turn in _turns_after(store, start) if start.form == "turn" else ():
        stems = _stems(turn)
        if turn.id in visible or detours > _MOST_DETOURS:
            break
        if len(stems) < _FEWEST_STEMS:  # thanks and goodbyes
            continue
        asked = topic_stems(turn.prompt)
        answers = not detours and (not asked or bool(_ANSWERS.match(turn.prompt)))
        familiar = len(stems & said) / len(stems)
        if not (familiar >= (_ANSWERING if answers else _ON_TOPIC) or (answers and asked)):
            detours += 1
            continue
        detours = 0
        turns.append(turn)
        said |= stems
        # Each turn may follow from the last while the talk drifts away, so the ending must still touch the start.
        if _likeness(stems, opening) >= _STILL_THE_MATTER or (answers and ending == len(turns) - 1):
            ending = len(turns)
    return Thread(turns[:ending])


def _turns_after(store: Store, start: Episode) -> Iterator[Episode]:
    """The next turns of the session, without those on a branch that the user left."""
    rows = store.database.rows(
        "SELECT body FROM memories INDEXED BY memories_by_session JOIN bodies USING (seq) "
        "WHERE session_id = ? AND at > ? AND owner = ? ORDER BY at LIMIT ?",
        (start.session_id, start.at, start.owner, _TURNS_AHEAD),
    )
    for (body,) in rows:
        turn = memory_from_json(body)
        if isinstance(turn, Episode) and turn.form == "turn" and turn.outcome != "abandoned":
            yield turn


def _stems(episode: Episode) -> frozenset[str]:
    return topic_stems(episode.prompt[:_COMPARED_CHARS]) | topic_stems(episode.reply[-_COMPARED_CHARS:])


def _likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / math.sqrt(len(one) * len(other)) if one and other else 0

"""Whether a hit is relevant at all. A ranking always has a first place, so this needs absolute evidence.

relevance = how far its cosine stands above the rest + the share of the prompt's words that it holds
            + what else ties it to the prompt - the prompt's code names that it lacks
"""

import math
from dataclasses import dataclass

from ...core.records.episode import Episode
from ..index.terms import terms
from ..recall.types import Hit, Ranking
from .prompt import Reading, code_names

# A short question may be wholly in other words. A long report on the same matter cannot avoid the same words, while
# any two long reports sound alike.
_BAR_FOR_SHORT, _BAR_FOR_LONG = 0.2, 0.34
_SHORT_TERMS, _LONG_TERMS = 4, 20
_TIGHTENING = 0.3

# The cosine of an unrelated text is taken to be that of the fifth best session, within these bounds.
_BACKGROUND_RANK = 5
_BACKGROUND = (0.15, 0.45)

_NAMED_ENTITY = 0.2
_IN_PERIOD = 0.25
_ASKED_FOR = 0.05
_SHARED_NAME = 0.2
_MISSING_NAMES = 0.1
_WITHOUT_MEANING = 0.1
_RARE_SHARE = 0.02


@dataclass(frozen=True)
class Judged:
    hit: Hit
    relevance: float
    project: str = ""
    """The name of its project, when that is not the caller's."""


def bar_for(ranking: Ranking, spent_share: float) -> float:
    """The relevance that a hit needs. `spent_share` is how much of the cap between compactions is used."""
    length = min(1, max(0, len(ranking.terms) - _SHORT_TERMS) / (_LONG_TERMS - _SHORT_TERMS))
    return _BAR_FOR_SHORT + length * (_BAR_FOR_LONG - _BAR_FOR_SHORT) + _TIGHTENING * spent_share**2


def judge(ranking: Ranking, reading: Reading, project: str = "") -> list[Judged]:
    background = _background(ranking)
    names = code_names(reading.query)
    judged: list[Judged] = []
    for hit in ranking.hits:
        meaning = -_WITHOUT_MEANING if hit.cosine is None else hit.cosine - background
        relevance = meaning + _coverage(hit, ranking) + _names(hit, names, ranking)
        if hit.hops is not None:
            relevance += _NAMED_ENTITY / max(1, hit.hops)
        if reading.asks_about_the_past:
            in_period = ranking.period is not None and ranking.period[0] <= hit.memory.at < ranking.period[1]
            relevance += _ASKED_FOR + _IN_PERIOD * in_period
        judged.append(Judged(hit, relevance, project))
    return judged


def _background(ranking: Ranking) -> float:
    best: dict[str, float] = {}
    for hit in ranking.hits:
        source = hit.memory.session_id if isinstance(hit.memory, Episode) else hit.memory.id
        best[source] = max(best.get(source, 0), hit.cosine or 0)
    cosines = sorted(best.values(), reverse=True)
    lowest, highest = _BACKGROUND
    return min(highest, max(lowest, cosines[_BACKGROUND_RANK - 1] if len(cosines) >= _BACKGROUND_RANK else 0))


def _coverage(hit: Hit, ranking: Ranking) -> float:
    """Weighted by rarity, and as if the prompt had one more rare word: one common word of one proves little."""

    def rarity(holders: int) -> float:
        # A small store is taken for a sample of a larger one, or else the words of its only memory would be common.
        return math.log((ranking.searched + 20) / (holders + 1))

    return sum(map(rarity, hit.shared_terms.values())) / (sum(map(rarity, ranking.terms.values())) + rarity(0))


def _names(hit: Hit, names: set[str], ranking: Ranking) -> float:
    if not names:
        return 0
    text = hit.memory.text.casefold()
    shared = [name for name in names if name in text]
    if not shared:
        return -_MISSING_NAMES
    is_rare = any(
        ranking.terms.get(next(iter(terms(name)), name), 0) <= 3 + _RARE_SHARE * ranking.searched for name in shared
    )
    return _SHARED_NAME * is_rare

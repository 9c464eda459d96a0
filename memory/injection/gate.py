"""Whether a hit is relevant at all. A ranking always has a first place, so this needs absolute evidence.

A logistic model gives the probability of relevance. docs/benchmarks.md says how its weights are fitted.
"""

import json
import math
import re
from dataclasses import dataclass
from itertools import chain, filterfalse
from pathlib import Path

from ...core.records.episode import Episode
from ...core.text.stop_words import FILLER
from ...core.text.terms import plain, terms
from ..embedding.calibration import Calibration
from ..embedding.foreign import FOREIGN_GRAMMAR
from ..retrieval.question import is_any_activity
from ..retrieval.types import Hit, Ranking
from .prompt import ParsedPrompt

WEIGHTS_FILE = Path(__file__).with_name("gate_weights.json")
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_bytes())
"""One set for hits with a cosine, and one for those that were matched by words alone."""
THRESHOLD = 0.55
SAME_WORDS = 0.92
"""A hit with this cosine or more is the same question asked earlier. It matches best of all, but holds no answer."""
_TIGHTENING = 0.45

# The baseline cosine, which unrelated hits reach by chance, grows with the store. It is raised to that of the
# runners-up, but only to a limit: past that, they are all on the prompt's topic.
_CHANCE_IN_SMALL_STORE, _CHANCE_IN_LARGE_STORE, _CHANCE_AT_MOST = 0.15, 0.35, 0.45
_RIVAL_SESSION, _RIVAL_MEMORY = 5, 12
_AGREED, _AGREEMENT_SPAN = 0.05, 0.25
# Hand-set log-odds for signals that no training set covers.
_NAMED_ENTITY, _NAMED_CUE, _IN_PERIOD, _RATED_DOWN = 3, 3, 1.5, -3
# Age alone never takes this much off a score; bad ratings do.
_RATED_DOWN_STANDING = -1

_SUREST = 1e-9
# Grammar in languages that the index has no stop words for: short words, kana, and the commonest pairs of characters.
_FOREIGN_GRAMMAR = re.compile(
    r"[a-z\u0400-\u04ff]{1,3}|[\u3041-\u3096]+|.?[的了吗呢是我你]|[的是我你].|什么|怎么|这个|可以|一下|请帮"
    rf"|니다|습니|세요|하는|{'|'.join(sorted(FOREIGN_GRAMMAR))}"
)


@dataclass(frozen=True)
class JudgedHit:
    hit: Hit
    relevance: float
    cosine: float | None
    """On the default model's scale."""
    project: str = ""
    """The name of its project, when that is not the caller's."""

    @property
    def odds(self) -> float:
        """The log-odds of relevance, which still separate hits that are all nearly certain."""
        return math.log((self.relevance + _SUREST) / (1 - self.relevance + _SUREST))


def threshold_for(spent_share: float) -> float:
    """The relevance that a hit needs. `spent_share` is how much of the cap between compactions is used."""
    return THRESHOLD + _TIGHTENING * spent_share**2


class Gate:
    def __init__(self, ranking: Ranking, prompt: ParsedPrompt, calibration: Calibration | None) -> None:
        """Without a calibration, cosines are ignored."""
        self._ranking = ranking
        self._prompt = prompt
        self._words = {
            word: relative_rarity(holders, ranking.searched)
            for word, holders in ranking.terms.items()
            if word not in FILLER
        }
        self._asks_only_when = bool(ranking.period) and is_any_activity(chain.from_iterable(map(terms, self._words)))
        self._terms = prompt.question.opening_terms
        self._cosines = {
            hit.memory.id: calibration.on_default_scale(hit.cosine)
            for hit in ranking.hits
            if calibration and hit.cosine is not None
        }
        self._coverages = {hit.memory.id: self._coverage(hit) for hit in ranking.hits}
        self._rival_coverage = self._rivals(self._coverages)
        by_size = min(_CHANCE_IN_LARGE_STORE, 0.1 + 0.03 * math.log1p(ranking.searched))
        self._chance = min(_CHANCE_AT_MOST, max(_CHANCE_IN_SMALL_STORE, by_size, self._rivals(self._cosines)))
        askings = {key for key, cosine in self._cosines.items() if cosine >= SAME_WORDS}
        self._sources = list(dict.fromkeys(_source_of(hit) for hit in ranking.hits if hit.memory.id not in askings))

    def judge(self, project: str = "") -> list[JudgedHit]:
        return [JudgedHit(h, self._relevance(h), self._cosines.get(h.memory.id), project) for h in self._ranking.hits]

    def features(self, hit: Hit, *, by_words_alone: bool = False) -> dict[str, float]:
        coverage, shortness = self._coverages[hit.memory.id], 1 / max(math.log1p(len(self._words)), 1)
        size = math.log1p(self._ranking.searched)
        is_work = isinstance(hit.memory, Episode) and bool(hit.memory.files or hit.memory.tools)
        names = [self._words.get(name, 0) for name in self._prompt.question.code_names if name in hit.shared_terms]
        features = {
            "constant": 1.0,
            "shared code name": max(names, default=0) ** 2,
            "short prompt": shortness,
            "words held by rivals": self._rival_coverage,
            # The more there is to match, the likelier it is that the next step of some work matches by chance.
            "store size, in mid-session": size * self._prompt.is_in_mid_work,
            "store size, for work on files": size * (is_work and not self._prompt.asks_about_the_past),
        }
        if (cosine := self._cosines.get(hit.memory.id)) is None or by_words_alone:
            return features | {"words held": coverage}
        place = self._sources.index(_source_of(hit)) if cosine < SAME_WORDS else 0
        features["first in the ranking"] = 1 / (1 + place)
        # Discount shared words when the cosine is low: they are then mostly used in another sense.
        agreement = min(1, max(0, 1 + (cosine - self._chance - _AGREED) / _AGREEMENT_SPAN))
        # The cosine counts more for a short prompt, which may be a pure paraphrase. Any two long texts sound alike.
        meaning = {"meaning": cosine - self._chance, "meaning, if short": (cosine - self._chance) * shortness}
        return features | meaning | {"words held": agreement * coverage}

    def _relevance(self, hit: Hit) -> float:
        period, asked = self._ranking.period, self._prompt.asks_about_the_past
        in_period = asked and period is not None and period[0] <= hit.memory.at < period[1]
        if self._asks_only_when:
            return float(in_period)
        cue = self._names_a_cue(hit)
        # Ignore the cosine if only a cue matches, as with a prompt in another language, which the model misses.
        features = self.features(hit, by_words_alone=bool(cue) and self._terms.isdisjoint(terms(hit.memory.text)))
        weights = WEIGHTS["with a cosine" if "meaning" in features else "by words alone"]
        odds = sum(weights[name] * value for name, value in features.items())
        odds += max(_NAMED_ENTITY / hit.hops if hit.hops else 0, _NAMED_CUE * cue)
        odds += _IN_PERIOD * in_period + _RATED_DOWN * (hit.signals.get("standing", 0) < _RATED_DOWN_STANDING)
        return 1 / (1 + math.exp(-odds))

    def _names_a_cue(self, hit: Hit) -> float:
        """The rarity of the rarest of a lesson's topics and symbols that the prompt has in full."""
        if isinstance(hit.memory, Episode):
            return 0
        cues = (cue for cue in (*hit.memory.cues.topics, *hit.memory.cues.symbols) if set(terms(cue)) <= self._terms)
        held = [[self._words.get(plain(word), 0) for word in (*cue.split(), *terms(cue))] for cue in cues]
        return max((rarity for rarities in held for rarity in rarities), default=0)

    def _rivals(self, values: dict[str, float]) -> float:
        """The baseline set by the runners-up: the value of the fifth best session or twelfth best memory, if higher."""
        best: dict[str, float] = {}
        for hit in self._ranking.hits:
            best[_source_of(hit)] = max(best.get(_source_of(hit), 0), values.get(hit.memory.id, 0))
        sessions, memories = sorted(best.values(), reverse=True), sorted(values.values(), reverse=True)
        return max([0, *sessions[_RIVAL_SESSION - 1 :], *memories[_RIVAL_MEMORY - 1 :]])

    def _coverage(self, hit: Hit) -> float:
        """The hit's share of the prompt's words, by rarity. Smoothed, as matching a one-word prompt proves little."""
        is_foreign = hit.cosine is None and self._ranking.semantic
        shared = filterfalse(_FOREIGN_GRAMMAR.fullmatch, hit.shared_terms) if is_foreign else hit.shared_terms
        return sum(self._words.get(word, 0) for word in shared) / (sum(self._words.values()) + 1)


def relative_rarity(holders: int, searched: int) -> float:
    """Normalised IDF: 1 for a word that no memory has. Smoothed, or every word in a small store would be common."""
    size = searched + 20
    return max(0.01, math.log(size / (holders + 1)) / math.log(size))


def _source_of(hit: Hit) -> str:
    return hit.memory.session_id if isinstance(hit.memory, Episode) else hit.memory.id

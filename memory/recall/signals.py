"""The signals that add up to a score, each in standard deviations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..embedding.encoder import Floats
from ..index.catalog import NO_ROW
from .fusion import reciprocal_ranks, spread_of
from .pool import Pool

Signals = dict[str, Floats]

_LEAST_COSINE_DEVIATION = 0.06
_LEAST_KEYWORD_DEVIATION = 0.25


@dataclass(frozen=True)
class Weights:
    lexical: float = 1.0
    semantic: float = 1.0
    prompt: float = 0.3
    """The share of `semantic` that goes to the prompt alone: the user's words say what a turn was about."""
    date: float = 3.0
    graph: float = 3.0
    words: float = 1.0
    neighbours: float = 0.2
    session: float = 0.2
    exact: float = 4.0


DEFAULT_WEIGHTS = Weights()


def own_signals(pool: Pool, walked: Mapping[str, int], strategy: str, weights: Weights) -> Signals:
    """What each candidate earns by itself."""
    cosines = pool.closeness.closest if pool.closeness else np.full(len(pool.ids), np.nan, np.float32)
    if strategy == "rrf":
        return {"lexical": reciprocal_ranks(pool.lexical), "semantic": reciprocal_ranks(cosines)}
    if strategy == "keyword" or (strategy == "vector" and pool.closeness is None):
        return {"lexical": pool.lexical}
    if strategy == "vector":
        return {"semantic": np.nan_to_num(cosines)}
    lexical, semantic = standard_scores(pool, weights.prompt)
    signals = {"lexical": weights.lexical * lexical, "semantic": weights.semantic * semantic}
    if pool.timely.any():
        signals["date"] = weights.date * pool.timely
    if walked:
        nearness = [1 / max(walked[key], 1) if key in walked else 0 for key in pool.ids]
        signals["graph"] = weights.graph * np.array(nearness, np.float32)
    return signals


def standard_scores(pool: Pool, prompt_share: float = 0) -> tuple[Floats, Floats]:
    """By keyword and by meaning."""
    lexical = spread_of(pool.all_lexical, _LEAST_KEYWORD_DEVIATION).standardise(pool.lexical)
    if pool.closeness is None:
        return lexical, np.zeros_like(lexical)
    closest, prompt = pool.closeness.closest, pool.closeness.prompt
    cosines = closest + prompt_share * np.nan_to_num(prompt - closest)
    return lexical, spread_of(cosines[pool.typical], _LEAST_COSINE_DEVIATION).standardise(cosines)


def context_signals(pool: Pool, own: Floats, weights: Weights) -> Signals:
    """Credit from the turns beside a candidate, and from its session's best: an answer seldom repeats the question."""
    earned = own.clip(min=0)
    before, after = (np.where(places == NO_ROW, 0, earned[places]) for places in (pool.before, pool.after))
    sessions, members = np.unique(pool.sessions, return_inverse=True)
    best_of_session = np.zeros(len(sessions), np.float32)
    np.maximum.at(best_of_session, members, earned)
    # A fact, a note or a lone turn is its own surroundings, or else it would lose to any turn of a long session.
    alone = (pool.before == NO_ROW) & (pool.after == NO_ROW)
    beside = np.where(alone, earned / 2, np.maximum(before, after)).astype(np.float32)
    return {"neighbours": weights.neighbours * beside, "session": weights.session * best_of_session[members]}


def total(signals: Signals) -> Floats:
    return np.sum(list(signals.values()), axis=0, dtype=np.float32)

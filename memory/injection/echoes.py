"""Later turns that repeat the rare words of a thread's ending, since an amendment names the decision it changes."""

import math
import sys
from collections.abc import Collection

import numpy as np

from ...core.records.episode import Episode
from ...core.text.terms import term_key
from ..projections.index.arrays import best
from ..projections.index.mirror import MOST_UNINDEXED
from ..projections.index.service import Index
from ..retrieval.bm25 import term_counts
from ..retrieval.candidates import MOST_WITHOUT_TABLE, scope_filter
from ..store import Store
from .gate import relative_rarity

_MOST_TERMS = 40
# Up to this many later turns are all read. Of more, LanceDB offers the best by BM25.
_FEW_TURNS = 400
_OFFERED = 40


def echoes(store: Store, ending: Episode, terms: Collection[str], count: int) -> dict[str, float]:
    """The best `count` later episodes of other sessions, and as many of its own.

    Each comes with the share of `terms` that it holds, weighted by rarity.
    """
    with store.part(Index).searching() as mirror:
        features = mirror.features
        every = features.partitions()
        scope = [part for part in every if (part.owner, part.kind) == (ending.owner, "episode")]
        after = math.nextafter(ending.at, math.inf)
        has_table = mirror.has_table
        most = _FEW_TURNS + 1 if has_table else MOST_WITHOUT_TABLE
        if not scope or not (later := features.newest(scope[0], after, math.inf, most)):
            return {}
        frequencies: list[int] = features.frequencies([term_key(term) for term in terms], every).tolist()
        rarest = sorted(zip(frequencies, terms, strict=True))[:_MOST_TERMS]
        chosen = [term for _, term in rarest]
        if has_table and len(later) > _FEW_TURNS:
            within = scope_filter(mirror, scope)._replace(periods=[(after, sys.float_info.max)])
            later = [
                *features.later_in_session(ending.session_id, ending.at, _FEW_TURNS),
                *mirror.unindexed(MOST_UNINDEXED),
            ]
            later += mirror.find(lambda table: table.by_terms(chosen, within, _OFFERED))
        rows = [row for row in features.candidates(later, scope) if row.at > ending.at]
    weights = np.array([relative_rarity(frequency, sum(part.size for part in every)) for frequency, _ in rarest])
    held = (term_counts(rows, chosen) > 0) @ weights
    is_own = np.array([row.session_id == ending.session_id for row in rows], np.bool_)
    places: list[int] = [*best(held * ~is_own, count).tolist(), *best(held * is_own, count).tolist()]
    return {rows[place].id: held.item(place) / float(weights.sum()) for place in places if held[place]}

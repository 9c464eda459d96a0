"""One search over episodes, facts and notes."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.memory import Memory
from ..embedding.encoder import Encoded, Floats
from ..embedding.service import Embedding
from ..facts import view
from ..facts.graph import Graph
from ..index.arrays import Mask, Rows, best
from ..index.catalog import Catalog
from ..index.entries import searchable_text
from ..index.mirror import Mirror
from ..index.postings import rarity
from ..index.service import Index
from ..index.terms import terms, terms_of_word, without_accents
from ..lifecycle.marks import Marks
from ..store import Store
from .fusion import spread_of
from .pool import Pool, gather
from .question import Question, read_question
from .quoting import best_passage, phrase_share
from .signals import DEFAULT_WEIGHTS, Signals, Weights, context_signals, own_signals, standard_scores, total
from .types import Hit, Match, Query, Ranking
from .word_match import word_matches

# Below this cosine, two texts have nothing to do with each other.
_RELATED_COSINE = 0.2
_LEAST_WORD_DEVIATION = 0.04
# Age and praise only settle near-ties. What was rated wrong may fall any distance.
_MOST_STANDING = 1.0
_STANDING_WEIGHT = 6.0
_SPARE_HITS = 4


def search(store: Store, query: Query, weights: Weights = DEFAULT_WEIGHTS) -> Ranking:
    if not query.text.strip() or not store.journal.last_seq():
        return Ranking([])
    settings = store.settings.recall
    index, embedding = store.part(Index), store.part(Embedding)
    with index.searching(patient=query.patient) as mirror:
        question = read_question(query)
        encoded = embedding.encode_query(query.text, patient=query.patient)
        catalog = mirror.catalog
        if catalog.vectors.model != embedding.name:  # the setting has just changed
            encoded = None
        with catalog.lock:
            owners = _owners(catalog, query)
            scope = _scope(catalog, query, owners)
            has_facts = "fact" in query.kinds and catalog.scope(["fact"], owners).any()
        if not scope.any():
            return Ranking([], terms=dict.fromkeys(question.terms.values(), 0))
        if encoded:
            index.embed_latest(mirror, scope, patient=query.patient)
        walked = dict(store.part(Graph).walk(query.text, owners)) if has_facts else {}
        with catalog.lock:
            pool = gather(catalog, _scope(catalog, query, owners), question, encoded, walked, query.limit)
        if not pool.ids:
            return Ranking([])
        ranker = _Ranker(
            store, query, question, pool, walked, own_signals(pool, question, walked, settings.strategy, weights)
        )
        if settings.strategy == "sum":
            ranker.refine(mirror, encoded, settings.rerank, weights)
        return Ranking(
            hits=ranker.hits(with_standing=settings.strategy == "sum"),
            searched=len(pool.all_lexical),
            terms={question.terms[term]: len(rows) for term, rows in pool.holders.items()},
            semantic=pool.closeness is not None,
            period=question.periods[0] if question.periods else None,
        )


def _owners(catalog: Catalog, query: Query) -> Collection[str] | None:
    if query.owners is not None or query.all_projects:
        return query.owners
    return [owner for owner in catalog.owner_codes if query.project.sees(owner)]


def _scope(catalog: Catalog, query: Query, owners: Collection[str] | None) -> Mask:
    scope = catalog.scope(query.kinds, owners)
    if query.only_ids is not None:
        allowed = np.zeros_like(scope)
        allowed[catalog.rows(query.only_ids)] = True
        scope &= allowed
    scope[catalog.rows(query.exclude_ids)] = False
    return scope


@dataclass
class _Ranker:
    """Candidates are known by their place in the pool."""

    store: Store
    query: Query
    question: Question
    pool: Pool
    walked: dict[str, int]
    signals: Signals
    word_match: dict[int, float] = field(default_factory=dict[int, float])
    blanked: dict[int, set[str]] = field(default_factory=dict[int, set[str]])
    """The terms that are left in each episode that has had a quote forgotten."""

    def refine(self, mirror: Mirror, encoded: Encoded | None, rerank: int, weights: Weights) -> None:
        """Add the signals that cost too much to give to every candidate, or that depend on the others."""
        if encoded and encoded.word_vectors is not None and not encoded.foreign and rerank and weights.words:
            self._add_word_match(mirror, encoded, rerank, weights)
        self.signals |= context_signals(self.pool, total(self.signals), weights)
        self._add_exact(weights)

    def hits(self, *, with_standing: bool) -> list[Hit]:
        marks, scores = self.store.part(Marks), total(self.signals)
        ranked: list[tuple[float, float, int, Memory, str]] = []
        for place, memory, label in self._offered(scores):
            standing = math.log(max(marks.factor(memory, self.query.now), 1e-6)) if with_standing else 0
            ranked.append(
                (
                    float(scores[place]) + min(_MOST_STANDING, _STANDING_WEIGHT * standing),
                    memory.at,
                    place,
                    memory,
                    label,
                )
            )
            if len(ranked) >= self.query.limit + _SPARE_HITS:
                break
        ranked = sorted(ranked, key=lambda item: item[:3], reverse=True)[: self.query.limit]
        places = [place for _, _, place, _, _ in ranked]
        holds = {term: np.isin(self.pool.rows[places], rows, kind="table") for term, rows in self._known_terms()}
        standout = np.add(*standard_scores(self.pool)) / (2 if self.pool.closeness else 1)
        return [
            self._hit(place, memory, score, label, [term for term in holds if holds[term][n]], float(standout[place]))
            for n, (score, _, place, memory, label) in enumerate(ranked)
        ]

    def _known_terms(self) -> list[tuple[str, Rows]]:
        return [(term, rows) for term, rows in self.pool.holders.items() if len(rows)]

    def _rarity(self, term: str) -> float:
        return rarity(len(self.pool.holders.get(term, ())), len(self.pool.all_lexical))

    def _add_word_match(self, mirror: Mirror, encoded: Encoded, count: int, weights: Weights) -> None:
        def rarity_of(word: str) -> float:
            searched = [term for term in terms_of_word(without_accents(word)) if term in self.pool.holders]
            return self._rarity(searched[0]) if searched else 1.0

        own = total(self.signals)
        places = best(own + total(context_signals(self.pool, own, weights)), count).tolist()
        signs = mirror.word_signs({self.pool.ids[place]: self.pool.digests[place] for place in places})
        matches = word_matches(encoded, [signs.get(self.pool.ids[place], b"") for place in places], rarity_of)
        scores = spread_of(matches, _LEAST_WORD_DEVIATION).standardise(matches)
        self.signals["words"] = np.zeros_like(own)
        self.signals["words"][places] = weights.words * (scores - scores.min())
        self.word_match = {p: match for p, match in zip(places, matches.tolist(), strict=True) if not math.isnan(match)}

    def _add_exact(self, weights: Weights) -> None:
        places = np.flatnonzero(self.pool.may_quote).tolist()
        if not places:
            return
        memories = self.store.journal.get_many(self.pool.ids[place] for place in places)
        shares = np.zeros(len(self.pool.ids), np.float32)
        for place in places:
            if memory := memories.get(self.pool.ids[place]):
                shares[place] = phrase_share(memory, self.question.phrases)
        self.signals["exact"] = weights.exact * shares * (np.ptp(total(self.signals)) + 2 * _MOST_STANDING)

    def _offered(self, scores: Floats) -> Iterator[tuple[int, Memory, str]]:
        """The candidates that matched and may be shown here, best first. The journal has the last word on each."""
        marks = self.store.part(Marks)
        order = np.lexsort((-self.pool.times, -scores)).tolist()
        step = self.query.limit + _SPARE_HITS
        for start in range(0, len(order), step):
            places = {self.pool.ids[place]: place for place in order[start : start + step] if self._matched(place)}
            memories = self.store.journal.get_many(places) if places else {}
            for memory_id, place in places.items():
                memory = memories.get(memory_id)
                if memory is None or (marks.is_archived(memory_id) and not self.query.include_archived):
                    continue
                label = view.offered(self.store, memory, self.query.project) if isinstance(memory, Fact) else ""
                if isinstance(memory, Episode):
                    memory = self._visible(place, memory)
                if memory and label is not None:
                    yield place, memory, label

    def _visible(self, place: int, episode: Episode) -> Episode | None:
        """With forgotten quotes blanked. None if the query's words were only in those."""
        visible = view.visible_text(self.store, episode)
        if visible == episode:
            return episode
        self.blanked[place] = set(terms(" ".join(searchable_text(visible))))
        return None if self.pool.lexical[place] and self.blanked[place].isdisjoint(self.pool.holders) else visible

    def _matched(self, place: int) -> tuple[Match, ...]:
        def directly(at: int) -> dict[Match, bool]:
            return {
                "semantic": pool.closeness is not None and pool.closeness.closest[at] >= _RELATED_COSINE,
                "lexical": pool.lexical[at] > 0,
                "graph": pool.ids[at] in self.walked,
                "date": "date" in self.signals and pool.timely[at] == 1,
            }

        pool = self.pool
        if ways := tuple(way for way, holds in directly(place).items() if holds):
            return ways
        beside = [at for at in (pool.before[place], pool.after[place]) if at >= 0 and "neighbours" in self.signals]
        return ("context",) if any(any(directly(at).values()) for at in beside) else ()

    def _hit(self, place: int, memory: Memory, score: float, label: str, shared: list[str], standout: float) -> Hit:
        pool, closeness, outdated = self.pool, self.pool.closeness, ()
        if isinstance(memory, Episode):
            outdated = tuple(view.outdated_by(self.store, memory.id, self.query.project))
            shared = [term for term in shared if term in self.blanked.get(place, shared)]
        cosines = (
            closeness.passages[closeness.starts[place] : closeness.starts[place + 1]].tolist() if closeness else []
        )
        known = [cosine for cosine in cosines if not math.isnan(cosine)]
        signals = {name: float(values[place]) for name, values in self.signals.items() if values[place]}
        rarities = {term: self._rarity(term) for term in shared}
        return Hit(
            memory=memory,
            score=score,
            cosine=max(known, default=None),
            lexical=float(pool.lexical[place]),
            standout=standout,
            matched=self._matched(place),
            shared_terms={self.question.terms[term]: len(pool.holders[term]) for term in shared},
            passage=best_passage(memory, rarities, self.question.phrases, cosines if known == cosines else ()),
            signals=signals | {"standing": score - sum(signals.values())},
            coverage=sum(rarities.values()) / (sum(map(self._rarity, pool.holders)) or 1),
            token_match=self.word_match.get(place),
            exact="exact" in signals,
            hops=self.walked.get(memory.id),
            label=label,
            outdated=outdated,
        )

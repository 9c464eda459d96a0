"""One search over episodes, facts and notes."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np

from ...core.text.terms import terms_of_word, without_accents
from ..embedding.encoder import Encoded, Floats
from ..embedding.service import Embedding
from ..projections.graph import Graph
from ..projections.index.arrays import best
from ..projections.index.mirror import IndexMirror
from ..projections.index.service import Index
from ..reader import Reader
from ..store import Store
from .candidates import Candidates
from .hits import Scored, best_hits
from .pool import Pool, pool_of
from .question import Question
from .quoting import phrase_share
from .signals import DEFAULT_WEIGHTS, Weights, context_signals, exact_signal, own_signals, total, word_signal
from .types import Query, Ranking
from .word_match import word_matches

_MOST_PHRASE_CHECKS = 40


def search(reader: Reader, query: Query, weights: Weights = DEFAULT_WEIGHTS) -> Ranking:
    store, question = reader.store, query.question
    if not question.text.strip() or not store.journal.last_seq():
        return Ranking([])
    index, embedding = store.part(Index), store.part(Embedding)
    must_stay = reader.audience == "local model" and embedding.is_hosted and not reader.locality.may_leave
    encoding = embedding.begin_query("" if must_stay else question.typed_first, patient=query.patient)
    with index.searching(patient=query.patient) as mirror, ThreadPoolExecutor(1, "walk") as aside:
        features = mirror.features
        scope = [part for part in features.partitions() if part.kind in query.kinds and _sees(query, part.owner)]
        fact_owners = [part.owner for part in scope if part.kind == "fact"]
        walk = store.part(Graph).walk if fact_owners else None
        # Kùzu has a process of its own, so it answers while LanceDB searches.
        walking = walk and aside.submit(copy_context().run, walk, question.entity_keys, fact_owners)
        candidates = Candidates(mirror, query, scope)
        if not candidates.rows:
            return Ranking([], terms=dict.fromkeys(question.terms.values(), 0))
        if encoded := encoding():
            index.embed_latest(mirror, scope, patient=query.patient)
        if encoded and features.model == (embedding.name, len(encoded.vector)):
            candidates.add_by_vector(encoded)
        else:
            encoded = None
        walked = dict(walking.result()) if walking else {}
        candidates.add_ids(walked)
        pool = pool_of(candidates, question, encoded, walked)
        scored = _score(store, mirror, question, encoded, pool, weights)
        return Ranking(
            hits=best_hits(reader, query, scored, with_standing=store.settings.recall.strategy == "sum"),
            searched=candidates.scope_size,
            terms={question.terms[term]: count for term, count in pool.frequencies.items()},
            semantic=pool.cosines is not None,
            period=question.periods[0] if question.periods else None,
        )


def _sees(query: Query, owner: str) -> bool:
    if query.owners is not None:
        return owner in query.owners
    return query.project.sees(owner, all_projects=query.all_projects)


def _score(
    store: Store, mirror: IndexMirror, question: Question, encoded: Encoded | None, pool: Pool, weights: Weights
) -> Scored:
    settings = store.settings.recall
    signals = own_signals(pool, question, settings.strategy, weights)
    if settings.strategy != "sum":
        return Scored(question, pool, signals)
    if encoded and encoded.word_vectors is not None and not encoded.foreign and settings.rerank and weights.words:
        own = total(signals)
        places = best(own + total(context_signals(pool, own, weights)), settings.rerank).tolist()
        signals["words"] = word_signal(pool, places, _word_matches(mirror, encoded, pool, places), weights)
    signals |= context_signals(pool, total(signals), weights)
    if not pool.has_phrase_terms.any():
        return Scored(question, pool, signals)
    scores = total(signals)
    shares = _phrase_shares(store, question, pool, scores)
    return Scored(question, pool, signals | {"exact": exact_signal(scores, shares, weights)})


def _word_matches(mirror: IndexMirror, encoded: Encoded, pool: Pool, places: list[int]) -> Floats:
    def rarity_of(word: str) -> float:
        return next((pool.idfs[t] for t in terms_of_word(without_accents(word)) if t in pool.idfs), 1.0)

    signs = mirror.features.binary_word_vectors(pool.ids[place] for place in places)
    return word_matches(encoded, [signs.get(pool.ids[place], b"") for place in places], rarity_of)


def _phrase_shares(store: Store, question: Question, pool: Pool, scores: Floats) -> Floats:
    """The index has no word order, so the best candidates with a phrase's terms are read to check for it."""
    candidates = np.flatnonzero(pool.has_phrase_terms)
    chosen: list[int] = candidates[best(scores[candidates], _MOST_PHRASE_CHECKS)].tolist()
    places = {pool.ids[place]: place for place in chosen}
    shares = np.zeros_like(scores)
    for memory_id, memory in store.journal.get_many(places).items():
        shares[places[memory_id]] = phrase_share(memory, question.phrases)
    return shares

"""Which memories a search ranks: all of a small scope, and of a large one those that LanceDB finds."""

import math
from collections.abc import Collection, Iterable, Sequence

from ...core.text.terms import term_key
from ..embedding.encoder import Encoded
from ..projections.index.features import Candidate, Partition
from ..projections.index.mirror import MOST_UNINDEXED, IndexMirror
from ..projections.index.table import Filter
from .bm25 import term_counts
from .types import Query

_MOST_TERMS = 40
# Up to this size, reading every memory is quicker than asking LanceDB.
_SMALL_SCOPE = 400
# The same for a list of ids, such as a tag's, by which LanceDB is slow to filter.
_SHORT_LIST = 1500
# A prompt does not wait for LanceDB to load. Meanwhile it reads this many of each kind's newest memories.
MOST_WITHOUT_TABLE = 10_000
_PER_SOURCE = 80
_PER_PHRASE = 40
_WITH_NEIGHBOURS = 20
_SAMPLE = 96
_PATIENT_UNINDEXED = 5000


def scope_filter(mirror: IndexMirror, scope: Collection[Partition]) -> Filter:
    """The LanceDB filter for a scope. A condition that every memory meets is omitted, since it costs time."""
    every = mirror.features.partitions()
    owners, kinds = {partition.owner for partition in scope}, {partition.kind for partition in scope}
    return Filter(
        owners if any(other.owner not in owners for other in every) else None,
        kinds if any(other.kind not in kinds for other in every) else None,
    )


class Candidates:
    """Starts with the keyword and date matches, which are found while the query is being embedded."""

    def __init__(self, mirror: IndexMirror, query: Query, scope: Sequence[Partition]) -> None:
        self.features = mirror.features
        self.rows: dict[int, Candidate] = {}
        self.sample: set[int] = set()
        """A random sample of the scope, which shows how scores are spread."""
        self.found: set[int] = set()
        """The candidates that a search found, as opposed to those only sampled."""
        self._mirror, self._query, self._scope = mirror, query, scope
        excluded = self.features.candidates(self.features.seqs_of(query.exclude_ids), scope)
        self._excluded = {row.seq for row in excluded}
        self._only = None if query.only_ids is None else set(self.features.seqs_of(query.only_ids))
        self.scope_size = sum(partition.size for partition in scope) - len(excluded)
        self.scope_length = sum(partition.length for partition in scope) - sum(row.length for row in excluded)
        is_small = self.scope_size <= _SMALL_SCOPE or (self._only is not None and len(self._only) <= _SHORT_LIST)
        self.is_whole = is_small or not (query.patient or mirror.has_table)
        terms = list(query.question.terms)
        if self.is_whole:
            self._add(self._only if self._only is not None else self._newest())
            self.sample, rows = set(self.rows), list(self.rows.values())
            self.scope_size, self.scope_length = len(rows), sum(row.length for row in rows)
            counts = (term_counts(rows, terms) > 0).sum(axis=0)
        else:
            counts = self.features.frequencies([term_key(term) for term in terms], scope)
            counts -= (term_counts(excluded, terms) > 0).sum(axis=0)
        self.frequencies = _searched(dict(zip(terms, counts.clip(min=0).tolist(), strict=True)))
        """For each term that is searched, rarest first, the number of memories in scope that hold it."""
        if not self.is_whole:
            self._filter = scope_filter(mirror, scope)._replace(seqs=self._only)
            self._count = max(_PER_SOURCE, 2 * query.limit) + min(len(excluded), _SMALL_SCOPE)
            self._add_by_keyword()

    def add_by_vector(self, encoded: Encoded) -> None:
        if not self.is_whole:
            model = self.features.model
            self._add_best(
                self._mirror.find(
                    lambda table: (
                        table.by_vector(encoded.vector, self._filter, self._count) if table.model == model else []
                    )
                )
            )

    def add_ids(self, ids: Collection[str]) -> None:
        if ids and not self.is_whole:
            self._add(self.features.seqs_of(ids))

    def _add_by_keyword(self) -> None:
        question, find = self._query.question, self._mirror.find
        self._add(self._mirror.unindexed(_PATIENT_UNINDEXED if self._query.patient else MOST_UNINDEXED))
        known = [term for term, count in self.frequencies.items() if count]
        self._add_best(find(lambda table: table.by_terms(known, self._filter, self._count)))
        if question.periods:
            in_time = self._filter._replace(periods=question.periods)
            self._add_best(find(lambda table: table.by_terms(known, in_time, self._count)))
            for period in question.periods:
                for partition in self._scope:
                    self._add_best(self.features.newest(partition, *period, self._count // len(question.periods)))
        for phrase in question.phrases:
            if self._may_lack_holders(terms := [term for term in phrase.terms if term in self.frequencies]):
                self._add(find(lambda table, terms=terms: table.with_all_terms(terms, self._filter, _PER_PHRASE)))
        only = sorted(self._only or ())
        sample = only[:: len(only) // _SAMPLE] if only else self._sampled(_SAMPLE / self.scope_size)
        self.sample = self._load(sample)

    def _may_lack_holders(self, terms: list[str]) -> bool:
        """Whether an AND search for these terms could add a useful candidate."""
        held = term_counts(list(self.rows.values()), terms) > 0
        has_every_holder = (held.sum(axis=0) >= [self.frequencies[term] for term in terms]).any()
        return bool(terms) and not has_every_holder and held.all(axis=1).sum() < _PER_PHRASE

    def _newest(self) -> list[int]:
        newest = self.features.newest
        return [seq for part in self._scope for seq in newest(part, -math.inf, math.inf, MOST_WITHOUT_TABLE)]

    def _sampled(self, share: float) -> list[int]:
        return [seq for part in self._scope for seq in self.features.sample(part, math.ceil(share * part.size))]

    def _add_best(self, ranked: list[int]) -> None:
        """Add the ranked rows, and the neighbouring turns of the first few, which may share in their scores."""
        ranked = [seq for seq in ranked if seq not in self._excluded]
        self._add([*ranked, *self.features.neighbours(ranked[:_WITH_NEIGHBOURS])])

    def _add(self, seqs: Iterable[int]) -> None:
        self.found |= self._load(seqs)

    def _load(self, seqs: Iterable[int]) -> set[int]:
        """Load the rows, and return the `seq`s that are in scope."""
        wanted = {seq for seq in seqs if self._only is None or seq in self._only} - self._excluded
        if new := wanted - self.rows.keys():
            self.rows.update((row.seq, row) for row in self.features.candidates(new, self._scope))
        return wanted & self.rows.keys()


def _searched(frequencies: dict[str, int]) -> dict[str, int]:
    """The terms to search for, rarest first. A long query keeps its first terms and the rarest that occur in scope."""
    terms = list(frequencies)
    if len(terms) > _MOST_TERMS:
        first, rest = terms[: _MOST_TERMS // 3], terms[_MOST_TERMS // 3 :]
        rarest = sorted((term for term in rest if frequencies[term]), key=lambda term: (frequencies[term], term))
        terms = first + rarest[: _MOST_TERMS - len(first)]
    return {term: frequencies[term] for term in sorted(terms, key=frequencies.__getitem__)}

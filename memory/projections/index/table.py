"""The LanceDB table `memory`: a row for each episode, fact and note, with a full-text index and a vector index.

Nothing else talks to LanceDB. Any thread may search, and one at a time may write.
"""

import importlib
import os
import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....core.records.episode import Episode
from ....core.records.memory import Memory
from ...embedding.encoder import Floats
from .arrays import Mask, Rows
from .entries import terms_of
from .features import Model
from .vectors import unit_vectors

NAME = "memory"
# The bounds on what LanceDB keeps in memory. Its own defaults come to 7 GB.
_INDEX_CACHE_BYTES = 48 * 2**20
_METADATA_CACHE_BYTES = 8 * 2**20
_SEQS_PER_DELETE = 2000
# Compaction rewrites only smaller fragments, so its cost does not grow with the store.
_ROWS_PER_FRAGMENT = 2048
_FOREVER = timedelta(days=10_000)
_NO_COMPACTION = {"target_rows_per_fragment": 1, "materialize_deletions": False}
# LanceDB splits and joins the vector index's partitions by itself, at some cost, unless they have 1,024 to 16,384
# passages. A memory has about four.
_ROWS_PER_PARTITION = 1024
# This finds over 95% of the nearest memories, in a quarter of the time that LanceDB's default effort takes.
_PROBES, _SEARCH_EFFORT = 8, 0.25
# Each `optimize` adds a segment to the vector index. LanceDB never merges them, nor the files that they cover.
_MOST_SEGMENTS = 6
# More would crowd out the rows that still exist.
_MOST_DELETED_IN_SNAPSHOT = 32


class Filter(NamedTuple):
    """A search's prefilter. None matches anything."""

    owners: Collection[str] | None = None
    kinds: Collection[str] | None = None
    seqs: Collection[int] | None = None
    periods: Sequence[tuple[float, float]] = ()

    @property
    def sql(self) -> str:
        named = {"owner": self.owners, "kind": self.kinds}
        conditions = [f"{name} IN ({', '.join(map(_quoted, values))})" for name, values in named.items() if values]
        if self.seqs:
            conditions.append(_among(self.seqs))
        if self.periods:
            conditions.append(" OR ".join(f"(`at` >= {start!r} AND `at` < {end!r})" for start, end in self.periods))
        return " AND ".join(f"({condition})" for condition in conditions)


class IndexRow(NamedTuple):
    seq: int
    memory: Memory
    vectors: bytes | None
    """As in `Embedded`, or None if the memory is not embedded yet."""


def connect_lancedb(folder: Path, index_cache_bytes: int = 0) -> Any:
    """Import LanceDB and connect. The import is deferred because it takes seconds."""
    os.environ.setdefault("LANCEDB_LOG", "off")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    warnings.filterwarnings("ignore", r"optimize\(cleanup_older_than=0\)")  # `optimize` waits for earlier searches
    lancedb = importlib.import_module("lancedb")
    session = lancedb.Session(index_cache_size_bytes=index_cache_bytes, metadata_cache_size_bytes=_METADATA_CACHE_BYTES)
    return lancedb.connect(folder, session=session)


def empty_manifests(folder: Path) -> list[Path]:
    """LanceDB never syncs, so a power cut can leave its newest manifest empty. The version before is whole."""
    return [path for path in folder.glob("*.lance/_versions/*.manifest") if not path.stat().st_size]


class Snapshot:
    """One version of the table, to search. Searches return `seq`s, best first, and skip rows that are not indexed.

    The small commits that follow do not slow it, and its row ids hold still, so a search reads no column.
    """

    def __init__(self, table: Any) -> None:
        self._table, self._query = table, importlib.import_module("lancedb.query")
        indexes = list(table.list_indices())
        self.vector_index: Any = next((index for index in indexes if index.columns == ["vector"]), None)
        rows = table.search().select(["seq", "model"]).with_row_id(True).limit(None).to_arrow()
        names, schema = rows["model"].drop_null(), table.schema
        dimensions = schema.field("vector").type.value_type.list_size if "vector" in schema.names else 0
        self.model = Model(names[0].as_py() if len(names) else "", dimensions)
        self.seqs: Rows = rows["seq"].to_numpy()
        self.embedded: Mask = rows["model"].is_valid().to_numpy()
        behind = max((index.num_unindexed_rows for index in indexes), default=0)
        is_last = np.arange(len(rows)) >= len(rows) - behind
        self.unindexed: list[int] = self.seqs[is_last if self.vector_index else is_last | self.embedded].tolist()
        self._row_ids = rows["_rowid"].to_numpy()
        self._order = self._row_ids.argsort()

    def by_terms(self, terms: Sequence[str], within: Filter, count: int) -> list[int]:
        """The rows with any of the terms, ranked by BM25."""
        query = self._query.MatchQuery(" ".join(terms), "terms")
        return self._found(self._table.search(query), "_score", within, count) if terms else []

    def with_all_terms(self, terms: Sequence[str], within: Filter, count: int) -> list[int]:
        query = self._query.MatchQuery(" ".join(terms), "terms", operator=self._query.FullTextOperator.AND)
        return self._found(self._table.search(query), "_score", within, count)

    def by_vector(self, vector: Floats, within: Filter, count: int) -> list[int]:
        """By the cosine of the closest passage."""
        if not self.vector_index:
            return []
        search = self._table.search(vector, vector_column_name="vector").distance_type("cosine")
        # With a narrow filter, LanceDB probes further partitions until it has enough rows.
        search = search.search_effort(_SEARCH_EFFORT).minimum_nprobes(_PROBES).maximum_nprobes(0)
        return self._found(search, "_distance", within, count)

    def _found(self, search: Any, score: str, within: Filter, count: int) -> list[int]:
        if sql := within.sql:
            search = search.where(sql)
        row_ids = search.fast_search().select([score]).with_row_id(True).limit(count).to_arrow()["_rowid"].to_numpy()
        return self.seqs[self._order[self._row_ids.searchsorted(row_ids, sorter=self._order)]].tolist()


class LanceTable:
    def __init__(self, connection: Any) -> None:
        self._arrow, self._index = map(importlib.import_module, ("pyarrow", "lancedb.index"))
        self._folder, self._table = Path(connection.uri), connection.open_table(NAME)
        self._searching = threading.Lock()
        self.commits = len(self._table.list_versions()) - 1
        """The number of commits since the last `optimize`."""
        if all(index.columns != ["terms"] for index in self._table.list_indices()):
            self._index_terms()
        self._take_snapshot()
        self.model = self.snapshot.model
        # Query each index, so that damage shows at opening.
        self.snapshot.by_terms(["probe"], Filter(["probe"], ["probe"]), 1)
        self.snapshot.by_vector(np.ones(self.model.dimensions, np.float32), Filter(), 1)

    def find(self, search: Callable[[Snapshot], list[int]]) -> list[int]:
        """It may return a few rows that were deleted since the snapshot."""
        with self._searching:
            return search(self.snapshot)

    def use_model(self, model: Model) -> None:
        """Switch to this model and drop any other's vectors. The column is recreated, since its type cannot change."""
        if model == self.model:
            return
        arrow = self._arrow
        fields = [arrow.field("model", arrow.string())]
        if model.dimensions:
            fields.append(arrow.field("vector", arrow.list_(arrow.list_(arrow.float16(), model.dimensions))))
        self._table.drop_columns([name for name in ("model", "vector") if name in self._table.schema.names])
        self._table.add_columns(fields)
        self.model = model
        self.commits += 2
        self._take_snapshot()

    def add(self, rows: Sequence[IndexRow]) -> None:
        if not rows:
            return
        schema = self._table.schema
        records = [self._record(row) for row in rows]
        columns = {name: [record.get(name) for record in records] for name in schema.names}
        if self.model.dimensions:
            columns["vector"] = self._vector_column([row.vectors or b"" for row in rows])
        self._table.add(self._arrow.table(columns, schema=schema))
        self.commits += 1

    def delete(self, seqs: Sequence[int]) -> None:
        for start in range(0, len(seqs), _SEQS_PER_DELETE):
            self._table.delete(_among(seqs[start : start + _SEQS_PER_DELETE]))
            self.commits += 1
        self._deleted += len(seqs)
        if self._deleted > _MOST_DELETED_IN_SNAPSHOT:
            self._take_snapshot()

    def optimize(self, *, purge: bool = False) -> None:
        """Index new rows, merge small files and drop old versions. With `purge`, leave no trace of a deleted row."""
        options: dict[str, float] = {"target_rows_per_fragment": _ROWS_PER_FRAGMENT, "num_threads": 1}
        if purge:
            options["materialize_deletions_threshold"] = 0.0
        # A purge needs new centroids too, since one can be the vector of a single passage.
        old = self.snapshot.vector_index
        if old and (purge or old.num_segments >= _MOST_SEGMENTS):
            self._table.drop_index(old.name)
            old = None
        self._table.optimize(cleanup_older_than=_FOREVER, compaction_options=options)  # the snapshot is still in use
        if purge:  # an index drops a deleted row's terms only when it next merges that part
            self._index_terms()
        if not old:
            self._index_vectors()
        self._take_snapshot()
        # LanceDB cleans up only after compacting, which must find nothing to do, or the snapshot would lose its files.
        self._table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True, compaction_options=_NO_COMPACTION)
        self.commits = 0

    def _take_snapshot(self) -> None:
        """Each has a cache of its own, so that the indexes of older versions leave memory with it."""
        snapshot = Snapshot(connect_lancedb(self._folder, _INDEX_CACHE_BYTES).open_table(NAME))
        with self._searching:  # no search of the old one is still running
            self.snapshot, self._deleted = snapshot, 0

    def _index_terms(self) -> None:
        """The terms are ours, so LanceDB only splits them at spaces."""
        as_given = {"stem": False, "remove_stop_words": False, "ascii_folding": False, "max_token_length": None}
        config = self._index.FTS(base_tokenizer="whitespace", num_workers=1, **as_given)
        self._table.create_index("terms", config=config, replace=True)

    def _index_vectors(self) -> None:
        if rows := self._table.count_rows("vector IS NOT NULL") if self.model.dimensions else 0:
            # RaBitQ keeps a bit for each dimension, and needs whole bytes. Scalar quantization keeps a byte.
            kind = self._index.IvfSq if self.model.dimensions % 8 else partial(self._index.IvfRq, num_bits=1)
            partitions = rows // _ROWS_PER_PARTITION or 1
            config = kind(distance_type="cosine", num_partitions=partitions, max_iterations=10, sample_rate=64)
            self._table.create_index("vector", config=config)

    def _record(self, row: IndexRow) -> dict[str, object]:
        memory = row.memory
        record: dict[str, object] = {name: getattr(memory, name) for name in ("id", "kind", "owner", "at")}
        record |= {"seq": row.seq, "terms": " ".join(terms_of(memory))}
        if row.vectors is not None:
            record["model"] = self.model.name
        if isinstance(memory, Episode):
            return record | {name: getattr(memory, name) for name in ("session_id", "prompt", "reply", "files")}
        return record | {"text": memory.text}

    def _vector_column(self, vectors: list[bytes]) -> Any:
        arrow, dimensions = self._arrow, self.model.dimensions
        sizes = np.array([len(own) // dimensions for own in vectors])
        values = unit_vectors(b"".join(vectors), dimensions).astype(np.float16)
        passages = arrow.FixedSizeListArray.from_arrays(values.ravel(), dimensions)
        return arrow.ListArray.from_arrays(np.r_[0, np.cumsum(sizes)], passages, mask=arrow.array(sizes == 0))


def _among(seqs: Collection[int]) -> str:
    return f"seq IN ({', '.join(map(str, seqs))})"


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"

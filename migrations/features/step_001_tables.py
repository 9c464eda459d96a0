"""What ranking reads by key. Vectors are carried over from episodes format 1, since making them again takes hours."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

_ROWS_PER_PAGE = 1024
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
-- The memories of one owner and kind, with their number and their total length in terms.
CREATE TABLE IF NOT EXISTS partitions (
    code INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, size INTEGER NOT NULL, length INTEGER NOT NULL,
    UNIQUE (owner, kind)
);
CREATE TABLE IF NOT EXISTS entries (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, part INTEGER NOT NULL, at REAL NOT NULL, session_id TEXT,
    digest TEXT NOT NULL, embedded INTEGER NOT NULL, length INTEGER NOT NULL, keys BLOB NOT NULL, counts BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS entries_by_id ON entries (part, id);
CREATE INDEX IF NOT EXISTS entries_by_time ON entries (part, at);
CREATE INDEX IF NOT EXISTS entries_by_session ON entries (session_id, at) WHERE session_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS entries_unembedded ON entries (at, part) WHERE NOT embedded;
-- How many memories of a partition hold the term with this hash.
CREATE TABLE IF NOT EXISTS frequencies (
    key INTEGER NOT NULL, part INTEGER NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (key, part)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS vectors (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL, is_foreign BLOB NOT NULL, passages BLOB NOT NULL,
    binary_word_vectors BLOB NOT NULL
);
-- What made the vectors. At most one row.
CREATE TABLE IF NOT EXISTS model (name TEXT NOT NULL, dimensions INTEGER NOT NULL);
"""


def migrate(index: tuple[Path, Callable[[], Any]]) -> None:
    folder, connect = index
    with closing(sqlite3.connect(folder / "features.db")) as features:
        features.executescript(_SCHEMA)
        if (folder / "vectors.lance").exists() and not features.execute("SELECT 1 FROM model").fetchall():
            _copy_vectors(connect().open_table("vectors"), folder / "word_signs.db", features)


def _copy_vectors(old: Any, word_signs: Path, features: sqlite3.Connection) -> None:
    """In one transaction. After a change of model that was not finished, those of the model that has the most."""
    models = Counter[str](old.search().select(["model"]).limit(None).to_arrow()["model"].to_pylist())
    if not models:
        return
    model, dimensions = models.most_common(1)[0][0], 0
    features.execute("ATTACH ? AS old", (str(word_signs),))
    sql = """INSERT OR REPLACE INTO vectors VALUES (:id, :digest, :foreign, :vectors, coalesce(
        (SELECT signs FROM old.word_signs WHERE id = :id AND model = :model AND digest = :digest), x''))"""
    with features:
        for offset in range(0, models.total(), _ROWS_PER_PAGE):
            rows = [row for row in old.search().offset(offset).limit(_ROWS_PER_PAGE).to_list() if row["model"] == model]
            features.executemany(sql, rows)
            dimensions = next((len(r["vectors"]) // len(r["foreign"]) for r in rows if r["foreign"]), dimensions)
        features.execute("INSERT INTO model VALUES (?, ?)", (model, dimensions))

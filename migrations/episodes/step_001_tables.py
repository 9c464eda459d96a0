"""`memories` holds each record with its terms, and `vectors` and `word_signs.db` what a model made of it."""

import importlib
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any


def migrate(connection: Any) -> None:
    arrow = importlib.import_module("pyarrow")
    text, binary = arrow.string(), arrow.binary()
    memories = {
        "id": text,
        "seq": arrow.int64(),
        "kind": text,
        "owner": text,
        "at": arrow.float64(),
        "session_id": text,
        "digest": text,
        "keys": binary,
        "counts": binary,
        "record": text,
    }
    vectors = {"id": text, "digest": text, "model": text, "foreign": binary, "vectors": binary}
    for name, columns in (("memories", memories), ("vectors", vectors)):
        connection.create_table(name, schema=arrow.schema(list(columns.items())), exist_ok=True)
    with closing(sqlite3.connect(Path(connection.uri, "word_signs.db"))) as signs:
        signs.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
            "CREATE TABLE IF NOT EXISTS word_signs (id TEXT, model TEXT, digest TEXT, signs BLOB, UNIQUE (id, model));"
        )

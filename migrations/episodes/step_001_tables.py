"""`memories` holds each record with its terms, and `vectors` what a model made of it."""

import importlib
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
    vectors = {"id": text, "digest": text, "model": text, "foreign": binary, "vectors": binary, "word_signs": binary}
    for name, columns in (("memories", memories), ("vectors", vectors)):
        connection.create_table(name, schema=arrow.schema(list(columns.items())), exist_ok=True)

"""One LanceDB table of typed columns, `memory`, in place of tables of opaque bytes.

The daemon fills it from the journal and `features.db`. It adds the full-text index, and with the first vectors the
`vector` column, whose size depends on the model.
"""

import importlib
from pathlib import Path
from typing import Any


def migrate(connection: Any) -> None:
    for name in ("vectors", "memories"):
        connection.drop_table(name, ignore_missing=True)
    for path in Path(connection.uri).glob("word_signs.db*"):
        path.unlink()
    arrow, index = importlib.import_module("pyarrow"), importlib.import_module("lancedb.index")
    text = arrow.string()
    columns = {
        "id": text,
        "seq": arrow.int64(),
        "kind": text,
        "owner": text,
        "at": arrow.float64(),
        "session_id": text,
        "prompt": text,
        "reply": text,
        "files": arrow.list_(text),
        "text": text,
        "terms": text,
        "model": text,
    }
    # Anything that is there already was left by an earlier try, and the daemon fills the table from the journal.
    connection.drop_table("memory", ignore_missing=True)
    table = connection.create_table("memory", schema=arrow.schema(list(columns.items())))
    for column in ("owner", "kind"):
        table.create_index(column, config=index.Bitmap())

"""Create the journal's tables."""

import sqlite3
from pathlib import Path


def migrate(connection: sqlite3.Connection) -> None:
    for script in sorted(Path(__file__).with_name("tables_001").glob("*.sql")):
        connection.executescript(f"BEGIN; {script.read_text(encoding='utf-8')}\n; COMMIT;")

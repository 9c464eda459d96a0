"""Steps for the SQLite journal. Each is given a raw `sqlite3.Connection` and must be safe to repeat."""

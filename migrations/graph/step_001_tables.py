"""Create the graph: facts, the entities that they mention and the episodes that support them."""

from typing import Any

_TABLES = (
    # `status` is a number because updating strings makes Kùzu's file grow at every checkpoint.
    "NODE TABLE IF NOT EXISTS Fact(id STRING PRIMARY KEY, owner STRING, text STRING, status INT64, at DOUBLE)",
    "NODE TABLE IF NOT EXISTS Entity(id STRING PRIMARY KEY)",
    "NODE TABLE IF NOT EXISTS Episode(id STRING PRIMARY KEY)",
    "NODE TABLE IF NOT EXISTS Progress(id INT64 PRIMARY KEY, seq INT64)",
    "REL TABLE IF NOT EXISTS Mentions(FROM Fact TO Entity)",
    "REL TABLE IF NOT EXISTS SupportedBy(FROM Fact TO Episode)",
)


def migrate(connection: Any) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE {table}")

"""What runs in the graph's own process. This is the only module that imports Kùzu, and it imports nothing of ours.

Kùzu pads its file with whatever its buffers held before. Here that can only be what the graph was given to store.
Each function returns rows, or Kùzu's complaint as text.
"""

import gc
import os
from typing import Any

ResultRows = list[list[Any]]

# By default Kùzu reserves 8 TB of addresses and most of the machine's memory.
_MAX_FILE_BYTES = 1 << 33
_BUFFER_BYTES = 256 << 20
_GARBAGE = (RuntimeError, IndexError, MemoryError, UnicodeDecodeError)  # what Kùzu raises on bad data

_held: dict[str, Any] = {}


def hold_lock(path: str) -> int:
    """Hold the lock until this process ends, so that the next daemon can tell that it has. Returns the pid."""
    from filelock import FileLock

    _held["lock"] = FileLock(path, mode=0o600)
    _held["lock"].acquire()
    return os.getpid()


def open_database(path: str) -> ResultRows | str:
    import kuzu

    gc.enable()  # this child lives as long as the daemon
    engine: Any = kuzu
    try:
        _held["database"] = engine.Database(
            path, buffer_pool_size=_BUFFER_BYTES, max_db_size=_MAX_FILE_BYTES, max_num_threads=1
        )
    except _GARBAGE as error:
        return str(error)
    return []


def execute(statement: tuple[str, dict[str, Any]]) -> ResultRows | str:
    """A connection keeps the plan of every statement that had parameters, at 100 KB each, so none is reused."""
    import kuzu

    engine: Any = kuzu
    try:
        with engine.Connection(_held["database"]) as connection, connection.execute(*statement) as result:
            return result.get_all()
    except _GARBAGE as error:
        return str(error)


def close_database(_: None) -> ResultRows | str:
    try:
        _held["database"].close()
    except _GARBAGE as error:
        return str(error)
    return []

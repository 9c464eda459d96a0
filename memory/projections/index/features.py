"""What ranking reads about each candidate, and the term statistics of each scope, in a SQLite file.

A prompt reads some 300 memories by key, which takes LanceDB ten times as long, and LanceDB gives no term statistics.
"""

import errno
import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....core.records.base import MemoryKind
from .arrays import Rows
from .entries import Embedded, IndexEntry

FILE_NAME = "features.db"
_AMONG = "IN (SELECT value FROM json_each(?))"
# The unary plus keeps SQLite from walking a whole partition when it has been given keys.
_BY_KEY = f"seq {_AMONG} AND +part {_AMONG}"
_NEIGHBOUR = """(SELECT other.seq FROM entries AS other
    WHERE other.session_id = entries.session_id AND (other.at, other.seq) {} (entries.at, entries.seq)
    ORDER BY other.at {order}, other.seq {order} LIMIT 1)"""
_BEFORE, _AFTER = _NEIGHBOUR.format("<", order="DESC"), _NEIGHBOUR.format(">", order="ASC")
# These errors are not damage. Callers recognise them by the OS's message, so they are translated to errno.
_SYSTEM_ERRORS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EROFS,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_NOMEM: errno.ENOMEM,
}


class Partition(NamedTuple):
    """The memories of one owner and kind. A search's scope is some of these."""

    code: int
    owner: str
    kind: MemoryKind
    size: int
    length: int
    """The total, in terms."""


class Model(NamedTuple):
    name: str
    dimensions: int
    """0 until a memory has had a passage to embed."""


class Candidate(NamedTuple):
    seq: int
    id: str
    at: float
    session_id: str | None
    before: int | None
    """The `seq` of the turn before it in its session."""
    length: int
    keys: bytes
    counts: bytes


class Features:
    """Any thread may read, and one at a time may write. Failures are `OSError`s, as LanceDB's are."""

    def __init__(self, folder: Path) -> None:
        self.has_failed = self.is_corrupt = False
        self._reading = threading.Lock()
        address = f"{(folder / FILE_NAME).resolve(strict=True).as_uri()}?mode=rw"
        with self._translated():
            self._reader, self._writer = (sqlite3.connect(address, uri=True, check_same_thread=False) for _ in "rw")
            self._writer.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
        stored = self._rows("SELECT name, dimensions FROM model")
        self.model = Model(*stored[0]) if stored else Model("", 0)
        """The model that made all the stored vectors."""

    def partitions(self) -> list[Partition]:
        return [Partition(*row) for row in self._rows("SELECT code, owner, kind, size, length FROM partitions")]

    def frequencies(self, keys: Sequence[int], within: Iterable[Partition]) -> Rows:
        """For each term, the number of memories that hold it."""
        sql = f"SELECT key, sum(count) FROM frequencies WHERE key {_AMONG} AND +part {_AMONG} GROUP BY key"
        found = dict(self._rows(sql, _listed(keys), _codes(within)))
        return np.array([found.get(key, 0) for key in keys], np.intp)

    def candidates(self, seqs: Iterable[int], within: Iterable[Partition]) -> list[Candidate]:
        sql = f"SELECT seq, id, at, session_id, {_BEFORE}, length, keys, counts FROM entries WHERE {_BY_KEY}"
        return list(map(Candidate._make, self._rows(sql, _listed(seqs), _codes(within))))

    def seqs_of(self, ids: Iterable[str]) -> list[int]:
        return self._numbers(f"SELECT seq FROM entries WHERE id {_AMONG}", _listed(ids))

    def ids_of(self, seqs: Iterable[int]) -> list[str]:
        return [row[0] for row in self._rows(f"SELECT id FROM entries WHERE seq {_AMONG}", _listed(seqs))]

    def all_seqs(self) -> Rows:
        return np.array(self._numbers("SELECT seq FROM entries INDEXED BY entries_by_time"), np.intp)

    def unembedded_seqs(self) -> Rows:
        return np.array(self._numbers("SELECT seq FROM entries WHERE NOT embedded"), np.intp)

    def sample(self, partition: Partition, count: int) -> list[int]:
        """Ids are hashes, so the first by id are a random sample, and the same one each time."""
        return self._numbers("SELECT seq FROM entries WHERE part = ? ORDER BY id LIMIT ?", partition.code, count)

    def newest(self, partition: Partition, start: float, end: float, count: int) -> list[int]:
        sql = "SELECT seq FROM entries WHERE part = ? AND at >= ? AND at < ? ORDER BY at DESC LIMIT ?"
        return self._numbers(sql, partition.code, start, end, count)

    def later_in_session(self, session_id: str, at: float, count: int) -> list[int]:
        sql = "SELECT seq FROM entries WHERE session_id = ? AND at > ? ORDER BY at LIMIT ?"
        return self._numbers(sql, session_id, at, count)

    def neighbours(self, seqs: Iterable[int]) -> list[int]:
        """The turns before and after these in their sessions."""
        rows = self._rows(f"SELECT {_BEFORE}, {_AFTER} FROM entries WHERE seq {_AMONG}", _listed(seqs))
        return [seq for pair in rows for seq in pair if seq is not None]

    def passages(self, ids: Iterable[str]) -> dict[str, tuple[bytes, bytes]]:
        """By id, the `foreign` and `vectors` of each that was embedded."""
        rows = self._rows(f"SELECT id, is_foreign, passages FROM vectors WHERE id {_AMONG}", _listed(ids))
        return {memory_id: (foreign, vectors) for memory_id, foreign, vectors in rows}

    def binary_word_vectors(self, ids: Iterable[str]) -> dict[str, bytes]:
        return dict(self._rows(f"SELECT id, binary_word_vectors FROM vectors WHERE id {_AMONG}", _listed(ids)))

    def unembedded(self, model: str, count: int, within: Iterable[Partition]) -> list[str]:
        """The ids of the newest memories that have no vectors from this model."""
        source = "INDEXED BY entries_unembedded WHERE NOT embedded AND" if model == self.model.name else "WHERE"
        newest = f"SELECT seq FROM entries {source} part {_AMONG} ORDER BY at DESC LIMIT ?"
        sql = f"SELECT id FROM entries WHERE seq IN ({newest}) ORDER BY at DESC"
        return [row[0] for row in self._rows(sql, _codes(within), count)]

    def count_unembedded(self, model: str) -> int:
        condition = "WHERE NOT embedded" if model == self.model.name else ""
        return self._rows(f"SELECT count(*) FROM entries {condition}")[0][0]

    def replace(self, ids: Collection[str], entries: Sequence[IndexEntry]) -> list[int]:
        """Put `entries` in place of the memories with these ids, and give the `seq`s that were there."""
        with self._writing() as connection:
            sql = f"DELETE FROM entries WHERE id {_AMONG} RETURNING seq, part, length, keys"
            old = connection.execute(sql, (_listed(ids),)).fetchall()
            digests = {entry.id: entry.digest for entry in entries}
            sql = "DELETE FROM vectors WHERE id = ? AND digest IS NOT ?"
            connection.executemany(sql, [(memory_id, digests.get(memory_id)) for memory_id in ids])
            new = [_insert(connection, entry) for entry in entries]
            _count(connection, [(-1, *row[1:]) for row in old] + [(1, *row) for row in new])
        return [row[0] for row in old]

    def add_vectors(self, model: str, embedded: Sequence[Embedded]) -> list[int]:
        """Store the vectors that were made from the current text, and return their `seq`s.

        Another model's vectors are deleted only now, so that a mistyped model name loses nothing.
        """
        known = self.model.dimensions if model == self.model.name else 0
        made_by = Model(model, next((len(e.vectors) // len(e.foreign) for e in embedded if e.foreign), known))
        taken: list[int] = []
        with self._writing() as connection:
            if made_by != self.model:
                connection.execute("DELETE FROM model")
                connection.execute("INSERT INTO model VALUES (?, ?)", made_by)
                connection.execute("DELETE FROM vectors")
                connection.execute("UPDATE entries SET embedded = 0 WHERE embedded")
            for item in embedded:
                sql = "UPDATE entries SET embedded = 1 WHERE id = ? AND digest = ? AND NOT embedded RETURNING seq"
                for (seq,) in connection.execute(sql, (item.id, item.digest)).fetchall():
                    connection.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", item)
                    taken.append(seq)
        self.model = made_by
        return taken

    def purge(self) -> None:
        """SQLite overwrites deleted rows, but its write-ahead log keeps them until it is truncated."""
        with self._writing() as connection:  # a migration carries vectors over without asking the journal
            connection.execute("DELETE FROM vectors WHERE id NOT IN (SELECT id FROM entries)")
        self._rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._reading:
            self._reader.close()
            self._writer.close()

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._reading, self._translated():
            return self._reader.execute(sql, parameters).fetchall()

    def _numbers(self, sql: str, *parameters: object) -> list[int]:
        """Fetch the column as one JSON value, since Python releases the GIL for each row that it fetches."""
        return json.loads(self._rows(f"SELECT json_group_array(seq) FROM ({sql})", *parameters)[0][0])

    @contextmanager
    def _writing(self) -> Generator[sqlite3.Connection]:
        with self._translated(), self._writer:
            yield self._writer

    @contextmanager
    def _translated(self) -> Generator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self.has_failed = True
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # a closed connection's has none
            self.is_corrupt |= code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            raise OSError(os.strerror(_SYSTEM_ERRORS[code]) if code in _SYSTEM_ERRORS else str(error)) from error


def _insert(connection: sqlite3.Connection, entry: IndexEntry) -> tuple[int, int, bytes]:
    """Return the entry's partition, length and keys."""
    names = (entry.owner, entry.kind)
    connection.execute("INSERT OR IGNORE INTO partitions (owner, kind, size, length) VALUES (?, ?, 0, 0)", names)
    [(part,)] = connection.execute("SELECT code FROM partitions WHERE owner = ? AND kind = ?", names)
    length = sum(entry.counts)
    connection.execute(
        """INSERT INTO entries VALUES (:seq, :id, :part, :at, nullif(:session_id, ''), :digest,
        EXISTS (SELECT 1 FROM vectors WHERE id = :id), :length, :keys, :counts)""",
        entry._asdict() | {"part": part, "length": length},
    )
    return part, length, entry.keys


def _count(connection: sqlite3.Connection, changes: list[tuple[int, int, int, bytes]]) -> None:
    """Update the statistics. A change is 1 or -1, with a memory's partition, length and keys."""
    by_part: dict[int, Counter[int]] = {}
    for sign, part, length, keys in changes:
        sql = "UPDATE partitions SET size = size + ?, length = length + ? WHERE code = ?"
        connection.execute(sql, (sign, sign * length, part))
        counter = by_part.setdefault(part, Counter())
        (counter.update if sign > 0 else counter.subtract)(np.frombuffer(keys, np.uint32).tolist())
    for part, counter in by_part.items():
        connection.execute(
            "INSERT INTO frequencies SELECT key, ?, value FROM json_each(?) WHERE value "
            "ON CONFLICT DO UPDATE SET count = count + excluded.count",
            (part, json.dumps(counter)),
        )
        fewer = _listed(key for key, change in counter.items() if change < 0)
        connection.execute(f"DELETE FROM frequencies WHERE key {_AMONG} AND part = ? AND count = 0", (fewer, part))
    connection.execute("DELETE FROM partitions WHERE size = 0")


def _listed(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def _codes(partitions: Iterable[Partition]) -> str:
    return _listed(partition.code for partition in partitions)

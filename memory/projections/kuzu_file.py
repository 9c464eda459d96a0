"""The graph's file, the process that has it open, and all the Cypher that is sent there.

Every statement commits by itself and can be repeated, because Kùzu's transactions lose edges and crash after a
rollback. A `replace` that fails half-way is mended by replacing the same facts again.
"""

import os
import signal
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

from filelock import FileLock, Timeout

from ...core.address import read_run_record, remove_run_record, write_run_record
from ...core.child import Child, ChildError
from ...core.files import private_folder
from ...core.paths import StorePaths
from ...core.records.fact import Fact, FactStatus
from ...core.text import well_formed
from ..facts.cues import CueKey, cue_keys
from ..facts.entities import entities_of
from . import kuzu_process
from .kuzu_process import ResultRows

_STATUSES: tuple[FactStatus, ...] = get_args(FactStatus)
# Kùzu never gives space back. Written afresh, 10,000 facts take about 6 MB.
_BLOATED_BYTES = 512 << 20
_IN_USE = "in-use"
_HUNG_AFTER_SECONDS = 20
_CLOSE_SECONDS = 8
_ORPHAN_SECONDS = 2
_LINKS = (("Mentions", "Entity"), ("SupportedBy", "Episode"), ("CuedBy", "Cue"))
_ANSWERS_KEPT = 1024

_CURRENT = _STATUSES.index("current")
MOST_WALKED = 64
# An entity in more facts than this says little about how two of them are related.
_HUB_DEGREE = 16
# An entity in more facts than this is too common to select any of them, and keywords do better.
_COMMONPLACE_DEGREE = 300


class CypherQuery(NamedTuple):
    """A statement that only reads."""

    cypher: str
    parameters: dict[str, Any]


def walk_query(names: Sequence[str], owners: Collection[str] | None, hops: int) -> CypherQuery:
    """The ids of the current facts that mention a named entity or, with 2 `hops`, share an entity with such a fact.

    The facts of the rarest names come first. A recursive pattern would be shorter, but unless it starts at one primary
    key, Kùzu follows it from every entity: 450 ms at 10,000 facts, against 5 and 10.
    """
    between = "<-[:Mentions]-(near:Fact)-[:Mentions]->(shared:Entity)" * (hops - 1)
    conditions = [
        f"e.name IN $names AND e.degree <= {_COMMONPLACE_DEGREE} AND f.status = {_CURRENT}",
        *["e.owner IN $owners"] * (owners is not None),
        *[f"near.status = {_CURRENT} AND shared.degree <= {_HUB_DEGREE}"] * (hops - 1),
    ]
    return CypherQuery(
        f"MATCH (e:Entity){between}<-[:Mentions]-(f:Fact) WHERE {' AND '.join(conditions)} "
        "WITH f.id AS id, f.at AS at, min(e.degree) AS degree "
        f"RETURN id ORDER BY degree, at DESC, id LIMIT {MOST_WALKED}",
        {"names": sorted(names)} | ({} if owners is None else {"owners": sorted(owners)}),
    )


def cued_query(owner: str, key: CueKey) -> CypherQuery:
    """The ids of the current facts that have this cue. One cue at a time, since only that uses the primary key."""
    cypher = f"MATCH (:Cue {{id: $id}})<-[:CuedBy]-(f:Fact) WHERE f.status = {_CURRENT} RETURN f.id ORDER BY f.id"
    return CypherQuery(cypher, {"id": _cue_id(owner, key)})


def cues_query(owners: Collection[str]) -> CypherQuery:
    """Rows of an owner and a cue's id, for the cues of current facts."""
    return CypherQuery(
        f"MATCH (c:Cue)<-[:CuedBy]-(f:Fact) WHERE f.owner IN $owners AND f.status = {_CURRENT} "
        "RETURN DISTINCT f.owner, c.id",
        {"owners": sorted(owners)},
    )


def mentions_query(owner: str, name: str, limit: int, *, superseded: bool) -> CypherQuery:
    """The ids of the newest facts that mention an entity."""
    return _newest_query("Entity", "Mentions", entity_id(owner, name), limit, superseded)


def sole_owner_query(names: Sequence[str]) -> CypherQuery:
    """Rows of a name, its owner and its current facts' ids, for the names that only one owner's current facts have."""
    return CypherQuery(
        f"MATCH (e:Entity)<-[:Mentions]-(f:Fact) WHERE e.name IN $names AND f.status = {_CURRENT} "
        "WITH e.name AS name, min(e.owner) AS first, max(e.owner) AS last, collect(f.id) AS ids "
        "WHERE first = last RETURN name, first, ids",
        {"names": sorted(names)},
    )


def degrees_query(owners: Collection[str], *, superseded: bool) -> CypherQuery:
    """Rows of an entity's owner, its name and the number of its facts, the best connected first."""
    return CypherQuery(
        f"MATCH (e:Entity)<-[:Mentions]-(f:Fact) WHERE e.owner IN $owners AND {_status_filter(superseded)} "
        "WITH e.owner AS owner, e.name AS name, count(f) AS facts, max(f.at) AS at "
        "RETURN owner, name, facts ORDER BY facts DESC, at DESC, name",
        {"owners": sorted(owners)},
    )


def cue_degrees_query(owners: Collection[str], *, superseded: bool) -> CypherQuery:
    """Rows of an owner, a cue's id and the number of its facts, the best connected first."""
    return CypherQuery(
        f"MATCH (c:Cue)<-[:CuedBy]-(f:Fact) WHERE f.owner IN $owners AND {_status_filter(superseded)} "
        "WITH f.owner AS owner, c.id AS id, count(f) AS facts RETURN owner, id, facts ORDER BY facts DESC, id",
        {"owners": sorted(owners)},
    )


def newest_cued_query(owner: str, key: CueKey, limit: int, *, superseded: bool) -> CypherQuery:
    """The ids of the newest facts that have this cue."""
    return _newest_query("Cue", "CuedBy", _cue_id(owner, key), limit, superseded)


def facts_query(owners: Collection[str], *, superseded: bool) -> CypherQuery:
    """Rows of a fact's id and text, newest first."""
    cypher = f"MATCH (f:Fact) WHERE f.owner IN $owners AND {_status_filter(superseded)} RETURN f.id, f.text"
    return CypherQuery(f"{cypher} ORDER BY f.at DESC", {"owners": sorted(owners)})


def _newest_query(node: str, link: str, node_id: str, limit: int, superseded: bool) -> CypherQuery:
    return CypherQuery(
        f"MATCH (:{node} {{id: $id}})<-[:{link}]-(f:Fact) WHERE {_status_filter(superseded)} "
        f"RETURN f.id ORDER BY f.at DESC, f.id DESC LIMIT {limit:d}",
        {"id": node_id},
    )


def _status_filter(superseded: bool) -> str:
    return "true" if superseded else f"f.status = {_CURRENT}"


def entity_id(owner: str, key: str) -> str:
    return well_formed(f"{owner}:{key}")


def _cue_id(owner: str, key: CueKey) -> str:
    return entity_id(owner, ":".join(key))


def left_open_at(folder: Path) -> Path | None:
    """The graph's path when it was last opened, or None if it was closed cleanly.

    A torn file or log can give wrong answers, so what was not closed is never opened again.
    """
    marker = folder / _IN_USE
    return Path(os.fsdecode(marker.read_bytes()) or folder) if marker.exists() else None


def end_orphan(paths: StorePaths) -> None:
    """Return once no process of an earlier daemon can write to the graph's folder."""
    private_folder(paths.run)
    lock = FileLock(_lock_of(paths), mode=0o600)
    with suppress(Timeout), lock.acquire(timeout=_ORPHAN_SECONDS):
        return remove_run_record(paths, "graph")
    # The run record exists only while the lock is held, so its pid is the holder's.
    if pid := read_run_record(paths, "graph").get("pid"):
        with suppress(ProcessLookupError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    with lock.acquire(timeout=_CLOSE_SECONDS):
        return remove_run_record(paths, "graph")


def _lock_of(paths: StorePaths) -> Path:
    return paths.run / "graph.lock"


class KuzuError(Exception):
    """Kùzu refused a statement or the file. When its process ends or hangs, the error is a `ChildError`."""


class KuzuFile:
    """Not thread-safe, except for `interrupt` and `cached`.

    Whatever is sent may end up in the file's padding. So send only what the graph stores: never a whole record, and
    no key from a prompt unless the graph holds it.
    """

    def __init__(self, paths: StorePaths, on_exit: Callable[[], None]) -> None:
        self._paths = paths
        self._in_use = paths.graph / _IN_USE
        self._process = Child(low_priority=False, on_exit=on_exit)
        self._is_open = False
        self.is_new = False
        """Whether `open` started the file afresh."""
        self._answers: dict[str, ResultRows] = {}

    def open(self) -> None:
        pid = self._process.call(kuzu_process.hold_lock, str(_lock_of(self._paths)), _HUNG_AFTER_SECONDS)
        write_run_record(self._paths, "graph", {"pid": pid})
        folder = private_folder(self._paths.graph)
        path = folder / "facts.kuzu"
        self.is_new = self._in_use.exists() or not path.exists() or path.stat().st_size > _BLOATED_BYTES
        if self.is_new:  # delete every file: an old log beside a new file crashes Kùzu
            for stray in folder.iterdir():
                stray.unlink()
        self._in_use.write_bytes(os.fsencode(folder))
        _checked(self._process.call(kuzu_process.open_database, str(path), _HUNG_AFTER_SECONDS))
        self._is_open = True

    def execute(self, query: str, parameters: dict[str, Any] | None = None) -> ResultRows:
        return _checked(self._process.call(kuzu_process.execute, (query, parameters or {}), _HUNG_AFTER_SECONDS))

    def seq(self) -> int:
        """The last event of the journal that is applied."""
        rows = self._rows("MATCH (p:Progress) RETURN p.seq")
        return rows[0][0] if rows else 0

    def set_seq(self, seq: int) -> None:
        self._rows("MERGE (p:Progress {id: 0}) SET p.seq = $seq", seq=seq)

    def count(self) -> int:
        return self._rows("MATCH (f:Fact) RETURN count(f)")[0][0]

    def replace(self, fact_ids: Collection[str], facts: Sequence[Fact]) -> None:
        """Make the graph hold just `facts` under these ids."""
        self._answers.clear()
        had_any = self._rows("MATCH (f:Fact) WHERE f.id IN $ids RETURN count(f)", ids=list(fact_ids))[0][0]
        mentioned: set[str] = set()
        if had_any:
            cypher = "MATCH (f:Fact)-[:Mentions]->(e:Entity) WHERE f.id IN $ids RETURN e.id"
            mentioned = {row[0] for row in self._rows(cypher, ids=list(fact_ids))}
            self._rows("MATCH (f:Fact) WHERE f.id IN $ids DETACH DELETE f", ids=list(fact_ids))
        if facts:
            self._rows(
                "UNWIND $rows AS r CREATE (:Fact {id: r.id, owner: r.owner, text: r.text, status: r.status, at: r.at})",
                rows=[
                    {
                        "id": f.id,
                        "owner": f.owner,
                        "text": f.text,
                        "status": _STATUSES.index(f.status),
                        "at": float(f.at),
                    }
                    for f in facts
                ],
            )
        mentions = [(fact.id, entity_id(fact.owner, key)) for fact in facts for key in entities_of(fact)]
        sources = [(fact.id, episode_id) for fact in facts for episode_id in fact.episode_ids]
        cues = [(fact.id, _cue_id(fact.owner, key)) for fact in facts for key in cue_keys(fact)]
        if names := sorted({(fact.owner, well_formed(key)) for fact in facts for key in entities_of(fact)}):
            self._rows(
                "UNWIND $rows AS r MERGE (e:Entity {id: r.id}) ON CREATE SET e.owner = r.owner, e.name = r.name",
                rows=[{"id": entity_id(owner, name), "owner": owner, "name": name} for owner, name in names],
            )
        for (link, node), pairs in zip(_LINKS, (mentions, sources, cues), strict=True):
            if pairs and node != "Entity":
                self._rows(f"UNWIND $ids AS i MERGE (:{node} {{id: i}})", ids=sorted({target for _, target in pairs}))
            if pairs:
                self._rows(
                    f"UNWIND $rows AS r WITH r.fact AS source, r.target AS target MATCH (f:Fact {{id: source}}) "
                    f"WITH f, target MATCH (n:{node} {{id: target}}) CREATE (f)-[:{link}]->(n)",
                    rows=[{"fact": fact_id, "target": target} for fact_id, target in pairs],
                )
            if had_any or not facts:
                self._rows(f"MATCH (n:{node}) WHERE NOT EXISTS {{ MATCH (n)<-[:{link}]-() }} DELETE n")
        if mentioned := mentioned | {target for _, target in mentions}:
            self._rows(
                "MATCH (e:Entity)<-[:Mentions]-(f:Fact) WHERE e.id IN $ids WITH e, count(f) AS n SET e.degree = n",
                ids=sorted(mentioned),
            )

    def cached(self, query: CypherQuery) -> ResultRows | None:
        """What `answer` last gave, if that still holds. Safe from any thread."""
        return self._answers.get(repr(query))

    def answer(self, query: CypherQuery) -> ResultRows:
        """A query takes 2 to 10 ms, and a session keeps touching the same few files, so short answers are kept."""
        rows = self.execute(*query)
        if len(self._answers) >= _ANSWERS_KEPT:
            self._answers.clear()
        if len(rows) <= MOST_WALKED:
            self._answers[repr(query)] = rows
        return rows

    def contents(self) -> dict[str, list[list[Any]]]:
        """Every node and edge, in an order that lets two graphs be compared."""
        queries = {"Fact": "MATCH (f:Fact) RETURN f.id, f.owner, f.text, f.status, f.at"}
        for link, node in _LINKS:
            queries[node] = f"MATCH (n:{node}) RETURN n.*"
            queries[link] = f"MATCH (f:Fact)-[:{link}]->(n:{node}) RETURN f.id, n.id"
        return {table: sorted(self._rows(query)) for table, query in queries.items()}

    def close(self) -> None:
        """Whatever a failed close loses is in the journal, and the file stays marked as open."""
        with suppress(ChildError, KuzuError, OSError):
            if self._is_open:
                _checked(self._process.call(kuzu_process.close_database, None, _CLOSE_SECONDS))
                self._in_use.unlink(missing_ok=True)
        self.abandon()

    def abandon(self) -> None:
        """End the process, and leave the file as a crash would."""
        self._is_open = False
        self._process.close()

    def interrupt(self) -> None:
        """Make whoever waits for the process fail now."""
        self._process.kill()

    def _rows(self, query: str, **parameters: object) -> ResultRows:
        return self.execute(query, parameters)


def _checked(answer: ResultRows | str) -> ResultRows:
    if isinstance(answer, str):
        raise KuzuError(answer)
    return answer

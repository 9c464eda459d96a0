"""Kill the daemon and the graph's process at random while eight clients write.

`make stress` kills the daemon 200 times; STRESS_SEED picks the run.
"""

import json
import os
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import lancedb
import pytest
from pi_lore.core.address import read_run_record, remove_run_record
from pi_lore.core.client import Client
from pi_lore.core.errors import UnavailableError
from pi_lore.core.launcher import daemon_stopped
from pi_lore.core.paths import find_store
from pi_lore.memory.facts.entities import entities_of
from pi_lore.memory.journal.database import journal_damage
from pi_lore.memory.projections.graph import Graph
from pi_lore.memory.store import Store

from tests.support.lore import git, wait_for
from tests.support.processes import graph_pid, is_running
from tests.support.transcripts import Session

KILLS = int(os.environ.get("STRESS_KILLS", "8"))
SEED = int(os.environ.get("STRESS_SEED", "1"))
WRITERS = 8
MODEL = {"provider": "mock", "id": "m1"}
DECISION = re.compile(r"We decided that (svc\w+) listens on port (\d+)\.")
CONFIG = """
[learning]
calls_per_hour = 1000000
daily_tokens = 1000000000
retry_seconds = 0.1
[notes]
remote = {remote}
"""


class Load:
    """Clients that go on through any number of deaths, and remember what was acknowledged."""

    def __init__(self, folder):
        self.folder = folder
        self.stop_writing, self.stop_lending = threading.Event(), threading.Event()
        self.turns, self.notes, self.syncs = [], [], 0

    def write(self, writer):
        pace = random.Random(SEED * 100 + writer)
        for number in count():
            if self.stop_writing.wait(pace.uniform(0.1, 0.9)):
                return
            with suppress(UnavailableError):
                (self.remember if pace.random() < 0.15 else self.end_turn)(f"svc{writer}x{number}", 1024 + number)

    def end_turn(self, name, port):
        session = Session(self.folder, start=int(time.time() * 1000)).turn(
            f"We decided that {name} listens on port {port}.", "Understood, I will use that port."
        )
        client = Client(self.folder, surface="hook")
        client.caller["session_id"] = session.id
        client.call("turn-end", {"session_file": str(session.path), "entries": session.entries})
        self.turns.append(name)

    def remember(self, name, port):
        self.notes.append(Client(self.folder).call("remember", {"text": f"Owner of {name}: {port}", "name": name}))

    def sync(self):
        while not self.stop_writing.wait(0.5):
            with suppress(UnavailableError):
                Client(self.folder).call("sync", credentials=True)
                self.syncs += 1

    def index(self, empty):
        """An import waits for LanceDB's writes, which a daemon that lives for seconds would otherwise not begin."""
        while not self.stop_writing.wait(0.5):
            with suppress(UnavailableError):
                Client(self.folder).call("import", {"paths": [str(empty)]})

    def lend_model(self):
        client = Client(self.folder, surface="hook")
        client.caller["bridge_id"] = "lender"

        def answer(event):
            if job := event.get("job"):
                found = [
                    {"turn": turn["turn"], "quote": said[0], "text": said[0], "subject": said[1], "value": said[2]}
                    for turn in json.loads(job["prompt"])["turns"]
                    if (said := DECISION.search(turn.get("user", "")))
                ]
                facts = [fact | {"kind": "decision", "attribute": "port"} for fact in found]
                client.call("model-result", {"id": job["id"], "text": json.dumps({"facts": facts})})

        while not self.stop_lending.wait(0.1):
            with suppress(UnavailableError):
                client.call("listen", {"model": MODEL, "models": [MODEL]}, on_event=answer)


def kill_graph(paths, daemon, graphs):
    """Wait for a process that this daemon has not had yet, and kill it. The daemon must outlive that."""
    pid = wait_for(lambda: (pid := graph_pid(paths)) and pid not in graphs and is_child(pid, daemon) and pid, "a graph")
    graphs.append(pid)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: graph_pid(paths) not in (None, pid), "the graph's next process")
    assert is_running(daemon)


def is_child(pid, parent):
    found = subprocess.run(["ps", "-o", "ppid=", "-p", str(pid)], capture_output=True, text=True)
    return found.stdout.strip() == str(parent)


def kill_at_random(paths, chance, last_pid, graphs):
    pid = wait_for(lambda: (owner := read_run_record(paths, "owner").get("pid")) != last_pid and owner, "a daemon")
    # A third die while they open and migrate the store, and the rest at work.
    if chance.random() < 0.33:
        time.sleep(chance.uniform(0, 0.3))
    else:
        for _ in range(chance.randrange(3)):
            time.sleep(chance.uniform(0, 1))
            kill_graph(paths, pid, graphs)
        time.sleep(chance.uniform(0.3, 4))
    remove_run_record(paths, "crashes")  # these deaths are no crash loop
    os.kill(pid, signal.SIGKILL)
    if chance.random() < 0.3:
        paths.schema_version.unlink(missing_ok=True)  # so that the next start runs every migration
    return pid


@pytest.mark.timeout(900 + 30 * KILLS)
def test_every_acknowledged_write_is_there_exactly_once(cli, tmp_path, tmp_path_factory):
    paths, load, chance = find_store(cli.folder), Load(cli.folder), random.Random(SEED)
    remote = tmp_path / "remote.git"
    git(tmp_path, "init", "--bare", str(remote))
    paths.config.write_text(CONFIG.format(remote=json.dumps(str(remote))))
    with ThreadPoolExecutor(WRITERS + 3) as pool:
        lender = pool.submit(load.lend_model)
        writers = [pool.submit(load.sync), *(pool.submit(load.write, number) for number in range(WRITERS))]
        writers.append(pool.submit(load.index, empty := tmp_path_factory.mktemp("empty")))
        try:
            pid, graphs = None, []
            for _ in range(KILLS):
                pid = kill_at_random(paths, chance, pid, graphs)
            wait_for(lambda: len(load.turns) > 20 and load.notes, "writes to be acknowledged")
            kill_graph(paths, cli.json("status")["pid"], graphs)  # this daemon's graph is the one that is checked
            load.stop_writing.set()
            for writer in writers:
                writer.result()
            cli.run("consolidate")
            cli.run("sync")
            cli.run("import", empty)
            wait_for(lambda: not any(map(cli.json("status").get, ("pending", "unindexed", "unembedded"))), "work", 600)
            assert cli.json("status")["problems"].keys() <= {"repaired graph"}
            assert cli.json("recall", load.turns[0], "--only", "episodes")["results"]
        finally:
            load.stop_writing.set()
            load.stop_lending.set()
            while not lender.done():
                cli.run("stop")
        lender.result()
    with daemon_stopped(paths), closing(Store(paths)) as store:
        check_store(store, load, remote)
    print(f"\n{KILLS} kills of the daemon and {len(graphs)} of the graph's process")
    print(f"{len(load.turns)} turns, {len(load.notes)} notes and {load.syncs} syncs acknowledged")


def check_store(store, load, remote):
    assert journal_damage(store.paths.journal) is None
    assert {kept.name for kept in store.paths.damaged.glob("*")} <= {"last-crash-graph"}
    episodes, facts, notes = (store.journal.latest(kind) for kind in ("episode", "fact", "note"))
    turns = Counter(DECISION.search(episode.prompt)[1] for episode in episodes if episode.form == "turn")
    assert set(turns.values()) == {1}
    assert set(load.turns) <= turns.keys()
    assert Counter(fact.subject for fact in facts) == turns
    assert {len(fact.evidence) for fact in facts} == {1}
    graph = store.part(Graph)
    assert [row[0] for row in graph.contents()["Fact"]] == sorted(fact.id for fact in facts)
    assert [fact.subject for fact in facts if (fact.id, 1) not in graph.walk(entities_of(fact), None)] == []
    assert {answer.reply["id"] for answer in load.notes} <= {note.id for note in notes}
    pushed = git(remote, "ls-tree", "-r", "--name-only", git(store.paths.notes, "rev-parse", "HEAD")).split()
    files = sorted(path.rpartition("/")[2] for path in pushed if path.startswith("projects/"))
    assert files == sorted(f"{note.name}.md" for note in notes)
    rows = lancedb.connect(store.paths.episodes).open_table("memory").to_arrow().to_pylist()
    for indexed in ([row["id"] for row in rows], [row["id"] for row in rows if row["vector"]]):
        assert sorted(indexed) == sorted(memory.id for memory in (*episodes, *facts, *notes))

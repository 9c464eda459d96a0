"""Kùzu's own process: what it is given, and what happens when it or the daemon dies or hangs."""

import os
import pickle
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from pi_lore.app.dispatch import dispatch
from pi_lore.core.address import write_run_record
from pi_lore.core.child import Child
from pi_lore.core.errors import StoreError
from pi_lore.core.paths import find_store
from pi_lore.core.records.lesson import Cues
from pi_lore.memory.projections import kuzu_file, kuzu_process
from pi_lore.memory.projections.graph import Graph, waiting

from tests.support.facts import learn, say, taught, teach
from tests.support.lore import wait_for
from tests.support.processes import graph_pid, is_running


def settled(lore):
    graph = lore.store.part(Graph)
    graph.drain()
    return graph, graph_pid(lore.store.paths)


def hook(lore, operation, session="now", **request):
    """The block that a host gets, which keeps a deadline."""
    call = replace(lore.call(surface="hook", session_id=session), pace="hook")
    return dispatch(call, operation, request).block


def read(path):
    return [{"name": "read", "arguments": {"path": path}, "output": "", "ok": True}]


def test_it_is_sent_no_quote_and_no_word_of_a_prompt(lore, monkeypatch):
    sent, call = [], Child.call
    monkeypatch.setattr(Child, "call", lambda child, *given: sent.append(given[1]) or call(child, *given))
    fact = learn(lore, say(lore, "Between us, walrus, the api port is 3000."), "api", "port", "3000").fact
    graph, _ = settled(lore)
    assert graph.walk(["narwhal", "api"]) == [(fact.id, 1)]
    lore.run("steps", steps=read("narwhal.py"))
    assert graph.facts_about(fact.owner, "narwhal", 5) == []
    graph.drain()
    everything = pickle.dumps(sent)
    assert (b"3000" in everything, b"walrus" in everything, b"narwhal" in everything) == (True, False, False)
    assert b"pi_lore" not in everything


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_keeps_nothing_of_the_walks_that_it_has_answered(lore):
    teach(lore, "api", "port", "3000")
    graph, pid = settled(lore)

    def megabytes_after(walks):
        for number in walks:
            assert graph.walk(["api"], [lore.call().project.id, f"other{number}"])
        return int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) / 1024

    before = megabytes_after(range(20))
    assert megabytes_after(range(20, 220)) - before < 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_has_no_key_and_loads_little_and_the_daemon_has_no_kuzu(cli):
    paths = find_store(cli.folder)
    paths.config.write_text('[embedding]\napi_key_env = "NAMED_KEY"')
    daemon = cli.json("status", env={"NAMED_KEY": "walrus", "HF_TOKEN": "walrus"})["pid"]
    child = wait_for(lambda: graph_pid(paths), "the graph's process")
    wait_for(lambda: "_kuzu" in Path(f"/proc/{child}/maps").read_text(), "Kùzu")
    assert [b"walrus" in Path(f"/proc/{pid}/environ").read_bytes() for pid in (daemon, child)] == [True, False]
    assert "_kuzu" not in Path(f"/proc/{daemon}/maps").read_text()
    assert [name for name in ("pydantic", "numpy", "arrow") if name in Path(f"/proc/{child}/maps").read_text()] == []


def test_a_prompt_does_not_wait_for_the_graph_that_an_erase_rebuilds(lore, monkeypatch):
    kept, erased = teach(lore, "api", "port", "3000").fact, teach(lore, "vault", "hint", "walrus").fact
    graph, _ = settled(lore)
    asked, walks, replace_facts = [], [], kuzu_file.KuzuFile.replace

    def prompted_meanwhile(file, ids, facts):
        if graph._file is not old and not walks:
            with waiting(1), monkeypatch.context() as patch:
                patch.setattr(graph, "_answer", lambda *given: asked.append(given) or [])
                walks.append(graph.walk(["api"]))
        replace_facts(file, ids, facts)

    old = graph._file
    monkeypatch.setattr(kuzu_file.KuzuFile, "replace", prompted_meanwhile)
    lore.run("forget", id=erased.id, erase=True, yes=True)
    assert (walks, asked, graph.walk(["api"])) == ([[]], [], [(kept.id, 1)])


@pytest.mark.parametrize("hangs", [False, True])
def test_an_erase_replaces_the_process_and_the_file(lore, hangs):
    kept, erased = teach(lore, "api", "port", "3000").fact, teach(lore, "vault", "hint", "walrus").fact
    graph, old = settled(lore)
    if hangs:
        os.kill(old, signal.SIGSTOP)
        with waiting(0.01):
            graph.walk(["api"])
    lore.run("forget", id=erased.id, erase=True, yes=True)
    assert not is_running(old)
    assert is_running(graph_pid(lore.store.paths))
    assert [row[0] for row in graph.contents()["Fact"]] == [kept.id]
    assert lore.store.problems == {}
    lore.restart()
    assert [file for file in lore.store.paths.graph.iterdir() if b"walrus" in file.read_bytes()] == []


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSEGV, signal.SIGSTOP])
def test_after_a_kill_a_crash_or_a_hang_prompts_answer_and_it_is_replaced(lore, monkeypatch, fault):
    fact = teach(lore, "api", "port", "3000").fact
    graph, old = settled(lore)
    before = graph.contents()
    hook(lore, "turn-start", prompt="What is the port?")  # loads the embedder and the index
    os.kill(old, fault)
    with monkeypatch.context() as patch:
        patch.setattr(kuzu_file, "_HUNG_AFTER_SECONDS", 5)
        assert fact.text in hook(lore, "turn-start", "next", prompt="What is the api port?")
        assert fault != signal.SIGSTOP or is_running(old), "the prompt waited for the hung process"
        wait_for(lambda: not is_running(old), "its end")
    wait_for(lambda: graph_pid(lore.store.paths) not in (None, old), "another process, unasked")
    assert graph.contents() == before
    assert lore.store.problems.keys() == {"repaired graph"}


@pytest.mark.parametrize("then", [("steps", {"steps": read("other.py")}), ("turn-start", {"prompt": "ok"})])
def test_a_reminder_that_a_hang_held_up_comes_later_without_what_was_forgotten_meanwhile(lore, then):
    kept, gone = (
        taught(lore, text, "pitfall", "assistant", cues=Cues(files=("orders.py",)))
        for text in ("Saving commits by itself.", "Totals are in cents.")
    )
    graph, old = settled(lore)
    os.kill(old, signal.SIGSTOP)
    assert hook(lore, "steps", steps=read("orders.py")) == ""
    lore.run("forget", id=gone.id)
    os.kill(old, signal.SIGCONT)
    graph.drain()
    block = lore.run(then[0], {"surface": "hook", "session_id": "now"}, **then[1]).block
    assert (kept.text in block, gone.text in block) == (True, False)


def test_one_that_cannot_start_is_reported_and_facts_are_still_found(lore, monkeypatch):
    fact = teach(lore, "api", "port", "3000").fact
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "false")
        graph = lore.store.part(Graph)
        with pytest.raises(StoreError, match="keeps ending"):
            graph.drain()
        wait_for(lambda: "graph" in lore.store.problems, "the report")
        assert fact.text in hook(lore, "turn-start", prompt="What is the api port?")
        assert fact.text in lore.run("show", id=fact.id).render()
        with pytest.raises(StoreError, match="doctor"):
            lore.run("graph")
    wait_for(lambda: not lore.store.problems, "the next try")
    assert len(graph.contents()["Fact"]) == 1


@pytest.mark.parametrize("hangs", [False, True])
def test_it_dies_with_the_daemon(cli, hangs):
    daemon = cli.json("status")["pid"]
    child = wait_for(lambda: graph_pid(find_store(cli.folder)), "the graph's process")
    if hangs:
        os.kill(child, signal.SIGSTOP)
    os.kill(daemon, signal.SIGKILL)
    wait_for(lambda: not is_running(child), "the orphan to end")


def test_an_orphan_is_ended_before_the_graph_is_opened(lore, monkeypatch):
    monkeypatch.setattr(kuzu_file, "_ORPHAN_SECONDS", 0.1)
    teach(lore, "api", "port", "3000")
    paths, orphan = lore.store.paths, Child(low_priority=False)
    paths.run.mkdir(exist_ok=True)
    try:
        pid = orphan.call(kuzu_process.hold_lock, str(paths.run / "graph.lock"))
        write_run_record(paths, "graph", {"pid": pid})
        assert len(lore.store.part(Graph).contents()["Fact"]) == 1
        assert not is_running(pid)
    finally:
        orphan.close()

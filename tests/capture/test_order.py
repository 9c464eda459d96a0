"""Events sent as the bridge sends them: each as soon as the daemon has read the one before."""

import asyncio
import json
import re
import threading
import time
from contextlib import ExitStack, closing

import pytest
from pi_lore.app.daemon.listener import listening
from pi_lore.app.daemon.server import Daemon
from pi_lore.app.table import operations
from pi_lore.core.version import PROTOCOL
from pi_lore.hooks import turn_end
from pi_lore.memory.handoff import handoff_id

from tests.support.lore import git
from tests.support.pi import CHECKOUT
from tests.support.transcripts import Session


@pytest.fixture
def after_a_slow_turn_end(lore, monkeypatch):
    """Sends a turn's end and a later event, and holds up the first until another session has been served."""
    released, real_turn_end = threading.Event(), turn_end.turn_end
    monkeypatch.setattr(turn_end, "turn_end", lambda *given: released.wait(90) and real_turn_end(*given))
    lore.store.paths.run.mkdir()
    with listening(lore.store.paths) as (listener, address), ExitStack() as connections:
        server = threading.Thread(target=lambda: asyncio.run(Daemon(lore.store, address.token).run(listener)))
        server.start()

        def send(path, body):
            return connections.enter_context(closing(address.post(path, body, 90))).getresponse()

        def tell(event, session, **fields):
            caller = {"cwd": str(session.cwd), "session_id": session.id, "surface": "hook"}
            request = {"session_file": str(session.save())} | fields
            return send(
                f"/op/{event}", json.dumps({"protocol": PROTOCOL, "caller": caller, "request": request}).encode()
            )

        def run(session, event, **fields):
            waiting = [tell("turn-end", session, entries=session.entries[-2:]), tell(event, session, **fields)]
            assert "reply" in json.loads(tell("shutdown", Session(lore.folder).turn("Unrelated work")).read())
            released.set()
            assert all("reply" in json.loads(response.read()) for response in waiting)

        yield run
        released.set()
        send("/stop", b"")
        server.join()


def test_the_handoff_has_the_files_of_a_turn_that_ended_just_before_it(lore, project, after_a_slow_turn_end):
    git(project, "init")
    session = Session(project, start=int(time.time() - 60) * 1000)
    session.user("Generate the client from the schema")
    for _ in range(3):
        session.tool("bash", command="make client")
    session.assistant("Generated.")
    (project / "client.py").touch()
    after_a_slow_turn_end(session, "shutdown")
    assert lore.store.journal.get(handoff_id(session.id)).changed == ("client.py",)


def test_a_turn_left_by_tree_as_it_ended_stays_abandoned(lore, project, after_a_slow_turn_end):
    session = Session(project).turn("List the invoices")
    kept = session.leaf
    session.turn("Delete the invoices")
    after_a_slow_turn_end(session, "tree-moved", leaf_id=kept)
    outcomes = {episode.prompt: episode.outcome for episode in lore.store.journal.latest("episode")}
    assert (outcomes["List the invoices"], outcomes["Delete the invoices"]) == ("finished", "abandoned")


def test_every_event_that_the_bridge_does_not_wait_for_is_kept_in_order():
    bridge = "".join(path.read_text() for path in (CHECKOUT / ".pi" / "package").glob("*.ts"))
    not_awaited = set(re.findall(r'(?:\.tell|outbox\.post)\("([a-z-]+)"', bridge))
    assert not_awaited == {name for name, operation in operations().items() if operation.in_order}

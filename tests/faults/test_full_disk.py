"""A store that cannot be written. A limit on file size stands in for a full disk, since it binds root too."""

import resource

import pytest
from pi_lore.core.client import Client
from pi_lore.core.errors import StoreError

from tests.support.lore import wait_for
from tests.support.transcripts import Session


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_a_full_disk_gives_a_clear_message_and_capture_catches_up(cli):
    session = Session(cli.folder).turn("Where do herons nest?", "In the reeds.")
    cli.run("import", session.save())
    client = Client(cli.folder, surface="hook")
    client.caller["session_id"] = session.id
    pid = client.call("status").reply["pid"]
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    session.turn("Where do otters sleep?", "In a holt.").save()
    with pytest.raises(StoreError, match="Free some space"):
        client.call("turn-end", {"session_file": str(session.path), "entries": session.entries[-2:]})
    assert "Cannot write" in cli.run("remember", "Otters hold hands.", check=False).stderr
    assert "reeds" in cli.run("recall", "herons").stdout
    assert "reeds" in client.call("turn-start", {"prompt": "Where is it that herons nest?"}).reply["block"]

    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    client.call("session-start", {"session_file": str(Session(cli.folder).path)})
    wait_for(lambda: "holt" in cli.run("recall", "otters").stdout, "catch-up")
    assert cli.json("status")["pid"] == pid

"""`pi-lore hook`: what another agent runs at each of its events."""

import json
import sys
import time
from datetime import UTC
from pathlib import Path
from typing import Any

import click

from ....core.client import Client
from ....core.clock import read_clock
from ....core.errors import LoreError
from ....core.hosts import HOSTS
from ...hosts.relay import answer_event, parse_event, report
from ...hosts.switch import HostSession
from ..running import json_option


@click.command("hook")
@click.argument("host", type=click.Choice(list(HOSTS)))
@click.option("--batch", is_flag=True, help="Read an event a line and print a reply a line, with no deadline.")
@json_option
def command(host: str, batch: bool, as_json: bool) -> None:
    """Answer one hook event of another agent, given as JSON on standard input. It always exits with 0."""
    if not batch:
        answer_event(host, always_print=as_json)
        return
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            output = _replay(host, parse_event(line))
        except (LoreError, OSError, ValueError) as error:
            output = report(error, {})
        click.echo(json.dumps(output))


def _replay(host: str, event: dict[str, Any]) -> dict[str, Any]:
    clock = str(event.get("timestamp") or "")
    session = HostSession(host, event, read_clock(clock, UTC) if clock else time.time())
    if (output := session.own_answer()) is not None:
        return output
    client = Client(Path(session.folder), surface="hook")
    client.caller |= session.caller() | {"now": clock or client.caller["now"]}
    return client.call(f"{host}-hook", {"event": event, "is_replay": True}, credentials=True).reply["output"]

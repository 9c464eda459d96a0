"""Typing into the picker of real Pi, in a pseudo-terminal, timed until the new first result is written to it."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from pi_lore.core.client import Client
from pi_lore.core.paths import agent_folder

# The tests' drivers have no types.
_drivers: Any = import_module("tests.support.pi")

_WINDOW = struct.pack("4H", 50, 200, 0, 0)
_PAUSE_SECONDS = 0.15  # a fast typist
_HUNG_SECONDS = 120
_TITLE_CHARS = 60
_CLEAR_LINE = "\x15"


def _written(terminal: int, keys: str, wanted: str) -> float:
    """Milliseconds from the keys to the wanted text. It returns once Pi has paused."""
    started, output = time.perf_counter(), b""
    os.write(terminal, keys.encode())
    while wanted.encode() not in output:
        if not select.select([terminal], [], [], _HUNG_SECONDS)[0]:
            raise TimeoutError(f"Pi did not show {wanted!r} after {keys!r}.")
        output += os.read(terminal, 2**16)
    elapsed = (time.perf_counter() - started) * 1000
    while select.select([terminal], [], [], _PAUSE_SECONDS)[0]:
        os.read(terminal, 2**16)
    return elapsed


def _typing(terminal: int, client: Client, queries: Iterable[str]) -> Iterator[float]:
    """Only a key that changes the first result is timed, since Pi draws nothing again that stayed the same."""

    def first_row(query: str) -> str:
        results = client.call("sessions", {"query": query, "prefix": True, "limit": 20}).reply["results"]
        return f"› {results[0]['title'][:_TITLE_CHARS]}" if results else "No sessions found."

    _written(terminal, "", "m1")
    _written(terminal, "/rs ", "/rs")
    _written(terminal, "\r", shown := first_row(""))
    for query in queries:
        for key, typed in [*((key, query[: at + 1]) for at, key in enumerate(query)), (_CLEAR_LINE, "")]:
            before, shown = shown, first_row(typed)
            elapsed = _written(terminal, key, "" if shown == before else shown)
            if shown != before and typed:
                yield elapsed


def key_presses(project: Path, queries: Iterable[str]) -> list[float]:
    """In milliseconds. Empty if Pi is not installed."""
    if not (_drivers.TOOLS / "pi").exists():
        return []
    pi = _drivers.Pi(project, agent_folder())
    pi.configure("[capture]\ncatch_up = false\n")  # or Pi's start would import all of these sessions meanwhile
    terminal, its_side = pty.openpty()
    fcntl.ioctl(its_side, termios.TIOCSWINSZ, _WINDOW)
    environment = pi.environment({"TERM": "xterm-256color", "LANG": "C.UTF-8"})
    process = subprocess.Popen(
        pi.command(), cwd=project, env=environment, stdin=its_side, stdout=its_side, stderr=its_side
    )
    os.close(its_side)
    try:
        return list(_typing(terminal, Client(project), queries))
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        pi.close()

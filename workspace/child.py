"""Bulk work in child processes, so that it uses every core and never holds the interpreter that answers prompts.

Run as a module, this is the child. It ends when its input closes, and so with the daemon.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")

_MOST_CHILDREN = 4
_CALL_SECONDS = 120
_NICENESS = 10


class ChildError(Exception):
    """The child could not start, crashed or hung. The next call starts another."""


def children_for(batches: int) -> int:
    return max(1, min(batches, _MOST_CHILDREN, os.cpu_count() or 1))


class Child:
    """One process, started on first use, for one thread at a time."""

    def __init__(self, *, low_priority: bool) -> None:
        self._low_priority = low_priority
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[[_Given], _Made], argument: _Given) -> _Made:
        """The function must be one that the child can import by name."""
        try:
            return self._ask(function, argument)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.close()
            raise ChildError(type(error).__name__) from error

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(OSError, ValueError):
                process.communicate()

    def _ask(self, function: Callable[[_Given], _Made], argument: _Given) -> _Made:
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-m", __name__, str(_NICENESS * self._low_priority)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        process = self._process
        assert process.stdin
        assert process.stdout
        watchdog = threading.Timer(_CALL_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            pickle.dump((function, argument), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        finally:
            watchdog.cancel()


def _serve() -> None:
    gc.disable()  # nothing here makes cycles, and collecting would walk the large caches of words again and again
    if sys.platform != "win32":
        os.nice(int(sys.argv[1]))
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, argument = pickle.load(sys.stdin.buffer)
            sys.stdout.buffer.write(pickle.dumps(function(argument)))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()

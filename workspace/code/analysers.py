"""Parsing many files in child processes, so that it never holds the interpreter that answers prompts.

Run as a module, this is the child. It ends when its input closes, and so with the daemon.
"""

import gc
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from .analysis import analyse

log = logging.getLogger(__name__)

Source = tuple[bytes, str]
"""A file's content and language."""

_BATCH_SECONDS = 120
_NICENESS = 10


class Analyser:
    """One child, started on first use, for one thread at a time."""

    def __init__(self, *, low_priority: bool) -> None:
        self._low_priority = low_priority
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, sources: Sequence[Source]) -> list[bytes]:
        """A file on which a grammar crashes or hangs is found by halving, and is cut by lines instead."""
        try:
            return self._ask(sources)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
        if len(sources) > 1:
            return self.run(sources[: len(sources) // 2]) + self.run(sources[len(sources) // 2 :])
        log.warning("A %s file could not be parsed and is indexed by lines", sources[0][1])
        return [analyse(sources[0][0], "text").to_bytes()]

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            with suppress(OSError, ValueError):
                child.communicate()

    def _ask(self, sources: Sequence[Source]) -> list[bytes]:
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-m", __name__, str(_NICENESS * self._low_priority)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        child = self._child
        assert child.stdin
        assert child.stdout
        watchdog = threading.Timer(_BATCH_SECONDS, child.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            pickle.dump(list(sources), child.stdin)
            child.stdin.flush()
            return pickle.load(child.stdout)
        finally:
            watchdog.cancel()


def _serve() -> None:
    gc.disable()  # nothing here makes cycles, and collecting would walk the large cache of words again and again
    os.nice(int(sys.argv[1]))
    with suppress(EOFError, BrokenPipeError):
        while True:
            sources: list[Source] = pickle.load(sys.stdin.buffer)
            pickle.dump([analyse(*source).to_bytes() for source in sources], sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()

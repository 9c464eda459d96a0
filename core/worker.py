"""Background work that costs nothing while there is none."""

import logging
import threading
from collections.abc import Callable

from .errors import LoreError

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 300.0


class Worker:
    """A thread that runs `step` once for any number of wakes.

    `step` returns the seconds after which to run again unwoken, or None. When it raises, `report` gets the message
    and it is retried with growing pauses; after its next success `report` gets None.
    """

    def __init__(self, name: str, step: Callable[[], float | None], report: Callable[[str | None], None]) -> None:
        self.stopping = threading.Event()
        self.busy = False
        self._step = step
        self._report = report
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, timeout: float) -> None:
        self.stopping.set()
        self._woken.set()
        self._thread.join(timeout)

    def _run(self) -> None:
        pause: float | None = None
        retry: float | None = None
        while True:
            self._woken.wait(pause)
            self._woken.clear()
            if self.stopping.is_set():
                return
            self.busy = True
            try:
                pause = self._step()
                if retry is not None:
                    self._report(None)
                retry = None
            except Exception as error:
                if self.stopping.is_set():
                    return
                log.exception("%s failed", self._thread.name)
                self._report(str(error) if isinstance(error, LoreError) else f"{type(error).__name__}: {error}")
                pause = retry = min(retry * 2, _LAST_RETRY_SECONDS) if retry else _FIRST_RETRY_SECONDS
            finally:
                self.busy = False

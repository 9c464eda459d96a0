"""Asking glibc's allocator for what Python cannot: to give freed memory back, and to hand out cleared memory."""

import ctypes
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager

_M_PERTURB = -6
# New memory is filled with this byte's complement.
_TO_ZEROS = 0xFF

_lock = threading.Lock()
_clearing = 0


def release_freed_memory() -> None:
    """glibc keeps what loading and compaction have freed, about 100 MB, until it is asked."""
    _call("malloc_trim", 0)


@contextmanager
def cleared_allocations() -> Generator[None]:
    """Meanwhile, new memory holds nothing from its last use. It slows every thread a little, so it is not left on."""
    _count_clearing(1)
    try:
        yield
    finally:
        _count_clearing(-1)


def _count_clearing(change: int) -> None:
    global _clearing
    with _lock:
        _clearing += change
        _call("mallopt", _M_PERTURB, _TO_ZEROS if _clearing else 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)

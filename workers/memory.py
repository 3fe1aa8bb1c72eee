"""Keeps a service that runs for months as small as it was in its first hour."""

import ctypes
import gc
import time

TIDY_SECONDS = 10
_M_ARENA_MAX = -8


class Heap:
    """Make it before any thread starts."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._is_glibc = hasattr(self._libc, "malloc_trim")
        self._tidied_at = time.monotonic()
        if self._is_glibc:
            # Each thread would keep an arena as large as its largest job, and the GIL lets only one use it.
            self._libc.mallopt(_M_ARENA_MAX, 1)

    def tidy(self) -> None:
        """A finished job leaves cycles that hold sockets and cache locks, and Python collects them rarely."""
        if time.monotonic() - self._tidied_at < TIDY_SECONDS:
            return
        self._tidied_at = time.monotonic()
        gc.collect()
        if self._is_glibc:
            self._libc.malloc_trim(0)

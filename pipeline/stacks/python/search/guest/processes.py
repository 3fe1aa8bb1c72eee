"""Forked copies of the loaded tests, their time limits, and how they answer."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

_answers = [1]
_encode, _send = json.JSONEncoder().encode, os.write  # tests may mock either


def answer_in(descriptor: int) -> None:
    _answers[0] = descriptor


def tell(answer: Any) -> None:
    _send(_answers[0], (_encode(answer) + "\n").encode())


def forked(work: Callable[[], object]) -> list[Any]:
    """What `work` tells in a child process, until it ends or is killed."""
    if "django.db" in sys.modules:
        # A child that is killed would leave a shared connection in the middle of a transaction.
        sys.modules["django.db"].connections.close_all()
    with open(f"/tmp/.fixbox-search-{os.getpid()}", "wb+") as found:
        child = os.fork()
        if not child:
            try:
                answer_in(found.fileno())
                work()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        found.seek(0)
        return [json.loads(line) for line in found if line.endswith(b"\n")]


def allow(seconds: float) -> None:
    """Ends an endless loop by its CPU time, which a busy machine does not stretch, and an endless wait."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and 1 + 4 * seconds)

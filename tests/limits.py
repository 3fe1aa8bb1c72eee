"""Runs a call on hostile input where it can do no harm: in a process of its own, with caps."""

import os
import pickle
import resource
import traceback
from pathlib import Path


def limit_memory(more):
    """Holds this process to `more` bytes beyond what it has."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + more, size + more))


def capped(function, *arguments, megabytes=100, cpu_seconds=10):
    """Its result. The caps are far above what a sound call takes, and below what a runaway one would."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            limit_memory(megabytes << 20)
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
            try:
                outcome = function(*arguments), None
            except Exception as error:
                error.add_note(traceback.format_exc(limit=-3))
                outcome = None, error
            with open(writer, "wb") as pipe:
                pipe.write(pickle.dumps(outcome))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        said = pipe.read()
    os.waitpid(child, 0)
    assert said, f"It needs over {megabytes} MB or {cpu_seconds} s of CPU."
    result, error = pickle.loads(said)
    if error:
        raise error
    return result

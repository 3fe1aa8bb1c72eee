"""One process's search for findings in one target. `python -m tests.fuzz` starts these.

`explore` is guided by coverage, on short inputs. `stretch` makes what that found long, with no
instrumentation to distort the cost, to find what grows faster than its input.
"""

import json
import os
import random
import re
import signal
import sys
import time
import traceback
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from tests.fuzz.mutation import mutated, stretching
from tests.fuzz.parser import load
from tests.limits import limit_memory

LONGEST = 2048
SHORT, LONG = 8 * 1024, 64 * 1024
MOST_SECONDS = 5
MOST_SLOWDOWN = 3 * LONG // SHORT
"""Eight times the input may take 24 times as long. Quadratic work takes 64 times."""
NOTICEABLE_SECONDS = 0.4
MOST_BYTES = 256 * 2**20


class TooSlow(BaseException):
    """No parser catches it."""


@contextmanager
def cpu_limit(seconds):
    def interrupt(*_):
        raise TooSlow

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


class Search:
    """An input is a parser's name, a line break, and what the parser reads."""

    def __init__(self, target, folder, seconds):
        self.module, self.folder, self.seconds = load(target), folder, seconds
        self.parsers = self.module.PARSERS
        self.seeds = {name: parser.inputs for name, parser in self.parsers.items()}
        self.executions, self.shortest = 0, {}
        for name, seeds in self.seeds.items():
            for seed in seeds:
                whole = name.encode() + b"\n" + seed
                (folder / "corpus" / sha256(whole).hexdigest()[:40]).write_bytes(whole)
                self.attempt(name, seed, 60)  # what is imported on first use is not the input's cost
        self.deadline = time.monotonic() + seconds

    def split(self, whole):
        name, _, data = whole.partition(b"\n")
        name = name.decode(errors="replace")
        return name if name in self.parsers else next(iter(self.parsers)), data

    def attempt(self, name, data, seconds, *, check=True):
        """The CPU time taken, or None after a finding. The search goes on, to find the others."""
        self.executions += 1
        started = time.process_time()
        try:
            with cpu_limit(seconds):
                self.parsers[name].run(data, check=check)
        except (Exception, TooSlow) as error:
            self.keep(name, data, error)
            return None
        return time.process_time() - started

    def keep(self, name, data, error):
        """The shortest input for each parser, kind of error and place."""
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "/pipeline/" in frame.filename or "/fuzz/" in frame.filename]
        last = [frame for frame in last if frame.name != "interrupt"][-1]
        place = f"{name}-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if len(data) < self.shortest.get(place, sys.maxsize):
            self.shortest[place] = len(data)
            file = self.folder / "findings" / re.sub(r"[^\w-]", "_", place)
            file.write_bytes(name.encode() + b"\n" + data)
            file.with_suffix(".txt").write_text(
                "".join(traceback.format_exception(error, limit=-8)), errors="backslashreplace"
            )

    def end_if_due(self):
        if time.monotonic() >= self.deadline:
            print(json.dumps({"executions": self.executions}), flush=True)
            os._exit(0)  # libFuzzer never returns


def explore(target, folder, seconds):
    import atheris

    with atheris.instrument_imports(include=["pipeline", "dashboard", "markdown_it"]):
        search = Search(target, folder, seconds)

    def mutate(whole, most, seed):
        (name, data), chance = search.split(whole), random.Random(seed)
        if chance.random() < 0.25:
            data = atheris.Mutate(data or b" ", most)
        else:
            data = mutated(data, search.module.WORDS, search.seeds[name], chance)
        return (name.encode() + b"\n" + data)[:most]

    def run(whole):
        search.end_if_due()
        search.attempt(*search.split(whole), MOST_SECONDS)

    # Its own time-out goes by the wall clock, which says nothing on a busy machine.
    options = [
        f"-max_len={LONGEST}",
        "-len_control=0",
        "-timeout=3600",
        f"-artifact_prefix={folder}/findings/",
    ]
    atheris.Setup([sys.argv[0], *options, str(folder / "corpus")], run, custom_mutator=mutate)
    limit_memory(4 * MOST_BYTES)
    atheris.Fuzz()


def stretch(target, folder, seconds):
    search, chance = Search(target, folder, seconds), random.Random()
    corpus = [search.split(file.read_bytes()) for file in (folder / "corpus").iterdir()]
    seeds = [(name, seed) for name, seeds in search.seeds.items() for seed in seeds]
    limit_memory(MOST_BYTES)
    while True:
        search.end_if_due()
        name, data = chance.choice(chance.choice([corpus, seeds]))
        stretched = stretching(data, search.module.WORDS, chance)
        if (taken := search.attempt(name, stretched(SHORT), MOST_SECONDS, check=False)) is not None:
            allowed = min(MOST_SECONDS, NOTICEABLE_SECONDS + taken * MOST_SLOWDOWN)
            search.attempt(name, stretched(LONG), allowed, check=False)


if __name__ == "__main__":
    method, target, folder, seconds = sys.argv[1:]
    {"explore": explore, "stretch": stretch}[method](target, Path(folder), float(seconds))

"""Writes a test that must fail, to catch a harness that reports only passes.

It is added to a real test file, under a name made from that file's own words.
"""

import random
import re
from dataclasses import dataclass

from pipeline.proof.stack import FailingTest, Stack
from pipeline.runs.evidence import SuiteResult

_WORDS = [
    "empty",
    "default",
    "nested",
    "value",
    "input",
    "order",
    "result",
    "second",
    "plain",
    "unicode",
    "large",
]


@dataclass(frozen=True)
class Plant:
    path: str
    name: str
    """Part of the planted test's id, and of no other."""
    content: bytes
    """The whole file, with the test placed so that line numbers stay true."""


def plant_in(path: str, data: bytes, stack: Stack, *, runner: str, taken: SuiteResult) -> Plant | None:
    """None if we cannot tell how a test is written in this file."""
    text = data.decode("latin-1")
    chance = random.SystemRandom()
    words = sorted({*re.findall(r"(?<![A-Za-z])[a-z]{4,10}(?![A-Za-z])", text), *_WORDS})
    while True:
        name = stack.test_name(chance.sample(words, 4))
        if name not in text and not any(name in test for test in taken.cases):
            break
    left, right = chance.sample(range(2, 100), 2)
    test = stack.write_test(FailingTest(name, left, right), path, text, runner)
    if test and (place := stack.place_for_test(path, text)) is not None:
        return Plant(path, name, data[:place] + f" {test}".encode() + data[place:])
    return Plant(path, name, data + f"\n\n{test}\n".encode()) if test else None

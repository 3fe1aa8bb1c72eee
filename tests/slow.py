"""Reads slow.txt, the one place where CI's time is balanced."""

from fnmatch import fnmatchcase
from pathlib import Path

_LINES = Path(__file__).with_suffix(".txt").read_text().splitlines()
PATTERNS = [f"tests/{line}*" for line in _LINES if line and not line.startswith("#")]


def is_slow(test):
    return any(fnmatchcase(test, pattern) for pattern in PATTERNS)

"""TOML that someone else wrote."""

import re
import tomllib
from typing import Any

_MOST_PARTS = 64
_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_PART}[ \t]*+\.[ \t]*+){{{_MOST_PARTS}}}", re.MULTILINE)


def load_toml(text: str) -> dict[str, Any]:
    """Raises ValueError or RecursionError. For one dotted key of 60 KB, tomllib would take gigabytes."""
    if found := _LONG_KEY.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise ValueError(f"A key has over {_MOST_PARTS} parts (at line {line})")
    return tomllib.loads(text)

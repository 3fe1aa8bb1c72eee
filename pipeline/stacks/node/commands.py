"""Tells which of Node's test runners a command starts."""

import re

_PROGRAMS = {
    "jest": "jest",
    "vitest": "vitest",
    "mocha": "mocha",
    "_mocha": "mocha",
    "ts-mocha": "mocha",
    "tape": "tap",
    "tap": "tap",
    "ava": "tap",
    "uvu": "uvu",
    "jasmine": "jasmine",
}
_JEST_WRAPPERS = ("react-scripts", "react-app-rewired", "craco", "rescripts", "tsdx", "dts")


def wraps_jest(words: list[str]) -> bool:
    return words[1:2] == ["test"] and words[0] in _JEST_WRAPPERS


def node_runner(words: list[str]) -> str | None:
    program, *arguments = words
    if wraps_jest(words):
        return "jest"
    if program == "bun" and arguments[:1] == ["test"]:
        return "bun"
    if program in ("node", "tsx") and "--test" in arguments:
        return "node-test"
    if program == "node" and any(re.search(r"node_modules/.*\bjest(\.js)?$", word) for word in arguments):
        return "jest"
    return _PROGRAMS.get(program)

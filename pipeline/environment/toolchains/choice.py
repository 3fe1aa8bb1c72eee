"""Which version to use, given what a repository asks for and what there is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pipeline.environment.toolchains.tool import Tool, Wish
from pipeline.environment.toolchains.versions import ANY, Range, Version, starting_with
from pipeline.sandbox.errors import printable

_FIRST = ("setting", "limit", "preference", "default")


@dataclass(frozen=True)
class Wanted:
    versions: Range
    limits: Range
    """What a stand-in must still meet."""
    wishes: tuple[Wish, ...]
    """Those that were honoured and rule something out."""
    notes: tuple[str, ...]


def agree(tool: Tool, wishes: Sequence[Wish]) -> Wanted:
    """Settings come first, then limits, then the rest in order. Each narrows the range, or is passed over."""
    versions = limits = supported = Range.parse(tool.supported) or ANY
    honoured: list[Wish] = []
    notes = []
    for wish in sorted(wishes, key=lambda wish: _FIRST.index(wish.kind)):
        asks = f"{wish.source} asks for {tool.title} {printable(wish.versions[:60])}"
        remedy = f"correct it, or set `toolchains.{tool.name}`"
        settled = wish.kind == "default" or any(other.kind == "setting" for other in honoured)
        if not (asked := tool.range_of(wish.versions)):
            if not settled:
                notes.append(f"{asks}, which names no release that Fixbox can supply; {remedy}.")
        elif not asked & supported:
            notes.append(f"{asks}, and Fixbox works with {tool.supported}; set `toolchains.{tool.name}`.")
        elif versions & asked:
            versions &= asked
            limits &= asked if wish.kind == "limit" else ANY
            honoured += [wish] if asked != ANY else []
        elif not settled:
            notes.append(f"{asks}, which {described(honoured)} rules out; {remedy}.")
    return Wanted(versions, limits, tuple(honoured), tuple(notes))


def described(wishes: Sequence[Wish]) -> str:
    return " and ".join(f"{wish.versions} ({wish.source})" for wish in wishes)


def best(tool: Tool, wanted: Wanted, at_hand: Collection[Version], offered: Collection[Version]) -> Version:
    """A version that fits, else the nearest within the limits, else ().

    The line is chosen first, so that what other repositories have had fetched does not change it.
    """
    every = {*at_hand, *offered}
    if fitting := {version for version in every if version in wanted.versions}:
        line = _nearest({version[: tool.line] for version in fitting}, tool.usual)
    else:
        fitting = {version for version in every if version in wanted.limits}
        lines = {version[: tool.line] for version in fitting}
        asked = {line for line in lines if starting_with(line) & wanted.versions}
        line = _nearest(asked, tool.usual) or _nearest(lines, wanted.versions.lowest[: tool.line])
    in_line = {version for version in fitting if version[: tool.line] == line}
    return max(in_line & {*at_hand} or in_line, default=())


def within_one_line(tool: Tool, wanted: Wanted) -> bool:
    return wanted.versions & starting_with(wanted.versions.lowest[: tool.line]) == wanted.versions


def _nearest(lines: set[Version], aim: Version) -> Version:
    """The first from `aim` on, since a newer tool more often runs older code than the reverse."""
    return min((line for line in lines if aim and line >= aim), default=max(lines, default=()))

"""The versions that a repository states in files made for the purpose."""

import posixpath
from collections.abc import Iterator

from pipeline.environment.detection.folder import Folder, at, strings
from pipeline.environment.toolchains.tool import Tool, Wish

_MISE = ("mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml", ".config/mise.toml")


def stated_in_files(tool: Tool, folder: Folder) -> list[Wish]:
    """By the nearest folder that says anything, as version managers look for them."""
    for one in (folder, *folder.parents()):
        if found := [(name, text) for name, text in _statements(tool, one) if text]:
            return [Wish(tool.name, text, path_of(one, name)) for name, text in found]
    return []


def path_of(folder: Folder, name: str) -> str:
    return posixpath.normpath(f"{folder.path}/{name}")


def _statements(tool: Tool, folder: Folder) -> Iterator[tuple[str, str]]:
    """Where a file lists several versions, the first is the one in effect."""
    names = (tool.name, *tool.aliases)
    for file in tool.version_files:
        yield from ((file, line) for line in strings(folder.text(file))[:1])
    for file in _MISE:
        for name in names:
            value = at(folder.toml(file), "tools", name)
            value = value[0] if isinstance(value, list) and value else value
            value = value.get("version") if isinstance(value, dict) else value
            if isinstance(value, str | int):
                yield file, str(value).removeprefix("prefix:")
    for words in map(str.split, strings(folder.text(".tool-versions"))):
        if words[0] in names and words[1:]:
            yield ".tool-versions", words[1].removeprefix("latest:")

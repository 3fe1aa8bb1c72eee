"""A folder of one tree, read from the mirror. A file that is missing or malformed reads as empty."""

import configparser
import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from pipeline.config.files import as_text
from pipeline.config.toml import load_toml
from pipeline.git.mirror import Mirror, TreeEntry

_MAX_FILE_BYTES = 2 * 2**20
_MAX_SAMPLED_FILES = 400
_MAX_NAMELESS_KEYS = 1000
# A name that is not UTF-8 can go into no command or message.
_FOREIGN = re.compile(r"(^|/)(node_modules|vendor|third_party|site-packages|\.[^/]+)/|[\udc80-\udcff]")


class Folder:
    def __init__(self, mirror: Mirror, tree: Mapping[str, TreeEntry], path: str = ".") -> None:
        self.mirror = mirror
        self.path = path
        self._tree = tree
        prefix = "" if path == "." else f"{path}/"
        self.entries = {name[len(prefix) :]: entry for name, entry in tree.items() if name.startswith(prefix)}
        self.used: dict[str, None] = {}
        """The files that were found and consulted, in order."""
        self._texts: dict[str, str] = {}

    @classmethod
    def of(cls, mirror: Mirror, rev: str) -> "Folder":
        return cls(mirror, mirror.entries(rev))

    def __truediv__(self, path: str) -> "Folder":
        return Folder(self.mirror, self._tree, posixpath.normpath(posixpath.join(self.path, path)))

    def without(self, folders: Iterable[str]) -> "Folder":
        prefixes = tuple(f"{folder}/" for folder in folders)
        tree = {name: entry for name, entry in self._tree.items() if not name.startswith(prefixes)}
        return Folder(self.mirror, tree, self.path)

    def parents(self) -> list["Folder"]:
        """Nearest first, up to the repository's root."""
        return [Folder(self.mirror, self._tree, str(path)) for path in PurePosixPath(self.path).parents]

    def way_to(self, other: "Folder") -> str:
        return posixpath.relpath(f"/{other.path}", f"/{self.path}")

    def has(self, *names: str) -> str | None:
        """The first of these files that exists."""
        name = next((name for name in names if name in self.entries), None)
        if name:
            self.used[name] = None
        return name

    def matching(self, pattern: str) -> list[str]:
        """The project's own files, vendored and hidden folders aside, whose whole path matches."""
        compiled = re.compile(pattern)
        return [path for path in self.entries if compiled.fullmatch(path) and not _FOREIGN.search(path)]

    def text(self, name: str) -> str:
        return self.sample([name]) if self.has(name) else ""

    def sample(self, paths: Iterable[str]) -> str:
        """The text of these files, or of enough of them to tell what kind they are."""
        chosen = [path for path in paths if self.entries[path].mode.startswith("100")]
        chosen = [path for path in chosen if self.entries[path].size <= _MAX_FILE_BYTES][:_MAX_SAMPLED_FILES]
        new = [path for path in chosen if path not in self._texts]
        for path, data in zip(new, self.mirror.blobs([self.entries[path].sha for path in new]), strict=True):
            self._texts[path] = as_text(data)
        return "\n".join(self._texts[path] for path in chosen)

    def toml(self, name: str) -> dict[str, Any]:
        return parse_toml(self.text(name))

    def json(self, name: str) -> dict[str, Any]:
        return parse_json(self.text(name))

    def ini(self, name: str) -> dict[str, Any]:
        return parse_ini(self.text(name))


def parse_toml(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return table(_all_storable(load_toml(text), text))
    return {}


def parse_json(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return table(_all_storable(json.loads(text), text))
    return {}


def storable(text: str) -> str:
    """An escape can spell what no command or database takes."""
    return re.sub("[\\0\\ud800-\\udfff]", "\ufffd", text)


def _all_storable(value: Any, source: str) -> Any:
    def mended(item: Any) -> Any:
        if isinstance(item, dict):
            return {storable(key): mended(each) for key, each in item.items()}
        if isinstance(item, list):
            return list(map(mended, item))
        return storable(item) if isinstance(item, str) else item

    return mended(value) if re.search(r"(?i)\\u(0000|d[89a-f])", source) else value


def parse_ini(text: str) -> dict[str, Any]:
    # configparser takes quadratic time over a run of spaces, and over the bad lines that it lists.
    if re.search(r"[^\S\n]{200}", text) or len(re.findall(r"(?m)^[^\S\n]*+[=:]", text)) > _MAX_NAMELESS_KEYS:
        return {}
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    # configparser raises AttributeError for a continued line whose key was malformed.
    with suppress(configparser.Error, AttributeError):
        parser.read_string(text)
        sections: dict[str, Any] = {name: dict(parser[name]) for name in parser.sections()}
        return {} if any(None in section.values() for section in sections.values()) else sections
    return {}


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: Any, *keys: str) -> dict[str, Any]:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def string(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def strings(value: Any, *keys: str) -> list[str]:
    """A list of strings, which INI files write one to a line."""
    found = at(value, *keys)
    items = found.split("\n") if isinstance(found, str) else found if isinstance(found, list | tuple) else []
    lines = (re.split(r"(?:^|\s)#", item)[0].strip() for item in items if isinstance(item, str))
    return [line for line in lines if line]

"""A lock file, how its own tool rewrites it, and how two versions of it differ."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from pipeline.config.files import as_text
from pipeline.environment.detection.folder import Folder

MAX_LOCK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class LockedPackage:
    name: str
    version: str
    needs: tuple[str, ...] = ()
    """Names. The repository's own packages list none, since their manifests say what changed."""

    def __post_init__(self) -> None:
        """A tool that ran a package's code wrote these. Raises TypeError or ValueError, as parsing would."""
        if "\0" in (text := " ".join([self.name, self.version, *self.needs])):
            raise ValueError("a name holds NUL")
        text.encode()


@dataclass(frozen=True)
class LockFile:
    path: str
    stack: str
    manifests: frozenset[str]
    """The files that it is made from, from the repository's root."""
    by_hand: str
    """What a person would type to bring it up to date."""
    command: str | None = None
    """Rewrites it, in its folder, moving as little as the tool can and running no install script."""
    tool: str = ""
    """The program that `command` needs, if it is to be provided as for a `setup` that calls it."""
    release: str | None = None
    """Of the tool that wrote it, where another would rewrite every entry in its own format."""
    packages: Callable[[str], Iterable[LockedPackage]] = lambda _text: ()
    decides_versions: bool = True
    """False for a list of hashes, whose manifest has already chosen every version."""
    built: str = r"(?!)"
    """A pattern of the downloads whose code the tool may run, to learn what they depend on."""
    finish: Callable[[str, str], str] = lambda text, _gateway: text
    """Given the new text and the gateway's address, undoes what else the sandbox left in it."""

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path) or "."


def files_named(root: Folder, names: str) -> list[str]:
    """By a pattern. Hidden folders count, but not those that hold other people's packages."""
    pattern = re.compile(rf"(?!(.*/)?(node_modules|vendor)/)([^\udc80-\udcff]*/)?({names})")
    return [path for path in root.entries if pattern.fullmatch(path)]


def text_of(folder: Folder, name: str) -> str:
    """A lock file can be larger than any file that detection reads."""
    entry = folder.entries[name]
    fits = entry.mode.startswith("100") and entry.size <= MAX_LOCK_BYTES
    return as_text(folder.mirror.blobs([entry.sha])[0]) if fits else ""


@dataclass(frozen=True)
class Difference:
    name: str
    before: tuple[str, ...]
    after: tuple[str, ...]

    def __str__(self) -> str:
        gone, come = (", ".join(versions) for versions in (self.before, self.after))
        if gone and come:
            return f"{self.name} {gone} → {come}"
        return f"{self.name} {gone or come} {'removed' if gone else 'added'}"


def differences(old: Collection[LockedPackage], new: Collection[LockedPackage]) -> list[Difference]:
    before, after = ({(package.name, package.version) for package in side} for side in (old, new))

    def versions(pins: set[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
        by_name = groupby(sorted(pins), key=lambda pin: pin[0])
        return {name: tuple(version for _, version in same) for name, same in by_name}

    gone, come = versions(before - after), versions(after - before)
    return [Difference(name, gone.get(name, ()), come.get(name, ())) for name in sorted(gone | come)]


def unrelated(
    found: Iterable[Difference], packages: Iterable[LockedPackage], edited: Iterable[str]
) -> list[Difference]:
    """Those in a package that no edited declaration names or leads to. `packages` are of both versions."""
    needs: dict[str, set[str]] = {}
    for package in packages:
        needs.setdefault(_spelled(package.name), set()).update(map(_spelled, package.needs))
    pending = [_spelled(name) for text in edited for name in names_in(text)]
    reached: set[str] = set()
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += needs.get(name, ())
    return [difference for difference in found if _spelled(difference.name) not in reached]


def names_in(text: str) -> list[str]:
    """Every word that could be a package's name."""
    return re.findall(r"(?:@[\w.-]+/)?\w[\w.-]*", text)


def edited_declarations(before: object, after: object) -> set[str]:
    """Each value that only one of two parsed manifests has, after the keys that lead to it."""
    return set(_values(before, "")) ^ set(_values(after, ""))


def _values(value: object, keys: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _values(item, f"{keys} {key}")
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, keys)
    else:
        yield from (f"{keys} {line}" for line in str(value).splitlines())


def _spelled(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()

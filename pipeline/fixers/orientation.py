"""What saves a model its first steps: a map, the repository's instructions, and a traceback's places."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pipeline.config.files import as_text
from pipeline.git.mirror import Mirror, TreeEntry
from pipeline.untrusted.invisible import strip_invisible

MAP_LINES = 60
MOST_PLACES = 6
MOST_GUIDES = 30
_LARGEST_SOURCE = 2_000_000

_GUIDE = re.compile(
    r"(?:(?P<folder>.*)/)?(?P<name>AGENTS|CLAUDE)\.md"
    r"|\.claude/CLAUDE\.md|\.\w+/(?:copilot-instructions\.md|instructions/.+\.instructions\.md)"
)
_NOT_OURS = re.compile(r"(^|/)(node_modules|vendor|third_party|fixtures?|__fixtures__|testdata)/")
_PLACE = re.compile(
    r'File "(?P<quoted>[^"\n]{1,400})", line (?P<at>\d{1,7})'
    r"|(?<![\w./\\@+-])(?P<bare>[\w./\\@+-]{1,400}\.\w{1,6})(?::|\(|:line |#L)(?P<line>\d{1,7})"
)


@dataclass(frozen=True)
class Guide:
    path: str
    folder: str
    """Which it holds for. Empty for the whole repository."""
    text: str


@dataclass(frozen=True)
class NamedPlace:
    path: str
    line: int
    excerpt: str


@dataclass(frozen=True)
class Orientation:
    map: str = ""
    guides: tuple[Guide, ...] = ()
    """The most useful first. The root's AGENTS.md is not among them."""
    unread_guides: tuple[str, ...] = ()
    places: tuple[NamedPlace, ...] = ()

    def guides_within(self, room: int) -> tuple[list[Guide], list[str]]:
        """Those that fit in so many characters, and the paths of the rest."""
        shown, rest = [], []
        for guide in self.guides:
            if len(guide.text) <= room:
                shown.append(guide)
                room -= len(guide.text)
            else:
                rest.append(guide.path)
        return shown, [*rest, *self.unread_guides]


def read_guide(mirror: Mirror, commit: str, path: str) -> str:
    """As written, less invisible characters: its commit is trusted, and its markup may be its meaning."""
    return strip_invisible(as_text(mirror.read(commit, path, follow_links=True) or b"")).strip()


def orient(mirror: Mirror, base: str, trusted: str, request: str) -> Orientation:
    entries = mirror.entries(base)
    places = _places(mirror, entries, request)
    found = _guides_in(entries if trusted == base else mirror.files(trusted), places)
    seen, guides = {"", "@AGENTS.md"}, []
    for path, folder in found[:MOST_GUIDES]:
        text = read_guide(mirror, trusted, path)
        if path != "AGENTS.md" and text not in seen and f"{folder}:{text}" not in seen:
            guides.append(Guide(path, folder, text))
        seen.add(f"{folder}:{text}")
    unread = tuple(path for path, _ in found[MOST_GUIDES:])
    return Orientation(repository_map(entries), tuple(guides), unread, places)


def _guides_in(paths: Iterable[str], places: Sequence[NamedPlace]) -> list[tuple[str, str]]:
    matches = (
        _GUIDE.fullmatch(path) for path in paths if path.endswith(".md") and not _NOT_OURS.search(path)
    )
    found = [(match[0], "" if match[0][0] == "." else match["folder"] or "") for match in matches if match]

    def usefulness(guide: tuple[str, str]) -> tuple[bool, int, bool, str]:
        path, folder = guide
        bears = not folder or any(place.path.startswith(f"{folder}/") for place in places)
        return not bears, path.count("/"), not path.endswith("AGENTS.md"), path

    return sorted(found, key=usefulness)


def repository_map(paths: Iterable[str]) -> str:
    """A line for each folder, the shallowest first while there is room, with its first few files."""
    files: dict[str, list[str]] = defaultdict(list)
    under: Counter[str] = Counter()
    for path in paths:
        folder, name = posixpath.split(path)
        files[folder].append(name)
        while folder:
            under[folder] += 1
            folder = posixpath.dirname(folder)
    # A folder that holds only one other, as in src/main/java/com/acme, needs no line.
    passed = {posixpath.dirname(each) for each in under if under[each] == under[posixpath.dirname(each)]}
    folders = [each for each in under if each not in passed and not _NOT_OURS.search(each)]
    kept = set(folders)

    def depth(folder: str) -> int:
        parts = folder.split("/")
        return sum("/".join(parts[:end]) in kept for end in range(1, len(parts)))

    chosen = sorted(sorted(folders, key=lambda each: (depth(each), -under[each], each))[: MAP_LINES - 1])
    most = 12 if len(chosen) < 15 else 4
    lines = [f"./: {_some(files[''], 30)}"] if files[""] else []
    for folder in chosen:
        count = f"{under[folder]:,} file{'s' * (under[folder] > 1)}"
        lines.append(f"{folder}/ ({count}){': ' if files[folder] else ''}{_some(files[folder], most)}")
    if left := len(folders) - len(chosen):
        lines.append(f"and {left:,} more folders")
    return strip_invisible("\n".join(line[:600] for line in lines))


def _some(names: list[str], most: int) -> str:
    names = sorted(names, key=lambda name: (name.startswith((".", "_")), name))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _places(mirror: Mirror, entries: Mapping[str, TreeEntry], request: str) -> tuple[NamedPlace, ...]:
    by_name: dict[str, list[str]] = defaultdict(list)
    for path, entry in entries.items():
        if entry.mode.startswith("100") and entry.size <= _LARGEST_SOURCE:
            by_name[posixpath.basename(path)].append(path)
    named: dict[tuple[str, int], None] = {}
    for match in _PLACE.finditer(request):
        given = (match["quoted"] or match["bare"]).replace("\\", "/")
        if own := _own_file(given, by_name.get(posixpath.basename(given), ())):
            named[own, int(match["at"] or match["line"])] = None
    # Some languages print the innermost frame first, and some last.
    chosen, half = list(named), MOST_PLACES // 2
    chosen = chosen if len(chosen) <= MOST_PLACES else chosen[:half] + chosen[-half:]
    places = []
    for (path, line), data in zip(
        chosen, mirror.blobs([entries[path].sha for path, _ in chosen]), strict=True
    ):
        around = list(enumerate(as_text(data).splitlines(), 1))[max(0, line - 4) : line + 3]
        excerpt = "\n".join(f"{number}\t{text[:200]}" for number, text in around)
        places.append(NamedPlace(strip_invisible(path), line, strip_invisible(excerpt)))
    return tuple(places)


def _own_file(given: str, namesakes: Iterable[str]) -> str | None:
    """The reporter's path starts elsewhere, and a library's file may share only its name with one of ours."""
    theirs = [part for part in reversed(given.split("/")) if part not in ("", ".", "..")]
    of_a_library = re.search(r"(site|dist)-packages/|node_modules/|/lib/\w+\d\.\d+/", given)
    shared = {}
    for path in namesakes:
        ours = path.split("/")[::-1]
        common = len(posixpath.commonprefix([theirs, ours]))
        if common > 1 or (common == min(len(theirs), len(ours)) and not of_a_library):
            shared[path] = (common, common == len(ours))
    best = [path for path in shared if shared[path] == max(shared.values())]
    return best[0] if len(best) == 1 else None

"""What a patch's bytes alone say that a person must look at."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipeline.config.policy import Policy
from pipeline.environment.manifests import dependency_changes
from pipeline.environment.stack import Stacks
from pipeline.git.mirror import SUBMODULE, FileChange, Mirror, TreeEntry
from pipeline.proof.lines import edited_line
from pipeline.proof.protected import protected_changes
from pipeline.proof.reports.report import plain
from pipeline.runs.evidence import Flag, FlagName
from pipeline.telemetry.redaction import find_credentials, redact
from pipeline.untrusted.invisible import replace_invisible

MOST_FILES = 100
MOST_BYTES = 1_000_000
_BATCH_BYTES = 16 * 2**20
_SHORTEST_SECRET = 8  # anything shorter turns up by chance
# Right-to-left text may need these, but in code they can reorder what a reviewer sees.
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
# One NUL makes git call a file binary, and hide its diff.
_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|rs|go|sh|rb|php|java|kt|cs|c|cc|cpp|h|html|sql|ya?ml|toml|json)$")


class _Finding(NamedTuple):
    detail: str
    path: str | None = None
    line: int | None = None


def patch_flags(
    mirror: Mirror, base: str, tree: str, policy: Policy, stacks: Stacks, *, own_secrets: Sequence[str] = ()
) -> list[Flag]:
    changes = mirror.changes(base, tree)
    if not changes:
        return []
    old, new = mirror.entries(base), mirror.entries(tree)
    paths = sorted({path for change in changes for path in (change.path, change.old_path) if path})
    secrets, hidden = [], []
    for change, before, after in _contents(mirror, changes, old, new):
        path = change.path
        found = _credentials(after, own_secrets) - _credentials(before, own_secrets)
        is_text = not change.binary or _CODE.search(path)
        characters = _invisible(after) - _invisible(before) if is_text else Counter[str]()
        if path not in old:
            name = path.encode(errors="replace")
            found |= _credentials(name, own_secrets)
            characters += _invisible(name)
        for kind in sorted({kind for kind, _ in found}):
            line = _first_new_line(before, after, [text for of, text in found if of == kind])
            secrets.append(_Finding(f"{path} gains a credential ({kind}).", path, line))
        if characters:
            points = ", ".join(f"U+{ord(character):04X}" for character in sorted(characters)[:5])
            detail = f"{path} gains invisible or bidirectional characters ({points})."
            hidden.append(_Finding(detail, path, _first_new_line(before, after, characters)))
    protected = protected_changes(mirror, old, new, paths, policy.protected_paths)
    manifests = dependency_changes(mirror, base, tree, stacks)
    findings = {
        FlagName.SECRET: secrets,
        FlagName.PROTECTED_PATH: [_Finding(detail, path) for path, detail in protected],
        FlagName.DEPENDENCIES_CHANGED: [
            _Finding(f"{path} changes a dependency.", path) for path in manifests
        ],
        FlagName.OVERSIZE: [_Finding(detail) for detail in _oversize(mirror, base, tree, changes, new)],
        FlagName.HIDDEN_TEXT: hidden,
    }
    return [
        Flag(
            name=name,
            detail=redact(plain(detail), own_secrets),
            path=path and redact(plain(path), own_secrets),
            line=line or (edited_line(mirror, base, tree, path) if path else None),
        )
        for name, of_a_kind in findings.items()
        for detail, path, line in _shortened(of_a_kind)
    ]


def _shortened(findings: list[_Finding]) -> list[_Finding]:
    """Every file is marked, unless there are so many that the patch is oversize as well."""
    rest = len(findings) - MOST_FILES
    return findings[:MOST_FILES] + ([_Finding(f"There are {rest} more like these.")] if rest > 0 else [])


def _first_new_line(before: bytes, after: bytes, texts: Iterable[str]) -> int | None:
    """The first line that the patch wrote and that holds the start of one of these texts."""
    starts = [text.partition("\n")[0].encode(errors="replace") for text in texts]
    known = set(before.split(b"\n"))
    lines = enumerate(after.split(b"\n"), 1)
    return next((n for n, line in lines if line not in known and any(one in line for one in starts)), None)


def _contents(
    mirror: Mirror, changes: Sequence[FileChange], old: Mapping[str, TreeEntry], new: Mapping[str, TreeEntry]
) -> Iterator[tuple[FileChange, bytes, bytes]]:
    """Each file that the patch writes, before and after: many to a git process, and few in memory."""
    written = [change for change in changes if change.mode not in (None, SUBMODULE)]
    batch: list[tuple[FileChange, TreeEntry | None]] = []
    size = 0
    for change in written:
        before = old.get(change.old_path or change.path)
        batch.append((change, before if before and before.mode != SUBMODULE else None))
        size += new[change.path].size + (before.size if before else 0)
        if size > _BATCH_BYTES or change is written[-1]:
            shas = list({entry.sha for one, was in batch for entry in (new[one.path], was) if entry})
            blobs = dict(zip(shas, mirror.blobs(shas), strict=True))
            yield from ((one, blobs[was.sha] if was else b"", blobs[new[one.path].sha]) for one, was in batch)
            batch, size = [], 0


def _credentials(data: bytes, own_secrets: Sequence[str]) -> set[tuple[str, str]]:
    found = set()
    for variant in {data, data.replace(b"\0", b"")}:  # without its NULs, UTF-16 reads as ASCII
        text = variant.decode(errors="replace")
        found |= {(one.kind, text[one.start : one.end]) for one in find_credentials(text)}
        for secret in (secret.strip() for secret in own_secrets if len(secret.strip()) >= _SHORTEST_SECRET):
            if secret in text or b64encode(secret.encode()).rstrip(b"=")[:-1] in variant:
                found.add(("one of Fixbox's own", secret))
    return found


def _invisible(data: bytes) -> Counter[str]:
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\f", "")
    found = Counter(_REORDERING.findall(text))

    def count(run: str) -> str:
        found.update(_REORDERING.sub("", run))
        return run

    replace_invisible(text, count)
    return found


def _oversize(
    mirror: Mirror, base: str, tree: str, changes: Sequence[FileChange], new: Mapping[str, TreeEntry]
) -> list[str]:
    if len(changes) > MOST_FILES:
        return [f"The patch changes {len(changes)} files; the limit is {MOST_FILES}."]
    # A diff holds binary files compressed, so it can understate them.
    size = sum(
        new[change.path].size
        for change in changes
        if change.binary and change.status in ("added", "modified")
    )
    if size <= MOST_BYTES:
        size = len(mirror.diff(base, tree))
    return [f"The patch is {size:,} bytes; the limit is {MOST_BYTES:,}."] if size > MOST_BYTES else []

"""What a patch's bytes alone say that a person must look at."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pipeline.config.policy import Policy
from pipeline.environment.manifests import dependency_changes
from pipeline.git.mirror import SUBMODULE, Entry, FileChange, Mirror
from pipeline.proof.protected import protected_changes
from pipeline.proof.reports.report import plain
from pipeline.runs.evidence import Flag, FlagName
from pipeline.telemetry.redaction import find_credentials, redact
from pipeline.untrusted.invisible import replace_invisible

MOST_FILES = 100
MOST_BYTES = 1_000_000
_MOST_OF_A_KIND = 20
_BATCH_BYTES = 16 * 2**20
_SHORTEST_SECRET = 8  # anything shorter turns up by chance
# Right-to-left text may need these, but in code they can reorder what a reviewer sees.
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
# One NUL makes git call a file binary, and hide its diff.
_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|rs|go|sh|rb|php|java|kt|cs|c|cc|cpp|h|html|sql|ya?ml|toml|json)$")


def patch_flags(
    mirror: Mirror, base: str, tree: str, policy: Policy, *, own_secrets: Sequence[str] = ()
) -> list[Flag]:
    changes = mirror.changes(base, tree)
    if not changes:
        return []
    old, new = mirror.entries(base), mirror.entries(tree)
    paths = sorted({path for change in changes for path in (change.path, change.old_path) if path})
    secrets, hidden = [], []
    for change, before, after in _contents(mirror, changes, old, new):
        kinds = {kind for kind, _ in _credentials(after, own_secrets) - _credentials(before, own_secrets)}
        is_text = not change.binary or _CODE.search(change.path)
        characters = _invisible(after) - _invisible(before) if is_text else Counter[str]()
        if change.path not in old:
            name = change.path.encode(errors="replace")
            kinds |= {kind for kind, _ in _credentials(name, own_secrets)}
            characters += _invisible(name)
        secrets += [f"{change.path} gains a credential ({kind})." for kind in sorted(kinds)]
        if characters:
            points = ", ".join(f"U+{ord(character):04X}" for character in sorted(characters)[:5])
            hidden.append(f"{change.path} gains invisible or bidirectional characters ({points}).")
    details = {
        FlagName.SECRET: secrets,
        FlagName.PROTECTED_PATH: protected_changes(mirror, old, new, paths, policy.protected_paths),
        FlagName.DEPENDENCIES_CHANGED: [
            f"{path} changes a dependency." for path in dependency_changes(mirror, base, tree)
        ],
        FlagName.OVERSIZE: _oversize(mirror, base, tree, changes, new),
        FlagName.HIDDEN_TEXT: hidden,
    }
    return [
        Flag(name=name, detail=redact(plain(detail), own_secrets))
        for name, found in details.items()
        for detail in _shortened(found)
    ]


def _shortened(details: list[str]) -> list[str]:
    rest = len(details) - _MOST_OF_A_KIND
    return details[:_MOST_OF_A_KIND] + ([f"There are {rest} more like these."] if rest > 0 else [])


def _contents(
    mirror: Mirror, changes: Sequence[FileChange], old: Mapping[str, Entry], new: Mapping[str, Entry]
) -> Iterator[tuple[FileChange, bytes, bytes]]:
    """Each file that the patch writes, before and after: many to a git process, and few in memory."""
    written = [change for change in changes if change.mode not in (None, SUBMODULE)]
    batch: list[tuple[FileChange, Entry | None]] = []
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
    mirror: Mirror, base: str, tree: str, changes: Sequence[FileChange], new: Mapping[str, Entry]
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

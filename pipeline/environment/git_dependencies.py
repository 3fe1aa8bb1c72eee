"""Git dependencies that a manifest pins. The host fetches them; the sandbox's git finds the copies."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pipeline.config.files import as_text
from pipeline.environment.git_sources import GitSources, https_form
from pipeline.environment.stack import Stacks
from pipeline.errors import FixboxError
from templates import render

if TYPE_CHECKING:
    from pipeline.sandbox.sandbox import Sandbox

GIT_URL = r"(?P<url>(?:https?|ssh|git)://(?:[\w.-]+@)?[\w.-]+(?::\d+)?[/:][\w./~+-]+)"
GIT_REF = r"(?P<ref>\w[\w./-]*)"
_PINS = [
    # The forms that many tools share, starting with git+URL@REF and git+URL?QUERY#REF.
    re.compile(rf"git\+{GIT_URL}(?:@|(?:\?[\w=%&./-]*)?#(?:commit=)?(?!egg=|subdirectory=)){GIT_REF}"),
    re.compile(rf"""git ?= ?["'](?:git\+)?{GIT_URL}["'], *(?:rev|tag) ?= ?["']{GIT_REF}"""),
    re.compile(rf'"(?:git\+)?{GIT_URL}(?:\?[\w=%&./-]*)?#(?:commit=)?(?P<ref>[0-9a-f]{{40}})"'),
]


def pinned_in(text: str, stacks: Stacks) -> Iterator[tuple[str, str]]:
    """Each repository's address as written, and the commit or tag that it is pinned to."""
    pins = [(match["url"], match["ref"]) for pattern in _PINS for match in pattern.finditer(text)]
    pins += [pin for stack in stacks for pin in stack.git_pins(text)]
    return ((url, ref) for url, ref in pins if not url.endswith(".tgz"))


def unlisted_repositories(
    manifests: Mapping[str, bytes], sources: GitSources, stacks: Stacks
) -> dict[str, str]:
    """The pinned repositories that `git_dependencies` does not allow, each with a file that names it."""
    pins = {
        https_form(url): path
        for path, data in manifests.items()
        for url, _ in pinned_in(as_text(data), stacks)
    }
    return {url.removesuffix(".git"): path for url, path in pins.items() if not sources.allowed(url)}


def provide_git_dependencies(
    sandbox: "Sandbox", manifests: Mapping[str, bytes], sources: GitSources, scratch: Path, stacks: Stacks
) -> None:
    """Any that is not allowed is left for setup to fail on, since setup may not need it."""
    if not sources.policy.git_dependencies:
        return
    pins: dict[str, set[tuple[str, str]]] = {}
    for url, ref in (pin for data in manifests.values() for pin in pinned_in(as_text(data), stacks)):
        pins.setdefault(https_form(url).removesuffix(".git"), set()).add((url, ref))
    for number, (name, written) in enumerate(sorted(pins.items())):
        remote = sources.allowed(https_form(min(written)[0]))
        if remote is None:
            continue
        for ref in sorted({ref for _, ref in written}):
            with sources.fetched(remote, ref, scratch) as (mirror, commit):
                pack = mirror.git(
                    "pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{commit}\n".encode()
                )
            sandbox.write("/tmp/git-dependency.pack", pack)
            script = render(
                "environment/git_dependency.sh",
                folder=f"/tmp/git-dependencies/{number}.git",
                commit=commit,
                tag=None if ref == commit else ref,
                addresses=[shlex.quote(address) for address in _spellings(name, written)],
            )
            result = sandbox.run(script, timeout=sources.policy.caps.test_seconds)
            if result.status:
                raise FixboxError(
                    f"{name} cannot be copied into the sandbox: {result.cap or result.output.strip()}"
                )


def _spellings(name: str, written: set[tuple[str, str]]) -> list[str]:
    """Clients turn one address into another, between HTTPS and SSH and with or without `.git`."""
    parts = urlsplit(name)
    ssh = [f"ssh://git@{parts.netloc}{parts.path}", f"git@{parts.netloc}:{parts.path[1:]}"]
    stems = {name, *ssh, *(url.removesuffix(".git") for url, _ in written)}
    return sorted(stem + end for stem in stems for end in ("", ".git"))

"""Keeps what the base's own tests compiled, so that no later run compiles an unchanged file again.

Only the baseline writes it, before any patched code has run. The host stores the archive and never opens it.
"""

import shlex
from collections.abc import Sequence

from pipeline.environment.workspace import RESET_AT, Workspace
from pipeline.proof.stack import with_tests

WORTH_KEEPING = 0.5
"""Seconds that the suite takes."""
_ARCHIVE = "/tmp/.fixbox-compiled"
_MOST_BYTES = 32 * 2**20


def let_compile(workspace: Workspace) -> None:
    for stack in with_tests(workspace.stacks):
        workspace.overrides |= stack.compiling_variables


def collect_compiled(workspace: Workspace) -> bytes:
    used = {project.stack for project in workspace.recipe.projects}
    stacks = [stack for stack in with_tests(workspace.stacks) if stack.name in used]
    patterns = [pattern for stack in stacks for pattern in stack.compiled_files]
    if not patterns:
        return b""
    matching = " -o ".join(f"-path {shlex.quote(pattern)}" for pattern in patterns)
    found = rf"find /workspace /env -type f \( {matching} \) -newer {RESET_AT} -print0"
    status = workspace.sandbox.run(f"set -o pipefail; {found} | tar -cPf {_ARCHIVE} --null -T -").status
    archive = b"" if status else workspace.sandbox.read(_ARCHIVE, limit=_MOST_BYTES + 1) or b""
    return archive if len(archive) <= _MOST_BYTES and archive.strip(b"\0") else b""


def restore_compiled(workspace: Workspace, archive: bytes, changed: Sequence[str]) -> None:
    if archive:
        sources = [(stack, path) for stack in workspace.stacks for path in changed if stack.is_source(path)]
        stale = " ".join(
            word for stack, path in sources for word in stack.compiled_copies(f"/workspace/{path}")
        )
        workspace.sandbox.write(_ARCHIVE, archive)
        workspace.sandbox.run(f"tar -xPf {_ARCHIVE}; rm -f -- {_ARCHIVE} {stale}")

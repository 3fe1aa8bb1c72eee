"""Writing a file in the sandbox as an editor would."""

import posixpath
import shlex

from pipeline.environment.workspace import Workspace

STAGED = "/tmp/.fixbox-edit"


def save(workspace: Workspace, path: str, data: bytes) -> str | None:
    """Keeps the file's mode, and a link a link. Returns what went wrong, if anything did."""
    workspace.sandbox.write(STAGED, data)
    file = posixpath.join("/workspace", path)
    stale = " ".join(word for stack in workspace.stacks for word in stack.compiled_copies(file))
    quoted = shlex.quote(file)
    write = f"cat {STAGED} > {quoted}"
    result = workspace.sandbox.run(
        f"mkdir -p {shlex.quote(posixpath.dirname(file))} && if [[ -f {quoted} && ! -w {quoted} ]];"
        f" then chmod u+w {quoted} && {write} && chmod u-w {quoted}; else {write}; fi"
        f" && rm -f {STAGED} {stale}"
    )
    return (result.cap or result.output.strip() or "the write failed") if result.status else None

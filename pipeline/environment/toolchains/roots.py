"""Finds the copies of a tool that a root has of its own. Only one that runs in a sandbox counts."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.config.policy import Policy
from pipeline.environment.cache import FolderCache, cache_key
from pipeline.environment.toolchains.tool import Tool, Toolchain
from pipeline.environment.toolchains.versions import version_in
from pipeline.errors import FixboxError
from templates import render

if TYPE_CHECKING:
    from pipeline.sandbox.sandboxes import Sandboxes


@dataclass(frozen=True)
class InRoot:
    copies: list[Toolchain]
    glibc: str
    """Empty where the C library is another, which no layer was built for."""


def find_in_root(
    tool: Tool, sandboxes: "Sandboxes", policy: Policy, cache: FolderCache, check: Callable[[], None]
) -> InRoot:
    script = render(
        "environment/find_tool.sh",
        name=shlex.quote(tool.programs[0]),
        others=tool.other_copies or ":",
        version=tool.version_command,
    )

    def ask(entry: Path) -> None:
        caps = policy.caps
        with (
            sandboxes.undamaged(policy.image),
            sandboxes.start(checkout=None, layer=None, caps=caps, image=policy.image, check=check) as sandbox,
        ):
            result = sandbox.run(script, cwd="/", timeout=caps.test_seconds)
        if result.cap:
            raise FixboxError(f"Looking for {tool.title} in the sandbox was stopped: {result.cap}")
        (entry / "found").write_text(result.output)

    # Under one repository's tight caps a tool may not start, which must not hide it from the others.
    key = cache_key(sandboxes.programs_id(policy.image), sandboxes.backend, policy.caps.model_dump(), script)
    found = cache.ensure(key, ask, check).recall("found")
    output = (found or b"").decode()
    copies = []
    for kind, program, said in re.findall(r"(?m)^(default|other)\t(.+)\t(.*)$", output):
        if match := re.search(tool.version_pattern, said.replace(program, "")):
            copies.append(Toolchain(tool, version_in(tool.in_numbers(match[0])), program, kind == "default"))
    glibc = re.search(r"(?m)^glibc (\d+\.\d+)", output)
    return InRoot(copies, glibc[1] if glibc else "")

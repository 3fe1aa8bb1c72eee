"""The checks that `pre-commit run` comes to. pre-commit itself would fetch its hooks from git hosts."""

import re
import shlex
from contextlib import suppress

from pipeline.environment.detection.folder import Folder, at, string, strings
from pipeline.environment.detection.yaml_documents import UnreadableYaml, load_yaml
from pipeline.environment.stack import Stacks

_CONFIGURATION = ".pre-commit-config.yaml"
_MAX_BYTES = 2**16
_MAX_LISTED = 50


def hook_scripts(command: str, root: Folder, stacks: Stacks) -> list[str]:
    """A command for each hook that a stack knows, and last, one that stands for the others."""
    call = re.search(r"(?:^| )(?:pre-commit|pre_commit|prek) run\b(?!.* run\b)(.*)", command)
    if not call or not root.has(_CONFIGURATION) or root.entries[_CONFIGURATION].size > _MAX_BYTES:
        return []
    document = None
    with suppress(UnreadableYaml):
        document = load_yaml(root.text(_CONFIGURATION))
    hooks = [(source, hook) for source in _listed(document, "repos") for hook in _listed(source, "hooks")]
    hooks = [pair for pair in hooks if string(pair[1], "id") in call[1].split()] or hooks
    scripts, others = [], []
    for source, hook in hooks[:_MAX_LISTED]:
        name, stages = string(hook, "id"), strings(hook, "stages")
        if stages and not {"commit", "pre-commit", *call[1].split()}.intersection(stages):
            continue
        version = re.fullmatch(r"v?(\d+\.\d+\.\d+)", string(source, "rev"))
        pin, arguments = f"@{version[1]}" if version else "", shlex.join(strings(hook, "args"))
        # With its own program, plugins or choice of files, a hook checks something else.
        usual = not any(at(hook, key) for key in ("entry", "additional_dependencies", "files"))
        known = (stack.ci.command_of_hook(name, pin, arguments) for stack in stacks if usual)
        if script := next(filter(None, known), ""):
            scripts.append(" ".join(script.split()))
        else:
            others.append(name)
    return scripts + ["other pre-commit hooks"] * bool(scripts and others)


def _listed(owner: object, key: str) -> list[object]:
    found = at(owner, key)
    return found[:_MAX_LISTED] if isinstance(found, list) else []

"""New files that a patch leaves out: caches, build output, test reports and whatever setup wrote."""

import posixpath
import re
from collections.abc import Collection, Iterable

from pipeline.environment.recipe import Recipe
from pipeline.environment.stack import Stacks

_CACHES = ("*.orig", "*.rej", "nohup.out")
_OUTPUT = ("build", "coverage", "coverage.xml", "dist")


def cache_patterns(stacks: Stacks) -> list[str]:
    return [*_CACHES, *(cache for stack in stacks for cache in stack.caches)]


def output_patterns(recipe: Recipe, tracked: Collection[str], stacks: Stacks) -> list[str]:
    """In gitignore's syntax. A name such as `build` is output only if the commit tracks nothing there."""
    patterns = cache_patterns(stacks)
    output = [*_OUTPUT, *(name for stack in stacks for name in stack.output)]
    for project in recipe.projects:
        prefix = "" if project.path == "." else f"{project.path}/"
        names = {path.removeprefix(prefix).partition("/")[0] for path in tracked if path.startswith(prefix)}
        patterns += exactly(prefix + name for name in output if name not in names)
        if project.report:
            patterns.append("/" + posixpath.normpath(prefix + project.report).removeprefix("/workspace/"))
    for stack in (stack for stack in stacks if stack.module_output):
        modules = {posixpath.dirname(path) for path in tracked if posixpath.basename(path) in stack.manifests}
        folders = sorted(posixpath.join(module, name) for module in modules for name in stack.module_output)
        patterns += exactly(one for one in folders if not any(path.startswith(f"{one}/") for path in tracked))
    return patterns


def exactly(paths: Iterable[str]) -> list[str]:
    return ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?") for path in paths]

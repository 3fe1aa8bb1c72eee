"""What a tree says about its own setup. It is worked out once and kept beside the checkout."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from pipeline.config.policy import Policy
from pipeline.environment.cache import Held, cache_key
from pipeline.environment.ci.following import following_ci
from pipeline.environment.ci_jobs import CiReader
from pipeline.environment.dependants import with_dependencies
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.environment.leftovers import output_patterns
from pipeline.environment.manifests import manifests_in
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchain_wishes import with_wishes
from pipeline.git.mirror import SUBMODULE, Mirror

_DETECTION = 6
"""Raise this when detection changes. Layers whose commands stay the same are kept."""
_COMMANDS = {"setup", "build", "test", "report", "autofix", "lint", "services", "projects", "toolchains"}


@dataclass(frozen=True)
class Survey:
    recipe: Recipe
    inputs: str
    """A digest of the files that decide what setup installs."""
    output: tuple[str, ...]


_SURVEY = TypeAdapter(Survey)


def survey(
    mirror: Mirror, rev: str, policy: Policy, checkout: Held, stacks: Stacks, read_ci: CiReader | None
) -> Survey:
    ci_at = policy.commit if read_ci else None
    name = "survey-" + cache_key(
        _DETECTION, rev, ci_at, policy.model_dump(include=_COMMANDS), [stack.name for stack in stacks]
    )
    if known := checkout.recall(name):
        return _SURVEY.validate_json(known)
    root = Folder.of(mirror, rev)
    recipe = detect(root, policy, stacks)
    if read_ci and ci_at:
        recipe = following_ci(
            recipe, read_ci(root if ci_at == rev else Folder.of(mirror, ci_at)), root, policy, stacks
        )
    recipe = with_wishes(with_dependencies(recipe, root, stacks), root, policy, stacks)
    paths = {path for path, entry in root.entries.items() if entry.mode == SUBMODULE}
    if any(project.setup or project.extra_setup for project in recipe.projects):
        paths |= {
            *manifests_in(root, stacks),
            *(path for p in recipe.projects for path in _named_by(p, root)),
        }
    inputs = cache_key(sorted((path, root.entries[path].sha) for path in paths))
    found = Survey(recipe, inputs, tuple(output_patterns(recipe, root.entries, stacks)))
    checkout.remember(name, _SURVEY.dump_json(found))
    return found


def _named_by(project: Project, root: Folder) -> Iterator[str]:
    """Files that a setup command names, such as its script."""
    words = re.findall(r"[\w./@+-]+", " ".join([project.setup or "", *project.extra_setup]))
    if "make" in words:
        words += ["GNUmakefile", "Makefile", "makefile"]
    paths = (posixpath.normpath(posixpath.join(project.path, word)) for word in words)
    return (path for path in paths if path in root.entries)

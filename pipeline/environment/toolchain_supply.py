"""Gives each project the tools that it asks for, fetching only what the root and the store lack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from pipeline.config.policy import Policy
from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.services import servers_for
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchain_wishes import known_tools
from pipeline.environment.toolchains.channel import NotFetched
from pipeline.environment.toolchains.choice import Wanted, agree, best, described, within_one_line
from pipeline.environment.toolchains.roots import InRoot, find_in_root
from pipeline.environment.toolchains.store import ToolchainStore
from pipeline.environment.toolchains.tool import Tool, Toolchain, Wish
from pipeline.environment.toolchains.versions import Version, spelled, starting_with
from pipeline.errors import FixboxError

if TYPE_CHECKING:
    from pipeline.sandbox.sandboxes import Sandboxes

_OWN_COPY = "install it on the worker, or set `image` to one that has it"


class MissingToolchain(FixboxError):
    pass


@dataclass(frozen=True)
class Supplied:
    toolchain: Toolchain | None
    notes: tuple[str, ...]
    usable: bool = True
    """False if there is none, or none within the project's limits. The last note then says why."""


@dataclass(frozen=True)
class Supplier:
    store: ToolchainStore
    sandboxes: "Sandboxes"
    policy: Policy
    progress: Callable[[str], None]
    check: Callable[[], None]

    def supply(self, recipe: Recipe, stacks: Stacks, *, insist: bool) -> Toolchains:
        """With `insist`, a project that could not work raises; any other shortfall is a note."""
        tools, one_of = known_tools(stacks), cache(self._one)
        by_project: dict[str, list[Toolchain]] = {}
        notes: list[str] = []
        for project in recipe.projects:
            by_project[project.path] = []
            for name in dict.fromkeys(wish.tool for wish in project.wishes):
                one = one_of(tools[name], tuple(wish for wish in project.wishes if wish.tool == name))
                if insist and not one.usable and _stops(project, tools[name], one, recipe, stacks):
                    raise MissingToolchain(" ".join(one.notes))
                by_project[project.path] += [one.toolchain] if one.toolchain else []
                notes += one.notes
        return Toolchains(by_project, tuple(dict.fromkeys(notes)))

    def _one(self, tool: Tool, wishes: Sequence[Wish]) -> Supplied:
        wanted = agree(tool, wishes)
        root = find_in_root(tool, self.sandboxes, self.policy, self.store.cache, self.check)
        copies = sorted(root.copies, key=lambda copy: (copy.default, copy.version), reverse=True)
        if own := next((copy for copy in copies if copy.version in wanted.versions), None):
            newer = any(wish.from_ci for wish in wishes) and self._as_new_as_in_ci(own, wanted, root)
            return Supplied(newer or own, wanted.notes)

        stored = self.store.stored(tool, root.glibc)
        at_hand = {*stored, *(copy.version for copy in copies)}

        def take(version: Version) -> Toolchain | None:
            copy = next((copy for copy in copies if copy.version == version), None)
            return copy or (self._layer(tool, version, root) if version else None)

        try:
            settled = within_one_line(tool, wanted) and any(version in wanted.versions for version in stored)
            chosen = take(best(tool, wanted, at_hand, () if settled else self._offered(tool, root)))
            cause = f"{self.store.channel.name} has no such version"
            remedy = f"set `toolchains.{tool.name}` to another, {_OWN_COPY}"
        except NotFetched as error:
            chosen = take(best(tool, wanted, at_hand, ()))
            cause = f"it could not be fetched, because {error}"
            remedy = f"point gateway.conda at a mirror of conda-forge that the worker can reach, {_OWN_COPY}"
        if chosen and chosen.version in wanted.versions:
            return Supplied(chosen, wanted.notes)
        stand_in = chosen or next(iter(copies), None)
        note = f"{_shortfall(tool, wanted, stand_in)}: {cause}; {remedy}."
        return Supplied(stand_in, (*wanted.notes, note), usable=chosen is not None)

    def _as_new_as_in_ci(self, own: Toolchain, wanted: Wanted, root: InRoot) -> Toolchain | None:
        """A later release of the host's line. An image, or a setup of one's own, may count on its copy."""
        tool, policy = own.tool, self.policy
        if policy.image or policy.setup is not None or any(wish.kind == "setting" for wish in wanted.wishes):
            return None
        line = wanted.versions & starting_with(own.version[: tool.line])

        def newest(versions: Sequence[Version]) -> Version:
            return max((one for one in versions if one in line and one > own.version), default=())

        try:
            version = newest(self.store.stored(tool, root.glibc)) or newest(self._offered(tool, root))
            return self._layer(tool, version, root) if version else None
        except NotFetched:
            return None

    def _offered(self, tool: Tool, root: InRoot) -> list[Version]:
        if not root.glibc:
            raise NotFetched("layers need an image with glibc")
        return self.store.offered(tool, self.check)

    def _layer(self, tool: Tool, version: Version, root: InRoot) -> Toolchain:
        layer = self.store.layer(tool, version, root.glibc, self.progress, self.check)
        return Toolchain(tool, version, f"{tool.place(version)}/bin/{tool.programs[0]}", layer=layer)


def _stops(project: Project, tool: Tool, found: Supplied, recipe: Recipe, stacks: Stacks) -> bool:
    """Whoever wrote the commands may know better, and a version that is too old often works."""
    if tool in servers_for(recipe.services):
        return found.toolchain is None
    own = stacks.named(project.stack).tools[:1]
    if not any(tool.name in (one.name, *one.runs_on) for one in own):
        return False
    if found.toolchain is None:
        return not {"setup", "test"} <= set(project.given)
    return tool.strict and "setup" not in project.given


def _shortfall(tool: Tool, wanted: Wanted, stand_in: Toolchain | None) -> str:
    asked = f"The project needs {tool.title} {described(wanted.wishes) or tool.supported}".removesuffix(" *")
    return f"{asked} and the sandbox has {spelled(stand_in.version) if stand_in else 'none'}"

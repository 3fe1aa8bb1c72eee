"""What is known of a commit once it is set up."""

from dataclasses import dataclass

from pipeline.config.policy import Policy
from pipeline.environment.cache import Held
from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.recipe import Recipe
from pipeline.environment.stack import Stacks
from pipeline.environment.tags import Tags
from pipeline.git.mirror import Mirror


@dataclass(frozen=True)
class Prepared:
    """While this object lives, its checkout and layer cannot be pruned."""

    stacks: Stacks
    recipe: Recipe
    toolchains: Toolchains
    base: str
    branch: str
    mirror: Mirror
    policy: Policy
    key: str
    """Names what tests run on: the repository, image, commands, manifests, origin, install and tags."""
    backend: str
    image_id: str
    cached: bool
    """Whether setup had nothing to do."""
    notes: tuple[str, ...]
    """What a person should know, such as a submodule that was left empty."""
    services: tuple[str, ...]
    variables: dict[str, str]
    ignored: bytes
    """A gitignore file of the new files that a patch leaves out."""
    written: frozenset[str]
    """The untracked files and folders that setup or a build writes."""
    tags: Tags
    checkout: Held
    layer: Held | None

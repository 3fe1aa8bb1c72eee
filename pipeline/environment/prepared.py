"""What is known of a commit once it is set up."""

from dataclasses import dataclass

from pipeline.config.policy import Policy
from pipeline.environment.cache import Held
from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.recipe import Recipe
from pipeline.environment.stack import Stacks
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
    """Names the layer: the repository, image, commands, manifests and origin, and which install it is."""
    backend: str
    image_id: str
    cached: bool
    """Whether setup had nothing to do."""
    notes: tuple[str, ...]
    """What a person should know, such as a submodule that was left empty."""
    services: tuple[str, ...]
    variables: dict[str, str]
    ignored: bytes
    """A gitignore file of what never belongs in a patch."""
    checkout: Held
    layer: Held | None

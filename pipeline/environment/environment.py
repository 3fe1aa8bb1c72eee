"""One commit, set up: everything that a fresh offline sandbox for it needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.config.policy import Policy
from pipeline.environment.cache import Held
from pipeline.environment.recipe import Recipe
from pipeline.environment.workspace import Workspace
from pipeline.git.mirror import Mirror

if TYPE_CHECKING:
    from pipeline.sandbox.sandboxes import Sandboxes


@dataclass(frozen=True)
class Environment:
    """While this object lives, its checkout and layer cannot be pruned."""

    recipe: Recipe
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
    sandboxes: "Sandboxes"
    check: Callable[[], None]

    @contextmanager
    def open(self) -> Iterator[Workspace]:
        """A fresh sandbox, with no way to the gateway."""
        with self.sandboxes.start(
            checkout=self.checkout.data,
            layer=self.layer.data if self.layer else None,
            caps=self.policy.caps,
            image=self.policy.image,
            check=self.check,
        ) as sandbox:
            yield Workspace(self, sandbox)

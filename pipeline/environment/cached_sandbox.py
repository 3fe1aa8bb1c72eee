"""A sandbox made of cache entries. Nothing that it showed counts unless they are intact when it ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pipeline.config.policy import Policy
from pipeline.environment.cache import Held, relying_on
from pipeline.environment.chosen_toolchains import Toolchains

if TYPE_CHECKING:
    from pipeline.sandbox.sandbox import Sandbox
    from pipeline.sandbox.sandboxes import Sandboxes


@contextmanager
def cached_sandbox(
    sandboxes: "Sandboxes",
    checkout: Held,
    layer: Held | None,
    toolchains: Toolchains,
    policy: Policy,
    check: Callable[[], None],
) -> Iterator["Sandbox"]:
    tools = (each.layer for chosen in toolchains.by_project.values() for each in chosen)
    entries = [entry for entry in dict.fromkeys((checkout, layer, *tools)) if entry]
    with (
        relying_on(*entries),
        sandboxes.undamaged(policy.image, toolchains.layers, [entry.data for entry in entries]),
        sandboxes.start(
            checkout=checkout.data,
            layer=layer.data if layer else None,
            caps=policy.caps,
            image=policy.image,
            toolchains=toolchains.layers,
            check=check,
        ) as sandbox,
    ):
        yield sandbox

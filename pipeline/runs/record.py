"""How stored state is declared. Change one with `dataclasses.replace`, which mypy and Pydantic both check."""

from typing import TypeVar, cast, dataclass_transform

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True)
def record(cls: type[T]) -> type[T]:
    config = ConfigDict(extra="forbid", defer_build=True)
    return cast(type[T], dataclass(cls, frozen=True, kw_only=True, config=config))

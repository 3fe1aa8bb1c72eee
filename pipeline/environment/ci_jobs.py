"""What a repository's CI does, in no one forge's terms. A forge's reader fills this in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pipeline.environment.detection.folder import Folder


@dataclass(frozen=True)
class CiStep:
    name: str
    script: str = ""
    """An expression that was not evaluated stays as written, so the shell sees a `$` there."""
    action: str = ""
    """The name of a ready-made step, in lower case and without its version."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    """The tools that it sets up."""
    folder: str = "."
    variables: Mapping[str, str | None] = field(default_factory=dict)
    """All that are in effect. None stands for a secret, or another value that is not known."""
    doubt: str = ""
    """Why it cannot be followed as it stands."""
    may_fail: bool = False


@dataclass(frozen=True)
class CiService:
    host: str
    image: str
    """Without its registry and tag."""
    tag: str = ""
    ports: tuple[str, ...] = ()
    """Where steps reach it, on their own machine."""
    variables: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class CiJob:
    """One way in which a job runs on Linux. The rows of a matrix share their `file` and `name`."""

    file: str
    name: str
    steps: tuple[CiStep, ...]
    services: tuple[CiService, ...] = ()


@dataclass(frozen=True)
class Ci:
    """The jobs that a change must pass."""

    jobs: tuple[CiJob, ...] = ()
    notes: tuple[str, ...] = ()


CiReader = Callable[[Folder], Ci]

"""`[sandbox]` and `[caps]`: where untrusted code runs, and how much it may use."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import PositiveFloat, PositiveInt, StringConstraints, model_validator

from pipeline.config.section import AnyCase, Section

BackendName = Literal["auto", "firecracker", "gvisor", "podman", "docker", "bubblewrap"]

ImageName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")]
Package = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]+$")]


class Caps(Section):
    cpus: PositiveInt = 2
    """The CPUs of one sandbox."""
    memory_mb: PositiveInt = 2048
    """The memory of one sandbox. Its scratch space counts towards this."""
    processes: PositiveInt = 512
    """The processes and threads of one sandbox."""
    open_files: PositiveInt = 4096
    """The open files of each process."""
    scratch_mb: PositiveInt = 1024
    """What a sandbox may write, and so the largest layer that setup may leave."""
    command_seconds: PositiveFloat = 60
    """The longest that one of the fixer's commands may take."""
    test_seconds: PositiveFloat = 15 * 60
    """The longest that one setup or one test run may take."""
    run_seconds: PositiveFloat = 60 * 60
    """The longest that a whole run may take, less its time at gates."""


class ImageSettings(Section):
    packages: tuple[Package, ...] = ()
    """Debian packages, beyond `sandbox.base_packages`."""
    archive: Path | None = None
    """An OCI or `docker save` archive, used in place of Debian's packages."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.archive and self.packages:
            raise ValueError("set `archive` or `packages`, not both; add the packages to the archive")
        return self


class SandboxSettings(Section):
    backend: Annotated[BackendName, AnyCase] = "auto"
    """Where untrusted code runs. `auto` takes the strongest that works."""
    uid: PositiveInt = 60600
    """Under a root worker, sandboxes run as this uid, and each microVM as one of the 500 after it."""
    answer_seconds: PositiveFloat = 30
    """How long the host waits for a guest to start or answer, beyond a command's own timeout."""
    probe_seconds: PositiveFloat = 10
    """How long a Firecracker VM may take to boot before the machine is judged unable to run one."""
    images: dict[ImageName, ImageSettings] = {}
    """A repository chooses one with `image`. The one named `default` is for the rest."""
    base_packages: tuple[Package, ...] = (
        "build-essential",
        "cargo",
        "golang-go",
        "nodejs",
        "npm",
        "python3-dev",
        "python3-venv",
    )
    """The Debian packages that every image has."""
    debian_suite: Annotated[str, StringConstraints(pattern=r"^[a-z]+$")] | None = None
    """Debian's release. Unset, it follows a Debian host's apt sources, else mmdebstrap's default."""
    debian_mirror: str | None = None
    """Debian's mirror. Unset, it is found in the same way."""
    image_folder: Path | None = None
    """Where built images are kept, if not in the state folder."""
    container_options: tuple[str, ...] = ()
    """Added to `podman run` or `docker run`, such as `--runtime=runc`."""

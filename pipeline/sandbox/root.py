"""The guest's read-only root: an image's folder, or a skeleton with the host's toolchains mounted in."""

import compileall
import hashlib
import py_compile
from dataclasses import dataclass
from pathlib import Path

from pipeline.sandbox.folders import build_sealed, open_to_all
from pipeline.sandbox.guest.confine import USER
from pipeline.sandbox.guest.scratch import CHECKOUT, LAYER, SCRATCH

PROGRAM = "/.fixbox/program"
TOOLCHAINS = f"{PROGRAM}/toolchains"
"""Inside a mount of our own, so that an image needs no folder for it."""
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MOUNT_POINTS = ("/workspace", "/env", "/tmp", "/proc", "/sys", "/dev", PROGRAM, CHECKOUT, LAYER, SCRATCH)
ETC = {
    "passwd": (
        "root:x:0:0::/root:/bin/false\n"
        f"fixbox:x:{USER}:{USER}::/env/home:/bin/bash\n"
        "nobody:x:65534:65534::/:/bin/false\n"
    ),
    "group": f"root:x:0:\nfixbox:x:{USER}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost localhost.localdomain fixbox\n::1 localhost ip6-localhost ip6-loopback\n",
    "hostname": "fixbox\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    # Resolvers written in other languages than C refuse to start without one. Nothing listens there.
    "resolv.conf": "nameserver 127.0.0.1\n",
}


@dataclass(frozen=True)
class Root:
    id: str
    folder: Path
    path: str
    """The default PATH."""
    python: str
    """The interpreter that runs the guest program."""
    mounts: tuple[tuple[str, str], ...] = ()
    """Host paths, each with its place in the guest, in order."""
    variables: tuple[tuple[str, str], ...] = ()
    """What an image's toolchains need in order to find themselves."""
    drive: Path | None = None
    """The same root as a file system image, for Firecracker."""
    stamp: str = ""
    """For a root that is not immutable: changes when a program is added or replaced."""

    def guest_command(self, module: str = "main") -> list[str]:
        code = f"import sys; sys.path.append('{PROGRAM}'); from guest.{module} import main; main()"
        return [self.python, "-I", "-S", "-B", "-X", "utf8", "-c", code]


def guest_program(state: Path) -> Path:
    """A copy of the guest program that any uid can read, named for its content."""
    sources = {
        file.name: file.read_bytes() for file in sorted(Path(__file__).with_name("guest").glob("*.py"))
    }

    def fill(folder: Path) -> None:
        (folder / "guest").mkdir()
        (folder / "toolchains").mkdir()
        for name, source in sources.items():
            (folder / "guest" / name).write_bytes(source)
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(folder, ddir=PROGRAM, quiet=2, invalidation_mode=unchecked)
        open_to_all(folder)

    return build_sealed(state / "programs" / digest(sources, TOOLCHAINS), fill)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]

"""A root with no image: the host's programs and libraries, and never their configuration."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pipeline.sandbox.folders import build_sealed, open_to_all
from pipeline.sandbox.root import ETC, MOUNT_POINTS, SYSTEM_PATH, Root, digest

_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include")
_SYSTEM = (
    *(f"{prefix}/{part}" for prefix in ("", "/usr", "/usr/local") for part in _PARTS),
    "/usr/share",
    # Tables that libraries look things up in, holding nothing of this host's own.
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "mime.types", "protocols", "services")),
    "/etc/os-release",
    "/etc/ssl/certs",
)
# Debian moves these parts of Java and Maven to /etc, and neither starts without them. Their files for
# proxies, remote management and registries stay out.
_PACKAGED = (
    *(f"java-*-openjdk/{name}" for name in ("security", "jvm-*.cfg", "logging.properties")),
    *("maven/m2.conf", "maven/logging"),
)
_MOVED = "/opt/host"
_SINGLE_FILES = ("uv", "redis-server", "redis-cli")
_NPM_CONFIGURATION = ("lib/node_modules/npm/npmrc", "share/nodejs/npm/npmrc")


def borrowed_root(state: Path, private: Path) -> Root:
    """`private` is hidden even if it lies inside something borrowed."""
    python = Path(sys.base_prefix).resolve() / "bin" / "python{}.{}".format(*sys.version_info)
    links = {path: os.readlink(path) for path in _SYSTEM if os.path.islink(path) and "/etc/" not in path}
    mounts = {path: os.path.realpath(path) for path in _SYSTEM if os.path.exists(path) and path not in links}
    first: list[str] = []
    last: list[str] = []

    def borrow(path: Path) -> None:
        if path.exists() and not any(path.is_relative_to(mounted) for mounted in (*mounts, *links)):
            mounts[_place(path)] = str(path.resolve())

    for file in sorted(file for pattern in _PACKAGED for file in Path("/etc").glob(pattern)):
        borrow(file)
    prefixes = [python.parent.parent, *_toolchains()]
    for prefix in [*prefixes, *(others := _other_pythons())]:
        for part in _PARTS:
            borrow(prefix / part)
        (first if prefix in prefixes else last).append(_place(prefix / "bin"))
    if go := _asked("go", "env", "GOROOT"):
        borrow(go)
        first.append(_place(go / "bin"))
    for name in _SINGLE_FILES:
        if (found := shutil.which(name)) and os.path.dirname(found) not in SYSTEM_PATH.split(":"):
            mounts[f"/opt/bin/{name}"] = os.path.realpath(found)
    last += map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    system = SYSTEM_PATH.split(":")
    first = [folder for folder in first if folder not in system]
    path = ":".join(dict.fromkeys([*first, "/opt/bin", *system, *last]))

    secrets = [
        prefix / name
        for prefix in (Path("/usr"), Path("/usr/local"), *prefixes, *others)
        for name in _NPM_CONFIGURATION
    ]
    hidden = [
        item
        for item in dict.fromkeys([private.resolve(), *secrets])
        if item.exists() and any(Path(_place(item.resolve())).is_relative_to(mounted) for mounted in mounts)
    ]

    def fill(folder: Path) -> None:
        for place in (*MOUNT_POINTS, "/etc", "/var", "/run", "/.fixbox/empty"):
            (folder / place[1:]).mkdir(parents=True, exist_ok=True)
        for place, source in mounts.items():
            (folder / place[1:]).parent.mkdir(parents=True, exist_ok=True)
            (Path.mkdir if os.path.isdir(source) else Path.touch)(folder / place[1:])
        for place, target in {**links, "/var/tmp": "../tmp"}.items():
            (folder / place[1:]).parent.mkdir(parents=True, exist_ok=True)
            (folder / place[1:]).symlink_to(target)
        (folder / ".fixbox/blank").touch()
        for name, text in ETC.items():
            (folder / "etc" / name).write_text(text)
        open_to_all(folder)

    folder = build_sealed(state / "roots" / digest(mounts, links, ETC, MOUNT_POINTS), fill)
    blank = {True: str(folder / ".fixbox/empty"), False: str(folder / ".fixbox/blank")}
    places = [(source, place) for place, source in mounts.items()]
    places += [(blank[item.is_dir()], _place(item.resolve())) for item in hidden]
    versions = _versions(path.replace(_MOVED, ""))
    changing = [*path.replace(_MOVED, "").split(":"), "/etc/alternatives", "/usr/lib/jvm"]
    stamp = digest(mounts, [os.stat(place).st_mtime_ns for place in changing if os.path.exists(place)])
    return Root(f"host-{digest(path, versions)}", folder, path, _place(python), tuple(places), stamp=stamp)


def _place(path: Path) -> str:
    """A toolchain keeps its path, which may be compiled into it, unless a mount of ours would hide it."""
    hidden = any(path.is_relative_to(folder) for folder in (*MOUNT_POINTS, "/var/tmp"))
    return f"{_MOVED}{path}" if hidden else str(path)


def _versions(path: str) -> list[object]:
    """Changes when a toolchain is upgraded, which a cached layer would not survive."""
    found = [shutil.which(name, path=path) for name in ("python3", "node", "rustc", "go", "cc")]
    return [(os.path.realpath(tool), os.stat(tool).st_size, os.stat(tool).st_mtime) for tool in found if tool]


def _toolchains() -> list[Path]:
    """The real prefixes behind version managers' shims."""
    prefixes = []
    if (node := shutil.which("node")) and Path(node).resolve().parent.name != "bin":
        node = str(_asked("node", "--print", "process.execPath") or "")
    if node:
        prefixes.append(Path(node).resolve().parent.parent)
    if rust := _asked("rustc", "--print", "sysroot"):
        prefixes.append(rust)
    if (postgres := shutil.which("initdb")) and not postgres.startswith("/usr/"):
        prefixes.append(Path(postgres).resolve().parent.parent)
    # ~/bin and ~/.local/bin hold a person's own scripts, not a toolchain.
    personal = Path(os.path.expanduser("~")), Path(os.path.expanduser("~/.local"))
    return [prefix for prefix in prefixes if prefix not in personal]


def _other_pythons() -> list[Path]:
    """On the PATH as python3.N, for projects that need another version."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    with suppress(OSError):
        return sorted(path for path in (pyenv / "versions").glob("3.*") if not path.is_symlink())
    return []


def _asked(*command: str) -> Path | None:
    """The path that a tool prints. It is asked from /, where no repository can redirect it."""
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(
            command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20, check=True
        ).stdout.strip()
        if answer.startswith("/"):
            return Path(answer).resolve()
    return None

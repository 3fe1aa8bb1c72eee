"""Real git repositories for tests.

repo = Repo(tmp_path / "shop", {"shop.py": "...", "run.sh": Executable("..."), "link": Link("shop.py")})
mirror, base = repo.mirrored(tmp_path / "mirror")
tree = tree_with(mirror, base, {"shop.py": "fixed", "old.py": None})
"""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pipeline.git.mirror import Mirror, Remote

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Maintainer",
    "GIT_AUTHOR_EMAIL": "maintainer@example.invalid",
    "GIT_COMMITTER_NAME": "Maintainer",
    "GIT_COMMITTER_EMAIL": "maintainer@example.invalid",
}


@dataclass(frozen=True)
class Executable:
    content: str | bytes


@dataclass(frozen=True)
class Link:
    target: str


def git(folder, *args, stdin=b"", env=None):
    """What a git command prints, stripped. Fails with git's own message."""
    done = subprocess.run(
        ["git", "-C", str(folder), "-c", "safe.directory=*", "-c", "gc.auto=0", *map(str, args)],
        input=stdin,
        capture_output=True,
        env={"PATH": os.environ["PATH"], **GIT_ENV, **(env or {})},
    )
    assert done.returncode == 0, f"git {args}: {done.stderr.decode(errors='replace')}"
    return os.fsdecode(done.stdout).strip()


def _mode_and_bytes(content):
    if isinstance(content, Link):
        return "120000", os.fsencode(content.target)
    if isinstance(content, Executable):
        return "100755", _mode_and_bytes(content.content)[1]
    return "100644", content.encode() if isinstance(content, str) else content


class Repo:
    """A work tree on `branch`. A file is text, bytes, `Executable`, `Link`, or None to delete it."""

    def __init__(self, path, files=None, *, branch="main", object_format="sha1"):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git(
            "init", "--quiet", "--template=", f"--initial-branch={branch}", f"--object-format={object_format}"
        )
        if files is not None:
            self.commit(files, "Start")

    def git(self, *args):
        return git(self.path, *args)

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    @property
    def remote(self):
        return Remote(str(self.path))

    def write(self, files):
        for name, content in files.items():
            file = self.path / name
            if file.is_dir() and not file.is_symlink():
                shutil.rmtree(file)
            file.unlink(missing_ok=True)
            if content is None:
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Link):
                file.symlink_to(content.target)
                continue
            mode, data = _mode_and_bytes(content)
            file.write_bytes(data)
            file.chmod(int(mode[3:], 8))

    def commit(self, files, message="Change files"):
        self.write(files)
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.head

    def switch(self, branch, start=None):
        """Go to `branch`, making it if need be."""
        exists = self.git("branch", "--list", branch)
        self.git("switch", "--quiet", *([branch] if exists else ["--create", branch, start or "HEAD"]))

    def mirrored(self, path):
        """A mirror at `path` that holds HEAD, and that commit."""
        mirror = Mirror(Path(path))
        return mirror, mirror.fetch(self.remote, "HEAD")


def tree_with(mirror, base, files):
    """The tree of `base` with `files` changed, written straight into the mirror."""
    records = []
    for name, content in sorted(files.items(), key=lambda item: item[1] is not None):
        mode, blob = "0", "0" * 40
        if content is not None:
            mode, data = _mode_and_bytes(content)
            blob = git(mirror.path, "hash-object", "-w", "--stdin", stdin=data)
        records.append(os.fsencode(f"{mode} {blob}\t{name}\0"))
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git(mirror.path, "read-tree", base, env=env)
        git(mirror.path, "update-index", "-z", "--index-info", stdin=b"".join(records), env=env)
        return git(mirror.path, "write-tree", env=env)

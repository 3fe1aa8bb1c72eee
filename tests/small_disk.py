"""Folders on small file systems of their own, which only one process and its children can see."""

import errno
import json
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

_FILLER = "filler"
_LARGEST = 512 << 20


def on_small_disks(folders, megabytes, function, **arguments):
    """Calls `module:function` in a new mount namespace. Arguments and result travel as JSON."""
    steps = []
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        steps.append(f"mount -t tmpfs -o size={megabytes}m,mode=755 none {shlex.quote(str(folder))}")
    root = os.geteuid() == 0
    as_ourselves = "" if root else f"unshare --map-user={os.geteuid()} --map-group={os.getegid()}"
    script = " && ".join([*steps, f'exec {as_ourselves} "$0" -m tests.small_disk'])
    with tempfile.NamedTemporaryFile() as result:
        subprocess.run(
            ["unshare", "-m" if root else "-rm", "sh", "-c", script, sys.executable],
            input=json.dumps([function, arguments, result.name], default=str).encode(),
            cwd=Path(__file__).parents[1],
            check=True,
        )
        return json.load(result)


def fill(folder, leave=0):
    """Takes all of a small disk's space, but for `leave` bytes."""
    state = os.statvfs(folder)
    assert os.path.ismount(folder) and state.f_blocks * state.f_frsize <= _LARGEST, "not a disk of our own"
    with (folder / _FILLER).open("ab") as file:
        while (free := os.statvfs(folder).f_bavail * state.f_frsize) > leave:
            try:
                os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, free - leave)
            except OSError as error:  # someone else wrote meanwhile
                if error.errno != errno.ENOSPC:
                    raise


def free_up(folder):
    (folder / _FILLER).unlink()


if __name__ == "__main__":
    name, keywords, answer = json.load(sys.stdin)
    Path(answer).write_text(json.dumps(pkgutil.resolve_name(name)(**keywords)))

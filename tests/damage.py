"""What disks, power cuts and people do to files. Each way takes a file or a folder, and seeded dice."""

import os
import shutil
from contextlib import suppress


def files_in(path):
    return sorted(each for each in (path, *path.rglob("*")) if each.is_file() and not each.is_symlink())


def _rewrite(path, change):
    for file in files_in(path):
        with suppress(FileNotFoundError):
            mode = file.stat().st_mode
            file.chmod(0o600)
            file.write_bytes(change(file.read_bytes()))
            file.chmod(mode)


def emptied(path, dice):
    _rewrite(path, lambda data: b"")


def truncated(path, dice):
    _rewrite(path, lambda data: data[: dice.randrange(len(data) or 1)])


def garbled(path, dice):
    """One bit of each file, with its size and time as they were."""

    def flip(data):
        at = dice.randrange(len(data) or 1)
        return data[:at] + bytes(byte ^ 1 for byte in data[at : at + 1]) + data[at + 1 :]

    for file in files_in(path):
        with suppress(FileNotFoundError):
            before = file.stat()
            _rewrite(file, flip)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def half_deleted(path, dice):
    inside = sorted(path.rglob("*")) if path.is_dir() else [path]
    for each in dice.sample(inside, (len(inside) + 1) // 2):
        deleted(each, dice)


def deleted(path, dice):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


WAYS = (emptied, truncated, garbled, half_deleted, deleted)

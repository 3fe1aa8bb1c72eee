"""Runs many `fixbox` commands in one process, since starting Python costs more than most of them do."""

import gc
import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import entry_points


def run_all(installation, commands):
    """Each command's `status`, `stdout` and `stderr`. A command is a list of arguments."""
    done = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps(commands),
        env=installation.env | {"TZ": "UTC", "COLUMNS": "500", "NO_COLOR": "1"},
        cwd=installation.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _run(fixbox, arguments, freeze):
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    sys.argv, status = ["fixbox", *arguments], 0
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            fixbox()
        except SystemExit as ending:
            status = ending.code or 0
    gc.collect()  # closes the command's connections to the database
    freeze()  # so that the next collection skips every module imported so far
    printed = {"stdout": stdout.buffer.getvalue().decode(), "stderr": stderr.buffer.getvalue().decode()}
    return {"status": status, **printed}


if __name__ == "__main__":
    freeze, gc.freeze = gc.freeze, lambda: None  # the command would freeze its garbage, expecting to exit
    (command,) = entry_points(group="console_scripts", name="fixbox")
    json.dump([_run(command.load(), arguments, freeze) for arguments in json.load(sys.stdin)], sys.stdout)

from __future__ import annotations

import json
import os
import resource
import sys

from .processes import answer_in
from .screening import Screen
from .tracing import Tracer


def main(path: str) -> None:
    with open(path) as file:
        job = json.load(file)
    os.chdir(job["folder"])
    sys.path[0] = os.getcwd()
    sys.dont_write_bytecode = False  # Some edits need the project imported anew.
    resource.setrlimit(resource.RLIMIT_DATA, (job["memory"], job["memory"]))
    answer_in(os.open(f"{path}.out", os.O_WRONLY | os.O_CREAT))
    try:
        (Screen(job) if "candidates" in job else Tracer(job)).run()
    finally:
        os._exit(0)  # A thread that a test left must not keep the sandbox waiting.

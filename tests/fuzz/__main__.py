"""`make fuzz`: searches each target for a time, and fails if it finds anything."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.parser import TARGETS, load

FOLDER = Path(".cache/fuzz")
SHARES = {"explore": 0.6, "stretch": 0.4}


def fuzz(target, seconds):
    """Whether nothing was found. The corpus is kept, so that the next run goes further."""
    folder = FOLDER / target
    shutil.rmtree(folder / "findings", ignore_errors=True)
    for name in "corpus", "findings":
        (folder / name).mkdir(parents=True, exist_ok=True)
    started, cpu, executions = time.monotonic(), 0.0, []
    with (folder / "log").open("w") as log:
        for method, share in SHARES.items():
            command = [
                sys.executable,
                "-m",
                "tests.fuzz.search",
                method,
                target,
                folder,
                str(seconds * share),
            ]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as child:
                said = child.stdout.read()
                _, status, usage = os.wait4(child.pid, 0)
            if status:
                print(f"{target}: the search itself died; see {log.name}.", flush=True)
                return False
            cpu += usage.ru_utime + usage.ru_stime
            executions.append(json.loads(said.splitlines()[-1])["executions"])
    findings = sorted(file for file in (folder / "findings").iterdir() if file.suffix != ".txt")
    summary = (
        f"{target}: {len(findings)} findings in {time.monotonic() - started:.0f} s ({cpu:.0f} s of CPU), "
        f"{executions[0]:,} guided and {executions[1]:,} stretched executions"
    )
    print(summary, *findings, sep="\n  ", flush=True)
    return not findings


def replay(file):
    name, _, data = file.read_bytes().partition(b"\n")
    started = time.process_time()
    accepted = load(file.resolve().parent.parent.name).PARSERS[name.decode()].run(data)
    print(f"{file}: {'read' if accepted else 'refused'} in {time.process_time() - started:.2f} s of CPU")


def main():
    arguments = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    arguments.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    arguments.add_argument("--seconds", type=float, default=600, help="for each target")
    arguments.add_argument("--jobs", type=int, default=2, help="targets at a time")
    arguments.add_argument("--replay", type=Path, metavar="FILE", help="run one finding again")
    given = arguments.parse_args()
    if given.replay:
        return replay(given.replay)
    if unknown := set(given.targets) - set(TARGETS):
        arguments.error(f"there is no target {min(unknown)}; choose from {', '.join(TARGETS)}")
    os.nice(19)
    with ThreadPoolExecutor(given.jobs) as pool:
        clean = list(pool.map(lambda target: fuzz(target, given.seconds), given.targets or TARGETS))
    return 0 if all(clean) else 1


sys.exit(main())

"""`cargo test`."""

import posixpath
import re

from pipeline.proof.job import RunnerJob
from pipeline.proof.reports.report import Report
from pipeline.stacks.cargo.report import read_libtest


def run_cargo(job: RunnerJob) -> Report | None:
    options = "" if "--no-fail-fast" in job.command else " --no-fail-fast"
    targets = [re.fullmatch(r"(?:.*/)?tests/([\w-]+)\.rs", file) for file in job.files or ()]
    if targets and all(targets) and not re.search(r"--(?:all-targets|tests?|lib|doc|bins?)\b", job.command):
        options += "".join(f" --test {target[1]}" for target in targets if target)
    command = re.sub(r" (?:-q|--quiet|-v+|--verbose)(?!\S)", "", job.command)
    command = re.sub(r"\bcargo(?: \+\S+)? test\b", lambda call: call[0] + options, command)
    output = job.capture(f"export CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false\n{command}")
    sources = job.ask(r"find . -name target -prune -o -path '*/tests/*.rs' -print")

    def locate(target: str) -> str | None:
        # Cargo gives the path within a crate, and two crates of a workspace may share it.
        found = [path for path in sources if path.endswith(f"/{target}")]
        return job.from_root(posixpath.normpath(found[0])) if len(found) == 1 else None

    report = read_libtest(output, locate)
    return report if report.cases or report.problem or b"test result: " in output else None

"""node:test, Bun, Jest, Vitest, Mocha, uvu, Jasmine, and whatever prints TAP."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from importlib.resources import files

from pipeline.environment.detection.shell import last_call
from pipeline.proof.job import ROOT, RunnerJob
from pipeline.proof.reports.report import Report
from pipeline.proof.reports.tap import looks_like_tap, read_tap
from pipeline.stacks.node.bun_report import read_bun
from pipeline.stacks.node.hanging import files_reporter, with_unfinished
from pipeline.stacks.node.jest_report import read_jest

_LONGEST_PATTERN = 20_000
_OWN_REPORTER = re.compile(r" --test-reporter(?:-destination)?[= ]\S+")
_PLAIN_NODE_TEST = re.compile(r"(node(?: --[\w-]+(?:=\S+)?)+)(?: [\w./*'\"{},@][\w./*'\"{},@-]*)*")
_FLAG_WITH_VALUE = re.compile(r" (--import|--require|--loader|--experimental-loader|--conditions) ")


def run_node_test(job: RunnerJob) -> Report | None:
    probe = job.install_probe(files(__package__) / "guest/node_probe.cjs", "probe.cjs")
    command = _FLAG_WITH_VALUE.sub(r" \1=", _OWN_REPORTER.sub("", job.command))
    if job.files and (plain := _PLAIN_NODE_TEST.fullmatch(command)) and plain[1].endswith(" --test"):
        command = f"{plain[1]} {shlex.join(f'./{job.from_project(file)}' for file in job.files)}"
    # On the command line the reporter stays out of any node that a test starts.
    command, direct = re.subn(r" --test(?!\S)", f" --test --test-reporter={probe}", command)
    job.run(
        command if direct else f'export NODE_OPTIONS="--test-reporter={probe} ${{NODE_OPTIONS:-}}"\n{command}'
    )
    return with_unfinished(job, job.ledger())


def run_jest(job: RunnerJob) -> Report | None:
    arguments = ["--reporters=default", f"--reporters={files_reporter(job)}"]
    arguments += ["--ci", "--json", f"--outputFile={job.folder}/report", "--passWithNoTests"]
    arguments += [re.escape(f"{ROOT}/{file}") for file in job.files or ()]
    job.run(with_arguments(job.command, "jest", arguments + _by_name(job)))
    return _json_report(job)


def run_vitest(job: RunnerJob) -> Report | None:
    arguments = ["--reporter=default", "--reporter=json", f"--outputFile.json={job.folder}/report"]
    arguments += [f"--reporter={files_reporter(job)}"]
    arguments += [f"{ROOT}/{file}" for file in job.files or ()]  # the command may start with `cd`
    job.run(with_arguments(job.command, "vitest", arguments + _by_name(job)))
    return _json_report(job)


def run_mocha(job: RunnerJob) -> Report | None:
    probe = job.install_probe(files(__package__) / "guest/mocha_probe.cjs", "probe.cjs")
    arguments = ["--reporter", probe, "--no-bail", "--no-parallel"]
    job.run(with_arguments(re.sub(r" (?:--bail|-b|--parallel)(?!\S)", "", job.command), "_?mocha", arguments))
    return job.ledger()


def run_bun(job: RunnerJob) -> Report | None:
    arguments = ["--reporter=junit", f"--reporter-outfile={job.folder}/report"]
    command = re.sub(
        r" --(?:bail(?:[= ]\d+)?|dots|only-failures|reporter(?:-outfile)?[= ]\S+)(?!\S)", "", job.command
    )
    if re.search(r"\bbun test(?: -\S+)*$", command):  # beside a path, a filter would be read as one too
        arguments += [f"{ROOT}/{file}" for file in job.files or ()]
    # Bun's paths count from where it ran, and the command may start with `cd`.
    output = job.capture(
        f"trap 'pwd >{job.folder}/cwd' EXIT\n{with_arguments(command, 'bun test', arguments)}"
    )
    folder = (job.read("cwd") or b"").decode(errors="replace").strip() or job.project.folder
    junit = job.read("report")
    report = read_bun(junit, output, lambda file: posixpath.relpath(posixpath.join(folder, file), ROOT))
    # With only files that did not load, Bun writes no report. Otherwise, none means that it died.
    return report if junit or re.search(rb"\nRan \d+ tests? across", output) else None


def run_tap(job: RunnerJob) -> Report | None:
    """TAP names no files, so the whole suite runs each time."""
    output = job.capture(_printing_tap(job.command))
    tape = re.search(r"\btape\b", job.command) is not None
    if not looks_like_tap(output) and not (tape and b"TAP version " in output):
        return None
    return read_tap(output, tape=tape)


def _by_name(job: RunnerJob) -> list[str]:
    """By its own title, since these runners join it to its groups' titles in different ways."""
    titles = {re.sub(r" #\d+$", "", test.partition("::")[2].rpartition(" > ")[2]) for test in job.tests}
    pattern = "|".join(re.sub(r"[][\\^$.*+?(){}|/]", r"\\\g<0>", title) for title in sorted(titles))
    return [f"--testNamePattern=({pattern})$"] if pattern and len(pattern) < _LONGEST_PATTERN else []


def _printing_tap(command: str) -> str:
    program, *arguments = last_call(command) or [""]
    if program == "tap":
        plain = re.sub(r" (?:--reporter(?:-file)?[= ]|-R ?)\S+| (?:--bail|-b)(?!\S)", "", command)
        return with_arguments(plain, "tap", ["--reporter=tap"])
    if program == "ava" and not {"--tap", "-t"}.intersection(arguments):
        return with_arguments(command, "ava", ["--tap"])
    return command


def run_uvu(job: RunnerJob) -> Report | None:
    probe = job.install_probe(files(__package__) / "guest/uvu_probe.cjs", "probe.cjs")
    command = re.sub(r" (?:--bail|-b)(?!\S)", "", job.command)
    job.run(f'export NODE_OPTIONS="--require {probe} ${{NODE_OPTIONS:-}}"\n{command}')
    return job.ledger()


def run_jasmine(job: RunnerJob) -> Report | None:
    """In a fixed order, so that tests that share a name keep their numbers."""
    probe = job.install_probe(files(__package__) / "guest/jasmine_probe.cjs", "probe.cjs")
    command = re.sub(r" --(?:fail-fast|(?:parallel|reporter|random)=\S+)(?!\S)", "", job.command)
    job.run(with_arguments(command, "jasmine", [f"--reporter={probe}", "--random=false"]))
    return job.ledger()


def _json_report(job: RunnerJob) -> Report | None:
    data = job.read("report")
    return with_unfinished(job, None) if data is None else read_jest(data, ROOT)


def with_arguments(command: str, program: str, arguments: Sequence[str]) -> str:
    """Adds arguments to the call of `program` in a shell command, or else to the package script it runs."""
    words = shlex.join(arguments)
    rest = r"""(?:'[^']*'|"[^"]*"|\d?>&\d|[^;&|\n)])*"""
    if call := re.search(rf"(?:^|[\s/;&(]){program}(?:\.[cm]?js)?(?![^\s;&|)]){rest}", command):
        return f"{command[: call.end()].rstrip()} {words} {command[call.end() :]}".rstrip()
    if re.search(r"\bnpm\b", command) and " -- " not in command:
        return f"{command.rstrip()} -- {words}"
    return f"{command.rstrip()} {words}"

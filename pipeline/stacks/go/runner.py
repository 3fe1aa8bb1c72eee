"""`go test`."""

import posixpath
import re
import shlex

from pipeline.proof.job import RunnerJob
from pipeline.proof.reports.report import Report
from pipeline.stacks.go.report import read_go

_FUNCTION = re.compile(r"\.((?:Test|Example|Fuzz)\w*)(?:/|$)")
_DECLARATIONS = (
    "grep -rEo --include=go.mod --include='*_test.go' --exclude-dir=vendor --exclude-dir=.git "
    r"'^(module\s+\S+|func (Test|Example|Fuzz)\w*)' ."
)


def run_go(job: RunnerJob) -> Report | None:
    command = re.sub(r"\bgo test\b", "go test -json -count=1", job.command)
    functions = {found[1] for test in job.tests if (found := _FUNCTION.search(test))}
    if functions and not re.search(r" --?run\b", command):
        command = command.replace("go test -json", f"go test -json -run '^({'|'.join(sorted(functions))})$'")
    if job.files:
        folders = {
            job.from_project(posixpath.dirname(file) or ".")
            if file.endswith(".go")
            else job.from_project(file)
            for file in job.files
        }
        command = re.sub(
            r"(?<= )\./\.\.\.$", lambda _: shlex.join(f"./{one}" for one in sorted(folders)), command
        )
    output = job.capture(command)
    report = read_go(output, _files(job))
    return report if report.cases or b'"Action"' in output or b"[no test files]" in output else None


def _files(job: RunnerJob) -> dict[str, str]:
    """Go's events name packages and functions, never files."""
    declared = [line.partition(":")[::2] for line in job.ask(_DECLARATIONS)]
    modules = {
        posixpath.dirname(path): text.split()[-1].strip('"')
        for path, text in declared
        if text.startswith("module")
    }
    files = {}
    for path, text in declared:
        owners = [folder for folder in modules if path.startswith(f"{folder}/")]
        if text.startswith("func ") and owners:
            module, folder = max(owners, key=len), posixpath.dirname(path)
            package = modules[module] + folder.removeprefix(module)
            files[package] = job.from_root(folder)
            files[f"{package}.{text.removeprefix('func ')}"] = job.from_root(path)
    return files

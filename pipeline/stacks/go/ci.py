"""Go's commands in CI."""

import re
import shlex

from pipeline.environment.ci_habits import CiHabits, sifted
from pipeline.environment.ci_jobs import CiStep
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import words_of
from pipeline.environment.recipe import Linter, Project

_GOFMT = re.compile(r"\bgofmt((?: -[sdle]+)+)((?: (?:\.|[a-z][\w/-]*)(?=[\s)`]|$))+)")


class GoCi(CiHabits):
    tests = r"(gotestsum|ginkgo|richgo test)( .*)?"
    idles = r"go (env|clean -testcache)"
    installs = r"go (mod (download|verify)|(build|get)( -[vtd])* \./\.\.\.)"
    reserved = r"GO(?!OGLE|_)\w*|CGO_\w*"

    def command_of(self, step: CiStep) -> str:
        """gofmt exits with 0 whatever it finds, so every project wraps it in a test of its own."""
        match = _GOFMT.search(step.script)
        if not match or re.search(r"\b(cd|go test|grep -v)\b", step.script):
            return ""
        vets = re.findall(r"(?m)^go vet .*", step.script)
        return "\n".join([f"gofmt{' -s' if 's' in match[1] else ''} -l{match[2]}", *vets])

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        if re.match(r"gofmt( -s)? -l ", command):
            return [Linter(f"! {command} 2>&1 | grep .", command.replace(" -l ", " -w ", 1), "gofmt")]
        return [Linter(command, "", "go")] if command.startswith("go vet ") else []

    def plain_test(self, command: str, project: Project, folder: Folder) -> str | None:
        words = words_of(command)
        arguments = sifted(
            words[2:],
            kept=r"-(tags|short|skip|p)",
            dropped=r"-(v|json|failfast|count|timeout|shuffle|cover\w*)",
            valued=r"-(tags|skip|p|count|timeout|shuffle|cover\w+)",
        )
        return (
            None if words[:2] != ["go", "test"] or arguments is None else shlex.join([*words[:2], *arguments])
        )

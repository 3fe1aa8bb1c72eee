"""One call of one project's test command."""

import json
import posixpath
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable

from pipeline.environment.recipe import Project
from pipeline.environment.workspace import Workspace
from pipeline.proof.reports.ledger import read_ledger
from pipeline.proof.reports.report import Report, ReportTooLarge
from pipeline.sandbox.sandbox import CommandResult

ROOT = "/workspace"
REPORT_BYTES = 64 * 1024 * 1024


@dataclass
class RunnerJob:
    workspace: Workspace
    project: Project
    command: str
    files: Sequence[str] | None
    """A runner may run more than these; the caller drops the rest."""
    timeout: float
    hanging: Sequence[str] = ()
    """Tests that have hung before. A probe that can stops each after `patience` seconds."""
    tests: Sequence[str] = ()
    """If any, only these of the files' tests are wanted, and nobody will read why they fail."""
    folder: str = field(default_factory=lambda: f"/tmp/{secrets.token_hex(6)}")
    result: CommandResult | None = None

    @property
    def patience(self) -> float:
        return min(max(self.workspace.environment.policy.caps.test_seconds / 30, 2), 30)

    def seconds_silent(self) -> float:
        """How long ago the runner last reported anything."""
        answer = self.ask(f"cd {self.folder}; date +%s; stat -c %Y ledger output running 2>/dev/null")
        now, *written = [int(line) for line in answer if re.fullmatch(r"[0-9]{1,12}", line)] or [0]
        return now - max(written, default=now)

    def run(self, command: str) -> CommandResult:
        self.result = self.workspace.run(
            f"mkdir -p {self.folder}\n{command}", project=self.project, timeout=self.timeout
        )
        return self.result

    def capture(self, command: str) -> bytes:
        """Runs a command whose output is its report, and so must not be shortened."""
        self.run(f"(\n{command}\n) 2>&1 | tee {self.folder}/output; exit ${{PIPESTATUS[0]}}")
        return self.read("output") or b""

    def ask(self, command: str) -> list[str]:
        """The lines that a quick command of our own prints, in the project's folder."""
        self.workspace.run(
            f"mkdir -p {self.folder}; ({command}) > {self.folder}/answer", project=self.project
        )
        return (self.read("answer") or b"").decode(errors="replace").splitlines()

    def read(self, path: str) -> bytes | None:
        data = self.workspace.sandbox.read(posixpath.join(self.folder, path), limit=REPORT_BYTES + 1)
        if data is not None and len(data) > REPORT_BYTES:
            raise ReportTooLarge
        return data

    def install_probe(self, probe: Traversable, name: str) -> str:
        """Copies in a file that makes a runner write a ledger (see reports/ledger.py)."""
        plan: dict[str, object] = {
            "root": ROOT,
            "files": self.files,
            "hanging": self.hanging,
            "patience": self.patience,
        }
        plan["tests"] = self.tests
        self.workspace.sandbox.write(f"{self.folder}/plan.json", json.dumps(plan).encode())
        self.workspace.sandbox.write(f"{self.folder}/{name}", probe.read_bytes())
        return f"{self.folder}/{name}"

    def ledger(self) -> Report | None:
        data = self.read("ledger")
        return read_ledger(data) if data else None

    def from_project(self, file: str) -> str:
        return posixpath.relpath(file, self.project.path)

    def from_root(self, file: str) -> str:
        return posixpath.normpath(posixpath.join(self.project.path, file))

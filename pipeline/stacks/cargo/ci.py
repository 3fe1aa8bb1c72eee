"""Rust's commands in CI."""

import re

from pipeline.environment.ci_habits import CiHabits
from pipeline.environment.ci_jobs import CiStep
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Linter


class CargoCi(CiHabits):
    tests = r"cargo (\+\S+ )?(test|nextest run|llvm-cov|hack test)( .*)?"
    installs = r"cargo (fetch|build)( --(verbose|locked|workspace|all))*"
    reserved = r"(CARGO|RUSTUP|RUSTC|RUSTDOC|SCCACHE)\w*|RUST_TEST_\w*"

    def command_of(self, step: CiStep) -> str:
        words = (step.inputs.get(key, "") for key in ("command", "args"))
        return " ".join(["cargo", *words]).strip() if step.action == "actions-rs/cargo" else ""

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        if not re.fullmatch(r"cargo fmt( .*)? --check( .*)?", command):
            return []
        return [Linter(command, command.replace(" --check", "").removesuffix(" --"), "cargo")]

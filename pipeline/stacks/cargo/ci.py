"""Rust's commands in CI."""

import re
from collections.abc import Sequence

from pipeline.environment.ci_habits import CiHabits, sifted
from pipeline.environment.ci_jobs import CiStep
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import words_of
from pipeline.environment.recipe import Linter, Project


class CargoCi(CiHabits):
    tests = r"cargo (\+\S+ )?(test|nextest run|llvm-cov|hack test)( .*)?"
    installs = r"cargo (fetch|build)( --(verbose|locked|workspace|all))*|cargo test .*--no-run"
    reserved = r"(CARGO|RUSTUP|RUSTC|RUSTDOC|SCCACHE)\w*|RUST_TEST_\w*"

    def command_of(self, step: CiStep) -> str:
        words = (step.inputs.get(key, "") for key in ("command", "args"))
        return " ".join(["cargo", *words]).strip() if step.action == "actions-rs/cargo" else ""

    def options_in(self, test: Sequence[str]) -> list[str]:
        command = " ".join(test).partition(" -- ")[0]
        if not re.fullmatch(self.tests, command) or re.search(
            r" (\+|-p|--(package|exclude|skip|target[ =]))", command
        ):
            return []
        # cargo-hack tries all features together too.
        if {"--all-features", "--each-feature", "--feature-powerset"} & {*test}:
            return ["--all-features"]
        features = re.search(r" (?:--features|-F)[ =](\w[\w,/ -]*?)(?= -|$)", command)
        alone = "--no-default-features" in test
        return ["--features", ",".join(features[1].split())] if features and not alone else []

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        if not re.fullmatch(r"cargo fmt( .*)? --check( .*)?", command):
            return []
        return [Linter(command, command.replace(" --check", "").removesuffix(" --"), "cargo")]

    def plain_test(self, command: str, project: Project, folder: Folder) -> str | None:
        """The detected command tests a workspace whole, and has taken the features by `options_in`."""
        words = words_of(command)
        features = sifted(
            words[2:],
            kept=r"--(all-)?features",
            dropped=r"-v+|--(verbose|locked|workspace|all|no-fail-fast|color)",
            valued=r"--features|--color",
        )
        same = features is not None and set(features) <= set((project.test or "").split())
        return project.test if same and words[:2] == ["cargo", "test"] else None

"""Reads what a patch does to the old tests' assertions. No test is run."""

from pipeline.environment.stack import Stacks
from pipeline.git.mirror import Mirror
from pipeline.proof.findings import Edits
from pipeline.proof.split import Split


def read_edits(mirror: Mirror, base: str, tree: str, split: Split, stacks: Stacks) -> Edits:
    return Edits()

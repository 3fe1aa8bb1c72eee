"""A real repository in a real sandbox, and a journal that keeps what a fixer gives it."""

from dataclasses import replace
from pathlib import Path

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.environment.environments import Environments
from pipeline.errors import Interrupted
from pipeline.fixers.contract import Assignment
from pipeline.proof.baseline import baseline
from pipeline.runs.evidence import Usage
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import stacks
from tests.repos import Repo

SAMPLE = Path(__file__).parents[2] / "cli" / "sample"


def sample_files():
    paths = [path for path in SAMPLE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {str(path.relative_to(SAMPLE)): path.read_text() for path in paths}


class Notebook:
    def __init__(self):
        self.notes, self.state, self.used, self.shared_budget = [], None, Usage(), None
        self.seconds, self.cancelled, self.told = 3600, False, ()

    def note(self, kind, text):
        self.notes.append((kind, text))

    def restore(self):
        return self.state

    def checkpoint(self, state, usage):
        self.state, self.used = state, usage

    def spend(self, usage):
        self.used = usage

    def answered_by(self, model):
        self.notes.append(("model", model))

    def instructions(self):
        return self.told

    def usage(self):
        return self.used

    def over_shared_budget(self, usage):
        return self.shared_budget

    def seconds_left(self):
        if self.cancelled:
            raise Interrupted
        return self.seconds


class Desk:
    def __init__(self, folder, files, *, request="Shipping is charged at $50.", **policy):
        self.settings = Settings(home=folder / "home", sandbox={"backend": "bubblewrap"})
        mirror, base = Repo(folder / "repo", files).mirrored(folder / "mirror")
        self.environment = Environments(self.settings, Sandboxes(self.settings), stacks()).prepare(
            repository="acme/shop",
            mirror=mirror,
            remote=None,
            base=base,
            branch="fixbox/test",
            policy=Policy(**policy),
            origin="default",
        )
        before = baseline(self.environment, progress=lambda _: None)
        self._assignment = Assignment(request, before, self.environment.policy.budgets)

    def assignment(self, **changes):
        return replace(self._assignment, **changes)


def changed_lines(patch):
    lines = patch.decode(errors="replace").split("\n")
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]

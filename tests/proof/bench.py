"""A repository with a real environment, on which a test can try patches."""

from textwrap import dedent

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.environment.environments import Environments
from pipeline.proof.prove import prove
from pipeline.proof.suite import run_suite
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import stacks
from tests.repos import Repo, tree_with


def quiet(_):
    pass


def dedented(files):
    return {name: dedent(text) if isinstance(text, str) else text for name, text in files.items()}


class Bench:
    def __init__(self, folder, files, *, home=None, settings=None, **policy):
        self.files = dedented(files)
        self.repo = Repo(folder / "repo", self.files)
        self.mirror, self.base = self.repo.mirrored(folder / "mirror")
        self.policy = Policy(**policy)
        settings = Settings(
            home=home or folder / "home", sandbox={"backend": "bubblewrap"}, **(settings or {})
        )
        self.environments = Environments(settings, Sandboxes(settings), stacks())
        self.environment = self.prepare()

    def prepare(self):
        base = self.mirror.fetch(self.repo.remote, "HEAD")
        return self.environments.prepare(
            repository="acme/shop",
            mirror=self.mirror,
            remote=self.repo.remote,
            base=base,
            branch="fixbox/try",
            policy=self.policy,
            origin="default",
        )

    def edit(self, name, old, new):
        assert old in self.files[name]
        return {name: self.files[name].replace(old, new)}

    def append(self, name, text):
        return {name: f"{self.files[name]}\n{dedent(text)}\n"}

    def tree(self, *changes):
        return tree_with(self.mirror, self.base, dedented({k: v for one in changes for k, v in one.items()}))

    def prove(self, *changes, must_fix=()):
        return prove(self.environment, self.tree(*changes), must_fix=must_fix, progress=quiet)

    def suite(self, *changes, **options):
        with self.environment.open() as workspace:
            workspace.show(self.tree(*changes))
            return run_suite(workspace, **options)


def outcomes(result):
    return {test: case.outcome.value for test, case in result.cases.items()}


def weakened(proof):
    return " ".join(flag.detail for flag in proof.flags if flag.name == "tests_weakened")

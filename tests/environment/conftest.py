import pytest

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.environment.environments import Environments
from pipeline.git.mirror import Mirror
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import read_ci, stacks
from tests.fakes.registries import Registries
from tests.repos import Repo, tree_with


class Site:
    """A Fixbox home and one repository."""

    def __init__(self, folder, gateway):
        self.folder = folder
        self.settings = Settings(home=folder / "home", gateway=gateway, sandbox={"backend": "bubblewrap"})
        self.environments = Environments(self.settings, Sandboxes(self.settings), stacks(), read_ci)
        self.repo = Repo(folder / "repo")
        self.mirror = Mirror(folder / "mirror")
        self.said = []

    def prepare(self, files=None, *, origin="default", setup_from=None, no_setup=False, **policy):
        """Commits `files`, if any, and prepares the head."""
        if files is not None:
            self.repo.commit(files)
        return self.environments.prepare(
            repository="acme/shop",
            mirror=self.mirror,
            remote=self.repo.remote,
            base=self.mirror.fetch(self.repo.remote, "HEAD"),
            branch="fixbox/one",
            policy=Policy(**policy),
            origin=origin,
            setup_from=setup_from,
            no_setup=no_setup,
            progress=self.said.append,
        )


@pytest.fixture
def registries():
    with Registries() as running:
        yield running


@pytest.fixture
def make_site(tmp_path):
    return lambda gateway: Site(tmp_path, gateway)


@pytest.fixture
def site(make_site, registries):
    """Its only registries are on loopback."""
    return make_site(registries.settings())


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detection")
    return Repo(folder / "repo", {}).mirrored(folder / "mirror")


@pytest.fixture(scope="module")
def recipe(empty):
    return lambda files, **policy: detect(
        Folder.of(empty[0], tree_with(*empty, files)), Policy(**policy), stacks()
    )

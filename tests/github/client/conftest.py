import pytest

from pipeline.config.settings import Settings
from pipeline.git.mirror import Mirror
from pipeline.github.client.connection import GitHub
from tests.fakes.github import FakeGitHub


@pytest.fixture
def hub():
    with FakeGitHub() as hub:
        yield hub


@pytest.fixture
def shop(hub):
    return hub.repository("acme/shop", {"cart.py": "total = 1\n"})


@pytest.fixture
def connect(hub, tmp_path):
    return lambda token=None, **more: GitHub(Settings(home=tmp_path, github=hub.settings(**more)), token)


@pytest.fixture
def github(connect):
    return connect()


@pytest.fixture
def client(github, shop):
    return github.repository(shop.full_name, shop.installation.id, shop.id)


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path / "mirror.git")

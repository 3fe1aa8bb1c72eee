import pytest

from tests.dashboard.chromium import Chromium, Keyboard, Mouse
from tests.dashboard.site import Site
from tests.fakes.github import FakeGitHub


@pytest.fixture
def site(tmp_path):
    """With no GitHub App, so the secret link signs in."""
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def app_site(tmp_path):
    with FakeGitHub() as github, Site(tmp_path, github) as site:
        site.shop = github.repository("acme/shop")
        site.vault = github.repository("acme/vault")
        site.vault.roles = {"colleague": "admin"}
        yield site


@pytest.fixture(scope="module")
def chromium():
    with Chromium() as browser:
        yield browser


@pytest.fixture
def new_tab(chromium):
    yield chromium.tab
    assert not chromium.close_tabs()


@pytest.fixture(params=[Mouse, pytest.param(Keyboard, marks=pytest.mark.slow)])
def hand(request):
    """A story that takes this is told twice. Pressing Tab all the way is too slow for CI."""
    return request.param

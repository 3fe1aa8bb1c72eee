"""The same story on github.com's layout, on an Enterprise Server's, and behind a company's proxy."""

import pytest

from pipeline.config.github import GitHubSettings
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.git.mirror import Mirror
from pipeline.github.client.connection import GitHub
from tests.fakes.github import FakeGitHub
from tests.fakes.proxy import PrivateCA, Proxy
from tests.github.client.story import tell_whole_story


@pytest.mark.parametrize("enterprise", [False, True])
def test_the_whole_story(enterprise, mirror, tmp_path):
    with FakeGitHub(enterprise=enterprise) as hub:
        tell_whole_story(hub, GitHub(Settings(home=tmp_path, github=hub.settings())), mirror)


@pytest.fixture
def company(tmp_path, monkeypatch):
    with PrivateCA(tmp_path) as ca, Proxy() as proxy, FakeGitHub(enterprise=True, front=ca.front) as hub:
        for name, value in proxy.env().items():
            monkeypatch.setenv(name, value)
        yield hub, proxy, ca.bundle


def test_everything_goes_through_the_proxy_and_trusts_the_private_ca(company, tmp_path):
    hub, proxy, bundle = company
    github = GitHub(Settings(home=tmp_path, github=hub.settings(), ca_bundle=bundle))
    tell_whole_story(hub, github, Mirror(tmp_path / "mirror.git", ca_bundle=bundle), verify=str(bundle))
    assert len(proxy.tunnels) == hub.connections > 0


def test_no_proxy_and_ssl_cert_file_are_honoured(company, tmp_path, monkeypatch):
    hub, proxy, bundle = company
    for name, value in (proxy.env(no_proxy="127.0.0.1") | {"SSL_CERT_FILE": str(bundle)}).items():
        monkeypatch.setenv(name, value)
    assert GitHub(Settings(home=tmp_path, github=hub.settings())).slug == hub.app.slug
    assert proxy.tunnels == []


def test_an_unknown_ca_is_refused_with_the_remedy(company, tmp_path):
    hub, _, _ = company
    with pytest.raises(UsageError, match="not trusted; set ca_bundle"):
        GitHub(Settings(home=tmp_path, github=hub.settings())).installations()
    assert hub.traffic == []


@pytest.mark.parametrize(
    ("api_url", "git_url"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://git.example.com/api/v3", "https://git.example.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
    ],
)
def test_one_address_implies_the_other(api_url, git_url):
    assert GitHubSettings(api_url=api_url + "/").git_url == git_url
    assert GitHubSettings(git_url=git_url + "/").api_url == api_url


@pytest.mark.parametrize(
    "url", ["github.com", "ftp://example.com", "https://me:secret@example.com", "https://x:y"]
)
def test_a_bad_address_is_refused(url):
    with pytest.raises(ValueError):
        GitHubSettings(api_url=url)

"""The host's own package clients, proxy and certificates."""

import os
from base64 import b64encode

import pytest

from pipeline.errors import UsageError
from pipeline.wiring import stacks
from tests.fakes.proxy import PrivateCA, Proxy
from tests.fakes.registries import PASSWORD, TOKEN, USERNAME


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user whose clients are configured only by what the test writes."""
    for name in os.environ:
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "CARGO_", "GO", "XDG_", "NETRC")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(path, text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    return write


@pytest.fixture
def company(tmp_path, registries, monkeypatch):
    with PrivateCA(tmp_path) as ca, Proxy() as proxy:
        registries.url = ca.front(registries.port)
        for name, value in proxy.env().items():
            monkeypatch.setenv(name, value)
        yield ca, proxy


def test_pips_index_and_its_login_are_used(registries, start, home):
    registries.add_wheel("thing")
    index = f"{registries.url}/pypi/simple"
    home(".config/pip/pip.conf", f"[global]\nindex-url = {index}\nextra-index-url = file:///wheels\n")
    home(".netrc", f'machine 127.0.0.1 login {USERNAME} password "{PASSWORD}"\n')
    assert "thing-1.0.0" in start(upstreams={}).get("/pypi/default/simple/thing/").text


def test_a_variable_beats_pips_file_and_settings_beat_both(registries, elsewhere, start, home, monkeypatch):
    registries.add_wheel("thing", "1"), elsewhere.add_wheel("thing", "2")
    home(".config/pip/pip.conf", f"[global]\nindex-url = {elsewhere.url}/unused\nextra-index-url =\n")
    monkeypatch.setenv("PIP_INDEX_URL", f"{elsewhere.url}/pypi/simple")
    assert "thing-2" in start(upstreams={}).get("/pypi/default/simple/thing/").text
    assert "thing-1" in start().get("/pypi/default/simple/thing/").text


@pytest.mark.parametrize("login", ["_authToken=${MIRROR_TOKEN}", f"_auth={b64encode(b'a:b').decode()}"])
def test_npms_registries_scopes_and_logins_are_used(registries, elsewhere, start, home, monkeypatch, login):
    elsewhere.add_npm("@acme/thing"), registries.add_npm("public")
    monkeypatch.setenv("MIRROR_TOKEN", "scoped-token")
    lines = [f"registry={registries.url}/npm/", f"{registries.url[5:]}/:_authToken={TOKEN}"]
    lines += [f"@acme:registry = {elsewhere.url}/npm", f"{elsewhere.url[5:]}/npm/:{login}"]
    home(".npmrc", "\r\n".join(lines))
    setup = start(upstreams={})
    assert [setup.get(f"/npm/default/{name}").status_code for name in ("@acme%2fthing", "public")] == [
        200,
        200,
    ]
    sent = "Bearer scoped-token" if "Token" in login else "Basic YTpi"
    assert [seen.headers["authorization"] for seen in elsewhere.requests] == [sent]


def test_cargos_mirror_and_its_token_are_used(registries, start, home):
    crate = registries.add_crate("thing")
    index = f"sparse+{registries.url}/crates/index/"
    home(
        ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "corp"\n[registries.corp]\nindex = "{index}"',
    )
    home(".cargo/credentials.toml", f'[registries.corp]\ntoken = "{TOKEN}"')
    assert start(upstreams={}).get("/crates/default/files/thing/1.0.0").content == crate.data


def test_goproxy_is_used_but_never_direct(elsewhere, start, home, monkeypatch):
    elsewhere.add_go_module("example.test/thing")
    monkeypatch.setenv("GOPROXY", f"{elsewhere.url}/go,direct")
    setup = start(upstreams={})
    assert setup.get("/go/default/example.test/thing/@v/list").text == "v1.0.0\n"
    assert setup.get("/go/default/example.test/other/@v/list").status_code == 404


def test_with_no_client_to_ask_the_setting_is_named(start, home, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "set gateway.go" in start(upstreams={}).get("/go/default/example.test/thing/@v/list").text


@pytest.mark.full
@pytest.mark.parametrize("ecosystem", ["pypi", "npm", "crates", "go"])
def test_each_client_tells_its_default(ecosystem):
    (client,) = (one for one in stacks().ecosystems() if one.name == ecosystem)
    assert client.default_urls()[0].startswith("https://")


def test_downloads_go_through_the_proxy_and_trust_the_private_ca(registries, start, company):
    ca, proxy = company
    wheel = registries.add_wheel("thing")
    assert start(ca_bundle=ca.bundle).get(f"/pypi/default/files/thing/{wheel.filename}").content == wheel.data
    assert proxy.carried(registries.url)


def test_no_proxy_and_ssl_cert_file_are_honoured(registries, start, company, monkeypatch):
    ca, proxy = company
    for name, value in (proxy.env(no_proxy="127.0.0.1") | {"SSL_CERT_FILE": str(ca.bundle)}).items():
        monkeypatch.setenv(name, value)
    registries.add_npm("thing")
    assert start().get("/npm/default/thing").status_code == 200 and not proxy.tunnels


def test_an_untrusted_certificate_names_the_setting(registries, start, company):
    assert "not trusted; set ca_bundle" in start().get("/npm/default/thing").text
    assert not registries.requests


def test_a_redirect_cannot_drop_to_plain_http(registries, start, company):
    registries.redirects["/npm/thing"] = f"http://127.0.0.1:{registries.port}/npm/other"
    setup = start(ca_bundle=company[0].bundle)
    assert setup.get("/npm/default/thing").status_code == 403 and len(registries.requests) == 1


def test_a_bundle_without_certificates_is_a_usage_error(start, tmp_path):
    (tmp_path / "empty.pem").write_text("nothing")
    with pytest.raises(UsageError, match="ca_bundle"):
        start(ca_bundle=tmp_path / "empty.pem")

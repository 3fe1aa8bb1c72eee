"""Upstreams that keep their files, or their whole index, in object storage."""

import pytest

from pipeline.environment.gateway import upstreams
from tests.fakes.proxy import PrivateCA

ZIP = "/go/default/example.test/thing/@v/v1.0.0.zip"


@pytest.fixture
def ca(tmp_path):
    with PrivateCA(tmp_path) as ca:
        yield ca


@pytest.fixture
def module(registries, elsewhere, ca):
    """The proxy redirects to a copy, over HTTPS, on a server that is on no list."""
    module = registries.add_go_module("example.test/thing")
    elsewhere.files["/copy"] = module.data
    registries.redirects[module.path] = f"{ca.front(elsewhere.port)}/copy"
    return module


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr(upstreams, "_is_public", lambda host: host == "127.0.0.1")


@pytest.fixture
def fetch(start, ca):
    def fetch(go_sum):
        setup = start(ca_bundle=ca.bundle)
        setup.checkout({"go.sum": go_sum})
        return setup.get(ZIP)

    return fetch


def test_a_file_of_known_hash_comes_from_public_storage(elsewhere, module, fetch, loopback_is_public):
    assert "allowed_hosts" in fetch("").text and not elsewhere.requests

    elsewhere.files["/copy"] = elsewhere.add_go_module("example.test/thing", files={"a.go": "other"}).data
    assert " hash is " in fetch(module.lock).text

    elsewhere.files["/copy"] = module.data
    assert fetch(module.lock).content == module.data
    assert {seen.headers.get("authorization") for seen in elsewhere.requests} == {None}


def test_storage_must_speak_https_and_may_send_us_no_further(
    registries, elsewhere, ca, module, fetch, loopback_is_public
):
    elsewhere.redirects["/copy"] = f"{ca.front(elsewhere.port)}/further"
    assert "allowed_hosts" in fetch(module.lock).text
    registries.redirects[module.path] = f"{elsewhere.url}/plain"
    assert "allowed_hosts" in fetch(module.lock).text
    assert [seen.path for seen in elsewhere.requests] == ["/copy"]


def test_a_redirect_to_a_private_address_is_not_followed(elsewhere, module, fetch):
    assert "allowed_hosts" in fetch(module.lock).text
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("addresses", "public"),
    [(["1.2.3.4"], True), (["1.2.3.4", "10.0.0.1"], False), (["::ffff:127.0.0.1"], False), ([], False)],
)
def test_a_host_is_public_only_if_all_its_addresses_are(monkeypatch, addresses, public):
    def look_up(host, port):
        if not addresses:
            raise OSError("Name or service not known")
        return [(0, 0, 0, "", (address, 0)) for address in addresses]

    monkeypatch.setattr(upstreams, "getaddrinfo", look_up)
    assert upstreams._is_public("storage.example.test") is public


@pytest.mark.parametrize(
    ("root", "extra", "moves_on"),
    [(200, {}, True), (403, {}, False), (404, {}, False), (200, {"token": "made-up"}, False)],
    ids=["open bucket", "closed to us", "no list of names", "has a login"],
)
def test_a_403_means_no_such_package_only_from_an_open_index(
    registries, elsewhere, start, root, extra, moves_on
):
    registries.add_wheel("thing")
    elsewhere.statuses |= {"/pypi/simple/thing/": 403, "/pypi/simple/": root}
    setup = start(pypi=[{"url": f"{elsewhere.url}/pypi/simple/"} | extra, *registries.settings()["pypi"]])
    response = setup.get("/pypi/default/simple/thing/")
    assert (response.status_code, bool(registries.requests)) == ((200, True) if moves_on else (403, False))

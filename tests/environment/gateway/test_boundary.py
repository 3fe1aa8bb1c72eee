"""What the gateway will not serve, and where it will not go."""

import json
import re
import socket

import pytest
from pydantic import ValidationError

from pipeline.config.gateway import GatewaySettings
from pipeline.environment.gateway.upstreams import Upstreams
from pipeline.stacks.node.ecosystem import NodeEcosystem
from tests.fakes.registries import PASSWORD


@pytest.fixture(params=["pypi", "npm", "crates", "go"])
def package(request, registries):
    """A published file, its address at the gateway, and the lock file that pins it if its index cannot."""
    if request.param == "pypi":
        wheel = registries.add_wheel("thing")
        return wheel, f"/pypi/default/files/thing/{wheel.filename}", {}
    if request.param == "npm":
        return registries.add_npm("@acme/thing"), "/npm/default/@acme/thing/-/thing-1.0.0.tgz", {}
    if request.param == "crates":
        return registries.add_crate("thing"), "/crates/default/files/thing/1.0.0", {}
    module = registries.add_go_module("example.test/thing")
    return module, "/go/default/example.test/thing/@v/v1.0.0.zip", {"go.sum": module.lock}


def test_a_file_is_downloaded_once_for_every_setup(registries, start, package):
    published, path, locks = package
    for setup in start(), start():
        setup.checkout(locks)
        assert setup.get(path).content == published.data
    assert registries.downloads(published) == 1
    assert not any("cookie" in seen.headers for seen in registries.requests)


def test_an_altered_file_is_neither_served_nor_cached(registries, start, package, tmp_path):
    published, path, locks = package
    registries.files[published.path] = registries.add_go_module("example.test/altered").data
    setup = start()
    setup.checkout(locks)
    response = setup.get(path)
    assert (response.status_code, response.text.strip()) == (403, setup.problem)
    assert re.search("thing.* hash is ", setup.problem)
    assert not list(tmp_path.glob("state/gateway/cache/*"))


def test_a_file_that_was_compressed_on_the_way_is_served_as_published(registries, start, package):
    published, path, locks = package
    registries.compressed.add(published.path)
    setup = start()
    setup.checkout(locks)
    assert setup.get(path).content == published.data


def test_a_redirect_off_the_list_is_not_followed(registries, elsewhere, start, package):
    published, path, _ = package
    elsewhere.files["/copy"] = published.data
    registries.redirects[published.path] = f"{elsewhere.url}/copy"
    setup = start()
    assert setup.get(path).status_code == 403
    assert "thing" in setup.problem and elsewhere.url in setup.problem and "allowed_hosts" in setup.problem
    assert not elsewhere.requests


def test_a_redirect_to_an_allowed_host_carries_no_credential(registries, elsewhere, start, package):
    published, path, _ = package
    elsewhere.files["/copy"] = published.data
    registries.redirects[published.path] = f"{elsewhere.url}/copy"
    assert start(allowed_hosts=[elsewhere.url]).get(path).content == published.data
    assert [seen.headers.get("authorization") for seen in elsewhere.requests] == [None]


def test_an_endless_redirect_ends(registries, start, package):
    published, path, _ = package
    registries.redirects[published.path] = published.url
    assert "redirects without end" in start().get(path).text


def test_an_index_cannot_link_off_the_list(registries, elsewhere, start):
    wheel = registries.add_wheel("thing")
    registries.add_npm("widget")
    registries.python_files["thing"][0]["url"] = elsewhere.add_wheel("thing").url
    registries.npm_documents["widget"]["versions"]["1.0.0"]["dist"]["tarball"] = elsewhere.add_npm(
        "widget"
    ).url
    setup = start()
    assert setup.get(f"/pypi/default/files/thing/{wheel.filename}").status_code == 403
    assert setup.get("/npm/default/widget/-/widget-1.0.0.tgz").status_code == 403
    assert ["thing" in setup.session.problems[0], "widget" in setup.session.problems[1]] == [True, True]
    assert not elsewhere.requests


def locked_url(setup, url, integrity):
    entry = {"version": "1.0.0", "resolved": url, "integrity": integrity}
    setup.checkout({"package-lock.json": json.dumps({"packages": {"node_modules/thing": entry}})})
    return json.loads((setup.project / "package-lock.json").read_text())["packages"]["node_modules/thing"][
        "resolved"
    ]


def test_a_lock_file_reaches_another_host_only_once_it_is_allowed(elsewhere, start):
    tarball = elsewhere.add_npm("thing")
    refused = start()
    assert refused.get(locked_url(refused, tarball.url, tarball.integrity)).status_code == 403
    assert "thing" in refused.problem and elsewhere.url in refused.problem and not elsewhere.requests
    allowed = start(allowed_hosts=[elsewhere.url])
    assert allowed.get(locked_url(allowed, tarball.url, tarball.integrity)).content == tarball.data


def test_a_lock_file_cannot_spend_the_credentials_on_another_page_of_the_upstream(registries, start):
    registries.files["/npm/-/whoami"] = b"private"
    setup = start()
    assert setup.get(locked_url(setup, f"{registries.url}/npm/-/whoami", "")).status_code == 404
    assert [seen.path for seen in registries.requests] == ["/npm/thing"]


def test_a_yarn_lock_is_served_by_name_whichever_registry_wrote_it(registries, elsewhere, start):
    tarball = registries.add_npm("thing")
    setup = start()
    entry = f'  version "1.0.0"\n  resolved "{elsewhere.url}/thing/-/thing-1.0.0.tgz#{"0" * 40}"\n'
    setup.checkout({"yarn.lock": f"thing@^1:\n{entry}  integrity {tarball.integrity}\n"})
    url = re.search(r'resolved "(.+)"', (setup.project / "yarn.lock").read_text())[1]
    assert setup.get(url).content == tarball.data and not elsewhere.requests


def test_only_reads_of_packages_are_passed_on(registries, elsewhere, start):
    registries.add_npm("thing")
    setup = start()

    def status(line, headers=""):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(setup.session.socket))
            connection.sendall(f"{line} HTTP/1.1\r\nHost: gateway\r\n{headers}\r\n".encode())
            return int(connection.makefile("rb").readline().split()[1])

    for method in "PUT", "POST", "DELETE", "PATCH":
        assert status(f"{method} /npm/default/thing") == 405
    assert status(f"CONNECT 127.0.0.1:{elsewhere.port}") == 405
    assert status("GET /npm/default/thing", "Content-Length: 5\r\n") == 400
    for target in (
        f"{elsewhere.url}/npm/default/thing",
        "/npm/default/-/whoami",
        "/npm/default/..%2f..%2fadmin",
        "/npm/default/thing%3fwrite=true",
        "/npm/unknown/thing",
        "/pypi/default/simple/",
        "/pypi/default/simple/../",
        "/crates/default/../../admin",
        "/go/default/a/../../admin/@v/list",
        "/go/default/sumdb/name/supported",
        "/locked/0000/file",
    ):
        assert status(f"GET {target}") == 404, target
    assert registries.requests == elsewhere.requests == []


def test_no_header_or_query_of_the_sandbox_reaches_an_upstream(registries, start):
    registries.add_npm("thing")
    headers = dict.fromkeys(["Authorization", "Accept", "User-Agent", "X-Note"], "planted")
    assert start().get("/npm/default/thing?planted", headers=headers).status_code == 200
    assert "planted" not in repr(registries.requests)


def test_a_private_name_is_never_asked_of_the_general_upstream(registries, elsewhere, start):
    elsewhere.add_wheel("acme-tools"), elsewhere.add_wheel("public")
    private = registries.settings()["pypi"][0] | {"packages": "Acme_*"}
    setup = start(pypi=[f"{elsewhere.url}/pypi/simple", private])
    assert setup.get("/pypi/default/simple/acme.tools/").status_code == 404
    assert setup.get("/pypi/default/simple/public/").status_code == 200
    assert [seen.path for seen in elsewhere.requests] == ["/pypi/simple/public/"]


def test_the_next_upstream_is_asked_after_a_miss_but_not_during_an_outage(registries, elsewhere, start):
    wheel = elsewhere.add_wheel("thing")
    setup = start(pypi=[*registries.settings()["pypi"], f"{elsewhere.url}/pypi/simple"])
    registries.statuses["/pypi/simple/thing/"] = 503
    assert setup.get("/pypi/default/simple/thing/").status_code == 502
    assert setup.session.outage and not elsewhere.requests and not setup.session.problems
    registries.statuses.clear()
    assert setup.get(f"/pypi/default/files/thing/{wheel.filename}").content == wheel.data


def test_a_rejected_password_names_the_setting_and_not_the_password(registries, start):
    setup = start(pypi=f"http://user:wrong-password@127.0.0.1:{registries.port}/pypi/simple")
    response = setup.get("/pypi/default/simple/thing/")
    assert (
        "401; check the credentials in gateway.pypi" in response.text
        and "wrong-password" not in response.text
    )
    assert "www-authenticate" not in response.headers and not setup.session.outage


def test_a_sign_in_page_in_place_of_an_index_is_explained(registries, start):
    registries.files["/npm/thing"] = b"<html>Sign in</html>"
    assert "not a package index" in start().get("/npm/default/thing").text


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://files.example.test/a", True),
        ("https://FILES.example.test:443/a", True),
        ("https://a.b.cdn.test/", True),
        ("http://files.example.test/a", False),
        ("https://files.example.test:8443/a", False),
        ("https://files.example.test.other.test/", False),
        ("https://files.example.test@other.test/", False),
        ("https://other.test/files.example.test", False),
        ("https://xcdn.test/", False),
        ("file:///files.example.test", False),
        ("https://[", False),
    ],
)
def test_an_allowed_host_is_a_scheme_a_name_and_a_port(url, allowed):
    upstreams = Upstreams(
        NodeEcosystem(), GatewaySettings(allowed_hosts=["files.example.test", "*.cdn.test"])
    )
    assert upstreams.is_allowed_host(url) == allowed


@pytest.mark.parametrize(
    "table",
    [{"allowed_hosts": "*"}, {"allowed_hosts": "a.test/path"}, {"pypi": "a.test"}, {"go": "file:///go"}],
)
def test_a_bad_address_is_refused_in_settings(table):
    with pytest.raises(ValidationError):
        GatewaySettings(**table)


def test_a_password_in_a_url_becomes_a_secret():
    settings = GatewaySettings(pypi="https://user:made-up%20p%40ssword%2F1@mirror.test/simple")
    assert settings.pypi[0].password.get_secret_value() == PASSWORD and "made-up" not in repr(settings)


@pytest.mark.full
def test_an_old_locks_plain_address_of_the_public_registry_is_served_by_the_mirror(registries, start):
    tarball, setup = registries.add_npm("thing"), start()
    public = NodeEcosystem().default_urls()[0].replace("https://", "http://").rstrip("/")
    url = locked_url(setup, f"{public}/thing/-/thing-1.0.0.tgz", tarball.integrity)
    assert setup.get(url).content == tarball.data

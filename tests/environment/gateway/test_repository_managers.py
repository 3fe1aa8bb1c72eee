"""What Artifactory and Nexus do that the public registries do not."""

import pytest

from tests.fakes.proxy import PrivateCA

JAR = "org/example/thing/1.0/thing-1.0.jar"


@pytest.mark.parametrize(
    ("refusal", "moves_on"),
    [
        (
            (409, None, b'{"errors": [{"message": "conflict in the snapshot release handling policy."}]}'),
            True,
        ),
        ((400, "Repository version policy: SNAPSHOT does not allow version: 1.0", b""), True),
        ((409, None, b"Something else."), False),
    ],
    ids=["Artifactory", "Nexus", "another conflict"],
)
def test_a_repository_of_snapshots_lacks_a_release(registries, elsewhere, start, refusal, moves_on):
    registries.add_maven(JAR, b"a jar")
    elsewhere.refusals = dict.fromkeys([f"/maven/{JAR}", f"/maven/{JAR}.sha1"], refusal)
    setup = start(maven=[f"{elsewhere.url}/maven/", *registries.settings()["maven"]])
    assert (setup.get(f"/maven/default/{JAR}").content == b"a jar") is moves_on


@pytest.mark.parametrize(
    "refusal",
    [
        (403, "-->>> REQUESTED ITEM IS QUARANTINED -->>>", b""),
        (403, None, b"It was not downloaded due to the download blocking policy configured in Xray."),
        (403, None, b"The download was blocked by JFrog Packages Curation service."),
    ],
    ids=["Nexus Firewall", "Xray", "Curation"],
)
def test_a_blocked_package_is_not_blamed_on_the_login_or_sought_elsewhere(
    registries, elsewhere, start, refusal
):
    registries.add_wheel("thing")
    elsewhere.statuses["/pypi/simple/"] = 200
    elsewhere.refusals["/pypi/simple/thing/"] = refusal
    setup = start(pypi=[f"{elsewhere.url}/pypi/simple/", *registries.settings()["pypi"]])
    assert "blocks it by policy" in setup.get("/pypi/default/simple/thing/").text
    assert not registries.requests


def test_an_index_that_has_a_page_only_in_html_is_asked_again(registries, start):
    wheel = registries.add_wheel("thing")
    registries.html_only = {"/pypi/simple/thing/", "/pypi/simple/absent/"}
    setup = start()
    assert wheel.filename in setup.get("/pypi/default/simple/thing/").text
    assert setup.get("/pypi/default/simple/absent/").status_code == 404


def test_a_crates_token_with_no_scheme_gets_a_hint(registries, start):
    setup = start(crates={"url": f"{registries.url}/crates/index/", "token": "made-up"})
    assert "may need `Bearer ` before it" in setup.get("/crates/default/th/in/thing").text


def test_a_registrys_plain_link_to_itself_is_followed_over_tls(registries, start, tmp_path):
    with PrivateCA(tmp_path) as ca:
        secure = ca.front(registries.port)
        registries.url = secure.replace("https://", "http://")
        package = registries.add_npm("thing")
        registries.url = secure
        assert start(ca_bundle=ca.bundle).get("/npm/default/thing/-/thing-1.0.0.tgz").content == package.data

"""The Maven protocol, against a repository on loopback."""

import zipfile

import pytest

from pipeline.config.settings import Settings
from pipeline.environment.gateway.server import Gateway
from pipeline.stacks.jvm.ecosystem import MavenEcosystem
from pipeline.wiring import stacks
from tests.fakes.registries import Registries

JAR = "com/acme/cart/1.0/cart-1.0.jar"


@pytest.fixture
def session(tmp_path, registries):
    with Gateway(
        Settings(home=tmp_path, gateway=registries.settings()), stacks().ecosystems()
    ).open() as session:
        yield session


def get(session, path):
    reply = session.answer(f"/maven/default/{path}", "127.0.0.1", "*/*")
    if isinstance(reply.body, bytes):
        return reply.status, reply.body
    with reply.body as file:
        file.seek(0)
        return reply.status, file.read()


def test_files_checksums_and_listings_are_served(session, registries):
    snapshot = "com/acme/cart/2-SNAPSHOT/cart-2-20240101.120000-1-tests.jar"
    for path in JAR, snapshot, "com/acme/cart/maven-metadata.xml":
        registries.add_maven(path, path.encode())
        assert get(session, path) == (200, path.encode())
        assert get(session, f"{path}.sha1") == (200, registries.files[f"/maven/{path}.sha1"])
    assert get(session, "com/acme/cart/9/cart-9.pom")[0] == 404
    assert (session.problems, session.failures) == ([], [])


def test_a_file_that_differs_from_its_checksum_stops_setup(session, registries):
    registries.files[registries.add_maven(JAR, b"real").path] = b"altered"
    assert get(session, JAR)[0] == 403
    assert "refused com.acme:cart:1.0: its sha1 hash is" in session.problems[0]


def test_nothing_but_a_package_s_files_is_asked_for(session, registries):
    for path in (
        "com/../../admin/1/admin-1.jar",
        "service/rest/v1/security/users",
        "com/acme/",
        f"{JAR}%3Fx=1",
    ):
        assert get(session, path)[0] == 404
    assert not registries.requests


def test_the_host_s_mirror_and_login_are_used(tmp_path, monkeypatch):
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors>
        <mirror><id>b</id><mirrorOf>*,!central</mirrorOf><url>https://other.example/</url></mirror>
        <mirror><id>a</id><mirrorOf>central</mirrorOf><url>https://mirror.example/m2</url></mirror></mirrors>
        <servers><server><id>a</id><username>ci</username><password>${env.WORD}</password></server></servers>
        </settings>"""
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WORD", "made-up")
    (upstream,) = MavenEcosystem().configured(list)
    assert (upstream.url, upstream.password.get_secret_value()) == ("https://mirror.example/m2/", "made-up")


def test_the_default_repository_is_read_from_a_layer(tmp_path):
    home = tmp_path / "maven-3/data"
    for folder in "bin", "lib":
        (home / folder).mkdir(parents=True)
    (home / "bin/mvn").touch()
    with zipfile.ZipFile(home / "lib/maven-model-builder-3.jar", "w") as jar:
        jar.writestr("org/apache/maven/model/pom-4.0.0.xml", "<url>https://central.example/m2</url>")
    assert MavenEcosystem().default_urls_in(tmp_path) == ["https://central.example/m2"]


def test_the_repositories_that_a_build_adds_are_named_before_setup(session):
    files = {
        "core/pom.xml": """<project><repositories>
            <repository><id>a</id><url>https://vendor.example/m2</url></repository>
            <repository><id>b</id><url>https://repo1.example/maven2/</url></repository></repositories>
            <distributionManagement><repository><url>https://out.example/</url></repository>
            </distributionManagement></project>""",
        "build.gradle": """repositories { mavenCentral()
            // maven { url 'https://old.example/' }
            maven { url 'https://groovy.example/m2' } }
            publishing { repositories { maven { url 'https://out.example/' } } }
            pom { url = 'https://home.example/' }""",
        "settings.gradle.kts": 'repositories { maven("https://a.example"); '
        'maven { url = uri("https://b.example") } }',
    }
    session.expect({path: text.encode() for path, text in files.items()})
    assert session.off_the_list == {
        "vendor.example": "core/pom.xml",
        "groovy.example": "build.gradle",
        "a.example": "settings.gradle.kts",
        "b.example": "settings.gradle.kts",
    }
    assert [session.rewrite(path, text.encode(), 1) for path, text in files.items()] == [None] * 3


def test_an_allowed_one_is_asked_last_and_never_for_a_name_that_an_upstream_claims(tmp_path, registries):
    own = "com/ours/pay/1/pay-1.jar"
    with Registries(authenticated=False) as vendor:
        vendor.add_maven(JAR, b"the vendor's"), vendor.add_maven(own, b"an impostor")
        (usual,) = registries.settings()["maven"]
        gateway = {"maven": [usual | {"packages": ["com.ours:*"]}, usual], "allowed_hosts": [vendor.url]}
        with Gateway(Settings(home=tmp_path, gateway=gateway), stacks().ecosystems()).open() as session:
            session.expect(
                {"build.gradle": f"repositories {{ maven {{ url '{vendor.url}/maven' }} }}".encode()}
            )
            assert (get(session, own)[0], vendor.requests, session.off_the_list) == (404, [], {})
            assert get(session, JAR) == (200, b"the vendor's")

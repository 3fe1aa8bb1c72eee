"""The image, and the manual's steps for Compose word for word, under Podman."""

import json
import os
import shutil
import tempfile
from contextlib import suppress

import httpx
import pytest

from tests.deploy.started import images
from tests.deploy.started.engine import HOST, Engine, own_network, run
from tests.deploy.started.manual import checkout, steps
from tests.fakes.github import FakeGitHub
from tests.fakes.registries import Registries
from tests.repos import git
from tests.world import SHOP, World, wait_for

pytestmark = pytest.mark.timeout(3600)
# The fleet's network has no way out, so its `build` only names the image that Podman has built already.
DOCKER = """
docker() {
    shift
    if [ $1 = build ]; then podman tag $BUILT docker.io/library/$(. ./.env; echo $FIXBOX_IMAGE)
    else docker-compose "$@"; fi
}
"""


@pytest.fixture(scope="module")
def engine():
    """DEPLOY_TEST_FOLDER keeps the images from one run to the next."""
    kept = os.environ.get("DEPLOY_TEST_FOLDER")
    engine = Engine(kept or tempfile.mkdtemp(prefix="fixbox-podman-"))
    try:
        yield engine
    finally:
        if not kept:
            engine.remove()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return checkout(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def image(engine, source):
    """DEPLOY_TEST_IMAGE names one in that folder, in place of a new build."""
    return os.environ.get("DEPLOY_TEST_IMAGE") or images.fixbox(engine, source)


@pytest.fixture
def fleet(engine, source, image, tmp_path):
    servers = {f"{name.upper()}_IMAGE": images.server(engine, name) for name in ("postgres", "redis")}
    with own_network(), engine.api() as socket:
        client = engine.env | {"DOCKER_HOST": socket, "BUILT": image}
        try:
            with engine.health_checks(), Fleet(tmp_path, source, client, servers) as fleet:
                yield fleet
        finally:
            engine.clear()


class Fleet(World):
    patience = 600

    def __init__(self, folder, source, client, servers):
        super().__init__(folder, hub=FakeGitHub(front=f"http://{HOST}:{{}}".format))
        self.url, self.client = "http://127.0.0.1:8000", client
        self.hub.deliveries.url = f"{self.url}/webhooks/github"
        self.registries = self._stack.enter_context(Registries())
        self.registries.url = f"http://{HOST}:{self.registries.port}"
        self.deploy = shutil.copytree(source, self.folder / "source") / "deploy"

        secrets = self.hub.env() | self.model.env() | self.registries.env("pypi")
        secrets["FIXBOX_MODEL__URL"] = self.model.url.replace("127.0.0.1", HOST)
        shutil.copy(secrets.pop("FIXBOX_GITHUB__PRIVATE_KEY_FILE"), self.deploy / "github-app.pem")
        for name, values in {"fixbox.env": secrets, ".env": servers | {"UNMASK": "unmask=ALL"}}.items():
            (self.deploy / name).write_text("".join(f"{key}={value}\n" for key, value in values.items()))
        settings = f'public_url = "{self.url}"\n[sandbox]\nbackend = "bubblewrap"\n'
        (self.deploy / "config.toml").write_text(settings)

    def shell(self, script):
        return run("bash", "-c", DOCKER + script, env=self.client, cwd=self.deploy)

    def fixbox(self, service, command):
        return json.loads(self.shell(f"docker compose exec -T {service} fixbox {command} --json"))

    @property
    def log(self):
        return self.shell("docker compose logs --no-color serve worker")

    def is_serving(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readyz", trust_env=False, timeout=60).status_code == 200

    def wait(self, condition):
        wait_for(condition, lambda: self.log[-8000:], self.patience)

    def pull_request(self, files=None):
        self.wait(self.is_serving)
        repository = self.labelled_issue(repository=self.repository(files), settle=False).repository
        self.wait(lambda: repository.pulls and repository.pulls[0].check("fixbox/review"))

    def history(self):
        self.wait(self.is_serving)
        return {each["id"]: (each["state"], each["verdict"]) for each in self.fixbox("serve", "runs")}


def test_the_images_toolchains_build_todays_projects_and_name_their_registries(engine, image):
    script = """
        export HOME=/tmp CARGO_PROFILE_DEV_DEBUG=line-tables-only GOTOOLCHAIN=local
        cargo new --quiet --vcs=none --edition=2024 /tmp/shop
        cd /tmp/shop
        cargo run --quiet --offline
        printf 'module shop\\ngo 1.22.0\\n' > go.mod && go list -m
        fixbox doctor --json || true
    """
    said = engine.podman("run", "--rm", "--network=none", "--entrypoint=sh", image, "-ec", script)
    crate, module, report = said.split("\n", 2)
    assert (crate, module) == ("Hello, world!", "shop")
    checks = json.loads(report)["checks"]
    known = {each["name"] for each in checks if (each["part"], each["status"]) == ("gateway", "ok")}
    assert known == {"pypi", "npm", "crates", "go"}


def test_a_fleet_turns_issues_into_pull_requests_through_an_upgrade_and_a_roll_back(engine, fleet):
    def containers(field):
        return sorted(each[field] for each in json.loads(engine.podman("ps", "--all", "--format=json")))

    upgrade, roll_back = steps("Upgrade and roll back the containers")
    wheel = fleet.registries.add_wheel("prices")
    fleet.shell(steps("Compose")[0])
    fleet.pull_request({"requirements.txt": "prices\n", "shop.py": "import prices\n" + SHOP["shop.py"]})
    before, installed = fleet.history(), containers("Image")
    assert list(before.values()) == [("in_review", "proven")]
    assert fleet.registries.downloads(wheel) == 1
    assert fleet.fixbox("worker", "doctor")["ok"]
    (serve,) = engine.podman("ps", "--quiet", "--filter=name=serve").split()
    engine.podman("healthcheck", "run", serve)
    assert "Traceback" not in fleet.log

    git(fleet.deploy, "commit", "--quiet", "--allow-empty", "--message=A later commit")
    fleet.shell(upgrade)
    assert containers("Image") != installed
    fleet.pull_request()
    assert before.items() < fleet.history().items()

    fleet.shell(roll_back)
    assert containers("Image") == installed
    assert before.items() <= fleet.history().items()

    fleet.shell("docker compose stop")
    assert "Traceback" not in fleet.log
    assert containers("ExitCode") == [0] * 5

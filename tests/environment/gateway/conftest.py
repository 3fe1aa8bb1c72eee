import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from pipeline.config.settings import Settings
from pipeline.environment.activation import activation
from pipeline.environment.chosen_toolchains import Toolchains
from pipeline.environment.gateway.server import Gateway
from pipeline.wiring import stacks
from tests.fakes.proxy import Listener, relay
from tests.fakes.registries import Registries


class Setup:
    """A setup as a sandbox would have it: a home, a project, and a loopback port that reaches the gateway."""

    def __init__(self, session, port, folder):
        self.session, self.port = session, port
        self.home, self.project = folder / "home", folder / "project"
        self.project.mkdir(parents=True)
        self.home.mkdir()

    def checkout(self, files):
        files = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
        self.session.expect(files)
        for path, data in files.items():
            _write(self.project / path, self.session.rewrite(path, data, self.port) or data)

    def run(self, *command, ok=True, **variables):
        for path, data in self.session.client_files(self.port).items():
            _write(self.home / path, data)
        env = activation([], os.environ["PATH"], stacks(), Toolchains({})) | {
            "CARGO_HOME": str(self.home / ".cargo"),
            "HOME": str(self.home),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "PIP_CONFIG_FILE": os.devnull,
            "CI": "true",
            "YARN_CACHE_FOLDER": str(self.home / "yarn"),  # as root, Yarn would use one outside the home
        }
        env |= self.session.client_env(self.port) | variables
        done = subprocess.run(
            command, cwd=self.project, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert (done.returncode == 0) == ok, (done.stdout, self.session.problems, self.session.failures)
        return done.stdout

    def request(self, method, url, **options):
        transport = httpx.HTTPTransport(uds=str(self.session.socket), verify=False)
        with httpx.Client(
            transport=transport, base_url=f"http://127.0.0.1:{self.port}", timeout=120
        ) as client:
            return client.request(method, url, **options)

    def get(self, url, **options):
        return self.request("GET", url, **options)

    @property
    def problem(self):
        (only,) = self.session.problems
        return only


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@contextmanager
def opened(settings, folder):
    with Gateway(settings, stacks().ecosystems()).open() as session:

        def forward(connection):
            with socket.socket(socket.AF_UNIX) as gateway:
                gateway.connect(str(session.socket))
                relay(connection, gateway)

        with Listener(forward) as listener:
            yield Setup(session, listener.port, folder)


@pytest.fixture
def registries():
    with Registries() as registries:
        yield registries


@pytest.fixture
def elsewhere():
    """A second server, which is on no list until a test puts it there."""
    with Registries(authenticated=False) as registries:
        yield registries


@pytest.fixture
def start(tmp_path, tmp_path_factory, registries):
    """Each call is a new setup on one machine, so they share the cache."""
    with ExitStack() as stack:

        def start(*, upstreams=None, ca_bundle=None, **gateway):
            gateway = (registries.settings() if upstreams is None else upstreams) | gateway
            settings = Settings(home=tmp_path / "state", gateway=gateway, ca_bundle=ca_bundle)
            return stack.enter_context(opened(settings, tmp_path_factory.mktemp("setup")))

        yield start


@pytest.fixture(scope="session")
def real_upstreams(tmp_path_factory):
    """A setup with no settings at all: the registries are this host's own."""
    folder = tmp_path_factory.mktemp("tools")
    with opened(Settings(home=folder / "state"), folder) as setup:
        yield setup

"""The fake as a test holds it."""

import itertools
import re
import secrets
import shutil
import tempfile
import threading
import time
from pathlib import Path

from pipeline.config.github import GitHubSettings
from tests.fakes.github.deliveries import Deliveries
from tests.fakes.github.faults import Faults
from tests.fakes.github.repository import Repository
from tests.fakes.github.server import Server
from tests.fakes.github.state import App, Installation, Token, pem, private_key
from tests.pace import POLL_SECONDS


class FakeGitHub:
    """A context manager. `enterprise` puts the API under /api/v3; `front` maps our port to our address."""

    def __init__(self, *, enterprise=False, front="http://127.0.0.1:{}".format):
        self.lock = threading.RLock()
        self.next_id = itertools.count(3_000_000_000).__next__  # Real ids no longer fit 32 bits.
        self.folder = Path(tempfile.mkdtemp(prefix="fake-github-"))
        self.app = App(4242, "fixbox-test")
        self.browser_user = "maintainer"
        self.repositories = []
        self.installations = {}
        self.tokens = {}
        self.token_lag = ()
        """What each new installation token is answered at first: 401, then 403 while it lacks permissions."""
        self.oauth_codes, self.manifest_codes, self.signed_logs = {}, {}, {}
        self.manifest = None
        self.traffic = []
        self.connections = 0
        self.crashes = []
        self.faults = Faults()
        self.deliveries = Deliveries(self)
        self.key_file = self.folder / "app.pem"
        self.key_file.write_text(pem(private_key()))

        self._server = Server(self)
        self.url = front(self._server.server_port)
        self.prefix, self.graphql_path = ("/api/v3", "/api/graphql") if enterprise else ("", "/graphql")
        self.api_url = self.url + self.prefix
        threading.Thread(target=self._server.serve_forever, args=[POLL_SECONDS], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.faults.clear()
        self.deliveries.stop()
        self._server.shutdown()
        self._server.server_close()
        shutil.rmtree(self.folder, ignore_errors=True)
        assert not self.crashes, "The fake GitHub crashed:\n" + "\n".join(self.crashes)

    @property
    def bot(self):
        return f"{self.app.slug}[bot]"

    def env(self, *, app=True):
        """What points Fixbox here. Without `app`, only the addresses."""
        values = {"api_url": self.api_url, "git_url": self.url}
        if app:
            values |= {"app_id": self.app.id, "private_key_file": self.key_file}
            values |= {
                key: getattr(self.app, key) for key in ("webhook_secret", "client_id", "client_secret")
            }
        return {f"FIXBOX_GITHUB__{key.upper()}": str(value) for key, value in values.items()}

    def settings(self, **more):
        values = {key.removeprefix("FIXBOX_GITHUB__").lower(): value for key, value in self.env().items()}
        return GitHubSettings(**values | more)

    def repository(
        self,
        full_name="acme/shop",
        files=None,
        *,
        source=None,
        private=True,
        default_branch="main",
        installed=True,
    ):
        """Starts from `files`, or from the history of HEAD in the git repository at `source`."""
        with self.lock:
            repository = Repository(self, full_name, private=private, default_branch=default_branch)
            self.repositories.append(repository)
            if source:
                repository.bare.git(
                    "fetch", "--quiet", "--update-shallow", source, f"HEAD:refs/heads/{default_branch}"
                )
                repository.refs_moved("maintainer")
            if files or not source:
                repository.push(files or {"README.md": "# Shop\n"}, message="Start")
            if installed:
                repository.install()
            return repository

    def personal_token(self, login="maintainer", **permissions):
        text = "ghp_" + secrets.token_hex(18)
        usual = dict.fromkeys(["contents", "issues", "pull_requests"], "write")
        readable = dict.fromkeys(["actions", "checks", "metadata", "statuses"], "read")
        self.tokens[text] = Token(login, usual | readable | permissions)
        return text

    def expire_tokens(self):
        for token in list(self.tokens.values()):
            if token.installation:
                token.expires = 0

    def requests(self, pattern=""):
        """Recorded traffic whose "METHOD /path" holds this regular expression."""
        return [each for each in list(self.traffic) if re.search(pattern, f"{each.method} {each.path}")]

    def tick(self):
        """Waits for GitHub's clock to move on, so that the next thing is later than the last."""
        time.sleep(1.01 - time.time() % 1)

    def find(self, full_name):
        name = full_name.lower()
        current = (each for each in self.repositories if each.full_name.lower() == name)
        former = (each for each in self.repositories if name in map(str.lower, each.former_names))
        return next(itertools.chain(current, former), None)

    def install(self, repository, by):
        if installation := self.installations.get(repository.owner):
            installation.repositories.append(repository)
            installation.announce_repositories("added", repository, by)
        else:
            installation = self.installations[repository.owner] = Installation(self, repository.owner)
            installation.repositories.append(repository)
            installation.announce("created", by)

"""The manual's steps for a host, word for word but for their folders, with a stand-in for systemctl."""

import json
import sys
from pathlib import Path

import httpx
import pytest

from tests.deploy.started.engine import run
from tests.deploy.started.manual import checkout, released_checkout, steps
from tests.world import World, wait_for

pytestmark = pytest.mark.timeout(3600)
SYSTEMCTL = """
systemctl() {
    case $1 in
        start) setsid fixbox serve --no-link --port $PORT >> $FOLDER/log 2>&1 & echo $! > $FOLDER/pid ;;
        stop) pid=$(cat $FOLDER/pid); kill $pid; timeout 90 tail --pid=$pid -f /dev/null && rm $FOLDER/pid ;;
    esac
}
"""


class Host(World):
    """It knows Fixbox only by its command, since this checkout's code would migrate the database."""

    def __init__(self, folder):
        super().__init__(folder)
        (self.home / "config.toml").write_text("")  # the harness's own settings are newer than the release
        self.opt, self.source = self.folder / "opt", checkout(self.folder / "source")
        self.env |= {"PORT": str(self.port), "FOLDER": str(self.folder), "PYTHON": sys.executable}
        self.env["PIP_COMPILE"] = "false"
        self.env["PATH"] = f"{self.opt}/fixbox/bin:{self.env['PATH']}"

    def shell(self, script, **more):
        script = script.replace("/opt/", f"{self.opt}/").replace("/var/lib/fixbox", str(self.home))
        return run("bash", "-c", SYSTEMCTL + script, env=self.env, cwd=self.source, **more)

    def ready(self):
        assert Path("/proc", (self.folder / "pid").read_text().strip()).exists(), self.log
        try:
            return httpx.get(f"{self.url}/readyz", trust_env=False).status_code == 200
        except httpx.TransportError:
            return False

    def stop(self):
        if (self.folder / "pid").exists():
            self.shell("systemctl stop fixbox || true")

    def history(self):
        wait_for(self.ready, lambda: self.log, 600)
        return {each["id"]: each["state"] for each in json.loads(self.shell("fixbox runs --json"))}

    def pull_request(self):
        wait_for(self.ready, lambda: self.log, 600)
        repository = self.labelled_issue(settle=False).repository
        wait_for(
            lambda: repository.pulls and repository.pulls[0].check("fixbox/review"), lambda: self.log, 600
        )
        return repository.pulls[0]


def install_released(host):
    """Into a plain folder, as its own manual says, with the versions that it locked."""
    source, uv = released_checkout(host.folder / "released"), Path(sys.executable).with_name("uv")
    run(sys.executable, "-m", "venv", "--without-pip", host.opt / "fixbox")
    install = uv, "pip", "install", "--quiet", "--no-deps", f"--python={host.opt}/fixbox/bin/python"
    run(*install, "--require-hashes", "-r", source / "requirements/dev.txt")
    run(*install, "--no-build-isolation", source)


def test_the_released_commit_is_upgraded_with_its_history_and_rolled_back(tmp_path):
    make_link, upgrade, roll_back = steps("Upgrade and roll back")
    with Host(tmp_path) as host:
        install_released(host)
        host.shell("systemctl start fixbox")
        first = host.pull_request()
        before = host.history()
        assert list(before.values()) == ["in_review"]

        host.shell(make_link)
        host.shell(upgrade)
        assert host.history() == before
        first.approve(by="reviewer")
        wait_for(lambda: first.check("fixbox/review").conclusion == "success", lambda: host.log)
        host.pull_request()
        assert len(host.history()) == 2
        assert "exists" in host.shell(f"exec 2>&1; {upgrade}", status=1) and host.ready()
        assert "newer" in host.shell(
            "/opt/fixbox-previous/bin/python -I /opt/fixbox-previous/bin/fixbox runs 2>&1", status=2
        )

        host.shell(roll_back)
        assert (host.opt / "fixbox").resolve().name == "fixbox-e12b29f"
        assert before.items() <= host.history().items()
        assert host.pull_request()
        assert "Traceback" not in host.log

"""`fixbox github setup`, as a person meets it: a terminal, and a browser that follows the form."""

import html
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import requests

from pipeline.config.loading import load_settings
from pipeline.config.settings import Settings
from pipeline.errors import FixboxError
from pipeline.github.client.connection import GitHub
from pipeline.github.registration.manifest import NewApp
from pipeline.github.registration.storage import store
from tests.fakes.github import FakeGitHub
from tests.fakes.github.state import EVENT_PERMISSIONS, PERMISSIONS

PUBLIC = "https://fixbox.example.com"
FIXBOX = Path(sys.executable).with_name("fixbox")


@pytest.fixture
def hub():
    with FakeGitHub(enterprise=True) as hub:
        yield hub


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FIXBOX_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def setup(hub, home):
    started = []

    def start(*options):
        command = [FIXBOX, "github", "setup", "--no-browser", "--server", hub.url, *options]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def create_on_github(process):
    """Returns the address that GitHub sends the browser back to."""
    link = next(line.strip() for line in process.stdout if "http://127.0.0.1" in line)
    page = requests.get(link, timeout=60).text
    action, manifest = (html.unescape(re.search(f'{key}="(.*?)"', page)[1]) for key in ("action", "value"))
    answer = requests.post(action, data={"manifest": manifest}, allow_redirects=False, timeout=60)
    assert answer.status_code == 302, answer.text
    return answer.headers["Location"]


def test_an_organisation_gets_a_working_app_and_keeps_its_settings(hub, home, setup):
    before = '# Ours\n[github]\ntimeout_seconds = 40 # slow link\n\n[jira.projects]\nSHOP = "acme/shop"\n'
    (home / "config.toml").write_text(before)
    process = setup("--public-url", "fixbox.example.com/", "--org", "acme")
    back = create_on_github(process)

    assert requests.get(back.replace("state=", "state=é"), timeout=60).status_code == 403
    hub.faults.fail("conversions")
    failed = requests.get(back, timeout=60).text
    assert "Reload this page" in failed and re.search("code=(.*?)&", back)[1] not in failed
    assert (
        f"/apps/{hub.manifest_codes[next(iter(hub.manifest_codes))].slug}/"
        in requests.get(back, timeout=60).text
    )
    output = process.stdout.read()
    assert process.wait(60) == 0

    assert hub.manifest["default_permissions"] == PERMISSIONS | {"members": "read"}
    assert set(hub.manifest["default_events"]) == set(EVENT_PERMISSIONS)
    assert (hub.app.owner, hub.manifest["public"]) == ("acme", False)
    assert hub.manifest["hook_attributes"]["url"] == f"{PUBLIC}/webhooks/github"
    assert hub.manifest["callback_urls"] == [f"{PUBLIC}/login/callback"]

    settings = load_settings()
    assert (GitHub(settings).slug, settings.public_url) == (hub.app.slug, PUBLIC)
    assert settings.github.webhook_secret.get_secret_value() == hub.app.webhook_secret
    assert set(before.splitlines()) <= set((home / "config.toml").read_text().splitlines())
    assert {
        oct(path.stat().st_mode)[-3:] for path in (home / "config.toml", settings.github.private_key_file)
    } == {"600"}
    assert f"{hub.url}/apps/{hub.app.slug}/installations/new" in output
    assert not any(
        secret in output for secret in (hub.app.webhook_secret, hub.app.client_secret, "PRIVATE KEY")
    )


def test_a_public_app_gets_an_allow_list_and_a_missing_secret_is_made(hub, home, setup):
    process = setup("--public-url", PUBLIC, "--allow", "beta")
    back = create_on_github(process)
    next(iter(hub.manifest_codes.values())).webhook_secret = None
    requests.get(back, timeout=60)
    assert process.wait(60) == 0
    github = load_settings().github
    assert (hub.manifest["public"], github.allowed_accounts) == (True, ("maintainer", "beta"))
    assert github.webhook_secret.get_secret_value() == hub.app.webhook_secret


@pytest.mark.parametrize(
    ("config", "options", "said"),
    [
        ("", [], "--public-url"),
        ("", ["--public-url", "http://localhost:8000"], "cannot send webhooks to localhost"),
        ("", ["--public-url", PUBLIC, "--org", "a/b"], "not a GitHub account"),
        ("[github]\napp_id = 7\n", ["--public-url", PUBLIC], "--replace"),
    ],
)
def test_bad_usage_is_one_sentence_and_changes_nothing(hub, home, setup, config, options, said):
    (home / "config.toml").write_text(config)
    process = setup(*options)
    output = process.stdout.read()
    assert (process.wait(60), said in output, "Traceback" in output) == (2, True, False)
    assert ((home / "config.toml").read_text(), hub.traffic) == (config, [])


def keep(home):
    app = NewApp(7, "fixbox", "acme", "", "client", "client-secret", "hook-secret", "the key")
    store(Settings(home=home), app, public_url=PUBLIC, allowed_accounts=())


@pytest.mark.parametrize(
    "config",
    [
        "\ufeff[worker]\r\nruns = 3\r\n",
        "github.app_id = 1\n[worker]\nruns = 3",
        "github = { app_id = 1 }\nworker.runs = 3\n",
        'public_url = "https://old.example.com"\n[worker]\nruns = 3\n[github]\napp_id = 1',
    ],
)
def test_any_spelling_of_the_file_survives(home, config):
    (home / "linked.toml").write_text(config, encoding="utf-8")
    os.symlink("linked.toml", home / "config.toml")
    keep(home)
    settings = load_settings()
    assert (settings.worker.runs, settings.github.app_id, settings.public_url) == (3, 7, PUBLIC)
    assert (home / "config.toml").is_symlink()


def test_the_keys_outlive_a_file_that_was_broken_meanwhile(home):
    (home / "config.toml").write_text("[half")
    with pytest.raises(FixboxError, match=r"github-app-7\.toml"):
        keep(home)
    assert (
        tomllib.loads((home / "github-app-7.toml").read_text())["github"]["client_secret"] == "client-secret"
    )
    assert (home / "config.toml").read_text() == "[half"

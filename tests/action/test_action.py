"""The Action, on a fork's pull request with a read-only token. No real runner is used."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.config.settings import Settings
from pipeline.environment.toolchains.channel import CondaChannel
from pipeline.github.client.records import Annotation
from pipeline.github.workflow_commands import annotation_commands, commands_stopped, error_command
from tests.action.runner import ACTION, WORKFLOW, Runner, obeyed
from tests.fakes.github import FakeGitHub
from tests.world import SHOP

COMMANDS = "x\n::error::forged\r::add-mask::a ##[error]forged %0A, title=y::z"
FIXED = SHOP["shop.py"].replace(" + 1", "").replace("len(prices)", "len(list(prices))")


def test_no_expression_is_pasted_into_a_script():
    assert [step["name"] for step in ACTION["runs"]["steps"] if "${{" in step["run"]] == []


def test_a_pull_requests_text_gives_the_runner_no_command(capsys):
    assert len(obeyed(COMMANDS)) == 2
    with commands_stopped():
        print(COMMANDS, end="")
    notes = [Annotation(COMMANDS, 1, 2, level, COMMANDS, COMMANDS) for level in ("notice", *["warning"] * 11)]
    print(*annotation_commands(notes), error_command(COMMANDS), sep="\n")
    text = COMMANDS.replace("\r", "\n")
    place = {"file": text, "line": "1", "endLine": "2", "title": text}
    assert obeyed(capsys.readouterr().out) == [
        *[("warning", place, text)] * 10,
        ("notice", place, text),
        ("error", {"title": "Fixbox"}, text),
    ]


@pytest.fixture
def runner(tmp_path):
    with FakeGitHub() as hub:
        yield Runner(tmp_path, hub)


@pytest.mark.full
def test_a_forks_pull_request_is_proved_and_then_its_bad_push_is_not(runner, tmp_path):
    shop = runner.hub.repository("acme/shop", SHOP)
    # Python would import these if a step ran it in the workspace.
    trap = f"import os\nos.system('touch {tmp_path}/ran-on-the-host')\n"
    traps = {f"{name}.py": trap for name in ("venv", "pip", "cli/__init__", "cli/action")}
    shop.push(traps)
    pull = shop.open_pull({"shop.py": FIXED}, by="stranger", fork=True)
    shop.push({"shop.py": "# The trial merge has other line numbers.\n" + SHOP["shop.py"]})
    before = shop.bare.git("for-each-ref", "refs/heads")

    job = runner.run(pull, {"require": "proven"})
    assert job.status == 0, job.log
    assert (job.outputs["verdict"], job.outputs["strength"]) == ("proven", "strong")
    assert json.loads(Path(job.outputs["json"]).read_text())["tests"]["fixed"] == [
        "test_shop.Shop.test_total"
    ]
    assert "**Proven.**" in job.summary and f"Commit {pull.head}, against `main`" in job.summary
    assert [(name, place["file"], place["line"]) for name, place, _ in job.commands] == [
        ("warning", "shop.py", "6"),
        ("notice", "shop.py", "2"),
    ]
    assert (
        runner.temp / "sudo.log"
    ).read_text() == "sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0\n"

    broken = FIXED.replace("len(list(prices))", f"int({COMMANDS!r})")
    pull.push(
        {"shop.py": broken, ".fixbox.toml": 'test = "true"\n', "##[error]forged.txt": ""}, by="stranger"
    )
    job = runner.run(pull, {"quick": True}, steps=["verify"], keep_token=True)
    assert (job.status, job.outputs["verdict"]) == (1, "failing"), job.log
    assert "test_count" in job.summary and "`protected_path`" in job.summary
    assert [(name, place["title"]) for name, place, _ in job.commands if name != "notice"] == [
        ("warning", "Flag: protected_path"),
        ("error", "Fixbox"),
    ]

    assert not (tmp_path / "ran-on-the-host").exists() and runner.token not in job.log
    assert shop.bare.git("for-each-ref", "refs/heads") == before and not shop.check_runs


@pytest.mark.parametrize(
    ("inputs", "event", "said"),
    [
        ({"quick": "yes"}, None, "make it `true` or `false`"),
        ({}, {"ref": "refs/heads/main"}, "run the Action on `pull_request`"),
        ({"token": "expired"}, None, "`contents: read`"),
    ],
)
def test_a_mistake_in_the_workflow_is_named(runner, inputs, event, said):
    (runner.temp / "fixbox").mkdir()
    (runner.temp / "fixbox/venv").symlink_to(sys.prefix)
    pull = runner.hub.repository("acme/shop", SHOP).open_pull({"shop.py": FIXED})
    job = runner.run(pull, inputs, steps=["verify"], event=event)
    ((name, _, message),) = job.commands
    assert (job.status, name, job.outputs["verdict"]) == (2, "error", "")
    assert said in message and said in job.summary


@pytest.mark.full
def test_actionlint_accepts_the_documented_workflow(tmp_path):
    channel, prefix = CondaChannel(Settings(home=tmp_path)), tmp_path / "actionlint"
    where = {"without": (), "glibc": "2.28", "folder": prefix, "place": str(prefix)}
    channel.install(["actionlint"], (1, 7, 12), check=lambda: None, **where)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / "fixbox").mkdir()
    (tmp_path / "fixbox/action.yml").write_text(json.dumps(ACTION))

    def complaints(workflow):
        (tmp_path / ".github/workflows/fixbox.yml").write_text(workflow)
        done = subprocess.run([prefix / "bin/actionlint"], cwd=tmp_path, capture_output=True, text=True)
        assert bool(done.returncode) == bool(done.stdout), done.stderr
        return done.stdout

    # Named by its path, the Action's own file is checked too, and the workflow's inputs against it.
    local = WORKFLOW.replace("OWNER/fixbox@COMMIT", "./fixbox")
    assert complaints(WORKFLOW) == complaints(local) == ""
    assert '"allow-everything" is not defined' in complaints(local.replace("-dependencies:", "-everything:"))

"""Runs a workflow's one job as a hosted runner would: the checkout, and then the steps of action.yml."""

import json
import os
import re
import subprocess
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import yaml

from tests.repos import git

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/action.md").read_text(), re.DOTALL)[1]
_SHELL = ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail"]
# No test may change this machine's kernel. These answer as Ubuntu 24.04 does.
_STAND_INS = {"sudo": 'echo "$*" >> "$RUNNER_TEMP/sudo.log"', "sysctl": "echo 1"}


@dataclass
class Job:
    status: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    commands: list = field(default_factory=list)
    """The workflow commands that the runner obeyed, as (name, properties, data)."""


def obeyed(log):
    commands, resume = [], None
    for line in re.split(r"\r\n|[\r\n]", log):
        found = re.match(r"\s*::([^\s:]+) ?(.*?)::(.*)", line) or re.search(
            r"##\[([^\s\]]+) ?(.*?)](.*)", line
        )
        if not found:
            continue
        name, properties, data = found.groups()
        if resume:
            resume = None if name == resume else resume
        elif name == "stop-commands":
            resume = data
        else:
            pairs = (each.split("=", 1) for each in properties.split(",") if "=" in each)
            commands.append((name, {key: unquote(value) for key, value in pairs}, unquote(data)))
    return commands


def evaluated(text, context):
    """Knows names and `==`, which is all that these files use."""

    def value(expression):
        sides = [context[name.strip()] for name in expression[1].split("==")]
        return str(sides[0] == sides[1]).lower() if len(sides) == 2 else sides[0]

    return re.sub(r"\$\{\{(.*?)}}", value, str(text).lower() if isinstance(text, bool) else text)


class Runner:
    def __init__(self, folder, hub):
        self.folder, self.hub, self.jobs = folder, hub, 0
        self.temp, self.tools = folder / "_temp", folder / "bin"
        for each in (self.temp, self.tools):
            each.mkdir()
        for name, line in _STAND_INS.items():
            (self.tools / name).write_text(f"#!/bin/sh\n{line}\n")
            (self.tools / name).chmod(0o755)
        self.token = hub.personal_token(contents="read", issues="read", pull_requests="read")

    def run(self, pull, inputs=None, *, steps=None, event=None, keep_token=False):
        """`steps` picks some by id, so that later jobs need not install again."""
        self.jobs += 1
        repository, workspace = pull.repository, self.folder / f"workspace-{self.jobs}"
        checkout, use = yaml.safe_load(WORKFLOW)["jobs"]["verify"]["steps"]
        self._check_out(pull, workspace, keep_token or checkout["with"]["persist-credentials"])
        context = {
            "github.token": self.token,
            "github.repository": repository.full_name,
            "github.event.pull_request.head.repo.full_name": pull.source.full_name,
            "runner.temp": str(self.temp),
        }
        given = use["with"] | (inputs or {})
        assert given.keys() <= ACTION["inputs"].keys()
        for name, declared in ACTION["inputs"].items():
            context[f"inputs.{name}"] = evaluated(given.get(name, declared["default"]), context)
        files = {
            name: self.folder / f"{name}-{self.jobs}" for name in ("EVENT_PATH", "STEP_SUMMARY", "OUTPUT")
        }
        asked = {"pull_request": {"base": {"ref": pull.base}, "head": {"sha": pull.head}}}
        for name, file in files.items():
            file.write_text(json.dumps(event or asked) if name == "EVENT_PATH" else "")
        env = {
            **os.environ,
            **{f"GITHUB_{name}": str(file) for name, file in files.items()},
            "PATH": f"{self.tools}:{os.environ['PATH']}",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_SERVER_URL": self.hub.url,
            "GITHUB_WORKSPACE": str(workspace),
            "RUNNER_ENVIRONMENT": "github-hosted",
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.temp),
        }
        job = Job()
        for step in ACTION["runs"]["steps"]:
            if not job.status and (steps is None or step["id"] in steps):
                self._step(job, step, context, env)
        job.summary = files["STEP_SUMMARY"].read_text()
        written = dict(line.split("=", 1) for line in files["OUTPUT"].read_text().splitlines())
        context |= {f"steps.verify.outputs.{name}": written.get(name, "") for name in ACTION["outputs"]}
        job.outputs = {name: evaluated(each["value"], context) for name, each in ACTION["outputs"].items()}
        return job

    def _step(self, job, step, context, env):
        assert step["shell"] == "bash"
        script = self.temp / "step.sh"
        script.write_text(evaluated(step["run"], context))
        done = subprocess.run(
            [*_SHELL, script],
            cwd=evaluated(step.get("working-directory", env["GITHUB_WORKSPACE"]), context),
            env=env | {name: evaluated(value, context) for name, value in step.get("env", {}).items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        job.status, job.log = done.returncode, job.log + done.stdout + done.stderr
        job.commands += obeyed(done.stdout) + obeyed(done.stderr)

    def _check_out(self, pull, workspace, keep_token):
        """As actions/checkout does: the trial merge alone, on no branch."""
        bare, ref = pull.repository.bare, f"refs/pull/{pull.number}/merge"
        parents = ("-p", pull.repository.branches[pull.base], "-p", pull.head)
        git(
            bare.path,
            "update-ref",
            ref,
            git(bare.path, "commit-tree", pull.merged_tree(), *parents, "-m", "Merge"),
        )
        key = f"http.{self.hub.url}/.extraheader"
        login = b64encode(f"x-access-token:{self.token}".encode()).decode()
        git(self.folder, "init", "-q", workspace)
        git(workspace, "remote", "add", "origin", f"{pull.repository.url}.git")
        git(workspace, "config", key, f"AUTHORIZATION: basic {login}")
        git(workspace, "fetch", "-q", "--no-tags", "--depth=1", "origin", f"+{ref}:refs/remotes/pull/merge")
        git(workspace, "checkout", "-q", "--detach", "refs/remotes/pull/merge")
        if not keep_token:
            git(workspace, "config", "--unset", key)

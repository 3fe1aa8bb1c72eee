"""The last step of action.yml: fetches a pull request's commits, runs `fixbox verify`, and reports."""

import json
import os
import subprocess
import sys
import tempfile
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

from pipeline.config.loading import load_settings
from pipeline.errors import FixboxError, UsageError
from pipeline.git.command import one_line
from pipeline.github.annotations import annotations
from pipeline.github.rendering import markdown, sentence
from pipeline.github.workflow_commands import annotation_commands, commands_stopped, error_command
from pipeline.store.store import Store

_BASE = "refs/fixbox/base"


def main() -> int:
    try:
        with commands_stopped():
            status, result, target = _verify()
    except FixboxError as error:
        _append("GITHUB_STEP_SUMMARY", f"**Not verified.** {sentence(str(error))}")
        print(error_command(str(error)))
        return 2 if isinstance(error, UsageError) else 4
    _report(result, target, status)
    return status


def _verify() -> tuple[int, Path, str]:
    """The command's exit status, its JSON, and the base's name."""
    token, workspace = os.environ.pop("INPUT_TOKEN", ""), os.environ["GITHUB_WORKSPACE"]
    options = _options()
    target, base, head = _asked()
    tip = _fetch(workspace, base, head, token)
    folder = Path(tempfile.mkdtemp(prefix="fixbox-", dir=os.environ["RUNNER_TEMP"]))
    os.environ.setdefault("FIXBOX_HOME", str(folder.parent / "fixbox/home"))
    os.environ.setdefault("FIXBOX_SANDBOX__BACKEND", "bubblewrap")
    fixbox, result, last = Path(sys.executable).with_name("fixbox"), folder / "run.json", ""
    command = [str(fixbox), "verify", workspace, f"--base={tip}", f"--head={head}", "--json", *options]
    with (
        result.open("wb") as document,
        subprocess.Popen(command, stdout=document, stderr=subprocess.PIPE, errors="replace") as process,
    ):
        assert process.stderr
        for line in process.stderr:
            print(line, end="", flush=True)
            last = line.removeprefix("fixbox: ").strip() or last
    if not result.stat().st_size:
        raise (UsageError if process.returncode == 2 else FixboxError)(last)
    return process.returncode, result, target


def _options() -> list[str]:
    def given(name: str) -> str:
        return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()

    if given("require").lower() not in ("", "proven"):
        raise UsageError(f"The input `require` is {given('require')!r}; make it `proven`, or leave it out.")
    options = [f"--{name}={given(name)}" for name in ("require", "setup", "test") if given(name)]
    for name in ("quick", "allow-dependencies"):
        if given(name).lower() not in ("true", "false", ""):
            raise UsageError(f"The input `{name}` is {given(name)!r}; make it `true` or `false`.")
        if given(name).lower() == "true":
            options.append(f"--{name}")
    return options


def _asked() -> tuple[str, str, str]:
    """The base's name, what to fetch for it, and the head's commit."""
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if pull := event.get("pull_request"):
        # The event's own `base.sha` can be older than the branch that the pull request would merge into.
        return pull["base"]["ref"], f"refs/heads/{pull['base']['ref']}", pull["head"]["sha"]
    if group := event.get("merge_group"):
        return group["base_ref"].removeprefix("refs/heads/"), group["base_sha"], group["head_sha"]
    raise UsageError("This event has no pull request; run the Action on `pull_request` or `merge_group`.")


def _fetch(workspace: str, base: str, head: str, token: str) -> str:
    """A checkout holds only a trial merge, whose lines are not the head's. Returns the base's commit."""
    if not Path(workspace, ".git").exists():
        raise UsageError("The workspace holds no repository; run `actions/checkout` first, with no `path`.")
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    if token:
        key = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
        login = b64encode(f"x-access-token:{token}".encode()).decode()
        # The empty value drops the header that the checkout may have left, since GitHub refuses two.
        env |= {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": ""}
        env |= {"GIT_CONFIG_KEY_1": key, "GIT_CONFIG_VALUE_1": f"Authorization: Basic {login}"}

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", "-C", workspace, *arguments], env=env, capture_output=True)
        if done.returncode:
            raise UsageError(
                f"The commits could not be fetched ({one_line(done.stderr)}); "
                "check that the job has the permission `contents: read`."
            )
        return done.stdout.decode().strip()

    deepen = ["--unshallow"] if git("rev-parse", "--is-shallow-repository") == "true" else []
    git(
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-recurse-submodules",
        *deepen,
        "origin",
        f"+{base}:{_BASE}",
        head,
    )
    return git("rev-parse", _BASE)


def _report(result: Path, target: str, status: int) -> None:
    public = json.loads(result.read_bytes())
    run, change = Store(load_settings()).runs.find(public["id"])
    assert run.request.verifies
    run = replace(run, request=replace(run.request, verifies=replace(run.request.verifies, target=target)))
    notes = annotations(run)
    commands = annotation_commands(notes)
    summary = markdown("verify.md", run, None, change=change, unannotated=len(notes) - len(commands))
    _append("GITHUB_STEP_SUMMARY", summary)
    outputs = {"verdict": public["verdict"], "strength": public["strength"], "json": result}
    _append("GITHUB_OUTPUT", "\n".join(f"{name}={value or ''}" for name, value in outputs.items()))
    for command in commands:
        print(command)
    if status:
        said = run.proof.reason if run.proof else run.reason
        flagged = f" Flagged: {', '.join(run.flag_names)}." if run.flags else ""
        required = status == 1 and public["verdict"] != "failing"
        print(error_command(f"{said}{flagged}" + " A strong proof is required." * required))


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="replace") as file:
        file.write(text + "\n")


if __name__ == "__main__":
    sys.exit(main())

"""Gives a project a virtual environment, on a Python that suits it."""

import hashlib
import posixpath
import shlex
from importlib.resources import files

from pipeline.environment.activation import TOOLS
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.stack import Installing

_REVIVED = "The pinned pytest does not start on this Python, so it was updated; {setting} overrides that."


def venv_of(project: Project) -> str | None:
    """Any `setup` command from settings gets one too, since it may run pip."""
    if project.stack != "python" and not ("setup" in project.given and project.setup):
        return None
    if project.path == ".":
        return "/env/venv"
    return f"/env/venv-{hashlib.sha256(project.path.encode()).hexdigest()[:8]}"


def make_venv(installing: Installing, project: Project) -> None:
    if venv := venv_of(project):
        chosen = installing.toolchains.of([project]).get("python")
        python = chosen.program if chosen else "python3"
        options = ["--pip"] if project.setup else []
        if "setup" in project.given and not project.setup:
            options.append("--system-site-packages")
        installing.require(project, _script(installing, python, "make_venv.py", venv, *options))


def install_managers(installing: Installing, project: Project) -> None:
    for program in ("uv", "poetry", "pdm", "pipenv"):
        if program in project.words and installing.run(project, f"command -v {program}").status:
            installing.progress(f"Installing {program}")
            venv = f"{TOOLS}/{program}"
            steps = [_script(installing, "python3", "make_venv.py", venv, "--pip"), f"mkdir -p {TOOLS}/bin"]
            steps += [f"{venv}/bin/pip install {program}", f"ln -s {venv}/bin/{program} {TOOLS}/bin/"]
            installing.require(project, " && ".join(steps))


def install_linter(installing: Installing, project: Project, linter: Linter) -> None:
    venv = f"{TOOLS}/{linter.program}"
    steps = [_script(installing, "python3", "make_venv.py", venv, "--pip"), f"mkdir -p {TOOLS}/bin"]
    steps.append(f"{venv}/bin/pip install --retries 1 {shlex.quote(linter.package)}")
    installing.run(project, " && ".join([*steps, f"ln -s {venv}/bin/{linter.program} {TOOLS}/bin/"]))


def revive_pytest(installing: Installing, project: Project) -> None:
    if project.runner == "pytest" and project.setup and "setup" not in project.given:
        revival = installing.run(project, (files(__package__) / "guest/revive_pytest.sh").read_text())
        if revival.output.endswith("revived\n"):
            installing.note(_REVIVED.format(setting=project.setting("setup")))


def prefer_source(installing: Installing, project: Project) -> None:
    if venv := venv_of(project):
        roots = [posixpath.normpath(f"{project.folder}/{root}") for root in project.import_roots]
        script = _script(installing, f"{venv}/bin/python", "prefer_source.py", *roots)
        installing.require(project, f"[[ ! -e {venv}/bin/python ]] || {script}")


def _script(installing: Installing, python: str, name: str, *arguments: str) -> str:
    installing.sandbox.write(f"/tmp/{name}", (files(__package__) / "guest" / name).read_bytes())
    return shlex.join([python, "-I", f"/tmp/{name}", *arguments])

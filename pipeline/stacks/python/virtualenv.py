"""Gives a project a virtual environment, on a Python that suits it."""

import hashlib
import posixpath
import shlex
import sysconfig
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from pipeline.environment.activation import TOOLS
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.stack import Installing

UV = "/tmp/.fixbox-uv"
# pip reads none of uv's settings, and compiles what it installs.
UV_AS_PIP = f"{UV} pip install --no-config --no-sources --no-cache --compile-bytecode --link-mode hardlink"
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
        options = ["--pip"] if project.setup or project.extra_setup else []
        if "setup" in project.given and not project.setup:
            options.append("--system-site-packages")
        installing.require(project, _script(installing, python, "make_venv.py", venv, *options))


def has_uv(installing: Installing, project: Project) -> bool:
    """Fixbox's own copy, so no registry has to serve one. An image with another C library cannot run it."""
    if installing.run(project, f"[[ -e {UV} ]]").status:
        with suppress(FileNotFoundError):
            installing.sandbox.write(
                UV, Path(sysconfig.get_path("scripts"), "uv").read_bytes(), executable=True
            )
    return not installing.run(project, f"{UV} --version").status


def install_managers(installing: Installing, project: Project) -> None:
    for program in ("uv", "poetry", "pdm", "pipenv"):
        if program in project.words and installing.run(project, f"command -v {program}").status:
            installing.progress(f"Installing {program}")
            installing.require(project, _tool_installer(installing, project, program, program))


def try_release(installing: Installing, project: Project, program: str, release: str) -> None:
    installing.progress(f"Installing {program} {release}")
    if installing.run(project, _tool_installer(installing, project, program, f"{program}=={release}")).status:
        installing.run(project, f"rm -rf {TOOLS}/{program}")


def install_linter(installing: Installing, project: Project, linter: Linter) -> None:
    installing.run(project, _tool_installer(installing, project, linter.program, linter.package))


def _tool_installer(installing: Installing, project: Project, program: str, package: str) -> str:
    venv = f"{TOOLS}/{program}"
    bare, name = _script(installing, "python3", "make_venv.py", venv), shlex.quote(package)
    install = f"{bare} --pip && {venv}/bin/pip install --retries 1 {name}"
    if has_uv(installing, project):
        install = f"({bare} && {UV_AS_PIP} --python {venv} {name}) || ({install})"
    return f"({install}) && mkdir -p {TOOLS}/bin && ln -s {venv}/bin/{program} {TOOLS}/bin/"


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

"""Runs a detected setup: with uv in pip's place for speed, and without what cannot be had and is not used."""

import re

from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project
from pipeline.environment.setup_failure import SetupFailed
from pipeline.environment.stack import Installing
from pipeline.stacks.python.declared import declared_in, name_of
from pipeline.stacks.python.detection import PIP
from pipeline.stacks.python.virtualenv import UV, UV_AS_PIP, has_uv, make_venv, venv_of

# uv ranks several indexes, and an index in a file against one in a variable, otherwise than pip.
_NAMES_AN_INDEX = (
    r"git grep -qE '^\s*(-[if]|--(extra-)?index-url|--find-links)\b' -- ':/*.txt' ':/*.in' ':/*.pip'"
)
_UNBUILT = re.compile(r"Failed to (?:download and )?build\s+`([\w.-]+)(?:==|\s+@\s+git\+)")
_MAX_LEFT_OUT = 5


def set_up(installing: Installing, project: Project) -> None:
    setup = project.setup or ""
    if "setup" in project.given:
        return installing.require(project, setup)
    quick = setup.replace(PIP, UV_AS_PIP) if PIP in setup and _may_use_uv(installing, project) else setup
    if quick != setup:
        result = installing.run(project, quick)
        if not result.status or result.cap:
            return installing.judge(project, result)
        _start_again(installing, project)
    try:
        installing.require(project, setup)
    except SetupFailed:
        if not _install_the_rest(installing, project, quick):
            raise


def _may_use_uv(installing: Installing, project: Project) -> bool:
    return installing.run(project, _NAMES_AN_INDEX).status == 1 and has_uv(installing, project)


def _start_again(installing: Installing, project: Project) -> None:
    installing.run(project, f"rm -rf {venv_of(project)}")
    make_venv(installing, project)


def _install_the_rest(installing: Installing, project: Project, setup: str) -> bool:
    """Leaves out each package that does not build and that no code imports. Says whether that was enough."""
    folder, left_out = installing.root / project.path, list[str]()
    while len(left_out) <= _MAX_LEFT_OUT and (UV_AS_PIP in setup or "uv sync" in setup):
        installing.sandbox.write(f"{UV}-excluded", "\n".join(left_out).encode())
        skipped = "".join(f" --no-install-package {name}" for name in left_out)
        command = setup.replace(UV_AS_PIP, f"{UV_AS_PIP} --excludes {UV}-excluded")
        result = installing.run(project, command.replace("uv sync", f"uv sync{skipped}"))
        if not result.status and left_out:
            installing.judge(project, result)
            installing.note(
                f"Setup left out what cannot be built here and no code imports: {', '.join(left_out)}. "
                f"If the tests need it, set `image`, `git_dependencies` or {project.setting('setup')}."
            )
            return True
        unbuilt = _UNBUILT.search(result.output)
        if not unbuilt or (name := name_of(unbuilt[1])) in left_out or _is_used(name, folder):
            break
        left_out.append(name)
    return False


def _is_used(package: str, folder: Folder) -> bool:
    """By the usual ways of naming a module after its package. Documentation and deployment do not count."""
    code = folder.sample(folder.matching(r"(?!(docs?|examples?|scripts|tools|deploy\w*)/).*\.py"))
    bare = re.sub(r"^(python-|py|django-)|-(binary|python|py)$", "", package)
    modules = "|".join(re.escape(name.replace("-", "_")) for name in {package, bare} if name)
    # An indented import is one that the code can do without, or puts off.
    imported = re.search(rf"(?mi)^(from|import) ({modules})\b", code)
    return package == declared_in(folder).name or imported is not None

"""How Python projects are recognised and installed."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pipeline.config.policy import Commands
from pipeline.environment.detect import OTHER_BUILD_SYSTEMS
from pipeline.environment.detection.folder import Folder, table
from pipeline.environment.git_dependencies import GIT_REF, GIT_URL
from pipeline.environment.lock_files import LockFile
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.stack import Activation, Installing, Stacks, StackSetup
from pipeline.environment.toolchains.tool import Wish
from pipeline.stacks.python import detection, siblings, versions, virtualenv
from pipeline.stacks.python.ci import PythonCi
from pipeline.stacks.python.installing import set_up
from pipeline.stacks.python.locales import compile_locales
from pipeline.stacks.python.manifests import DEPENDENCY_FILES
from pipeline.stacks.python.relocking import lock_files

if TYPE_CHECKING:
    from pipeline.environment.gateway.ecosystem import Ecosystem

DJANGO_TEST = r"(^|[ /])(manage\.py|django-admin|-m django) test( |$)"
_POETRY_PIN = re.compile(rf'url = "{GIT_URL}"\nreference = "[^"\n]*"\nresolved_reference = "{GIT_REF}')


class PythonSetup(StackSetup):
    name = "python"
    tools = (versions.PYTHON,)
    ci = PythonCi()
    manifests = detection.MANIFESTS
    sources = detection.SOURCES
    dependency_files = DEPENDENCY_FILES
    variables = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
    setup_variables = {"PIP_NO_CACHE_DIR": "1", "UV_CACHE_DIR": "/tmp/uv-cache"}
    offline_variables = {
        "PIP_NO_INDEX": "1",
        "UV_NO_SYNC": "1",
        "UV_OFFLINE": "1",
        # Bytecode is checked by size and whole seconds, so a quick edit could leave the old code running.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    downloads = (".cache/pip", ".cache/pypoetry", ".cache/uv")
    caches = (
        "__pycache__/",
        "*.py[co]",
        "*.egg-info/",
        ".coverage",
        ".coverage.*",
        ".eggs/",
        ".hypothesis/",
        ".mypy_cache/",
        ".nox/",
        ".pytest_cache/",
        ".ruff_cache/",
        ".tox/",
        ".venv/",
    )
    output = ("htmlcov", "venv")
    stale_folders = ("__pycache__",)

    def detect(self, folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
        return detection.detect(folder, given, stacks)

    def stated_versions(self, folder: Folder, project: Project) -> list[Wish]:
        return versions.stated_versions(folder, project)

    def runner_of(self, words: list[str]) -> str | None:
        program, *arguments = words
        interpreted = re.fullmatch(r"python[\d.]*|coverage", program)
        if (interpreted or program in ("manage.py", "django-admin")) and re.search(
            DJANGO_TEST, " ".join(words)
        ):
            return "unittest"
        if interpreted and "-m" in arguments[:-1]:
            module = arguments[arguments.index("-m") + 1]
            return module if module in ("unittest", "pytest") else None
        return "pytest" if program in ("pytest", "py.test") else None

    def fits_without_manifest(self, folder: Folder) -> bool:
        return bool(folder.matching(self.sources)) and not folder.matching(OTHER_BUILD_SYSTEMS)

    def is_a_project(self, root: Folder) -> bool:
        names = {name for name in self.manifests if name in root.entries}
        pyproject = root.toml("pyproject.toml")
        if pyproject.keys() == {"tool"} and not {"poetry", "pytest", "uv"} & table(pyproject, "tool").keys():
            names.remove("pyproject.toml")  # it only sets tools up
        elif detection.only_points_to_a_member(root):
            names.remove("pyproject.toml")
        return bool(names or root.matching(r"manage\.py|test[^/]*\.py|tests?/.*\.py"))

    def has_application(self, folder: Folder) -> bool:
        return bool(folder.matching(r"([^/]+/)?(manage|app|wsgi|asgi|main|__init__)\.py"))

    def has_tests(self, folder: Folder) -> bool:
        return detection.has_tests(folder)

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        return siblings.local_dependencies(folder)

    def against_source(self, project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
        return siblings.against_source(project, folder, needed)

    def lock_files(self, root: Folder) -> Iterable[LockFile]:
        return lock_files(root)

    def git_pins(self, text: str) -> Iterable[tuple[str, str]]:
        return ((match["url"], match["ref"]) for match in _POETRY_PIN.finditer(text))

    def ecosystem(self) -> "Ecosystem":
        from pipeline.stacks.python.ecosystem import PythonEcosystem

        return PythonEcosystem()

    def activate(self, projects: Sequence[Project]) -> Activation:
        venvs = [venv for project in projects if (venv := virtualenv.venv_of(project))]
        names = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON")
        return Activation([f"{venv}/bin" for venv in venvs], dict.fromkeys(names, venvs[0]) if venvs else {})

    def prepare(self, installing: Installing, project: Project) -> None:
        virtualenv.make_venv(installing, project)

    def install_tools(self, installing: Installing, project: Project) -> None:
        virtualenv.install_managers(installing, project)

    def set_up(self, installing: Installing, project: Project) -> None:
        set_up(installing, project)

    def install_release(self, installing: Installing, project: Project, lock: LockFile) -> None:
        if lock.release:
            virtualenv.try_release(installing, project, lock.tool, lock.release)

    def install_linter(self, installing: Installing, project: Project, linter: Linter) -> None:
        virtualenv.install_linter(installing, project, linter)

    def after_setup(self, installing: Installing, project: Project) -> None:
        virtualenv.revive_pytest(installing, project)
        virtualenv.prefer_source(installing, project)
        compile_locales(installing, project)

    def compiled_copies(self, path: str) -> list[str]:
        # Python trusts bytecode whose source has the same size and the same second of modification.
        folder, name = posixpath.split(path)
        return [shlex.quote(f"{folder}/__pycache__/{name.removesuffix('.py')}") + ".*.pyc"]

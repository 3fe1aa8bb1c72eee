"""Python's commands in CI."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from pipeline.environment.ci_habits import NOTHING, CiHabits, sifted
from pipeline.environment.ci_jobs import CiStep
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import words_of
from pipeline.environment.recipe import Linter, Project
from pipeline.stacks.python.ci_installs import installing_too
from pipeline.stacks.python.declared import declared_in
from pipeline.stacks.python.tasks import task_scripts
from pipeline.stacks.python.tox import tox_scripts

_LAUNCHER = re.compile(
    r"^(?:(?:(?:uv|poetry|pdm|pipenv|pipx) run|uvx)"
    r"(?: (?:--(?:(?:only-)?group|extra|with|python)|-p) \S+| --[\w=.-]*)* )?"
    r"(?:python[\d.]* (?:-I ?|-)?-?m )?"
)
_COVERAGE = re.compile(r"^coverage run(?: --(?:source|rcfile|omit|include) \S+| --\S+| -[pa])* (?:-m )?")
_HOOKS = {
    "ruff": "ruff{} check {} .",
    "ruff-check": "ruff{} check {} .",
    "ruff-format": "ruff{} format --check {} .",
    "black": "black{} --check {} .",
    "isort": "isort{} --check-only {} .",
    "flake8": "flake8{} {}",
}
# `uv run` is a launcher, so a pattern sees only its options.
_RUN = r"((pdm|pipenv) run |uvx )?(--\S+ ([^\s-]\S* )?){0,6}(python[\d.]* (-\w*m )?)?"
_NO_TOX_CHECK = r"(?!.*\b[tn]ox\b.* -[efs] ?\S*(lint|docs|typ|mypy|style|format|pre-commit))"
_CLIENTS = {
    "postgresql": r"psycopg|asyncpg|pg8000|postgres",
    "redis": r"redis|celery|\brq\b",
    "mysql": "mysql",
}
_ONLY_CHECKS = ("--check", "--check-only", "--diff")
_NOT_A_CHECK = ("--exit-zero", "--version", "--fix-only")
_PINNED_IN = r"(.*/)?(uv\.lock|poetry\.lock|pdm\.lock|[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt)"
_SPECIFIER = r"(?:[=<>~!]=|[<>])\d[\d.*]*"


class PythonCi(CiHabits):
    tests = (
        rf"{_NO_TOX_CHECK}{_RUN}"
        r"(tox|nox|pytest|coverage run|hatch (test|run \S*(test|cov)\S*)|\S*runtests\.py)( .*)?"
    )
    idles = r"(poetry (config|env)|(python[\d.]* -m )?(pip (list|freeze)|site))( .*)?"
    installs = (
        r"(python[\d.]* -m )?pipx? install( -U| --upgrade| pip| setuptools| wheel| uv| poetry| pytest"
        r"| ruff| black| flake8| isort| -e| \.)+|uv (python|tool) install .*|uv venv"
        r"|python[\d.]* -m venv \S+|tox .*--notest.*"
        r"|(uv sync|poetry install)( --(locked|frozen|dev|no-interaction|no-root))*"
    )
    prepares = (
        r"(python[\d.]* )?(\S*manage\.py|-m manage|django-admin) "
        r"(collectstatic|migrate|compilemessages)( .*)?"
        r"|(python[\d.]* -m )?(alembic upgrade|flask db upgrade|pybabel compile|grpc_tools\.protoc)( .*)?"
        r"|(gcc|cc)( .*)? -shared .*"
    )
    installers = ("uv", "poetry", "pdm")
    reserved = r"(PIP|UV|POETRY|PDM|PIPENV|CONDA|PYTEST|TOX|COVERAGE)_\w*|PYTHON\w*|VIRTUAL_ENV"

    def has_client(self, server: str, project: Project, folder: Folder) -> bool:
        """A library's CI often tries a database whose driver is optional, where its tests need none."""
        declared, named = declared_in(folder), {*project.words, "dev"}
        lists = (*declared.extras.items(), *declared.groups.items())
        lines = [project.setup or "", *declared.runtime]
        lines += [line for name, each in lists if name in named for line in each]
        files = [path for path in declared.files if path in named]
        for path in files:  # Grows with the files that these include.
            lines.append(text := folder.text(path))
            included = re.findall(r"(?m)^(?:-r|--requirement)[ =]?(\S+)", text)
            files += {posixpath.normpath(f"{path}/../{name}") for name in included} - set(files)
        return re.search(_CLIENTS.get(server, NOTHING), "\n".join(lines), re.IGNORECASE) is not None

    def variables_in(self, test: Sequence[str]) -> dict[str, str]:
        option = re.search(r" --(?:settings|ds)[= ]([\w.]+)( |$)", " ".join(test))
        return {"DJANGO_SETTINGS_MODULE": option[1]} if option else {}

    def command_of(self, step: CiStep) -> str:
        inputs = step.inputs
        if step.action in ("astral-sh/ruff-action", "chartboost/ruff-action"):
            program, arguments = "ruff", inputs.get("args", "check")
        elif step.action == "psf/black":
            program, arguments = "black", inputs.get("options", "--check")
        else:
            return ""
        version = re.fullmatch(r"(?:v|==)?(\d+\.\d+\.\d+)", inputs.get("version", ""))
        return f"{program}{f'@{version[1]}' if version else ''} {arguments} {inputs.get('src', '.')}"

    def unfolded(self, command: str, folder: Folder) -> list[str]:
        words = words_of(_LAUNCHER.sub("", command))
        return (
            tox_scripts(words, folder)
            or task_scripts(words_of(command), folder)
            or task_scripts(words, folder)
        )

    def command_of_hook(self, hook: str, version: str, arguments: str) -> str:
        return _HOOKS.get(hook, "").format(version, arguments)

    def doing_too(self, command: str, project: Project, folder: Folder) -> Project | None:
        return installing_too(command, project, folder)

    def plain_test(self, command: str, project: Project, folder: Folder) -> str | None:
        """Only for the runner that was detected, since setup installs no other."""
        bare = _COVERAGE.sub("", _LAUNCHER.sub("", command))
        program, *arguments = words_of(re.sub(r"^python[\d.]* (?=\S*manage\.py )", "", bare)) or [""]
        if program in ("pytest", "py.test") and project.runner == "pytest":
            start = "python -m pytest"
            kept = sifted(
                arguments,
                kept=r"-[mkcopW]|--(ignore(-glob)?|deselect|doctest-\w+|import-mode|pyargs)",
                dropped=r"-[vqsxl]+|-r\w+|-n\w*|--(cov\S*|no-cov|junit-?xml|durations|color|tb|verbose|quiet|ds"
                r"|maxfail|numprocesses|dist|showlocals|strict\S*)",
                valued=r"-[mkcopWn]|--(ignore(-glob)?|deselect|doctest-glob|import-mode|cov(-(report|config|fail-under))?"
                r"|junit-?xml|durations|color|tb|ds|maxfail|numprocesses|dist)",
            )
        elif [program, *arguments[:1]] == ["manage.py", "test"] and "python manage.py test" in (
            project.test or ""
        ):
            start = "python manage.py test"
            kept = sifted(
                arguments[1:],
                kept=r"--(exclude-tag|tag|pattern)",
                dropped=r"-v\d?|--(verbosity|parallel|no-?input|settings|failfast|keepdb|force-color)",
                valued=r"-v|--(verbosity|parallel|settings|exclude-tag|tag|pattern)",
            )
        elif program == "unittest" and "-m unittest" in (project.test or ""):
            start = "python -m unittest"
            kept = sifted(arguments, kept="-[spt]", dropped=r"-[vbf]+|--(verbose|buffer)", valued="-[spt]")
            kept = ["discover"] if kept == [] else kept
        else:
            return None
        if kept is None:
            return None
        return f"{start} {shlex.join(word.rstrip('/') for word in kept if kept != ['.'])}".strip()

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        called, *arguments = words_of(_LAUNCHER.sub("", command)) or [""]
        program, _, version = called.partition("@")
        if program not in ("ruff", "black", "isort", "flake8"):
            return []
        if any(word in _NOT_A_CHECK for word in arguments):
            return [None]
        # A format made for CI's annotations says less to the fixer.
        line = re.sub(
            r" --(output-format[= ]\w+|fix|exit-non-zero-on-fix)(?= |$)", "", f" {shlex.join(arguments)}"
        )
        arguments = shlex.split(line)
        writing = [word for word in arguments if word not in _ONLY_CHECKS]
        if program == "flake8":
            fix = []
        elif program == "ruff" and arguments[:1] != ["format"]:
            fix = [program, *writing, "--fix"]
        elif writing != arguments:
            fix = [program, *writing]
        else:
            return [None]
        pin = f"=={version}" if re.fullmatch(r"[\d.]+", version) else _pin(program, folder, job_text)
        return [Linter(shlex.join([program, *arguments]), shlex.join(fix), program, program + pin)]


def _pin(program: str, folder: Folder, job_text: str) -> str:
    """Another version would ask for another style."""
    files = sorted(
        folder.matching(_PINNED_IN), key=lambda path: (path.count("/"), not path.endswith(".lock"))
    )
    stated = rf"(?<![\w-]){program}(?:\[\w+\])? ?({_SPECIFIER}(?:,{_SPECIFIER})*)"
    locked = rf'(?m)^(?:name = "{program}"\nversion|{program}) = "(\d[\d.]*)"'
    for text in (job_text, *map(folder.text, [*files[:20], "pyproject.toml", "setup.cfg", "tox.ini"])):
        if match := re.search(locked, text):
            return f"=={match[1]}"
        if match := re.search(stated, text):
            return match[1]
    return ""

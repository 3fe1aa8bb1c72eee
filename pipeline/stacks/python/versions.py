"""Python as a toolchain, and where a project says which version it needs."""

import re

from pipeline.environment.detection.folder import Folder, string
from pipeline.environment.recipe import Project
from pipeline.environment.toolchains.stated import path_of
from pipeline.environment.toolchains.tool import Tool, Wish

_OTHER_COPIES = r"""
for copy in $(type -aP $(compgen -c python3. | grep -x 'python3\.[0-9]*' | sort -u)); do
  [[ $copy -ef ${copy%.*} ]] && echo "${copy%.*}" || echo "$copy"
done"""

PYTHON = Tool(
    name="python",
    title="Python",
    package="python",
    programs=("python3", "python", "pip", "pip3", "uv", "poetry", "pytest", "tox"),
    other_copies=_OTHER_COPIES,
    supported=">=3.6",
    line=2,
    usual=(3, 12),
    strict=True,
    patches_matter=True,
    version_files=(".python-version",),
    in_numbers=lambda text: re.sub(r"^c?python[-@]?", "", text),
)


def stated_versions(folder: Folder, project: Project) -> list[Wish]:
    pipfile = folder.toml("Pipfile")
    runtime = re.match(r"python-(\d+\.\d+)", folder.text("runtime.txt").strip())
    poetry = string(folder.toml("pyproject.toml"), "tool", "poetry", "dependencies", "python")
    required = (project.requires or "") if project.stack == "python" else ""
    return [
        Wish("python", _as_pip_reads_it(required), "requires-python", "limit"),
        Wish("python", poetry, path_of(folder, "pyproject.toml"), "limit"),
        Wish("python", string(pipfile, "requires", "python_full_version"), path_of(folder, "Pipfile")),
        Wish("python", string(pipfile, "requires", "python_version"), path_of(folder, "Pipfile")),
        Wish("python", runtime[1] if runtime else "", path_of(folder, "runtime.txt")),
    ]


def _as_pip_reads_it(specifiers: str) -> str:
    """To pip, 3.11 is 3.11.0 and not the whole line: `>3.11` takes in 3.11.1, and `<=3.11` does not."""

    def in_full(clause: re.Match[str]) -> str:
        return clause[0] + ".0" * (2 - clause[0].count("."))

    return re.sub(r"(?:>|<=|==|!=)\s*\d+(?:\.\d+)?(?![\w.])", in_full, specifiers)

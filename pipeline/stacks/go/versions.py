"""Go as a toolchain, and where a module says which version it needs."""

import re

from pipeline.environment.detection.folder import Folder
from pipeline.environment.toolchains.stated import path_of
from pipeline.environment.toolchains.tool import Tool, Toolchain, Wish


def _variables(go: Toolchain) -> dict[str, str]:
    """conda-forge's build has cgo off and names conda's own compilers."""
    return {"GOROOT": f"{go.home}/go", "CGO_ENABLED": "1", "CC": "gcc", "CXX": "g++"}


GO = Tool(
    name="go",
    title="Go",
    package="go-nocgo",
    programs=("go", "gofmt"),
    version_command='GOTOOLCHAIN=local "$program" version',
    line=2,
    variables=_variables,
    version_files=(".go-version",),
    aliases=("golang",),
    in_numbers=lambda text: text.removeprefix("go"),
)


def stated_versions(folder: Folder) -> list[Wish]:
    """Both lines give the oldest version that will do, and Go itself only insists on the first."""
    work = next((one for one in (folder, *folder.parents()) if "go.work" in one.entries), folder)
    return [
        Wish("go", f">={version}", path_of(one, name), "limit" if keyword == "go" else "preference")
        for one, name in ((work, "go.work"), (folder, "go.mod"))
        for keyword, version in re.findall(r"(?m)^(go|toolchain)[ \t]+(?:go)?(\d[\d.]*)", one.text(name))
    ]

"""Compiles the locales that tests ask for. A CI machine has en_US.UTF-8, and an image seldom does."""

import re

from pipeline.environment.recipe import Project
from pipeline.environment.stack import Installing

_FOLDER = "/env/locales"
_NAMED = re.compile(r"""['"]([a-z]{2}_[A-Z]{2})\.(?i:utf-?8)['"]""")
_MAX_LOCALES = 4


def locale_variables(code: str) -> dict[str, str]:
    """Each takes a second or two to make, so only tests that can use one get any."""
    named = _NAMED.findall(code)
    names = list(dict.fromkeys(["en_US", *named]))[:_MAX_LOCALES] if named or "setlocale" in code else []
    return {"LOCPATH": ":".join(f"{_FOLDER}/{name}" for name in names)} if names else {}


def compile_locales(installing: Installing, project: Project) -> None:
    """If the image cannot, the tests that need one say so themselves."""
    for name in re.findall(rf"{_FOLDER}/(\w+)", dict(project.variables).get("LOCPATH", "")):
        made = f"{_FOLDER}/{name}/{name}.utf8"
        installing.run(
            project, f"[[ -d {made} ]] || {{ mkdir -p {made} && localedef -i {name} -f UTF-8 {made}; }}"
        )

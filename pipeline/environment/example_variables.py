"""Does with a committed `.env.example` what a new developer would, less the servers that it points to."""

import re
import shlex
from dataclasses import replace

from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.environment.variables import harmless

_EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.dist", "env.example", "example.env")
_ASSIGNED = re.compile(
    r"""(?m)^[ \t]*(?:export +)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:"(.*)"|'(.*)'|([^\r\n]*?)(?: +#.*)?\r?$)""",
    re.ASCII,
)
_LOADS = re.compile(r"""dotenv|read_env\b|\bdecouple\b|['"/]\.env['"]""")
_SETS_UP = re.compile(r"settings|conf|env|manage|main|app|index|server|__init__")
_A_SERVER = re.compile(
    r"=(?!sqlite|file|locmem|https?:)[\w+]+://|(DB|DATABASE|POSTGRES|MYSQL|REDIS|CACHE)_(HOST|ENGINE)="
)
_MAX_BYTES = 2**16


def with_example(project: Project, folder: Folder, stacks: Stacks) -> Project:
    name = next((name for name in _EXAMPLES if name in folder.entries), None)
    if not name or not project.test or ".env" in folder.entries or folder.entries[name].size > _MAX_BYTES:
        return project
    values = {key: "".join(value) for key, *value in _ASSIGNED.findall(folder.text(name))}
    paths = folder.matching(stacks.named(project.stack).sources)
    code = folder.sample(sorted(paths, key=lambda path: (not _SETS_UP.search(path), path.count("/"))))
    required = _required_by(code)
    if _LOADS.search(code) and "build" not in project.given:
        # The code's own default, often SQLite, is likelier to work than a server that is not there.
        servers = [key for key in values if key not in required and _A_SERVER.search(f"{key}={values[key]}")]
        pattern = shlex.quote(rf"^\s*(export +)?({'|'.join(servers)})\s*=")
        copy = f"sed -E /{pattern}/d {name} >.env" if servers else f"cp {name} .env"
        build = " && ".join(filter(None, [f"([ -e .env ] || {copy})", project.build]))
        return replace(project, build=build, detected_from=(*project.detected_from, _path(project, name)))
    # Compose or direnv loads the file, so the tests get only what the code cannot do without.
    taken = harmless({key: values[key] for key in values if key in required}, stacks)
    if not taken:
        return project
    return replace(
        project,
        variables=tuple((taken | dict(project.variables)).items()),
        detected_from=(*project.detected_from, _path(project, name)),
    )


def _path(project: Project, name: str) -> str:
    return f"{project.path}/{name}".removeprefix("./")


def _required_by(code: str) -> set[str]:
    """The variables that are read with no default."""
    indexed = r"""environ\[['"](\w+)['"]\](?! *=[^=])"""
    called = r"""\b(?:env(?:\.\w+)?|config)\(\s*['"](\w+)['"](?:, *cast=\w+)?\s*\)"""
    secret = r"""(?:getenv|environ\.get)\(['"](\w*SECRET_KEY)['"]\)"""
    names = {"".join(groups) for groups in re.findall(f"{indexed}|{called}|{secret}", code)}
    if re.search(r"\benv\.(db|db_url|dj_db_url)\(\)", code):
        names.add("DATABASE_URL")
    if "BaseSettings" in code:
        names |= set(map(str.upper, re.findall(r"(?m)^    (\w+): [^=\n]+$", code)))
    return names

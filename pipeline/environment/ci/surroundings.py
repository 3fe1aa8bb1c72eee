"""The variables and servers that CI gives its tests, as far as a sandbox can give the same."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from pipeline.environment.ci.testing import TestingJob
from pipeline.environment.ci_jobs import CiService
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project
from pipeline.environment.services import servers_for, service_variables
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchains.tool import Wish
from pipeline.environment.variables import harmless

_PORTS = {"postgresql": "5432", "redis": "6379", "mysql": "3306"}
# These only colour or quieten a tool's output, or place its cache.
_NO_BEARING = re.compile(r"\w*(COLORS?|CACHE_(FOLDER|DIR)|VERSION_(CHECK|WARNING)|INCREMENTAL)|GO111MODULE")


@dataclass
class Surroundings:
    variables: dict[str, str] = field(default_factory=dict)
    services: list[str] = field(default_factory=list)
    wishes: list[Wish] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    """These make the users and databases that the servers' images would."""
    lacking: list[CiService] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The names of variables."""
    given: list[tuple[CiService, str]] = field(default_factory=list)

    def usable(self, variables: Mapping[str, str | None], stacks: Stacks) -> dict[str, str]:
        return {
            name: self._moved(name, value)
            for name, value in harmless(variables, stacks).items()
            if not any(_points_to(service, f"{name}={value}") for service in self.lacking)
        }

    def _moved(self, name: str, value: str) -> str:
        """Every server is on the loopback, at its usual port."""
        for service, usual in self.given:
            value = re.sub(rf"(@|//){re.escape(service.host)}(?=:\d|/|$)", r"\g<1>127.0.0.1", value)
            value = "127.0.0.1" if value == service.host and re.search("HOST|SERVER", name) else value
            for port in service.ports:
                value = (
                    usual if value == port and "PORT" in name else re.sub(rf":{port}\b", f":{usual}", value)
                )
        return value


def surroundings_of(
    found: TestingJob, project: Project, root: Folder, stacks: Stacks, set_by_hand: tuple[str, ...]
) -> Surroundings:
    """`set_by_hand` are the services from settings, which CI does not add to."""
    made, habits = Surroundings(), stacks.named(project.stack).ci
    wanted = {**found.test.variables, **habits.variables_in(found.test.words)}
    wanted = {
        name: value
        for name, value in wanted.items()
        if not re.search(rf"\b{re.escape(name)}=", project.test or "")
    }
    for service in found.job.services:
        image = "mysql" if service.image == "mariadb" else service.image
        name = "".join(server.name for server in servers_for([image]))
        if name in ("postgresql", "mysql") and _is_for_other_rows(service, wanted):
            continue
        if set_by_hand:
            offered = name in [server.name for server in servers_for(set_by_hand)]
        else:
            offered = habits.has_client(name, project, root / project.path)
        if name not in _PORTS or not offered:
            made.lacking.append(service)
            continue
        made.given.append((service, _PORTS[name]))
        made.commands += _databases(service) if name == "postgresql" else []
        made.commands += _mysql_accounts(service) if name == "mysql" else []
        if not set_by_hand:
            made.services.append(name)
            major = re.match(r"\d+", service.tag) if image == service.image else None
            made.wishes.append(Wish(name, f">={major[0]}" if major else "*", found.job.file))
    taken = made.usable(wanted, stacks)
    # An address that CI does not set could move the tests to another database; one that it hides cannot.
    usual = service_variables(made.services)
    made.variables = {key: usual[key] for key in usual if key in wanted or not key.endswith("_URL")} | taken
    made.left_out = [
        name for name in wanted if name not in made.variables and not _NO_BEARING.fullmatch(name)
    ]
    return made


def _is_for_other_rows(service: CiService, variables: Mapping[str, str | None]) -> bool:
    """A job has its services in every row of its matrix, also in the one that tests on SQLite."""
    return any((value or "").startswith("sqlite") for value in variables.values()) and not any(
        _points_to(service, f"{name}={value}") for name, value in variables.items()
    )


def _points_to(service: CiService, assignment: str) -> bool:
    names = (service.host, service.image.rpartition("/")[2])
    # `postgis` and `postgresql`, `mongo` and `mongodb`, `elastic` and `elasticsearch` start alike.
    signs = [re.escape(name[:5]) for name in names if len(name) > 3]
    signs += [rf"[:=]{port}\b" for port in service.ports] + [rf"(@|//|=){re.escape(service.host)}\b"]
    signs += ["^PG"] if "postg" in service.image else []
    return re.search("|".join(signs), assignment, re.IGNORECASE) is not None


def _databases(service: CiService) -> list[str]:
    """The server trusts every client, so no password is needed."""
    user = service.variables.get("POSTGRES_USER") or "postgres"
    database = service.variables.get("POSTGRES_DB") or user
    client = ["-h", "127.0.0.1", "-U", "postgres"]
    commands = [["createuser", *client, "--superuser", "--", user]] if user != "postgres" else []
    commands += [["createdb", *client, "--", database]] if database != "postgres" else []
    return [f"{shlex.join(command)} 2>/dev/null" for command in commands]


def _mysql_accounts(service: CiService) -> list[str]:
    """Passwords are checked, so they are set too. Once root has one, a second run changes nothing."""
    given = {
        re.sub("^(MYSQL|MARIADB)_", "", name): value for name, value in service.variables.items() if value
    }
    quoted = {name: value.replace("\\", "\\\\").replace("'", "''") for name, value in given.items()}
    statements = []
    if "DATABASE" in given:
        statements.append(f"CREATE DATABASE IF NOT EXISTS `{given['DATABASE'].replace('`', '``')}`")
    if (user := quoted.get("USER", "root")) != "root":
        statements.append(f"CREATE USER IF NOT EXISTS '{user}' IDENTIFIED BY '{quoted.get('PASSWORD', '')}'")
        statements.append(f"GRANT ALL ON *.* TO '{user}'")
    if "ROOT_PASSWORD" in given:
        statements.append(f"ALTER USER root@localhost IDENTIFIED BY '{quoted['ROOT_PASSWORD']}'")
    client = ["mysql", "-h", "127.0.0.1", "-u", "root", "--skip-password", "-e", "; ".join(statements)]
    return [f"{shlex.join(client)} 2>/dev/null"] if statements else []

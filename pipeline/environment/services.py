"""Servers that tests need, started inside the sandbox on its own loopback."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pipeline.environment.toolchains.tool import Tool
from pipeline.errors import FixboxError
from templates import render

if TYPE_CHECKING:
    from pipeline.sandbox.sandbox import Sandbox

SERVERS = (
    Tool(
        name="postgresql",
        title="PostgreSQL",
        package="postgresql",
        programs=("postgres",),
        other_copies="ls /usr/lib/postgresql/*/bin/postgres",
        aliases=("postgres",),
    ),
    Tool(name="redis", title="Redis", package="redis-server", programs=("redis-server",)),
    Tool(
        name="mysql",
        title="MySQL",
        package="mysql-server",
        companions=("mysql-client",),
        programs=("mysqld",),
        version_pattern=r"\d+\.\d+\.\d+(?!\S*MariaDB)",
        usual=(8,),
    ),
)
_NAMES = {name: server.name for server in SERVERS for name in (server.name, *server.aliases)}
_VARIABLES = {
    "postgresql": {
        "DATABASE_URL": "postgresql://postgres@127.0.0.1:5432/postgres",
        "PGHOST": "127.0.0.1",
        "PGUSER": "postgres",
    },
    "redis": {"REDIS_URL": "redis://127.0.0.1:6379/0"},
    "mysql": {"DATABASE_URL": "mysql://root@127.0.0.1:3306/test", "MYSQL_HOST": "127.0.0.1"},
}
_START_SECONDS = 60
_LISTEN_SECONDS = 10


def servers_for(services: Sequence[str]) -> list[Tool]:
    return [server for server in SERVERS if server.name in map(_kind, services)]


def service_variables(services: Sequence[str]) -> dict[str, str]:
    return {key: value for service in services for key, value in _VARIABLES.get(_kind(service), {}).items()}


def install_services(
    sandbox: "Sandbox", services: Sequence[str], env: Mapping[str, str], timeout: float
) -> None:
    """The slow part, done once for a layer: an empty database."""
    for service in services:
        if _kind(service) != "command":
            result = sandbox.run(_script(service, "install"), env=env, timeout=timeout)
            if result.status:
                raise _failure(service, result.cap or result.output)


def start_services(sandbox: "Sandbox", services: Sequence[str], env: Mapping[str, str]) -> None:
    """Returns once each is ready. A command is ready when it listens on a port, or has had time to."""
    for number, service in enumerate(services):
        state = f"/tmp/.fixbox-service-{number}"
        sandbox.start_service(_script(service, "start", state), cwd="/workspace", env=env)
        result = sandbox.run(_script(service, "wait", state), timeout=_START_SECONDS, env=env)
        if result.status:
            log = sandbox.run(f"tail -n 3 {state}.log").output
            raise _failure(service, log.strip() or result.cap or "it exited")


def _kind(service: str) -> str:
    return _NAMES.get(service.strip().lower(), "command")


def _script(service: str, step: str, state: str = "") -> str:
    return render(
        "environment/service.sh",
        kind=_kind(service),
        step=step,
        state=state,
        command=shlex.quote(service),
        listen_seconds=_LISTEN_SECONDS,
    )


def _failure(service: str, said: str) -> FixboxError:
    words = " ".join(said.split())[-400:]
    return FixboxError(f"The service `{service}` did not start ({words}); check `services` and `image`.")

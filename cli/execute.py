"""`fixbox exec`: one command in the very sandbox that a fixer would get."""

import shlex
import sys
from typing import Annotated

import typer

from cli import options as shared
from cli.housekeeping import patiently
from cli.terminal import err, text
from pipeline.jobs.workbench import set_up
from pipeline.local import LocalForge, locate_local
from pipeline.runs.change import Options
from pipeline.untrusted.outgoing import inert_terminal
from pipeline.wiring import make_runtime, settings_with


def execute(
    repo: Annotated[str, typer.Argument(help="A local git repository.")],
    command: Annotated[list[str], typer.Argument(help="After `--`. A single word is run as a shell line.")],
    sandbox: shared.Sandbox = None,
    setup: shared.Setup = None,
    no_setup: Annotated[bool, typer.Option("--no-setup", help="Install nothing first.")] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0.001, help="Default: caps.command_seconds.")
    ] = None,
) -> None:
    """Run one command in the sandbox that a fixer would get, and pass on its output and exit status.

    A timeout gives 124, and a refused command 126.
    """
    options = Options(sandbox=sandbox, setup=setup)
    settings, console = settings_with(options), err()
    forge = LocalForge(settings, locate_local(repo), options)

    def progress(line: str) -> None:
        if console.is_terminal:
            console.print(text(line, "dim"))

    runtime = make_runtime(settings, service=False)
    environment = patiently(settings, lambda: set_up(runtime, forge, progress, no_setup=no_setup))
    with environment.open() as workspace:
        line = command[0] if len(command) == 1 else shlex.join(command)
        result = workspace.run(line, timeout=timeout, on_output=_pass_on)
    if result.cap:
        console.print(text(f"fixbox: {result.cap}"))
    raise typer.Exit(result.status)


def _pass_on(name: str, data: bytes) -> None:
    stream = sys.stdout if name == "stdout" else sys.stderr
    stream.buffer.write(inert_terminal(data.decode(errors="replace")).encode() if stream.isatty() else data)
    stream.buffer.flush()

"""Options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON document; progress goes to standard error.")
]
Sandbox = Annotated[
    str | None, typer.Option(metavar="NAME", help="auto, firecracker, gvisor, podman, docker or bubblewrap.")
]
Model = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="anthropic:, openai:, bedrock:, vertex:, azure: or google:NAME. With none, search repairs.",
    ),
]
ModelUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="A Chat Completions server, ending in /v1.")
]
Setup = Annotated[
    str | None, typer.Option(metavar="CMD", help="Install dependencies with this, not as detected.")
]
Test = Annotated[str | None, typer.Option(metavar="CMD", help="Run the tests with this, not as detected.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]

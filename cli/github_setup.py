"""`fixbox github setup`: registers the App and keeps its keys."""

import ipaddress
import os
import re
import secrets
import sys
from typing import Annotated
from urllib.parse import urlsplit

import typer

from pipeline.errors import UsageError

app = typer.Typer(help="Connect Fixbox to GitHub.", no_args_is_help=True)

_STORED = ("APP_ID", "PRIVATE_KEY_FILE", "WEBHOOK_SECRET", "CLIENT_ID", "CLIENT_SECRET")


@app.command()
def setup(
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where GitHub and people reach `fixbox serve`.")
    ] = None,
    org: Annotated[
        str | None, typer.Option(metavar="NAME", help="The organisation that will own the App. Default: you.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="A GitHub Enterprise server's address.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The App's name, which must be unique on the server.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ACCOUNT", help="Serve this account too, which makes the App public. Repeatable."
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The loopback port of the set-up page.", show_default=False)
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the App that is configured now.")
    ] = False,
) -> None:
    """Register a GitHub App with the least permissions, and store its keys."""
    from pipeline.config.github import api_url_of
    from pipeline.config.loading import load_settings
    from pipeline.github.registration.manifest import NAME_LENGTH, Manifest, check_reachable
    from pipeline.github.registration.pages import SetupPages
    from pipeline.github.registration.storage import check_writable, store
    from templates import render

    overrides = {}
    if server:
        address = _address(server, "--server").removesuffix("/api/v3")
        overrides["github"] = {"git_url": address, "api_url": api_url_of(address)}
    settings = load_settings(overrides)
    if settings.github.app_id is not None and not replace:
        raise UsageError(f"App {settings.github.app_id} is already configured; pass --replace for a new one.")
    accounts = allow or []
    for account in [*accounts, *([org] if org else [])]:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,38}", account):
            raise UsageError(f"{account!r} is not a GitHub account; give its name as it is in addresses.")
    name = name or f"Fixbox {org or secrets.token_hex(3)}"[:NAME_LENGTH]
    if len(name) > NAME_LENGTH:
        raise UsageError(f"An App's name has at most {NAME_LENGTH} characters; shorten --name.")
    manifest = Manifest(name, _public_url(public_url or settings.public_url), org, public=bool(accounts))
    check_writable(settings.home)
    check_reachable(settings)

    with SetupPages(
        settings,
        manifest,
        port,
        keep=lambda new: store(settings, new, public_url=manifest.public_url, allowed_accounts=accounts),
    ) as pages:
        typer.echo(render("setup/waiting.txt", url=pages.url, port=pages.server_port))
        # With no display, the default browser is a text one that would take over the terminal.
        if browser and any(os.environ.get(each) for each in ("DISPLAY", "WAYLAND_DISPLAY")):
            typer.launch(pages.url)
        created = pages.wait()
    overriding = [variable for key in _STORED if os.environ.get(variable := f"FIXBOX_GITHUB__{key}")]
    typer.echo(
        "\n"
        + render("setup/done.txt", app=created, manifest=manifest, home=settings.home, overriding=overriding)
    )


def _public_url(given: str | None) -> str:
    if not given and sys.stdin.isatty():
        given = typer.prompt("The address at which GitHub will reach `fixbox serve`")
    if not given:
        raise UsageError(
            "GitHub needs an address for webhooks; pass --public-url https://fixbox.example.com."
        )
    url = _address(given, "--public-url").removesuffix("/webhooks/github")
    host = urlsplit(url).hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    except ValueError:
        local = host == "localhost" or host.endswith(".localhost")
    if local:
        raise UsageError(
            f"GitHub cannot send webhooks to {host}; give --public-url a proxy's or tunnel's address."
        )
    return url


def _address(text: str, option: str) -> str:
    text = text.strip()
    url = (text if "://" in text else f"https://{text}").rstrip("/")
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[\w./~%-]*)?", url):
        raise UsageError(f"{option} is not a plain web address; write it as https://host.example.com.")
    return url

"""`fixbox demo`: a verification and a fix on a sample repository, with no key and no account."""

import glob
import hashlib
import hmac
import json
import logging
import secrets
import shutil
import sys
import time
from pathlib import Path

import httpx
import typer
from pydantic import SecretStr

from cli import options as shared
from cli.commanding import require_unpaused, start_change
from cli.fix import split_report
from cli.local_run import Printer, drive, exit_status
from cli.samples import COMMITTER
from cli.service import listening, until_stopped, working
from cli.showing import print_run
from cli.terminal import err, out, text
from dashboard.access import secret_link
from pipeline.config.model import ModelSettings
from pipeline.config.settings import Settings, TaskSettings
from pipeline.errors import FixboxError
from pipeline.git.command import run_git
from pipeline.git.comparing import find_range
from pipeline.git.local import LocalRepository
from pipeline.git.locks import try_lock
from pipeline.requests.verifying import read_verification
from pipeline.runs.change import Options, Repository
from pipeline.runs.identifiers import new_id
from pipeline.runs.request import Comparison
from pipeline.runs.reviews import OPERATOR
from pipeline.runs.run import Run, current_run
from pipeline.runs.states import WORKING, State
from pipeline.services import Services
from pipeline.store.database import sqlite_url
from pipeline.telemetry.logs import configure_logs
from pipeline.wiring import settings_with, wire

SAMPLE = Path(__file__).with_name("sample")
BRANCH, BRANCH_TITLE = "bigger-discount", "Take 10% off a hundred or more"


def demo(
    model: shared.Model = None, model_url: shared.ModelUrl = None, sandbox: shared.Sandbox = None
) -> None:
    """Verify a sample branch, then send the service a signed event about a bug and show the proven fix."""
    console, secret = err(), secrets.token_hex(16)
    own = settings_with(Options(sandbox=sandbox, model=model, model_url=model_url))
    repository = _make_repository(own.home / "demo" / f"sample-{new_id()[:6]}")
    try_lock(repository, shared=True)  # held until we exit, so that it is not pruned
    settings = _demo_settings(own, repository, secret, own.model if model else ModelSettings())
    configure_logs(as_json=False, secrets=settings.secrets(), level=logging.WARNING)
    services = wire(settings)
    require_unpaused(services)
    console.print(text(f"A sample repository with a branch and a bug is in {repository}", "dim"))
    console.print("\n1. Verify a branch that adds a tested discount, and one more change.", style="bold")
    verified = _verify_the_branch(services, repository)
    console.print("\n2. Fix a bug, from a signed event to a proven branch.", style="bold")
    with (
        working(services, with_worker=True, check_first=True) as worker,
        listening(services, "127.0.0.1", 0, worker) as url,
    ):
        console.print(text(f"Sending a signed event to {url}/webhooks/task", "dim"))
        change = _await_change(services, _send(url, repository, secret), repository)
        store = services.store
        Printer(store, change).follow(lambda: current_run(store.runs.of_change(change)).state not in WORKING)
        run, about = store.runs.find(current_run(store.runs.of_change(change)).id)
        console.print()
        print_run(out(), store, run, about)
        if run.state is State.IN_REVIEW and sys.stdin.isatty() and sys.stdout.isatty():
            _offer_the_page(services, url, run.id)
    raise typer.Exit(exit_status(verified) or exit_status(run))


def _demo_settings(own: Settings, repository: Path, secret: str, model: ModelSettings) -> Settings:
    # Its run is listed by `fixbox runs`, unless this home serves real work, which a demo must not pick up.
    in_service = own.connected or own.task.secret or own.database_url
    return Settings(
        home=own.home,
        database_url=sqlite_url(repository.with_suffix(".db")) if in_service else None,
        ca_bundle=own.ca_bundle,
        sandbox=own.sandbox,
        caps=own.caps,
        retention=own.retention,
        gateway=own.gateway,
        model=model,
        task=TaskSettings(secret=SecretStr(secret), repositories=(glob.escape(str(repository)),)),
    )


def _make_repository(folder: Path) -> Path:
    ignored = shutil.ignore_patterns("__pycache__", "ISSUE.md")
    shutil.copytree(SAMPLE, folder, ignore=ignored, copy_function=shutil.copyfile)
    config = {"user.name": "Fixbox demo", "user.email": COMMITTER}
    for command in (
        ["init", "-q", "-b", "main"],
        ["add", "--all"],
        ["commit", "-qm", "Add the sample"],
        ["switch", "-qc", BRANCH],
        ["apply", str(SAMPLE.with_name("sample_branch.patch"))],
        ["commit", "-qam", BRANCH_TITLE],
        ["switch", "-q", "main"],
    ):
        run_git(
            folder / ".git", ["-C", str(folder), *command], config=config, env={"GIT_WORK_TREE": str(folder)}
        )
    return folder


def _verify_the_branch(services: Services, repository: Path) -> Run:
    err().print(text(f"$ fixbox verify {repository} --head {BRANCH}", "cyan"))
    found = find_range(LocalRepository.find(str(repository)), "main", BRANCH)
    asked = Comparison(head=found.head, target=found.target, tip=found.tip, merge_base=found.merge_base)
    title, request = read_verification(found.subject, asked, by=OPERATOR)
    place = Repository(forge="local", name=str(repository))
    run, change = drive(services, start_change(services, place, title, request, Options(base="main")).change)
    err().print()
    print_run(out(), services.store, run, change)
    return run


def _send(url: str, repository: Path, secret: str) -> str:
    title, report = split_report((SAMPLE / "ISSUE.md").read_text(encoding="utf-8"))
    body = json.dumps({"repository": str(repository), "title": title, "body": report}).encode()
    delivery = new_id()
    headers = {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
        "X-GitHub-Delivery": delivery,
    }
    answer = httpx.post(f"{url}/webhooks/task", content=body, headers=headers, trust_env=False, timeout=30)
    if answer.status_code != 202:
        raise FixboxError(f"The service did not store the event: {answer.text}")
    return f"task:{delivery}"


def _await_change(services: Services, delivery_id: str, repository: Path) -> str:
    store = services.store
    while (delivery := store.deliveries.get(delivery_id)) and delivery.state == "pending":
        time.sleep(0.05)
    found = store.runs.newest(repositories=[str(repository)], limit=1)
    if not found or found[0][0].request.verifies:
        raise FixboxError(f"The event started no run. {delivery.reason if delivery else ''}")
    return found[0][1].id


def _offer_the_page(services: Services, url: str, run: str) -> None:
    console = out()
    console.print("\nOpen the run's page, where Approve merges the fix. Ctrl-C ends the demo.", style="bold")
    console.print(secret_link(services, url, f"/runs/{run}"))
    try:
        while services.store.runs.state(run) is State.IN_REVIEW:
            time.sleep(0.3)
        console.print(text(f"\n{services.store.runs.find(run)[0].reason} Ctrl-C ends the demo.", "green"))
        until_stopped(services)
    except KeyboardInterrupt:
        console.print()

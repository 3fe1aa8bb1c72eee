"""The `fixbox` command. Only the module of the command that was typed is imported."""

import gc
import io
import os
import sys
from contextlib import nullcontext
from importlib import import_module
from typing import Annotated

import typer

from pipeline.errors import FixboxError, UsageError

FIX, RUNS, SERVICE = "Fix", "Runs", "Service"
COMMANDS = {
    "demo": (FIX, "demo:demo", "See a sample branch verified, and a sample bug fixed with proof."),
    "verify": (FIX, "verify:verify", "Prove a branch or a pull request. No model, no key, no push."),
    "fix": (FIX, "fix:fix", "Fix a bug in a local repository, or a GitHub issue."),
    "check": (FIX, "check:check", "Set a repository up and run its tests: is it ready?"),
    "exec": (FIX, "execute:execute", "Run one command in the sandbox that a fixer would get."),
    "eval": (FIX, "evaluate:evaluate", "Measure resolve rate, cost and time on past fixes."),
    "runs": (RUNS, "inspecting:runs", "List runs, newest first."),
    "show": (RUNS, "inspecting:show", "Show a run: its verdict, tests and diff."),
    "logs": (RUNS, "inspecting:logs", "Print a run's timeline."),
    "approve": (RUNS, "deciding:approve", "Approve a held plan or patch, or merge a local run."),
    "reject": (RUNS, "deciding:reject", "Reject a held or published run."),
    "cancel": (RUNS, "deciding:cancel", "Stop a run that is working or waiting."),
    "retry": (RUNS, "deciding:retry", "Start a new run of the same change."),
    "receipt": (RUNS, "receipt:app", "Export and verify signed receipts."),
    "serve": (SERVICE, "service:serve", "Take webhooks and serve the pages, with a worker."),
    "worker": (SERVICE, "service:worker", "Run a worker alone, as part of a fleet."),
    "doctor": (SERVICE, "doctor:doctor", "Try every part of the set-up, and say how to mend it."),
    "github": (SERVICE, "github_setup:app", "Register the GitHub App."),
    "image": (SERVICE, "image:app", "Build guest images."),
    "deliveries": (SERVICE, "operating:deliveries", "List recent events, and what came of each."),
    "pause": (SERVICE, "operating:pause", "Stop working and merging, everywhere or in one repository."),
    "resume": (SERVICE, "operating:resume", "Go on after a pause."),
    "link": (SERVICE, "operating:link", "Print a secret link to the pages."),
    "rotate": (SERVICE, "rotate:app", "Replace the key of the pages or of receipts, with an overlap."),
    "audit": (SERVICE, "audit:audit", "List, export or verify the audit trail."),
    "backup": (SERVICE, "backups:backup", "Copy the SQLite database while it is in use."),
    "restore": (SERVICE, "backups:restore", "Put a backup in place of the SQLite database."),
    "move-history": (SERVICE, "backups:move_history", "Move the SQLite database's history to PostgreSQL."),
}
FILL_THE_HOME = ("demo", "verify", "fix", "check", "exec", "eval", "approve", "retry")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fixbox {version('fixbox')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn an issue, a review, a red build or a ticket into a pull request that carries its own proof."""


def _app(typed: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (panel, target, summary) in COMMANDS.items():
        module, _, attribute = target.partition(":")
        command = getattr(import_module(f"cli.{module}"), attribute) if name == typed else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary, rich_help_panel=panel)
        else:
            app.command(name, help=command.__doc__ or summary, rich_help_panel=panel)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may not fit the terminal's encoding
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    try:
        # What imports make lives until the end, so searching it for garbage only slows start-up and exit.
        gc.disable()
        app = _app(typed := next((word for word in sys.argv[1:] if not word.startswith("-")), None))
        gc.freeze()
        gc.enable()
        with import_module("cli.housekeeping").keeping_house() if typed in FILL_THE_HOME else nullcontext():
            app(prog_name="fixbox")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (FixboxError, OSError) as error:
        from pipeline.untrusted.outgoing import inert_terminal

        print(f"fixbox: {inert_terminal(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 4)
    finally:
        gc.freeze()  # or Python spends most of a second on garbage that the exit frees anyway

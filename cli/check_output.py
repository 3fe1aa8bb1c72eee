"""What `fixbox check` prints for a person. It reads the same findings that `--json` prints."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from cli.terminal import text

Findings = dict[str, Any]

_GROUPS_SHOWN = 10
_TESTS_SHOWN = 3
_COLOURS = {"ready": "bold green", "degraded": "bold yellow", "failed": "bold red"}


def print_findings(console: Console, findings: Findings, *, in_full: bool) -> None:
    status = findings["status"]
    console.print(text(f"{status:<8}", _COLOURS[status]), text(findings["repository"], "bold"))
    for project in findings["projects"] if in_full else ():
        _print_project(console, project)
    if in_full and (toolchains := findings["toolchains"]):
        console.print(
            text("  with " + ", ".join(f"{name} {version}" for name, version in toolchains.items()))
        )
    if tests := findings.get("tests"):
        _print_tests(console, tests, in_full=in_full)
    for note in findings["notes"]:
        console.print(text(f"  {note}", "yellow"))
    if in_full and findings.get("output"):
        console.print(text(findings["output"], "dim"))
    if findings["problem"]:
        console.print(text(f"  {findings['problem']}", "red"))
    if in_full:
        console.print(
            "To override, set `setup`, `build` or `test` in .fixbox.toml, or pass --setup or --test.",
            style="dim",
        )


def print_table(console: Console, results: Sequence[Findings]) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("Repository", overflow="fold")
    table.add_column("Status", no_wrap=True)
    for title in ("Passed", "Red", "Cannot run", "Notes"):
        table.add_column(title, justify="right", no_wrap=True)
    for findings in results:
        tests = findings.get("tests")
        counts = map(str, (tests["passed"], *_failing(tests))) if tests else ("", "", "")
        status = text(findings["status"], _COLOURS[findings["status"]])
        table.add_row(text(findings["repository"]), status, *counts, str(len(findings["notes"])))
    console.print()
    console.print(table)
    console.print(f"\n{sum(one['ready'] for one in results)} of {len(results)} repositories are ready.")


def _print_project(console: Console, project: Findings) -> None:
    source = f", detected from {', '.join(project['detected_from'])}" if project["detected_from"] else ""
    console.print(text(f"  {project['path']}: {project['stack']}{source}"))
    for key in ("setup", "build", "test"):
        if project[key]:
            given = " (set)" if key in project["given"] else ""
            console.print(
                text(f"    {key:<6}", "dim"), text(project[key], "cyan"), text(given, "dim"), sep=""
            )


def _print_tests(console: Console, tests: Findings, *, in_full: bool) -> None:
    red, ours = _failing(tests)
    summary = f"  {tests['passed']} passed, {red} already failing, {tests['skipped']} skipped"
    console.print(summary + (f", {ours} cannot run here" if ours else ""))
    groups = [group for group in tests["failures"] if in_full or group["remedy"]]
    for group in groups[:_GROUPS_SHOWN]:
        console.print(text(f"    {group['error']}", "red" if group["remedy"] else "yellow"))
        for test in group["tests"][:_TESTS_SHOWN]:
            console.print(text(f"      {test}"))
        if more := group["tests"][_TESTS_SHOWN:]:
            console.print(f"      and {len(more)} more", style="dim")
        if group["remedy"]:
            console.print(text(f"      {group['remedy']}", "cyan"))
    if more := groups[_GROUPS_SHOWN:]:
        console.print(f"    and {len(more)} more errors, which --json lists", style="dim")
    if tests["exit_status_only"]:
        console.print(
            "  Only an exit status is read, so no fix can be proven; set `report` to a JUnit or TAP file."
        )


def _failing(tests: Findings) -> tuple[int, int]:
    """How many are really red, and how many fail because of the environment."""
    ours = sum(len(group["tests"]) for group in tests["failures"] if group["remedy"])
    return len(tests["already_failing"]) - ours, ours

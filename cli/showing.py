"""A run as a person reads it: the timeline while it works, and the verdict, tests and diff after."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rich.console import Console
from rich.text import Text

from cli.terminal import print_diff, text
from pipeline.gates import wording
from pipeline.gates.merging import merge_gate
from pipeline.runs.change import Change
from pipeline.runs.evidence import HunkStatus, Proof, Strength
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, STOPPED, WORKING, State
from pipeline.store.records import Entry
from pipeline.store.store import Store

STATE_STYLES = {
    **dict.fromkeys(WORKING, "cyan"),
    **dict.fromkeys(HELD, "yellow"),
    State.IN_REVIEW: "green",
    State.MERGED: "magenta",
    State.FAILED: "red",
}
_VERDICT_STYLES = {"proven": "green", "passing": "green", "untested": "yellow", "failing": "red"}
_ENTRY_STYLES = {"state": "bold", "audit": "yellow", "command": "cyan", "output": "dim", "thought": "italic"}
_HUNK_STYLES = {HunkStatus.NOT_NEEDED: "bold yellow", HunkStatus.NOT_TRIED: "", HunkStatus.NEEDED: "green"}
BRIEF_LINES = 4
HUNKS_SHOWN = 20
TESTS_SHOWN = 8
LINT_LINES = 18


def print_entry(console: Console, entry: Entry, *, brief: bool) -> None:
    lines = entry.text.strip("\n").split("\n")
    if entry.state and brief:
        if entry.state not in WORKING:  # its ending is shown in full afterwards
            return
        lines = [entry.state.capitalize()]
    elif entry.state:
        lines[0] = f"{entry.state}: {lines[0]}" if entry.text else entry.state
    elif brief and len(lines) > BRIEF_LINES:
        lines = [*lines[: BRIEF_LINES - 1], f"… {len(lines) - BRIEF_LINES + 1} more lines"]
    if brief:
        lines = [line if len(line) < 200 else line[:199] + "…" for line in lines]
    lead = {"state": "", "command": "  $ ", "output": "    "}.get(entry.kind, "  ")
    body = lead + ("\n" + " " * (9 + len(lead))).join(lines)
    clock = datetime.fromtimestamp(entry.at, UTC).astimezone().strftime("%H:%M:%S ")
    console.print(Text(clock, "dim"), text(body, _ENTRY_STYLES.get(entry.kind, "")), sep="")


def print_run(console: Console, store: Store, run: Run, change: Change) -> None:
    console.print(text(change.title, "bold"))
    console.print(text(f"Run {run.id} on {change.repository.name}", "dim"))
    if run.plan and run.state is State.AWAITING_PLAN:
        console.print(text(f"\n{run.plan}"))
    if run.work.summary and run.work.summary != run.reason:
        console.print(text(f"\n{run.work.summary.removeprefix(run.reason or '').strip()}"))
    for lock in run.work.locks:
        console.print(text(str(lock)))
    for each in run.work.left_out:
        console.print(text(str(each), "yellow"))
    if (asked := run.request.verifies) and run.commits:
        console.print(
            text(f"Commit {asked.head[:7]}, against {asked.target} at {run.commits.base[:7]}", "dim")
        )
    if (not asked or run.state in HELD) and (patch := store.runs.attachment(run.id, "patch")):
        console.print()
        print_diff(console, patch)
    console.print()
    if run.proof:
        _print_proof(console, run.proof)
    for flag in run.flags:
        _row(console, "Flag", text(f"{flag.name}: {flag.detail}", "yellow"))
    for item in run.request.dropped[:TESTS_SHOWN]:
        _row(console, "Withheld", text(" ".join(str(item).split())[:120], "dim"))
    if run.sandbox:
        _row(
            console, "Cost", text(f"{_cost(run)}; {sum(run.seconds.values()):.1f} s in {run.sandbox.backend}")
        )
    state = text(run.state.in_words, f"bold {STATE_STYLES.get(run.state, '')}")
    _row(console, "State", state + text(f": {run.reason}" if run.reason else ""))
    if run.published_at:
        _row(console, "Branch", text(change.branch_name))
    if pull := change.pull or change.verified_pull:
        _row(console, "Pull", text(pull.url))
        if run.state is State.IN_REVIEW and (gate := merge_gate(change)):
            by = f": {', '.join(gate.approvers)}" if gate.approvers else ""
            _row(console, "Review", text(" ".join((f"{gate.summary}{by}.", *gate.remarks))))
    if hint := _next_step(run, change):
        _row(console, "Next", text(hint))
    if run.state in HELD:
        _row(console, "", text(f"add `--gate {run.gate}` if someone else may decide first", "dim"))


def _row(console: Console, label: str, value: Text) -> None:
    console.print(Text(f"{label:<9}", "dim"), value, sep="")


def _rows(console: Console, label: str, lines: str, style: str = "") -> None:
    """Every line is indented, so that none can pass for a row of ours."""
    for number, line in enumerate(text(lines).plain.split("\n")):
        _row(console, "" if number else label, Text(line, style))


def verdict_text(proof: Proof, style: str = "") -> Text:
    colour = "yellow" if proof.strength is Strength.WEAK else _VERDICT_STYLES[proof.verdict]
    return text(wording.verdict_words(proof), f"{style} {colour}".strip())


def _print_proof(console: Console, proof: Proof) -> None:
    reason = " ".join(proof.reason.splitlines())
    _row(console, "Verdict", verdict_text(proof, "bold") + text(f": {reason}"))
    if proof.strength is Strength.STRONG:
        _row(console, "Strength", text("strong", "green") + text(f": {wording.STRONG}"))
    for doubt in proof.doubts:
        _rows(console, "Doubt", doubt, "yellow")
    _tests(console, "Fixed", proof.fixed, "green")
    _print_before(console, proof)
    _tests(console, "Broken", proof.broken, "red")
    _tests(console, "Flaky", proof.flaky, "yellow")
    earlier = f"; {len(proof.already_failing)} already failing" if proof.already_failing else ""
    for number, line in enumerate((proof.lint or "").splitlines()[-LINT_LINES:]):
        _row(console, "" if number else "Lint", text(line[:200], "red"))
    if proof.passed or proof.suite_runs:
        _row(console, "Tests", text(f"{proof.passed} pass with the patch{earlier}"))
    for note in proof.notes:
        _row(console, "Note", text(note))
    for each in proof.expectations:
        _rows(console, "Expects", f"{each.path}:{each.line}")
        for line in wording.before_and_after(each).split("\n"):
            _rows(console, "", line, "red" if line.startswith("-") else "green")
    _print_hunks(console, proof)


def _print_before(console: Console, proof: Proof) -> None:
    if assertions := wording.failed_assertions(proof):
        for test, assertion in list(assertions.items())[:3]:
            which = f"{test}\n" if len(proof.fixed) > 1 else ""
            _rows(console, "Before", which + assertion[:1500], "dim")
    elif proof.fixed and (last := proof.failures.get(proof.fixed[0], "").strip().rpartition("\n")[2]):
        _row(console, "", text(f"before: {last[:200]}", "dim"))


def _print_hunks(console: Console, proof: Proof) -> None:
    if proof.hunks:
        _row(console, "Hunks", text(wording.hunk_tally(proof.hunks)))
    hunks = wording.hunks_to_read(proof)
    for hunk in hunks[:HUNKS_SHOWN]:
        label = text(f"{hunk.status.replace('_', ' '):<12}", _HUNK_STYLES[hunk.status])
        place = text(wording.hunk_place(hunk).replace("\n", " "))
        _row(console, "", label + place + text("" if hunk.lines else " (a removal)", "dim"))
    if more := len(hunks[HUNKS_SHOWN:]):
        _row(console, "", text(f"and {more} more, which --json lists", "dim"))


def _tests(console: Console, label: str, tests: Sequence[str], style: str) -> None:
    for number, test in enumerate(tests[:TESTS_SHOWN]):
        _rows(console, "" if number else label, test, style)
    if len(tests) > TESTS_SHOWN:
        _row(console, "", text(f"and {len(tests) - TESTS_SHOWN} more", "dim"))


def _cost(run: Run) -> str:
    if run.work.fixer != "model":
        return "$0.00, found by search" if run.work.fixer and run.digest else "$0.00"
    price = "unknown" if run.usage.cost_usd is None else f"${run.usage.cost_usd:.2f}"
    return f"{price}, {run.usage.input_tokens + run.usage.output_tokens:,} tokens of {run.work.model}"


def _next_step(run: Run, change: Change) -> str | None:
    if run.state in HELD:
        return f"`fixbox approve {run.id}` or `fixbox reject {run.id}`"
    if run.state is State.IN_REVIEW and change.repository.forge == "local":
        return f"`fixbox approve {run.id}` merges it into {change.target}"
    if run.state is State.IN_REVIEW and not change.pull:
        return f"nothing was pushed; `fixbox show {run.id} --patch | git apply`, or run again with --pr"
    if run.state in STOPPED and change.state == "open":
        return f"`fixbox logs {run.id}` has the details; `fixbox retry {run.id}` runs it again"
    return None

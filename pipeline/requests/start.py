"""Starting a run, for someone who has passed the start gate."""

import time
from datetime import UTC, datetime

from pipeline.config.tightening import resolve_policy
from pipeline.errors import UsageError
from pipeline.gates.holding import text_digest
from pipeline.runs.change import Change
from pipeline.runs.run import Request, Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.runs.task_event import REPORT_LIMIT
from pipeline.services import Services
from pipeline.store.editing import Edit
from pipeline.untrusted.incoming import clean_markdown, clean_plain

HOUR = 3600
TITLE_LIMIT = 200
SELF_HEALING = "the build watcher"


class Refusal(UsageError):
    """A request or decision that gets nowhere. The message tells the person why."""


def read_report(title: str, body: str, *, by: str) -> tuple[str, Request]:
    """A change's title and its first request, from a report in Markdown."""
    if len(title) + len(body) > REPORT_LIMIT:
        raise Refusal(
            f"The report is over {REPORT_LIMIT:,} characters; shorten it to what shows the problem."
        )
    heading, text = clean_plain(title), clean_markdown(body)
    if not (heading.text.strip() or text.text.strip()):
        raise Refusal("The issue is empty; describe what goes wrong and what you expected.")
    line = " ".join((heading.text.strip() or text.text.strip().splitlines()[0].lstrip("# ")).split())
    report = f"# {heading.text}\n\n{text.text}" if heading.text.strip() else text.text
    request = Request(
        by=by,
        report=report.strip(),
        dropped=(*heading.dropped, *text.dropped),
        report_hash=text_digest(title, body),
    )
    return (line if len(line) <= TITLE_LIMIT else line[: TITLE_LIMIT - 1] + "…"), request


def start_run(
    services: Services, draft: Change, request: Request, trigger: str, *, only_if_idle: bool = False
) -> Run | None:
    """Add a run to the open change on the draft's subject, or else to the draft.

    `trigger` names the cause, which starts one run however often it is seen: a repeat gives None.
    """
    if services.store.runs.triggered(trigger):
        return None
    not_before = next_slot(services, draft)
    with services.store.open_change(draft) as edit:
        if edit.has_trigger(trigger):
            return None
        if only_if_idle:
            _require_idle(edit)
        if edit.change.head is None:
            edit.update_change(title=draft.title)
        run = add_run(edit, request, trigger, not_before=not_before)
        if draft.source == "cli":  # the command drives it, with keys and files that a service may lack
            edit.wake_no_worker()
        return run


def add_run(edit: Edit, request: Request, trigger: str, *, not_before: datetime | None = None) -> Run:
    change = edit.change
    if not request.automatic:
        for held in edit.runs():
            if held.state in HELD:
                edit.move(held, State.CLOSED, f"{request.by} asked for a new run in its place.")
        if change.head is None and request.by not in change.requesters:
            edit.update_change(requesters=(*change.requesters, request.by))
        if request.kind == "fix" and _planner_has_asked(edit):
            request = request.model_copy(update={"plan_first": True})
    reason = None
    if not_before:
        reason = f"It waits until {not_before:%H:%M} UTC, to keep within `budgets.runs_per_repository_hour`."
    run = Run(change=change.id, request=request, not_before=not_before, reason=reason)
    edit.add(run, trigger)
    return run


def _planner_has_asked(edit: Edit) -> bool:
    """Then the answer must not skip the plan that was wanted."""
    return any(run.question and run.request.plan_first and not run.plan for run in edit.runs()[-1:])


def _require_idle(edit: Edit) -> None:
    for run in edit.runs():
        if run.state in UNFINISHED or run.state is State.IN_REVIEW:
            raise Refusal(f"Run {run.id} is already {run.state.replace('_', ' ')} for this.")


def next_slot(services: Services, change: Change) -> datetime | None:
    """A busy subject is refused, since that is a loop. A busy repository only has to wait."""
    if change.source == "cli":
        return None
    name, runs = change.repository.name, services.store.runs
    budgets = resolve_policy(services.settings, name).policy.budgets
    since = time.time() - HOUR
    if len(runs.started_since(name, since, change.subject)) >= budgets.runs_per_subject_hour:
        raise Refusal(
            f"This has had {budgets.runs_per_subject_hour} runs within an hour "
            "(`budgets.runs_per_subject_hour`); ask again later."
        )
    recent = runs.started_since(name, since)
    hours, place = divmod(len(recent), budgets.runs_per_repository_hour)
    return datetime.fromtimestamp(recent[place] + hours * HOUR, UTC) if hours else None


def started(run: Run | None) -> str:
    return f"Started run {run.id}." if run else "Its run had already been started."

"""The part of `fixbox doctor` that reads what the running service has met, which no trial from here shows."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from pipeline.config.settings import Settings
from pipeline.disk import space_at
from pipeline.phases.budgets import budget_uses
from pipeline.store import signs
from pipeline.store.store import Store
from pipeline.telemetry.tally import Occurrences

Status = Literal["ok", "warning", "failed", "off"]
Row = tuple[str, Status, str, str]
"""A name, a status, what was seen, and the mend."""

HOUR, DAY = 3600, 24 * 3600
_REFUSALS = {
    "wrong_secret": ("signed with another secret", "Give the sender and {setting} the same secret."),
    "off": ("signed, but no secret is set here", "Set {setting}."),
    "unsigned": ("not signed", "If the sender is yours, give it the secret in {setting}."),
}
_FAILURES = {
    "unavailable": "got no usable answer",
    "rejected": "was rejected",
    "silent": "met a long silence",
}


def webhooks(store: Store, settings: Settings) -> Iterator[Row]:
    github, jira = settings.github, settings.jira
    secrets = {
        "github": ("`github.webhook_secret`", github.previous_webhook_secret),
        "jira": (
            "`jira.webhook_secret` (or `jira.static_secret`)",
            jira.previous_webhook_secret or jira.previous_static_secret,
        ),
        "task": ("`task.secret`", settings.task.previous_secret),
    }
    seen = signs.tallies(store, "webhook")
    for source, (setting, previous) in secrets.items():
        for row in judge_webhooks(seen.get(source, {}), setting, rotating=bool(previous), now=time.time()):
            yield source, *row


def judge_webhooks(
    outcomes: signs.Outcomes, setting: str, *, rotating: bool, now: float
) -> Iterator[tuple[Status, str, str]]:
    """Anyone can send a bad signature, so it is a failure only while it is fresh and the last word."""
    last = {
        name: outcomes.get(name, Occurrences()).last_at for name in ("signed", "previous_secret", *_REFUSALS)
    }
    accepted = max(last["signed"], last["previous_secret"])
    if accepted:
        yield "ok", f"one was last accepted at {_moment(accepted)}", ""
    for outcome, (what, mend) in _REFUSALS.items():
        if (refused := last[outcome]) > now - DAY:
            stands = outcome == "wrong_secret" and refused > max(accepted, now - HOUR)
            seen = f"one was refused at {_moment(refused)}: it was {what} ({outcomes[outcome].times} so far)"
            yield "failed" if stands else "warning", seen, mend.format(setting=setting)
    if rotating and last["previous_secret"] > now - DAY:
        seen = f"the previous secret was last used at {_moment(last['previous_secret'])}"
        yield "warning", seen, "Give every sender the new secret, then remove the previous one."
    elif rotating:
        yield "warning", "the previous secret is accepted, but no sender has used it for a day", "Remove it."


def work(store: Store, _settings: Settings) -> Iterator[Row]:
    for system, outcomes in signs.tallies(store, "outside").items():
        if failure := signs.standing_failure(outcomes, time.time()):
            seen = f"a service's latest request {_FAILURES[failure]}, at {_moment(outcomes[failure].last_at)}"
            yield system, "warning", seen, "The service's log has the cause."
    if retrying := signs.retrying(store.database):
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(retrying.items()))
        yield "jobs", "warning", f"waiting to be tried again: {kinds}", "The service's log has the cause."
    for name, worker in signs.living_workers(store).items():
        if worker["problem"]:
            yield name, "warning", worker["problem"], ""


def own_disk(settings: Settings) -> Iterator[Row]:
    space = space_at(settings.home)
    yield judge_disk(str(settings.home), space.free, space.total, short=space.is_short)


def workers_disks(store: Store, _settings: Settings) -> Iterator[Row]:
    for name, worker in signs.living_workers(store).items():
        if "free_bytes" in worker:
            yield judge_disk(
                f"of worker {name}", worker["free_bytes"], worker["total_bytes"], short=worker["short"]
            )


def judge_disk(name: str, free: int, total: int, *, short: bool) -> Row:
    seen = f"{free // 2**20:,} MB of {total // 2**20:,} MB is free"
    mend = "Free some space, or lower `retention.cache_mb` and `gateway.cache_mb`."
    if short:
        return name, "failed", f"{seen}; runs wait until it has more space or inodes", mend
    return (name, "warning", seen, mend) if free < total / 10 else (name, "ok", seen, "")


def budgets(store: Store, settings: Settings) -> Iterator[Row]:
    for use in budget_uses(settings, store):
        if use.level or use.repository is None:
            yield use.repository or "", "warning" if use.level else "ok", str(use), ""


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


PARTS = {"disk": workers_disks, "webhooks": webhooks, "service": work, "budget": budgets}

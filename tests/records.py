"""Runs and changes made by hand, for tests that need no worker."""

from datetime import timedelta

from pipeline.runs.change import Change, Repository
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, WORKING, State
from pipeline.runs.status import Ended, Failed, InReview, NoChange, OnHold, Queued, Working


def status(state, reason=None, **more):
    state = State(state)
    if state in HELD:
        holds = ("protected_path",) if state is State.AWAITING_PUBLISH else ()
        usual = {"expires_at": now() + timedelta(days=1), "holds": holds}
        return OnHold(state=state, reason=reason or "It waits.", **usual | more)
    if state is State.QUEUED or state is State.IN_REVIEW:
        return (Queued if state is State.QUEUED else InReview)(reason=reason, **more)
    if state in WORKING:
        return Working(state=state, reason=reason)
    kind = {State.NO_CHANGE: NoChange, State.FAILED: Failed}.get(state, Ended)
    return kind(state=state, reason=reason or "It ended.", **more)


def a_run(state="queued", **fields):
    return Run(**{"change": "c", "request": Request(by="maintainer"), "status": status(state)} | fields)


def a_change(**fields):
    here = Repository(forge="github", name="acme/shop")
    return Change(**{"source": "github", "repository": here, "subject": new_id(), "title": "Totals"} | fields)

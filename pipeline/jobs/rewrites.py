"""Finds open pull requests whose target has lost commits that they hold. No event tells us of a push."""

import logging

from pipeline.errors import FixboxError
from pipeline.phases.target import behind_a_rewrite
from pipeline.requests.commands import Sender
from pipeline.requests.start import add_run
from pipeline.runs.change import Change
from pipeline.runs.request import Request
from pipeline.runs.states import UNFINISHED, State
from pipeline.services import Services

log = logging.getLogger(__name__)


def look_for_rewrites(services: Services) -> None:
    for _, change in services.store.runs.newest(states=[State.IN_REVIEW]):
        if services.stopping.is_set():
            return
        # A command's pull request is reached with a token that only that command had.
        if change.pull and change.own_branch and not change.attended:
            try:
                _rebase_if_rewritten(services, change)
            except FixboxError as error:
                log.info("The target of change %s was not looked at: %s", change.id, error)


def _rebase_if_rewritten(services: Services, change: Change) -> None:
    store, forge = services.store, services.forge_of(change)
    pull = forge.pull_state(change)
    if not (pull and pull.is_open and behind_a_rewrite(forge, change, store.runs.of_change(change.id), pull)):
        return
    # Once for each head, so that a branch that only a person can move is not told so every hour.
    sender = Sender("the merge gate", change.repository.forge, cause=f"rewritten:{change.id}:{pull.head}")
    with store.edit(change.id) as edit:
        if not edit.triggered(sender.cause) and not any(run.state in UNFINISHED for run in edit.runs()):
            add_run(edit, sender, Request(kind="rebase", by=sender.name, automatic=True, on_pull=True))
        edit.schedule("report")

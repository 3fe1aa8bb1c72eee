"""`branches/` holds what `fixbox fix` made of an issue with no pull request, for as long as it is needed."""

import os
import time
from contextlib import suppress

from pipeline.errors import FixboxError
from pipeline.git.command import run_git
from pipeline.jobs.housekeeping import DAY
from pipeline.runs.states import UNFINISHED, WORKING, State
from pipeline.sandbox.folders import remove_tree
from pipeline.services import Services


def prune_branches(services: Services) -> None:
    """A branch goes once it is older than the retention and no run of its change waits or is in review."""
    if not (folders := list(services.settings.home.glob("branches/*.git"))):
        return
    alive = services.store.runs.newest(states=[*UNFINISHED, State.IN_REVIEW], limit=None)
    if any(change.attended and run.state in WORKING for run, change in alive):
        return  # it may be pushing
    needed = {f"refs/heads/{change.branch_name}" for _, change in alive}
    since = time.time() - services.settings.retention.days * DAY
    for folder in folders:
        if ".damaged" in folder.suffixes:
            if folder.stat().st_mtime < since:
                remove_tree(folder)
            continue
        with suppress(FixboxError, ValueError):  # damage is mended by the next run that needs it
            fields = "--format=%(committerdate:unix) %(refname)"
            listing = os.fsdecode(run_git(folder, ["for-each-ref", fields, "refs/heads"]).stdout)
            made_at = {ref: int(when) for when, ref in (line.split(" ") for line in listing.split("\n")[:-1])}
            old = [ref for ref, when in made_at.items() if when < since and ref not in needed]
            if len(old) == len(made_at):
                remove_tree(folder)
            elif old:
                deletions = os.fsencode("".join(f"delete {ref}\n" for ref in old))
                run_git(folder, ["update-ref", "--stdin"], stdin=deletions)
                run_git(folder, ["gc", "--quiet", "--prune=now"])

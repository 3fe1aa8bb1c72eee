"""Setting aside a request for changes that was made to Fixbox, so that it blocks the merge no longer."""

from dataclasses import replace

from pipeline.gates.merging import dismissible
from pipeline.requests.commands import Dismiss, Done, Refusal, Sender, Stale
from pipeline.runs.reviews import Opinion
from pipeline.runs.states import State
from pipeline.store.audit import Action
from pipeline.store.editing import Edit


def dismiss(edit: Edit, sender: Sender, command: Dismiss) -> Done:
    """It approves nothing. As on a forge, it takes write access and a reason, which the audit trail keeps."""
    change, run, whose = edit.change, edit.run(command.run), command.objector
    if run.state is not State.IN_REVIEW or whose not in dismissible(change):
        raise Refusal(f"{whose} has no request for changes here that can be dismissed; reload the run.")
    if command.objections_seen not in (None, len(change.objections)):
        raise Stale(
            "Someone has asked for changes since you saw this; read it as it is now and decide again."
        )
    if not command.reason.strip():
        raise Refusal("Say why the request no longer holds.")
    dismissal = Opinion(by=whose, says="dismissed", head=run.head, at=sender.at)
    edit.save_change(replace(change, objections=(*change.objections, dismissal)))
    said = f"{sender.name} dismissed {whose}'s request for changes: {command.reason}"
    edit.audit(run, Action.DISMISS, said, sender.name)
    edit.schedule("report")
    return Done(edit.save(replace(run, decided_by=(*run.decided_by, sender.cause))), "Dismissed.")

"""Whether a request made on GitHub still stands. The event that would have told us can be late or lost."""

from pipeline.github.client.errors import NotFound
from pipeline.github.forge import GitHubForge
from pipeline.github.verifying import why_outdated
from pipeline.ports import Amended
from pipeline.runs.change import Change
from pipeline.runs.identifiers import text_digest
from pipeline.runs.run import Run
from pipeline.runs.status import Ended, cancelled, closed
from pipeline.untrusted.incoming import clean_markdown


def why_withdrawn(run: Run, change: Change, forge: GitHubForge) -> Ended | Amended | None:
    if change.verified_pull:  # whoever gave its URL meant it as it was then, even if closed
        return (
            None if change.attended else why_outdated(run, forge.api.pulls.get(change.verified_pull.number))
        )
    if (pull := forge.pull_state(change)) and not pull.is_open:
        return cancelled("The pull request was closed.")
    number = change.issue or (change.pull.number if change.pull and not change.pull.ours else None)
    if not (run.request.report_hash and number):
        return None
    try:
        issue = forge.api.issues.get(number)
    except NotFound:
        return cancelled("The issue is gone, or Fixbox can no longer read it.")
    noun = "pull request" if issue.is_pull else "issue"
    if not issue.is_open and not change.attended:
        return cancelled(f"The {noun} was closed.")
    if (digest := text_digest(issue.title, issue.body)) != run.request.report_hash:
        if editor := _writer_who_edited(forge, number, run):
            return Amended(editor, digest, clean_markdown(issue.body))
        again = "run `fixbox fix` again" if change.attended else "ask anew with `/fixbox fix`"
        return closed(
            f"The {noun} was edited after the request, so nothing was pushed; read it, then {again}."
        )
    return None


def _writer_who_edited(forge: GitHubForge, number: int, run: Run) -> str | None:
    """None unless every edit since the report was read is a writer's."""
    read_at = (run.request.report_read_at or run.created_at).replace(microsecond=0)
    editors = [each.editor for each in forge.api.issues.last_edits(number) if each.at >= read_at]
    return editors[-1] if editors and all(map(forge.can_write, set(editors))) else None

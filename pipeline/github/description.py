"""Opening the pull request, in the shape of the repository's own template if it has one."""

import re

from pipeline.github.rendering import markdown
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.describing import summary, title
from pipeline.ports import GitHubPlace
from pipeline.runs.change import Pull

TEMPLATE_PATHS = tuple(f"{folder}pull_request_template.md" for folder in (".github/", "", "docs/"))
TEMPLATE_LIMIT = 15_000
# A comment or a fence is matched whole, so that a heading inside one is passed over.
_PIECE = re.compile(
    r"<!--(?s:.*?)(?:-->|\Z)|^(```|~~~)(?s:.*?)(?:^\1|\Z)|^#{1,6} (?:<!--.*?-->|(?!<!--).)*+$", re.MULTILINE
)
_FITS_UNDER = {
    "proof": re.compile(r"\b(test|verif|validat)", re.IGNORECASE),
    "change": re.compile(r"summary|description|\bwhat\b|\bchanges\b|overview", re.IGNORECASE),
}


def open_pull(active: ActiveRun, place: GitHubPlace, tree: str) -> Pull:
    run, change = active.run, active.change
    values = {"change": change, "summary": summary(active), "files": active.mirror.changes(active.base, tree)}
    parts = {
        part: markdown(active.services, f"pull_{part}.md", run, **values)
        for part in ("verdict", "change", "proof", "footer")
    }
    assert change.target
    body = compose(parts, _template(active))
    pull = place.api.pulls.ensure(
        branch=change.branch_name, base=change.target, title=title(active), body=body, head=run.head
    )
    if not pull.is_open:
        with active.edit(even_if_cancelled=True) as edit:
            note = (
                f"#{pull.number} was opened for this commit and has been closed since, so no other is opened."
            )
            edit.note(run, "progress", note)
    return Pull(number=pull.number, url=pull.url)


def _template(active: ActiveRun) -> str:
    commit = active.run.policy_commit
    assert commit
    paths = {path.lower(): path for path in active.mirror.files(commit)}
    found = next((paths[path] for path in TEMPLATE_PATHS if path in paths), None)
    text = (active.mirror.read(commit, found) or b"") if found else b""
    return text[:TEMPLATE_LIMIT].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def compose(parts: dict[str, str], template: str) -> str:
    """Our parts go under the headings that ask for them. The rest, boxes included, is left for a person."""
    unplaced = {name: parts[name] for name in ("change", "proof")}

    def fill(match: re.Match[str]) -> str:
        piece, fence = match[0], match[1]
        if not piece.startswith("#"):  # left open, it would swallow the rest of the description
            closer = f"\n{fence}" if fence else "-->"
            return piece if piece.endswith(closer) else piece + closer
        for name, pattern in _FITS_UNDER.items():
            if name in unplaced and pattern.search(piece):
                return f"{piece}\n\n{unplaced.pop(name)}\n"
        return piece

    filled = _PIECE.sub(fill, template).strip()
    own = [
        f"### {'Cause and change' if name == 'change' else 'Proof'}\n\n{text}"
        for name, text in unplaced.items()
    ]
    return "\n\n".join(filter(None, [parts["verdict"], *own, filled, parts["footer"]]))

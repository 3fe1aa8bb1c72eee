"""A pull request's description, in the shape of the repository's own template if it has one."""

import re

from pipeline.config.files import as_text
from pipeline.git.mirror import Mirror
from pipeline.github.rendering import markdown
from pipeline.ports import Proposal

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


def describe(proposal: Proposal, mirror: Mirror) -> str:
    run = proposal.run
    assert run.commits and run.head
    files = mirror.changes(run.commits.base, run.head)
    values = {"change": proposal.change, "summary": proposal.summary, "files": files}
    parts = {
        part: markdown(f"pull_{part}.md", run, proposal.url, **values)
        for part in ("verdict", "change", "proof", "footer")
    }
    return compose(parts, _template(mirror, run.commits.policy))


def _template(mirror: Mirror, commit: str) -> str:
    paths = {path.lower(): path for path in mirror.files(commit)}
    found = next((paths[path] for path in TEMPLATE_PATHS if path in paths), None)
    text = (mirror.read(commit, found) or b"") if found else b""
    return as_text(text).encode()[:TEMPLATE_LIMIT].decode(errors="ignore")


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

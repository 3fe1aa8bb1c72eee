"""What a payload is about, in a few words for the list of deliveries: its issue, its label and its sender."""

from typing import Any

from pipeline.untrusted.payloads import text_at


def about(payload: dict[str, Any]) -> str | None:
    noun, subject = ("Issue", "issue") if "issue" in payload else ("Pull request", "pull_request")
    if text_at(payload, "issue", "pull_request", "url"):
        noun = "Pull request"
    number, title = text_at(payload, subject, "number"), text_at(payload, subject, "title")
    build = text_at(payload, "workflow_run", "name") or text_at(payload, "check_run", "name")
    parts = {
        f"{noun} #{number} {title}".strip(): number,
        f"check {build}": build,
        f"label {(label := text_at(payload, 'label', 'name'))}": label,
        f"by {(sender := text_at(payload, 'sender', 'login'))}": sender,
    }
    return ", ".join(words for words, known in parts.items() if known) or None

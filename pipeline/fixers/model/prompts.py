"""What the model is told. Whatever came from a ticket or a sandbox goes through `fence`."""

import hashlib
import re
from typing import Any

from templates import environment, render


def fence(text: str, source: str, limit: int = 100_000) -> str:
    """The tag holds the digest of the text, so the text cannot hold its own closing tag."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[len(text) - half :]}"
    data = text.encode(errors="replace")
    tag = f"untrusted-{hashlib.sha256(data).hexdigest()[:16]}"
    return f'<{tag} source="{source}">\n{data.decode()}\n</{tag}>'


def unfenced(text: str) -> str:
    """For a person, who has no use for the tags."""
    return re.sub(r"(?m)^</?untrusted-[0-9a-f]{16}.*\n?", "", text).strip()


def prompt(name: str, /, **values: Any) -> str:
    return render(f"prompts/{name}.md", fence=fence, **values)


def remark(name: str, /, **values: Any) -> str:
    """One of the short texts in remarks.md."""
    return str(getattr(environment().get_template("prompts/remarks.md").module, name)(**values)).strip()

"""What import-linter cannot see: which words the core uses, and which names are taken twice."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.slow import PATTERNS

ROOT = Path(__file__).parent.parent
PACKAGES = ("cli", "webhooks", "dashboard", "workers", "pipeline")
SOURCE = {
    str(file.relative_to(ROOT)): file.read_text(encoding="utf-8")
    for package in PACKAGES
    for file in (ROOT / package).rglob("*.py")
    if "sample" not in file.parts
}
MAY_NAME_ANY = (
    *("cli/", "webhooks/", "dashboard/", "pipeline/wiring.py", "pipeline/config/"),
    # These list what other tools leave behind, whichever forge and stacks are in use.
    "pipeline/telemetry/redaction.py",  # the shapes of tokens
    "pipeline/proof/protected.py",  # files that configure CI and agents
    "pipeline/environment/detection/shell.py",  # launchers, which start any language's tools
    "pipeline/sandbox/borrowed.py",  # the host's files that may hold a credential
)


@pytest.mark.parametrize(
    ("words", "home"),
    [
        # A ticket's people map to logins, and a manifest can name a dependency by its place on GitHub.
        ("github", ("pipeline/github/", "pipeline/jira/", "pipeline/stacks/node/setup.py")),
        ("jira", ("pipeline/jira/",)),
        ("cargo|golang|npm|pytest", ("pipeline/stacks/",)),
    ],
)
def test_the_core_names_no_forge_tracker_or_language(words, home):
    assert any(re.search(words, text, re.I) for path, text in SOURCE.items() if path.startswith(home))
    core = {path: text for path, text in SOURCE.items() if not path.startswith((*MAY_NAME_ANY, *home))}
    assert [path for path, text in core.items() if re.search(words, text, re.I)] == []


def test_no_class_name_is_defined_twice():
    nodes = (node for text in SOURCE.values() for node in ast.parse(text).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_line_of_the_slow_list_names_a_test():
    named = [pattern.partition("*")[0].split("::") for pattern in PATTERNS]
    assert [(file, name) for file, name in named if f"def {name}" not in (ROOT / file).read_text()] == []

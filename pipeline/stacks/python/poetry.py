"""Poetry has no setting that replaces PyPI, so for setup the gateway becomes a source of the project."""

import json
import re
from hashlib import sha256
from typing import Any

import tomlkit

from pipeline.config.toml import load_toml
from pipeline.errors import UsageError

_SOURCE = "fixbox"
_MOST_KEYS = 1000
"""In one table, since writing one takes tomlkit quadratic time."""
_ENTRY = re.compile(
    r"(?m)^(?P<head>(?P<release>name = .*\nversion = .*\n)(?:.+\n){0,20}?)(?P<python>python-versions = .*)"
)


def with_source(pyproject: str, index: str, *, locked: bool) -> str:
    """The project with `index` wherever it had PyPI. One that is not Poetry's stays as it is."""
    document = load_toml(pyproject)
    if not locked and "poetry" not in document.get("tool", {}):
        return pyproject
    poetry = document.setdefault("tool", {}).setdefault("poetry", {})
    sources = poetry.setdefault("source", [])
    if named := [source for source in sources if source["name"].lower() == "pypi"]:
        named[0].update(name=_SOURCE, url=index)
    elif any(source.get("priority", "primary") in ("primary", "default") for source in sources):
        return pyproject  # a primary source turns PyPI off
    else:
        sources.insert(0, {"name": _SOURCE, "url": index, "priority": "primary"})
    _rename_references(poetry)
    if _widest(document) > _MOST_KEYS:
        raise UsageError(
            f"A table in pyproject.toml has over {_MOST_KEYS:,} keys; move some to another file."
        )
    return tomlkit.dumps(document)


def _widest(value: object) -> int:
    if isinstance(value, dict):
        return max(len(value), _widest(list(value.values())))
    return max(map(_widest, value), default=0) if isinstance(value, list) else 0


def lock_with_source(lock: str, pyproject: str, index: str) -> str:
    """The lock file as Poetry would have written it for the project that `with_source` gave."""
    source = f'\nsource = {{ type = "legacy", url = "{index}", reference = "{_SOURCE}" }}'
    packages = iter(load_toml(lock).get("package", []))
    lock = re.sub(
        r"(?m)^\[\[package\]\]", lambda m: m[0] + ("" if "source" in next(packages, {}) else source), lock
    )
    return _with_hash_of(pyproject, lock)


def lock_without_source(lock: str, pyproject: str, old: str) -> str:
    """The other way: what Poetry wrote for that project, as it would have for the real one."""
    table = rf'\n\[package\.source\]\ntype = "legacy"\nurl = "[^"]*"\nreference = "{_SOURCE}"\n'
    # From any index but PyPI, Poetry spells the same Python versions as the package's own metadata does.
    spelled = {entry["release"]: entry["python"] for entry in _ENTRY.finditer(old)}
    lock = _ENTRY.sub(lambda entry: entry["head"] + spelled.get(entry["release"], entry["python"]), lock)
    return _with_hash_of(pyproject, re.sub(table, "", lock))


def _with_hash_of(pyproject: str, lock: str) -> str:
    return re.sub(r'(?m)^content-hash = "\w*"', f'content-hash = "{_content_hash(pyproject)}"', lock)


def _rename_references(value: Any) -> None:
    if isinstance(value, dict) and str(value.get("source")).lower() == "pypi":
        value["source"] = _SOURCE
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _rename_references(item)


def _content_hash(pyproject: str) -> str:
    """Poetry refuses a lock file whose hash of the dependency tables, sources included, is stale."""
    document = load_toml(pyproject)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    standard = {
        "project": _pick(project, "requires-python", "dependencies", "optional-dependencies"),
        "dependency-groups": document.get("dependency-groups"),
    }
    legacy = ("dependencies", "source", "extras", "dev-dependencies")
    own = _pick(poetry, *legacy, "group")
    content = {name: table for name, table in standard.items() if table}
    content = content | {"tool": {"poetry": own}} if content else dict.fromkeys(legacy) | own
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _pick(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: table[key] for key in keys if key in table}

"""What a repository's lock files and client settings say: hashes, and addresses to point at the gateway."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Any
from urllib.parse import unquote

import yaml
from packaging.utils import canonicalize_name

from pipeline.config.files import as_text
from pipeline.environment.gateway import npm
from pipeline.environment.gateway.digests import Claim, base64_to_hex, hex_claims, integrity_claims
from pipeline.environment.gateway.host_clients import Ecosystem
from pipeline.environment.gateway.replies import MALFORMED

_TARBALL = re.compile(rf"/({npm.NAME})/-/(?:@[^/]+/)?([^/]+)\.tgz$", re.ASCII)


@dataclass(frozen=True)
class LockedFile:
    ecosystem: Ecosystem
    package: str
    key: str
    """A version, or for Python a file name. Empty for a bare URL that belongs to no registry."""
    claims: list[Claim]
    url: str | None = None
    any_registry: bool = False
    """The URL only records whichever registry was in use."""


@dataclass(frozen=True)
class NamedRegistry:
    ecosystem: Ecosystem
    url: str
    name: str = ""
    """What the repository's Cargo configuration calls it."""


Entries = Iterator[LockedFile | NamedRegistry]


@dataclass
class Lock:
    files: list[LockedFile] = field(default_factory=list)
    registries: list[NamedRegistry] = field(default_factory=list)


def read_lock(path: str, data: bytes) -> Lock:
    """Empty for other files. Reading stops at a fault, which the file's own client will explain."""
    lock = Lock()
    reader = _reader(path)
    try:
        for entry in reader(path, as_text(data)) if reader else ():
            if isinstance(entry, LockedFile):
                lock.files.append(entry)
            else:
                lock.registries.append(entry)
    except (*MALFORMED, yaml.YAMLError):
        pass
    return lock


def _reader(path: str) -> Callable[[str, str], Entries] | None:
    return next((reader for pattern, reader in _READERS.items() if fnmatch(f"/{path}", f"*/{pattern}")), None)


def _web(url: object) -> str | None:
    return url if isinstance(url, str) and url.startswith(("http://", "https://")) else None


def _last_part(url: str) -> str:
    return unquote(re.split(r"[?#]", url)[0].rpartition("/")[2])


def _npm_file(path: str, name: str, version: str, url: str | None, integrity: str) -> LockedFile:
    claims = integrity_claims(path, integrity)
    if url and (match := _TARBALL.search(unquote(re.split(r"[?#]", url)[0]))):
        name, version = match[1], match[2].removeprefix(match[1].rpartition("/")[2] + "-")
        # Yarn 1 writes its own alias of the default registry into every lock file.
        return LockedFile("npm", name, version, claims, url, path.endswith("yarn.lock") and bool(claims))
    return LockedFile("npm", name, version, claims, url)


def _package_lock(path: str, text: str) -> Entries:
    document = json.loads(text)
    pending = list((document.get("packages") or document.get("dependencies") or {}).items())
    for place, entry in pending:
        if "packages" not in document:
            pending += entry.get("dependencies", {}).items()
        name = str(entry.get("name") or place.rpartition("node_modules/")[2])
        version = str(entry.get("version", ""))
        if version.startswith("npm:"):
            name, _, version = version[4:].rpartition("@")
        url = _web(entry.get("resolved")) or _web(version)
        if url or not entry.get("resolved"):
            yield _npm_file(path, name, version, url, entry.get("integrity", ""))


def _yarn_lock(path: str, text: str) -> Entries:
    """Yarn 1. Later versions record no URL, and hash their own repacking of a tarball."""
    for block in re.split(r"(?m)^(?=\S)", text):
        fields = dict(re.findall(r'(?m)^  (version|resolved|integrity) "?([^"\r\n]+)', block))
        if (url := _web(fields.get("resolved"))) and (name := re.match(r'"?(@?[^@"\s]+)', block)):
            url, _, sha1 = url.partition("#")
            file = _npm_file(path, name[1], fields.get("version", ""), url, fields.get("integrity", ""))
            if url.endswith(".git"):
                continue
            if not file.claims and re.fullmatch(r"[0-9a-f]{40}", sha1):
                claims = hex_claims(path, {"sha1": sha1})
                file = LockedFile("npm", file.package, file.key, claims, url, bool(_TARBALL.search(url)))
            yield file


def _pnpm_lock(path: str, text: str) -> Entries:
    # The C loader recurses on the machine's stack, so deep nesting would take the worker down.
    for document in yaml.load_all(text, yaml.BaseLoader):
        for key, entry in ((document or {}).get("packages") or {}).items():
            if match := re.match(r"/?((?:@[^/]+/)?[^/@]+)[@/]([^(_]+)", key):
                resolution = entry.get("resolution", {})
                name, version = entry.get("name", match[1]), entry.get("version", match[2])
                if isinstance(name, str) and isinstance(version, str):
                    url = _web(resolution.get("tarball"))
                    yield _npm_file(path, name, version, url, resolution.get("integrity", ""))


def _package_json(path: str, text: str) -> Entries:
    document = json.loads(text)
    for table in ("dependencies", "devDependencies", "optionalDependencies"):
        for name, wanted in document.get(table, {}).items():
            if (url := _web(wanted)) and _last_part(url).endswith((".tgz", ".tar.gz")):
                yield _npm_file(path, name, "", url, "")


def _node_settings(path: str, text: str) -> Entries:
    for url in re.findall(
        r"""(?mi)^[^#;\n]*registry(?:Server)?["']?[ \t=:]+["']?(https?://[^\s"']+)""", text
    ):
        yield NamedRegistry("npm", url)


def _python_claims(path: str, text: str) -> list[Claim]:
    return hex_claims(path, dict(re.findall(r"\b(sha\d+|md5)[:=](\w+)", text)))


def _python_file(path: str, name: str, url: str, hashes: str = "") -> LockedFile:
    claims = _python_claims(path, hashes or url.partition("#")[2])
    return LockedFile("pypi", canonicalize_name(name), _last_part(url), claims, url.partition("#")[0])


def _uv_lock(path: str, text: str) -> Entries:
    for package in tomllib.loads(text).get("package", []):
        source = package.get("source", {})
        if registry := _web(source.get("registry")):
            yield NamedRegistry("pypi", registry)
        for file in [package.get("sdist", {}), *package.get("wheels", [])]:
            if url := _web(file.get("url") or source.get("url")):
                yield _python_file(path, package["name"], url, file.get("hash", ""))


def _poetry_lock(path: str, text: str) -> Entries:
    document = tomllib.loads(text)
    for package in document.get("package", []):
        name, source = canonicalize_name(package["name"]), package.get("source", {})
        url = _web(source.get("url"))
        if url and source.get("type") == "legacy":
            yield NamedRegistry("pypi", url)
        for file in package.get("files") or document.get("metadata", {}).get("files", {}).get(name, []):
            direct = url if source.get("type") == "url" else None
            yield LockedFile("pypi", name, str(file["file"]), _python_claims(path, file["hash"]), direct)


def _direct_references(path: str, text: str) -> Entries:
    pattern = r"""(?m)(?:^[ \t]*|["'])(?:([\w.-]+)(?:\[[^\]\n]*\])? *@ *)?(https?://[^\s"']+)"""
    for name, url in re.findall(pattern, text):
        if _last_part(url).endswith((".whl", ".tar.gz", ".zip")):
            yield _python_file(path, name or _last_part(url).partition("-")[0], url)


def _requirements(path: str, text: str) -> Entries:
    for url in re.findall(r"(?m)^[ \t]*(?:-i|--index-url|--extra-index-url)[ \t=]*(https?://\S+)", text):
        yield NamedRegistry("pypi", url)
    yield from _direct_references(path, text)


def _pyproject(path: str, text: str) -> Entries:
    document = tomllib.loads(text)
    tool = document.get("tool", {})
    uv: dict[str, Any] = document if path.endswith("uv.toml") else tool.get("uv", {})
    urls = [table.get("url") for table in [*uv.get("index", []), *tool.get("poetry", {}).get("source", [])]]
    for url in filter(None, map(_web, [*urls, uv.get("index-url"), *uv.get("extra-index-url", [])])):
        yield NamedRegistry("pypi", url)
    yield from _direct_references(path, text)


def _cargo_lock(path: str, text: str) -> Entries:
    for package in tomllib.loads(text).get("package", []):
        if package.get("source", "").startswith("sparse+"):
            yield NamedRegistry("crates", package["source"])
        claims = hex_claims(path, {"sha256": package.get("checksum")})
        yield LockedFile("crates", str(package["name"]), str(package["version"]), claims)


def _cargo_config(path: str, text: str) -> Entries:
    config = tomllib.loads(text)
    for name, table in (config.get("registries", {}) | config.get("source", {})).items():
        if (url := table.get("index") or table.get("registry", "")).startswith(
            "sparse+"
        ) and name != "crates-io":
            yield NamedRegistry("crates", url, name)


def _go_sum(path: str, text: str) -> Entries:
    for module, version, digest in re.findall(r"(?m)^(\S+) (\S+) h1:(\S+)", text):
        algorithm = "go-mod" if version.endswith("/go.mod") else "go-zip"
        yield LockedFile("go", module, version, [Claim(path, algorithm, frozenset([base64_to_hex(digest)]))])


_READERS: dict[str, Callable[[str, str], Entries]] = {
    "package-lock.json": _package_lock,
    "npm-shrinkwrap.json": _package_lock,
    "yarn.lock": _yarn_lock,
    "pnpm-lock.yaml": _pnpm_lock,
    "package.json": _package_json,
    ".npmrc": _node_settings,
    ".yarnrc": _node_settings,
    ".yarnrc.yml": _node_settings,
    "uv.lock": _uv_lock,
    "poetry.lock": _poetry_lock,
    "pyproject.toml": _pyproject,
    "uv.toml": _pyproject,
    "*requirements*.txt": _requirements,
    "*requirements*.in": _requirements,
    "*constraints*.txt": _requirements,
    "Cargo.lock": _cargo_lock,
    ".cargo/config.toml": _cargo_config,
    ".cargo/config": _cargo_config,
    "go.sum": _go_sum,
    "go.work.sum": _go_sum,
}

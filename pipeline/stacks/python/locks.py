"""The hashes and addresses in the files of pip, uv and Poetry."""

import re
from typing import Any

from packaging.utils import canonicalize_name

from pipeline.config.toml import load_toml
from pipeline.environment.gateway.digests import Claim, hex_claims
from pipeline.environment.gateway.locks import (
    Entries,
    LockedFile,
    LockReader,
    NamedRegistry,
    last_part,
    web_url,
)


def _python_claims(path: str, text: str) -> list[Claim]:
    return hex_claims(path, dict(re.findall(r"\b(sha\d+|md5)[:=](\w+)", text)))


def _python_file(path: str, name: str, url: str, hashes: str = "") -> LockedFile:
    claims = _python_claims(path, hashes or url.partition("#")[2])
    return LockedFile("pypi", canonicalize_name(name), last_part(url), claims, url.partition("#")[0])


def _uv_lock(path: str, text: str) -> Entries:
    for package in load_toml(text).get("package", []):
        source = package.get("source", {})
        if registry := web_url(source.get("registry")):
            yield NamedRegistry("pypi", registry)
        for file in [package.get("sdist", {}), *package.get("wheels", [])]:
            if url := web_url(file.get("url") or source.get("url")):
                yield _python_file(path, package["name"], url, file.get("hash", ""))


def _poetry_lock(path: str, text: str) -> Entries:
    document = load_toml(text)
    for package in document.get("package", []):
        name, source = canonicalize_name(package["name"]), package.get("source", {})
        url = web_url(source.get("url"))
        if url and source.get("type") == "legacy":
            yield NamedRegistry("pypi", url)
        for file in package.get("files") or document.get("metadata", {}).get("files", {}).get(name, []):
            direct = url if source.get("type") == "url" else None
            yield LockedFile("pypi", name, str(file["file"]), _python_claims(path, file["hash"]), direct)


def _direct_references(path: str, text: str) -> Entries:
    pattern = r"""(?m)(?:^[ \t]*|["'])(?:([\w.-]+)(?:\[[^\[\]\n]*\])? *@ *)?(https?://[^\s"']+)"""
    for name, url in re.findall(pattern, text):
        if last_part(url).endswith((".whl", ".tar.gz", ".zip")):
            yield _python_file(path, name or last_part(url).partition("-")[0], url)


def _requirements(path: str, text: str) -> Entries:
    for url in re.findall(r"(?m)^[ \t]*(?:-i|--index-url|--extra-index-url)[ \t=]*(https?://\S+)", text):
        yield NamedRegistry("pypi", url)
    yield from _direct_references(path, text)


def _pyproject(path: str, text: str) -> Entries:
    document = load_toml(text)
    tool = document.get("tool", {})
    uv: dict[str, Any] = document if path.endswith("uv.toml") else tool.get("uv", {})
    urls = [table.get("url") for table in [*uv.get("index", []), *tool.get("poetry", {}).get("source", [])]]
    for url in filter(None, map(web_url, [*urls, uv.get("index-url"), *uv.get("extra-index-url", [])])):
        yield NamedRegistry("pypi", url)
    yield from _direct_references(path, text)


READERS: dict[str, LockReader] = {
    "uv.lock": _uv_lock,
    "poetry.lock": _poetry_lock,
    "pyproject.toml": _pyproject,
    "uv.toml": _pyproject,
    "*requirements*.txt": _requirements,
    "*requirements*.in": _requirements,
    "*constraints*.txt": _requirements,
}

"""The hashes and addresses in the files of npm, pnpm, Yarn and Bun."""

import json
import re
from urllib.parse import unquote

from pipeline.config.toml import load_toml
from pipeline.environment.detection.yaml_documents import load_all_yaml
from pipeline.environment.gateway.digests import hex_claims, integrity_claims
from pipeline.environment.gateway.locks import (
    Entries,
    LockedFile,
    LockReader,
    NamedRegistry,
    last_part,
    web_url,
)
from pipeline.stacks.node.registry import NAME

_TARBALL = re.compile(rf"/({NAME})/-/(?:@[^/]+/)?([^/]+)\.tgz$", re.ASCII)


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
        url = web_url(entry.get("resolved")) or web_url(version)
        if url or not entry.get("resolved"):
            yield _npm_file(path, name, version, url, entry.get("integrity", ""))


def _yarn_lock(path: str, text: str) -> Entries:
    """Yarn 1. Later versions record no URL, and hash their own repacking of a tarball."""
    for block in re.split(r"(?m)^(?=\S)", text):
        fields = dict(re.findall(r'(?m)^  (version|resolved|integrity) "?([^"\r\n]+)', block))
        if (url := web_url(fields.get("resolved"))) and (name := re.match(r'"?(@?[^@"\s]+)', block)):
            url, _, sha1 = url.partition("#")
            file = _npm_file(path, name[1], fields.get("version", ""), url, fields.get("integrity", ""))
            if url.endswith(".git"):
                continue
            if not file.claims and re.fullmatch(r"[0-9a-f]{40}", sha1):
                claims = hex_claims(path, {"sha1": sha1})
                file = LockedFile("npm", file.package, file.key, claims, url, bool(_TARBALL.search(url)))
            yield file


def _pnpm_lock(path: str, text: str) -> Entries:
    for document in load_all_yaml(text, max_values=2 * len(text) + 10):
        for key, entry in ((document or {}).get("packages") or {}).items():
            if match := re.match(r"/?((?:@[^/]+/)?[^/@]+)[@/]([^(_]+)", key):
                resolution = entry.get("resolution", {})
                name, version = entry.get("name", match[1]), entry.get("version", match[2])
                if isinstance(name, str) and isinstance(version, str):
                    url = web_url(resolution.get("tarball"))
                    yield _npm_file(path, name, version, url, resolution.get("integrity", ""))


def _bun_lock(path: str, text: str) -> Entries:
    """JSON with trailing commas. A registry's package is `name@version`, a URL, its needs and a hash."""
    for entry in json.loads(re.sub(r",(?=\s*[}\]])", "", text)).get("packages", {}).values():
        if match := re.fullmatch(r"(@?[^@]+)@(.+)", entry[0]):
            integrity = entry[-1] if isinstance(entry[-1], str) else ""
            if url := web_url(match[2]):
                yield _npm_file(path, match[1], "", url, integrity)
            elif len(entry) == 4 and isinstance(entry[1], str):
                yield _npm_file(path, match[1], match[2], web_url(entry[1]), integrity)


def _bunfig(path: str, text: str) -> Entries:
    install = load_toml(text).get("install", {})
    for registry in (install.get("registry"), *install.get("scopes", {}).values()):
        if url := web_url(registry.get("url") if isinstance(registry, dict) else registry):
            yield NamedRegistry("npm", url)


def _package_json(path: str, text: str) -> Entries:
    document = json.loads(text)
    for table in ("dependencies", "devDependencies", "optionalDependencies"):
        for name, wanted in document.get(table, {}).items():
            if (url := web_url(wanted)) and last_part(url).endswith((".tgz", ".tar.gz")):
                yield _npm_file(path, name, "", url, "")


def _node_settings(path: str, text: str) -> Entries:
    for url in re.findall(
        r"""(?mi)^[^#;\n]*registry(?:Server)?["']?[ \t=:]+["']?(https?://[^\s"']+)""", text
    ):
        yield NamedRegistry("npm", url)


READERS: dict[str, LockReader] = {
    "package-lock.json": _package_lock,
    "npm-shrinkwrap.json": _package_lock,
    "yarn.lock": _yarn_lock,
    "pnpm-lock.yaml": _pnpm_lock,
    "bun.lock": _bun_lock,
    "bunfig.toml": _bunfig,
    "package.json": _package_json,
    ".npmrc": _node_settings,
    ".yarnrc": _node_settings,
    ".yarnrc.yml": _node_settings,
}

"""The simple repository API, in HTML and JSON on both sides (PEPs 503, 658 and 691)."""

import json
import re
from html import escape
from html.parser import HTMLParser
from typing import Any
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

from packaging.utils import canonicalize_name

from pipeline.environment.gateway.digests import hex_claims
from pipeline.environment.gateway.downloads import Page
from pipeline.environment.gateway.locks import Lock
from pipeline.environment.gateway.registry import PackageRequest, Registry, Route
from pipeline.environment.gateway.replies import GatewayReply, Missing

_JSON = "application/vnd.pypi.simple.v1+json"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}"
_PASSED_ON = ("filename", "hashes", "requires-python", "yanked", "size", "upload-time", "core-metadata")
_PUBLIC_PATH = re.compile(r"/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/?#]+")
File = dict[str, Any]


class PyPI(Registry):
    def route(self, request: PackageRequest) -> Route | None:
        if match := re.fullmatch(rf"simple/({_NAME})/?", request.path):
            return Route(match[1], lambda: self._index(request, canonicalize_name(match[1])))
        if file := re.fullmatch(rf"files/({_NAME})/([\w.+!-]{{1,255}})", request.path, re.ASCII):
            return Route(
                f"{file[1]} ({file[2]})", lambda: self._file(request, canonicalize_name(file[1]), file[2])
            )
        return None

    def address_for_lock(self, request: PackageRequest, old: Lock) -> str | None:
        usual = [upstream.url for upstream in self.upstreams.all if not upstream.packages][-1:]
        named = [one.url for one in old.registries if self.upstreams.is_the_usual(one.url)]
        registry = request.named or next(iter(named + usual), "")
        if request.path.rstrip("/") == "simple":
            return registry.rstrip("/")
        _, name, filename = request.path.split("/")
        listing = self._recall(request, name, lambda: self._read_index(request, name))
        upstream = self.upstreams.serving(name, request.named)[listing["upstream"]]
        url: str = listing["files"][filename][0]
        if request.named is None and upstream.url not in usual:
            return None  # the lock would list a private package under the general index
        if known := [file.url for file in old.files if (file.package, file.key) == (name, filename)]:
            return known[0]
        host = self.upstreams.public_file_host(registry)
        if host is None or self.upstreams.public_file_host(upstream.url):
            return url
        # The lock names the public index and we asked its mirror. Most mirrors keep the public paths.
        path = _PUBLIC_PATH.search(url)
        return path and f"{host}/packages{path[0]}"

    def _index(self, request: PackageRequest, name: str) -> GatewayReply:
        files = [
            {key: file[key] for key in _PASSED_ON if file.get(key) is not None}
            | {"url": f"{request.base}files/{name}/{quote(file['filename'])}"}
            for file in self._read_index(request, name)
        ]
        if _JSON in request.accept:
            page = {"meta": {"api-version": "1.0"}, "name": name, "files": files}
            return GatewayReply(json.dumps(page).encode(), _JSON)
        links = "\n".join(map(link, files))
        return GatewayReply(
            f"<!DOCTYPE html>\n<html><body>\n{links}\n</body></html>".encode(), "text/html; charset=utf-8"
        )

    def _read_index(self, request: PackageRequest, name: str) -> list[File]:
        candidates = self.upstreams.serving(name, request.named)
        accept = f"{_JSON}, text/html;q=0.1"
        with self.downloads.page(candidates, f"{name}/", accept, may_be_a_bucket=True) as page:
            files = read_files(page)
        listing = {file["filename"]: [file["url"], file["hashes"], file["core-metadata"]] for file in files}
        self._remember(request, name, {"upstream": candidates.index(page.upstream), "files": listing})
        return files

    def _file(self, request: PackageRequest, name: str, filename: str) -> GatewayReply:
        candidates = self.upstreams.serving(name, request.named)
        pinned = self.pins.get((name, filename), [])
        if cached := self.downloads.cache.open(pinned):
            return GatewayReply(cached)
        listing = self._recall(request, name, lambda: self._read_index(request, name))
        if not (entry := listing["files"].get(filename.removesuffix(".metadata"))):
            raise Missing
        url, hashes, metadata = entry
        if filename.endswith(".metadata"):
            parts = urlsplit(url)
            url = parts._replace(path=parts.path + ".metadata").geturl()
            hashes = metadata if isinstance(metadata, dict) else {}
        claims = [*pinned, *hex_claims("the index", hashes)]
        return GatewayReply(self.downloads.file(url, candidates[listing["upstream"]], claims))


def read_files(page: Page) -> list[File]:
    """An index page's files in the JSON form, each with an absolute URL."""
    if "json" in page.content_type:
        files: list[File] = json.loads(page.body)["files"]
    else:
        links = _Links(page.url)
        links.feed(page.body.decode(errors="replace"))
        files = links.files
    for file in files:
        file["url"] = urljoin(page.url, file["url"])
        file["hashes"] = file.get("hashes") or {}
        file["core-metadata"] = file.get("core-metadata") or file.get("dist-info-metadata") or None
    return files


class _Links(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.base = url
        self.files: list[File] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        found = {name: value or "" for name, value in attrs}
        if tag == "base" and found.get("href"):
            self.base = urljoin(self.base, found["href"])
        if tag != "a" or not found.get("href"):
            return
        url, fragment = urldefrag(urljoin(self.base, found["href"]))
        metadata = found.get("data-core-metadata") or found.get("data-dist-info-metadata", "false")
        self.files.append(
            {
                "filename": unquote(urlsplit(url).path.rpartition("/")[2]),
                "url": url,
                "hashes": _hashes(fragment),
                "requires-python": found.get("data-requires-python") or None,
                "yanked": found.get("data-yanked") or "data-yanked" in found,
                "upload-time": found.get("data-upload-time"),
                "core-metadata": _hashes(metadata) or metadata != "false",
            }
        )


def _hashes(text: str) -> dict[str, str]:
    return dict(re.findall(r"\b(sha\d+|md5)=(\w+)", text))


def link(file: File) -> str:
    def pair(hashes: dict[str, str]) -> str:
        return "".join(f"{claim.algorithm}={min(claim.digests)}" for claim in hex_claims("", hashes))

    attributes = {"href": f"{file['url']}#{pair(file['hashes'])}".rstrip("#")}
    if requires := file.get("requires-python"):
        attributes["data-requires-python"] = requires
    if yanked := file.get("yanked"):
        attributes["data-yanked"] = yanked if isinstance(yanked, str) else ""
    if metadata := file.get("core-metadata"):
        attributes["data-core-metadata"] = (isinstance(metadata, dict) and pair(metadata)) or "true"
    written = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
    return f"<a {written}>{escape(file['filename'])}</a><br>"

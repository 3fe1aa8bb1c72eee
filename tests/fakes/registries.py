"""Every kind of registry on one loopback port, each demanding its own kind of credential.

with Registries() as registries:
    crate = registries.add_crate("adder", "1.0.0", {"src/lib.rs": "pub fn one() -> i32 { 1 }"})
    settings = Settings(home=home, gateway=registries.settings())    # or env=registries.env()
"""

import base64
import gzip
import hashlib
import io
import json
import re
import tarfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.fakes import packages
from tests.pace import POLL_SECONDS

USERNAME, PASSWORD, TOKEN = "mirror-user", "made-up p@ssword/1", "made-up-registry-token"
_BASIC = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
_LOGINS = {
    "pypi": _BASIC,
    "npm": f"Bearer {TOKEN}",
    "crates": TOKEN,
    "go": _BASIC,
    "conda": _BASIC,
    "maven": _BASIC,
}
_JSON_INDEX = "application/vnd.pypi.simple.v1+json"


@dataclass(frozen=True)
class Published:
    path: str
    url: str
    data: bytes
    lock: str = ""
    """For a crate, its checksum; for a Go module, its go.sum lines."""

    @property
    def filename(self):
        return self.path.rpartition("/")[2]

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()

    @property
    def integrity(self):
        return "sha512-" + base64.b64encode(hashlib.sha512(self.data).digest()).decode()


@dataclass(frozen=True)
class Seen:
    method: str
    path: str
    headers: dict


class Registries:
    def __init__(self, *, authenticated=True, json_index=True):
        self.authenticated = authenticated
        self.json_index = json_index
        self.files = {}
        """Bytes by path. Change one to tamper with it."""
        self.redirects = {}
        self.compressed = set()
        self.statuses = {}
        self.refusals = {}
        """By path: a status, its reason phrase and a body."""
        self.html_only = set()
        """Index pages that are a 404 to whoever offers to take JSON, as Artifactory's proxied ones can be."""
        self.requests = []
        self.python_files = {}
        self.npm_documents = {}
        self.conda_records = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registries = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        """The address that indexes give. Behind a TLS front, set it before adding packages."""

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def settings(self, *ecosystems):
        """The `[gateway]` table. Name ecosystems to leave the others with the host's own registries."""
        login, token = {"username": USERNAME, "password": PASSWORD}, {"token": TOKEN}
        upstreams = {
            "pypi": {"url": f"{self.url}/pypi/simple/"} | login,
            "npm": {"url": f"{self.url}/npm/"} | token,
            "crates": {"url": f"{self.url}/crates/index/"} | token,
            "go": {"url": f"{self.url}/go/"} | login,
            "maven": {"url": f"{self.url}/maven/"} | login,
            "gradle_plugins": {"url": f"{self.url}/maven/plugins/"} | login,
        }
        chosen = {name: [upstreams[name]] for name in ecosystems or upstreams}
        return chosen if ecosystems else chosen | {"conda": {"url": f"{self.url}/conda/"} | login}

    def env(self, *ecosystems):
        return {f"FIXBOX_GATEWAY__{k.upper()}": json.dumps(v) for k, v in self.settings(*ecosystems).items()}

    def downloads(self, published):
        return sum(seen.path == published.path for seen in self.requests)

    def add_wheel(self, name, version="1.0.0", files=None, requires=()):
        module = name.replace("-", "_")
        data, metadata = packages.wheel(name, version, files or {f"{module}.py": "VALUE = 42\n"}, requires)
        published = self._publish(f"/pypi/packages/{module}-{version}-py3-none-any.whl", data)
        self.files[f"{published.path}.metadata"] = metadata
        self.python_files.setdefault(name, []).append(
            {
                "filename": published.filename,
                "url": f"../../packages/{published.filename}",
                "hashes": {"sha256": published.sha256},
                "core-metadata": {"sha256": hashlib.sha256(metadata).hexdigest()},
            }
        )
        return published

    def add_sdist(self, name, files):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for path, text in files.items():
                member = tarfile.TarInfo(f"{name}-1.0.0/{path}")
                member.size = len(text.encode())
                tar.addfile(member, io.BytesIO(text.encode()))
        published = self._publish(f"/pypi/packages/{name}-1.0.0.tar.gz", archive.getvalue())
        listed = {
            "filename": published.filename,
            "url": published.url,
            "hashes": {"sha256": published.sha256},
        }
        self.python_files.setdefault(name, []).append(listed)

    def add_npm(self, name, version="1.0.0", files=None, dependencies=None, **fields):
        manifest = {"name": name, "version": version, "dependencies": dependencies or {}} | fields
        data = packages.npm_tarball(manifest, files or {"index.js": "module.exports = 42;\n"})
        published = self._publish(f"/npm/{name}/-/{name.rpartition('/')[2]}-{version}.tgz", data)
        dist = {"tarball": published.url, "integrity": published.integrity}
        document = self.npm_documents.setdefault(name, {"name": name, "versions": {}, "time": {}})
        document["versions"][version] = manifest | {"dist": dist | {"shasum": hashlib.sha1(data).hexdigest()}}
        document["time"][version] = "2020-01-01T00:00:00.000Z"
        document["dist-tags"] = {"latest": version}
        return published

    def add_crate(self, name, version="1.0.0", files=None):
        data = packages.crate(name, version, files or {"src/lib.rs": "pub const VALUE: i32 = 42;\n"})
        checksum = hashlib.sha256(data).hexdigest()
        prefix = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
        index = f"/crates/index/{prefix}/{name}".lower()
        line = {"name": name, "vers": version, "deps": [], "cksum": checksum, "features": {}, "yanked": False}
        self.files[index] = self.files.get(index, b"") + json.dumps(line).encode() + b"\n"
        config = {"dl": f"{self.url}/crates/files", "auth-required": self.authenticated}
        self.files["/crates/index/config.json"] = json.dumps(config).encode()
        return self._publish(f"/crates/files/{name}/{version}/download", data, checksum)

    def add_go_module(self, module, version="v1.0.0", files=None):
        source = f"package {module.rpartition('/')[2].lower()}\n\nconst Value = 42\n"
        data, go_mod, go_sum = packages.go_module(module, version, files or {"value.go": source})
        base = "/go/" + re.sub("[A-Z]", lambda match: "!" + match[0].lower(), module)
        info = json.dumps({"Version": version, "Time": "2020-01-01T00:00:00Z"}).encode()
        self.files[f"{base}/@v/list"] = self.files.get(f"{base}/@v/list", b"") + f"{version}\n".encode()
        self.files[f"{base}/@v/{version}.info"] = self.files[f"{base}/@latest"] = info
        self.files[f"{base}/@v/{version}.mod"] = go_mod
        return self._publish(f"{base}/@v/{version}.zip", data, go_sum)

    def add_maven(self, path, data):
        self.files[f"/maven/{path}.sha1"] = hashlib.sha1(data).hexdigest().encode()
        return self._publish(f"/maven/{path}", data)

    def add_conda(self, name, version, files, depends=()):
        """Each file is a program, in which PREFIX stands for where the package is installed."""
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": list(depends)}
        data = packages.conda_package(record | {"subdir": "noarch"}, files)
        published = self._publish(f"/conda/noarch/{name}-{version}-0.tar.bz2", data)
        self.conda_records[published.filename] = record | {"sha256": published.sha256, "size": len(data)}
        return published

    def _publish(self, path, data, lock=""):
        self.files[path] = data
        return Published(path, self.url + path, data, lock)

    def _answer(self, path, headers):
        if self.authenticated and headers.get("authorization") != _LOGINS.get(path.split("/")[1], "none"):
            return 401, {"WWW-Authenticate": 'Basic realm="registry"'}, b""
        if path in self.statuses:
            return self.statuses[path], {}, b""
        if path in self.html_only and _JSON_INDEX in headers.get("accept", ""):
            return 404, {"X-Artifactory-Id": "made-up"}, b""
        if path in self.redirects:
            return 302, {"Location": self.redirects[path]}, b""
        if path in self.files:
            return 200, {"Content-Type": "application/octet-stream"}, self.files[path]
        if index := re.fullmatch(r"/conda/([\w-]+)/repodata\.json", path):
            records = self.conda_records if index[1] == "noarch" else {}
            return 200, {}, json.dumps({"info": {"subdir": index[1]}, "packages": records}).encode()
        if document := self.npm_documents.get(path.removeprefix("/npm/")):
            return 200, {"Content-Type": "application/json"}, json.dumps(document).encode()
        project = re.fullmatch(r"/pypi/simple/(.+)/", path)
        if not project or not (files := self.python_files.get(project[1])):
            return 404, {}, b""
        if self.json_index and _JSON_INDEX in headers.get("accept", ""):
            page = {"meta": {"api-version": "1.0"}, "name": project[1], "files": files}
            return 200, {"Content-Type": _JSON_INDEX}, json.dumps(page).encode()
        links = "".join(
            f'<a href="{f["url"]}#sha256={f["hashes"]["sha256"]}">{f["filename"]}</a>' for f in files
        )
        return (
            200,
            {"Content-Type": "text/html"},
            f"<!DOCTYPE html><html><body>{links}</body></html>".encode(),
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        registries, path = self.server.registries, unquote(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        registries.requests.append(Seen(self.command, path, headers))
        status, fields, body = registries._answer(path, headers) if self.command == "GET" else (405, {}, b"")
        if path in registries.compressed:
            fields, body = fields | {"Content-Encoding": "gzip"}, gzip.compress(body)
        status, phrase, body = registries.refusals.get(path, (status, None, body))
        self.send_response(status, phrase)
        for name, value in (fields | {"Content-Length": len(body), "Set-Cookie": "session=made-up"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass

"""One setup's use of the gateway: what it expects, how it is answered, and what went wrong."""

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from pipeline.config.files import as_text
from pipeline.disk import NO_ROOM
from pipeline.environment.gateway.ecosystem import DEFAULT, Ecosystem, Manifests
from pipeline.environment.gateway.locks import (
    Lock,
    LockedFile,
    NamedRegistry,
    last_part,
    read_lock,
    with_other_hashes,
)
from pipeline.environment.gateway.registry import PackageRequest, Registry, Route
from pipeline.environment.gateway.replies import (
    MALFORMED,
    DownloadRefused,
    GatewayReply,
    Missing,
    UpstreamDown,
)
from pipeline.environment.gateway.upstreams import Origin, off_the_list

_MAX_NOTES = 50
_URL = re.compile(r"""(?<!\+)https?://(?:\$\{\w+\}|[^\s"'#,{}])+""")


class NoAddress(Exception):
    """A lock file cannot be written without naming the gateway. The message says why."""


class Session:
    def __init__(self, socket: Path, ecosystems: Sequence[Ecosystem], registries: Iterable[Registry]) -> None:
        self.socket = socket
        self.problems: list[str] = []
        """Wrong hashes, hosts off the list and files over the limit. Any of them stops setup."""
        self.failures: list[str] = []
        """Upstreams that were down or turned us away. Clients retry, so these only explain a failed setup."""
        self.disk_full = False
        self.outage = False
        """Whether one of the failures may pass by itself."""
        self.off_the_list: dict[str, str] = {}
        """The hosts that the expected files name and the gateway would refuse, each with one such file."""
        self.served: set[str] = set()
        """The paths of the requests that were meant for a registry."""
        self._ecosystems = {ecosystem.name: ecosystem for ecosystem in ecosystems}
        self._readers = {glob: read for one in ecosystems for glob, read in one.lock_readers.items()}
        self._registries: dict[str, Registry] = {r.upstreams.ecosystem: r for r in registries}
        self._named: dict[str, NamedRegistry] = {}
        self._direct: dict[str, LockedFile] = {}
        self._expected: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def client_env(self, port: int) -> dict[str, str]:
        env: dict[str, str] = {}
        for name, ecosystem in self._ecosystems.items():
            env |= ecosystem.client_env(f"{address_of(port)}/{name}")
        return env

    def client_files(self, port: int) -> dict[str, bytes]:
        """By path under the home folder. Call `expect` first, which finds the repository's own registries."""
        files: dict[str, bytes] = {}
        for name, ecosystem in self._ecosystems.items():
            own = {source: named for source, named in self._named.items() if named.ecosystem == name}
            files |= ecosystem.client_files(f"{address_of(port)}/{name}", own)
        return files

    def expect(self, files: Mapping[str, bytes]) -> None:
        """Take the hashes and addresses from a repository's lock files. Other files are ignored."""
        self._expected |= files
        for path, data in files.items():
            lock = read_lock(path, data, self._readers)
            for named in lock.registries:
                self._expect_registry(named, path)
            for file in lock.files:
                if file.url is None or self._by_name(file):
                    pins = self._registries[file.ecosystem].pins.setdefault((file.package, file.key), [])
                    pins += [claim for claim in file.claims if claim not in pins]
                elif not self._registries[file.ecosystem].upstreams.is_allowed_host(file.url):
                    self.off_the_list.setdefault(str(Origin.of(file.url)), path)

    def _expect_registry(self, named: NamedRegistry, path: str) -> None:
        registry = self._registries[named.ecosystem]
        if not named.beside_default:
            self._registry_path(named)
        if not registry.upstreams.can_serve(named.url):
            self.off_the_list.setdefault(str(Origin.of(named.url)), path)
        elif named.beside_default and registry.upstreams.is_allowed_host(named.url):
            with suppress(*MALFORMED):
                asked = registry.upstreams.serving("", named.url)
                registry.added += [
                    one for one in asked if one not in (*registry.added, *registry.upstreams.all)
                ]

    def rewrite(self, path: str, data: bytes, port: int) -> bytes | None:
        """The file with its addresses pointed at the gateway, or None if it needs no change."""
        text = self._redirected(path, data, port)
        manifests = Manifests(
            self._expected, lambda other: self._redirected(other, self._expected[other], port)
        )
        for name, ecosystem in self._ecosystems.items():
            with suppress(*MALFORMED):
                text = ecosystem.adjust(path, text, f"{address_of(port)}/{name}", manifests)
        return text.encode() if text != as_text(data) else None

    def restore(self, path: str, text: str, port: int) -> str:
        """The inverse of `rewrite`, for a lock file that its tool has since rewritten."""
        old = read_lock(path, self._expected.get(path, b""), self._readers)
        # The lock's own spelling comes last, and wins. Other lock files have no say.
        settings = [other for other in self._expected if "lock" not in other.rpartition("/")[2]]
        originals = {
            target.rstrip("/"): url
            for other in (*settings, path)
            for url, target in self._targets(other, self._expected.get(other, b"")).items()
        }

        def replace(match: re.Match[str]) -> str:
            if not match[0].startswith(f"{address_of(port)}/"):
                return match[0]
            target = match[0].removeprefix(address_of(port))
            return originals.get(target.rstrip("/")) or self._address_for_lock(unquote(target), old)

        text = _URL.sub(replace, text)
        if re.search(rf"127\.0\.0\.1\D{{1,3}}{port}\b", unquote(text)):
            raise NoAddress("its tool wrote the gateway's address in a form that Fixbox cannot replace")
        return text

    def rehashed(self, path: str, data: bytes) -> list[str]:
        """The packages to which a new copy of an expected lock file gives another hash than the old one."""
        old, new = (read_lock(path, side, self._readers) for side in (self._expected.get(path, b""), data))
        return with_other_hashes(old, new)

    def _address_for_lock(self, target: str, old: Lock) -> str:
        if found := self._request(target, "", ""):
            registry, request = found
            with suppress(Missing, DownloadRefused, *MALFORMED):
                if url := registry.address_for_lock(request, old):
                    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)  # an index may sign its links
        raise NoAddress(
            f"{last_part(target)} came from another registry than the one that the file names, "
            "and its address there is not known"
        )

    def answer(self, target: str, host: str, accept: str) -> GatewayReply:
        route = self._route(path := unquote(target.partition("?")[0]), host, accept)
        if route is None:
            return _error(404, "The gateway serves only packages from its registries.")
        self.served.add(path)
        try:
            return route.answer()
        except Missing:
            return _error(404, f"No upstream has {route.package}.")
        except DownloadRefused as refusal:
            return self._note(self.problems, 403, f"The gateway refused {route.package}: {refusal}.")
        except UpstreamDown as failure:
            self.outage |= failure.passing
            status = 502 if failure.passing else 403
            return self._note(self.failures, status, f"The gateway could not get {route.package}: {failure}.")
        except MALFORMED:
            cause = "the upstream's answer is not a package index; check its URL under [gateway]"
            return self._note(self.failures, 403, f"The gateway could not get {route.package}: {cause}.")
        except OSError as error:
            self.disk_full |= error.errno in NO_ROOM
            cause = f"{error.strerror}; check the disk that holds FIXBOX_HOME"
            return self._note(self.failures, 507, f"The gateway could not store {route.package}: {cause}.")

    def _route(self, path: str, host: str, accept: str) -> Route | None:
        if (match := re.fullmatch(r"/locked/(\w+)/.+", path)) and (file := self._direct.get(match[1])):
            return Route(file.package, lambda: self._direct_file(file))
        found = self._request(path, host, accept)
        return found[0].route(found[1]) if found else None

    def _request(self, path: str, host: str, accept: str) -> tuple[Registry, PackageRequest] | None:
        if not (match := re.fullmatch(r"/(\w+)/(\w+)/(.+)", path)):
            return None
        ecosystem, source, rest = match.groups()
        named = self._named.get(source)
        if ecosystem not in self._registries or not (
            source == DEFAULT or (named and named.ecosystem == ecosystem)
        ):
            return None
        request = PackageRequest(
            rest, f"http://{host}/{ecosystem}/{source}/", named.url if named else None, accept
        )
        return self._registries[ecosystem], request

    def _redirected(self, path: str, data: bytes, port: int) -> str:
        targets = self._targets(path, data)

        def replace(match: re.Match[str]) -> str:
            return address_of(port) + targets[match[0]] if match[0] in targets else match[0]

        return _URL.sub(replace, as_text(data))

    def _targets(self, path: str, data: bytes) -> dict[str, str]:
        lock = read_lock(path, data, self._readers)
        targets = {file.url: self._file_path(file) for file in lock.files if file.url}
        return targets | {
            named.url: self._registry_path(named) for named in lock.registries if not named.beside_default
        }

    def _by_name(self, file: LockedFile) -> bool:
        """A repository never picks the URL that credentials go to: it gets the package by name."""
        upstreams, url = self._registries[file.ecosystem].upstreams, file.url or ""
        if not file.key:
            return False
        return upstreams.stands_for(url) or (file.any_registry and not upstreams.is_allowed_host(url))

    def _file_path(self, file: LockedFile) -> str:
        ecosystem = self._ecosystems[file.ecosystem]
        if self._by_name(file):
            return f"/{file.ecosystem}/{self._source_of(file)}/{ecosystem.file_path(file)}"
        source = _token(file.url or "")
        if file.claims or source not in self._direct:
            self._direct[source] = file
        return f"/locked/{source}/{ecosystem.file_name(file)}"

    def _source_of(self, file: LockedFile) -> str:
        """A file locked to one of several upstreams comes from that one."""
        upstreams = self._registries[file.ecosystem].upstreams.all
        under = [upstream.url for upstream in upstreams if (file.url or "").startswith(upstream.url)]
        if len(upstreams) == 1 or not under:
            return DEFAULT
        return self._source(NamedRegistry(file.ecosystem, max(under, key=len)))

    def _source(self, named: NamedRegistry) -> str:
        source = _token(named.ecosystem + named.url.rstrip("/"))
        if named.name or source not in self._named:
            self._named[source] = named
        return source

    def _registry_path(self, named: NamedRegistry) -> str:
        upstreams = self._registries[named.ecosystem].upstreams
        ecosystem = self._ecosystems[named.ecosystem]
        # A client may take a lock file as current only if it names the very index that the client is given.
        usual = ecosystem.merges_with_default and upstreams.is_the_usual(named.url)
        source = DEFAULT if usual else self._source(named)
        return f"/{named.ecosystem}/{source}/{ecosystem.index_path}"

    def _direct_file(self, file: LockedFile) -> GatewayReply:
        registry, url = self._registries[file.ecosystem], file.url or ""
        if not registry.upstreams.is_allowed_host(url):
            raise off_the_list(url)
        return GatewayReply(registry.downloads.file(url, None, file.claims))

    def _note(self, notes: list[str], status: int, message: str) -> GatewayReply:
        with self._lock:
            if message not in notes and len(notes) < _MAX_NOTES:
                notes.append(message)
        return _error(status, message)


def address_of(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def _token(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def _error(status: int, message: str) -> GatewayReply:
    return GatewayReply(message.encode(errors="replace") + b"\n", "text/plain; charset=utf-8", status)

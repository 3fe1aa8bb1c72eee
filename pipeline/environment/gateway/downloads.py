"""Every request that leaves the gateway: only GET, only to the list, and checked before it is served."""

import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from threading import Lock
from typing import BinaryIO

import httpx

from pipeline.config.gateway import Upstream
from pipeline.config.settings import Settings
from pipeline.environment.gateway import host_clients
from pipeline.environment.gateway.cache import ContentCache
from pipeline.environment.gateway.digests import Claim, check
from pipeline.environment.gateway.replies import (
    DownloadRefused,
    Missing,
    UpstreamDown,
    UpstreamForbids,
    WrongHash,
)
from pipeline.environment.gateway.upstreams import Origin, Upstreams, off_the_list
from pipeline.errors import UsageError

_MAX_INDEX_MB = 128
_MAX_REDIRECTS = 5
# In the words of Nexus, then of Artifactory.
_OTHER_KIND_OF_VERSION = ("repository version policy", "snapshot release handling policy")
_BLOCKED = ("item is quarantined", "download blocking policy", "packages curation")
# A parsed index can take hundreds of megabytes, and Python would parse only one at a time anyway.
_ONE_PAGE_IN_MEMORY = Lock()


def http_client(settings: Settings, clients: Sequence[host_clients.HostClient]) -> httpx.Client:
    """httpx itself reads HTTPS_PROXY and NO_PROXY."""
    bundles = [settings.ca_bundle] if settings.ca_bundle else host_clients.ca_bundles(clients)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if settings.ca_bundle else httpx.create_ssl_context()
    for bundle in bundles:
        try:
            context.load_verify_locations(bundle)
        except OSError as error:
            raise UsageError(
                f"{bundle} holds no readable certificate; point ca_bundle at a PEM file."
            ) from error
    return httpx.Client(
        verify=context, timeout=httpx.Timeout(120, connect=20), headers={"User-Agent": "fixbox"}
    )


class _MissingAsAsked(Missing):
    """Artifactory can answer 404 to a request for JSON, and have the same page in HTML."""


@dataclass(frozen=True)
class Page:
    upstream: Upstream
    url: str
    content_type: str
    body: bytes


@dataclass(frozen=True)
class Downloads:
    """One ecosystem's way out, for one setup."""

    upstreams: Upstreams
    client: httpx.Client
    cache: ContentCache
    folder: Path
    max_file_mb: int

    @contextmanager
    def page(
        self, candidates: Sequence[Upstream], path: str, accept: str = "*/*", *, may_be_a_bucket: bool = False
    ) -> Iterator[Page]:
        """From the first upstream that has it. An outage never falls through to a public one."""
        with TemporaryFile(dir=self.folder) as file:
            for upstream in candidates:
                try:
                    with self._get_page(upstream, path, accept) as response:
                        chunks = response.iter_bytes()
                        file.writelines(_capped(chunks, _MAX_INDEX_MB, "the limit for an index"))
                        break
                except Missing:
                    continue
                except UpstreamForbids:
                    if not (may_be_a_bucket and self._is_open_to_all(upstream)):
                        raise
            else:
                raise Missing
            file.seek(0)
            with _ONE_PAGE_IN_MEMORY:
                yield Page(upstream, str(response.url), response.headers.get("Content-Type", ""), file.read())

    @contextmanager
    def _get_page(self, upstream: Upstream, path: str, accept: str) -> Iterator[httpx.Response]:
        try:
            with self._get(upstream.url + path, upstream, {"Accept": accept}) as response:
                yield response
        except _MissingAsAsked:
            if "text/html" not in accept:
                raise
            with self._get(upstream.url + path, upstream, {"Accept": "text/html"}) as response:
                yield response

    def _is_open_to_all(self, upstream: Upstream) -> bool:
        """An index in a storage bucket answers 403 for a name that it lacks, as PyTorch's does.

        A private index that turns us away must not pass for one, or a public package would take the place of
        its own. So the index must have no login, and must show its list of names.
        """
        if self._login(upstream) or upstream.packages:
            return False
        with suppress(Missing, UpstreamForbids), self._get(upstream.url, upstream, {}):
            return True
        return False

    def file(
        self, url: str, upstream: Upstream | None, claims: Sequence[Claim], *, own_host: str = ""
    ) -> BinaryIO:
        """No byte is handed on until the whole file is on disk and meets every claim."""
        self._check_host(self.upstreams.over_tls(url), own_host)
        if cached := self.cache.open(claims):
            return cached
        # A cache on the way may compress a file unasked, or cut it short. Only the hash can tell that from
        # an archive that is merely labelled as compressed.
        with suppress(WrongHash):
            return self._download(url, upstream, claims, own_host, decoded=False)
        return self._download(url, upstream, claims, own_host, decoded=True)

    def _download(
        self, url: str, upstream: Upstream | None, claims: Sequence[Claim], own_host: str, *, decoded: bool
    ) -> BinaryIO:
        path = self.folder / token_hex(8)
        file = path.open("w+b")
        try:
            headers = {"Accept-Encoding": "identity"}
            with self._get(url, upstream, headers, own_host, hashed=bool(claims)) as response:
                chunks = response.iter_bytes() if decoded else response.iter_raw()
                file.writelines(_capped(chunks, self.max_file_mb, "gateway.max_file_mb"))
            file.flush()
            self.cache.keep(path, check(file, claims))
        except BaseException:
            file.close()
            raise
        finally:
            path.unlink(missing_ok=True)
        return file

    @contextmanager
    def _get(
        self,
        url: str,
        upstream: Upstream | None,
        headers: dict[str, str],
        own_host: str = "",
        *,
        hashed: bool = False,
    ) -> Iterator[httpx.Response]:
        sent_by = None
        for _ in range(_MAX_REDIRECTS + 1):
            url = self.upstreams.over_tls(url)
            if not (hashed and sent_by and self.upstreams.may_follow(sent_by, url)):
                self._check_host(url, own_host)
            origin = Origin.of(url)
            login = self._login(upstream) if upstream and origin == Origin.of(upstream.url) else {}
            # Not built by the client, which would add the cookies of earlier answers.
            request = httpx.Request(
                "GET",
                httpx.URL(url).copy_with(userinfo=b"", fragment=None),
                headers={**self.client.headers, **{name.lower(): v for name, v in (headers | login).items()}},
                extensions={"timeout": self.client.timeout.as_dict()},
            )
            if self.client.is_closed:
                raise UpstreamDown("setup has ended", passing=False)
            try:
                response = self.client.send(request, stream=True)
                try:
                    if not response.has_redirect_location:
                        self._raise_for_status(response, origin)
                        yield response
                        return
                    sent_by, url = origin, str(response.url.join(response.headers["Location"]))
                finally:
                    response.close()
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    message = f"the certificate of {origin} is not trusted; set ca_bundle"
                    raise UpstreamDown(message, passing=False) from error
                message = f"{origin} did not answer ({type(error).__name__}); check it, and HTTPS_PROXY"
                raise UpstreamDown(message, passing=True) from error
        raise UpstreamDown(f"{Origin.of(url)} redirects without end; check the upstream's URL", passing=False)

    def _check_host(self, url: str, own_host: str) -> None:
        if not (own_host and Origin.of(url) == Origin.of(own_host)) and not self.upstreams.may_contact(url):
            raise off_the_list(url)

    def _login(self, upstream: Upstream) -> dict[str, str]:
        if upstream.token:
            scheme = self.upstreams.client.token_scheme
            return {"Authorization": scheme + upstream.token.get_secret_value().strip()}
        if upstream.username or upstream.password:
            password = upstream.password.get_secret_value() if upstream.password else ""
            pair = f"{upstream.username or ''}:{password}"
            return {"Authorization": "Basic " + b64encode(pair.encode()).decode()}
        return {}

    def _raise_for_status(self, response: httpx.Response, origin: Origin) -> None:
        status = response.status_code
        said = _explanation(response) if status in (400, 403, 409) else ""
        if status == 404 and "x-artifactory-id" in response.headers:
            raise _MissingAsAsked
        if status in (404, 410) or (status != 403 and any(words in said for words in _OTHER_KIND_OF_VERSION)):
            raise Missing
        if any(words in said for words in _BLOCKED):
            message = f"{origin} blocks it by policy; use another version, or ask whoever runs that registry"
            raise UpstreamDown(message, passing=False)
        if status in (401, 403):
            remedy = f"check the credentials in gateway.{self.upstreams.ecosystem}"
            if (sent := response.request.headers.get("authorization")) and " " not in sent:
                remedy += ", whose token may need `Bearer ` before it"
            kind = UpstreamForbids if status == 403 else UpstreamDown
            raise kind(f"{origin} answered {status}; {remedy}", passing=False)
        if status != 200:
            raise UpstreamDown(f"{origin} answered {status}", passing=status >= 500 or status in (408, 429))


def _explanation(response: httpx.Response) -> str:
    start = next(response.iter_bytes(4096), b"").decode(errors="replace")
    return f"{response.reason_phrase} {start}".lower()


def _capped(chunks: Iterator[bytes], limit_mb: int, limit_name: str) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limit_mb << 20:
            raise DownloadRefused(f"it is larger than {limit_mb} MB ({limit_name})")
        yield chunk

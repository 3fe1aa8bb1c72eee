"""One connection to GitHub's API. It repeats only what a new token is refused; failures become our errors."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import requests
from github import Auth, Github

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.github.client.errors import Forbidden, GitHubRefused, Moved, NotFound, Rejected
from pipeline.telemetry.tally import asking

API_VERSION = "2022-11-28"
BODY_BYTES = 60_000
NEW_TOKEN_SECONDS = 5.0

T = TypeVar("T")


@dataclass(frozen=True)
class ApiReply:
    status: int
    headers: dict[str, str]
    data: Any


class NewToken:
    """For some seconds after it is minted, GitHub may not know a token (401) or its permissions (403)."""

    def __init__(self) -> None:
        self.doubted_until = time.monotonic() + NEW_TOKEN_SECONDS

    def send(self, request: Callable[[], ApiReply]) -> ApiReply:
        pause = 0.1
        while time.monotonic() < self.doubted_until:
            try:
                reply = request()
            except (Rejected, Forbidden) as error:
                if isinstance(error, Forbidden) and "not accessible by integration" not in str(error):
                    raise
                time.sleep(max(0, min(pause := 2 * pause, self.doubted_until - time.monotonic())))
                if isinstance(error, Rejected) and time.monotonic() >= self.doubted_until:
                    raise TryLater(
                        "GitHub does not yet accept the token that it has just issued; try again shortly."
                    ) from None
            else:
                self.doubted_until = 0
                return reply
        return request()


class GitHubApi:
    """Not thread-safe, because PyGithub's connection is not."""

    def __init__(self, settings: Settings, auth: Auth.Auth | None, new: NewToken | None = None) -> None:
        self._new = new
        self._host = urlsplit(settings.github.api_url).netloc
        self._requester = Github(
            auth=auth,
            base_url=settings.github.api_url,
            timeout=settings.github.timeout_seconds,
            user_agent="fixbox",
            verify=trusted_certificates(settings),
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
            api_version=API_VERSION,
        ).requester

    def get(self, path: str, /, **query: Any) -> Any:
        return self.request("GET", path, query=query).data

    def send(self, verb: str, path: str, body: dict[str, Any] | None = None) -> Any:
        return self.request(verb, path, body=body).data

    def pages(
        self, path: str, inside: str | None = None, *, html: bool = False, **query: Any
    ) -> Iterator[Any]:
        query = {"per_page": 100, **query}
        while True:
            reply = self.request("GET", path, query=query, html=html)
            yield from reply.data[inside] if inside else reply.data
            following = re.search(r'<([^>]*)>;\s*rel="next"', reply.headers.get("link", ""))
            if following is None:
                return
            # Only the link's query is used, so a reply cannot send our token to another address.
            query = {**query, **dict(parse_qsl(urlsplit(following[1]).query))}

    def graphql(self, query: str, **variables: Any) -> Any:
        body = {"query": query, "variables": variables}
        reply = self.request("POST", self._requester.graphql_url, body=body)
        for error in reply.data.get("errors") or ():
            if error.get("type") in ("RATE_LIMITED", "RATE_LIMIT"):
                raise _rate_limited(reply)
            said = f"GitHub could not answer a query: {error.get('message')}"
            raise NotFound(said) if error.get("type") == "NOT_FOUND" else GitHubRefused(said, status=422)
        return reply.data["data"]

    @asking("github")
    def request(
        self, verb: str, path: str, *, query: Any = None, body: Any = None, html: bool = False
    ) -> ApiReply:
        """With `html`, bodies come as GitHub renders them too."""
        send = partial(self._request, verb, path, query, body, html)
        return self._new.send(send) if self._new else send()

    def _request(self, verb: str, path: str, query: Any, body: Any, html: bool) -> ApiReply:
        headers = {"Accept": "application/vnd.github.full+json" if html else "application/vnd.github+json"}
        try:
            status, received, text = self._requester.requestJson(verb, path, query, headers, body)
        except requests.RequestException as error:
            raise unreachable(self._host, error) from None
        except RuntimeError:
            # PyGithub follows a 301 on the same host, and raises this for any other.
            raise _moved("") from None
        try:
            data = json.loads(text) if text else None
        except ValueError:
            if status < 300:
                raise TryLater(f"{self._host} did not answer in JSON; check github.api_url.") from None
            data = None
        reply = ApiReply(status, received, data)
        if status >= 300 and status != 302:
            # The manifest's one-time code is as good as the App's key.
            shown = re.sub("(?<=/app-manifests/)[^/]+", "CODE", path)
            raise _failure(f"{verb} {shown}", reply)
        return reply


def write_once(write: Callable[[], T], look: Callable[[], T | None]) -> T:
    """A write can take effect and still be answered with an error, so look before believing one."""
    try:
        return write()
    except (TryLater, GitHubRefused) as error:
        rate_limited = isinstance(error, TryLater) and error.seconds is not None
        if rate_limited or (found := look()) is None:
            raise
        return found


def fit(text: str, limit: int = BODY_BYTES) -> str:
    """Cuts text to GitHub's size limit. Callers that know what matters in it shorten it first."""
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "…"


def trusted_certificates(settings: Settings) -> str | bool:
    bundle = str(settings.ca_bundle or os.environ.get("SSL_CERT_FILE", ""))
    if bundle and not os.path.exists(bundle):
        raise UsageError(f"The CA bundle {bundle} does not exist; correct ca_bundle or SSL_CERT_FILE.")
    return bundle or True


def unreachable(host: str, error: requests.RequestException) -> FixboxError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return UsageError(f"The certificate of {host} is not trusted; set ca_bundle to your CA's file.")
    if isinstance(error, requests.exceptions.ProxyError):
        return TryLater(f"The proxy did not connect to {host}; check HTTPS_PROXY and NO_PROXY.")
    what = "did not answer in time" if isinstance(error, requests.Timeout) else "could not be reached"
    return TryLater(f"GitHub at {host} {what}; check the network and github.api_url.")


def _failure(request: str, reply: ApiReply) -> FixboxError:
    said = _explanation(reply.data)
    spent = reply.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in reply.headers
    if reply.status == 429 or (reply.status == 403 and (spent or "rate limit" in said.lower())):
        return _rate_limited(reply)
    if reply.status >= 500 or reply.status == 408 or "Could not resolve to a node" in said:
        return TryLater(f"GitHub answered {request} with {reply.status}; try again shortly.")
    if reply.status < 400:
        return _moved(reply.headers.get("location", ""))
    if reply.status == 401:
        return Rejected(
            f"GitHub rejected the credentials ({said}); check GH_TOKEN, or the App's id and key "
            "and this machine's clock."
        )
    if reply.status == 403:
        return Forbidden(f"GitHub forbade {request} ({said}); check the App's or token's permissions.")
    if reply.status in (404, 410):
        return NotFound(f"GitHub found nothing for {request}; check the name and that Fixbox has access.")
    return GitHubRefused(f"GitHub refused {request}: {said}.", status=reply.status)


def _explanation(data: Any) -> str:
    if not isinstance(data, dict):
        return "no reason given"
    parts = [data.get("message")]
    errors = data.get("errors")
    for error in errors if isinstance(errors, list) else [errors]:
        if isinstance(error, dict):
            error = error.get("message") or f"{error.get('field')} is {error.get('code')}"
        parts.append(error)
    return " ".join("; ".join(str(part).rstrip(".") for part in parts if part).split())[:500]


def _rate_limited(reply: ApiReply) -> TryLater:
    after, reset = reply.headers.get("retry-after", ""), reply.headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        seconds = float(after)
    elif reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        seconds = int(reset) - time.time()
    else:
        seconds = 60
    seconds = min(max(seconds, 1), 3600)
    return TryLater(f"GitHub's rate limit is spent; try again in {seconds:.0f} s.", seconds=seconds)


def _moved(location: str) -> Moved:
    found = re.search(r"/repositories/(\d+)", location)
    message = "GitHub redirected the request; check the repository's name and github.api_url."
    return Moved(message, repository_id=int(found[1]) if found else None)

"""Fetches a job's log from the storage that GitHub redirects to, and keeps the part that matters."""

import re
import time
from urllib.parse import urlsplit

import requests

from pipeline.config.settings import Settings
from pipeline.errors import TryLater
from pipeline.github.client.api import trusted_certificates, unreachable

MAX_BYTES = 64 * 2**20
MAX_SECONDS = 60
AFTER_ERROR_BYTES = 500


def download_log(settings: Settings, url: str, limit: int) -> str:
    """The address is signed and on another host, so no credential goes with it."""
    deadline = time.monotonic() + MAX_SECONDS
    tail = excerpt = b""
    read = 0
    try:
        with requests.get(
            url,
            auth=lambda request: request,  # Keeps ~/.netrc out of it.
            stream=True,
            timeout=settings.github.timeout_seconds,
            verify=trusted_certificates(settings),
        ) as response:
            if response.status_code >= 500:
                raise TryLater(f"GitHub's log storage answered {response.status_code}; try again shortly.")
            if not response.ok:
                return ""
            for chunk in response.iter_content(2**16):
                tail = tail[-limit - AFTER_ERROR_BYTES :] + chunk
                # Clean-up steps follow the failure, so the very end of a log says little.
                error = tail.rfind(b"##[error]")
                if error >= max(0, len(tail) - len(chunk) - AFTER_ERROR_BYTES):
                    excerpt = tail[: error + AFTER_ERROR_BYTES]
                read += len(chunk)
                if read > MAX_BYTES or time.monotonic() > deadline:
                    break
    except requests.RequestException as error:
        raise unreachable(urlsplit(url).netloc, error) from None
    text = (excerpt or tail)[-limit:].decode("utf-8-sig", errors="ignore")
    return re.sub(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", text)

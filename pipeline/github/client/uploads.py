"""Fetches a file that someone uploaded to an issue or a comment."""

import time

import requests

from pipeline.config.settings import Settings
from pipeline.github.client.api import trusted_certificates

MAX_SECONDS = 30


def download_upload(settings: Settings, url: str, limit: int) -> bytes | None:
    """Up to one chunk past `limit`, or None if it is not to be had. No credential goes with the request."""
    deadline, data = time.monotonic() + MAX_SECONDS, bytearray()
    try:
        with requests.get(
            url,
            auth=lambda request: request,  # Keeps ~/.netrc out of it.
            stream=True,
            timeout=settings.github.timeout_seconds,
            verify=trusted_certificates(settings),
        ) as response:
            if not response.ok or response.url.partition("?")[0].endswith("/login"):
                return None
            for chunk in response.iter_content(2**16):
                data += chunk
                if time.monotonic() > deadline:
                    return None
                if len(data) > limit:
                    break
    except requests.RequestException:
        return None
    return bytes(data)

"""Every model that the settings name, and the brief check of each when a worker starts."""

import logging
from collections.abc import Iterator

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, UsageError
from pipeline.fixers.model.endpoint import Endpoint, find_endpoint, find_fallback

log = logging.getLogger(__name__)

START_UP_SECONDS = 20


def endpoints(settings: Settings) -> Iterator[tuple[str, Endpoint]]:
    """Each model that may be asked, once, with what it is for: nothing for the general one."""
    seen: list[Endpoint] = []
    for pattern, model in settings.models().items():
        own = settings.model_copy(update={"model": model})
        try:
            found = {"": find_endpoint(own), "fallback": find_fallback(own)}
        except UsageError as error:
            raise _for(pattern, error) from None
        for role, endpoint in found.items():
            if endpoint and endpoint not in seen:
                seen.append(endpoint)
                yield " ".join(filter(None, (role, pattern and f"for {pattern}"))), endpoint


def _for(pattern: str | None, error: UsageError) -> UsageError:
    return UsageError(f'[repositories."{pattern}"]: {error}') if pattern else error


def refuse_what_cannot_work(settings: Settings) -> None:
    """An outage is no reason not to start."""
    for _, endpoint in list(endpoints(settings)):
        from pipeline.fixers.model.client import ModelClient

        client = ModelClient(endpoint, settings)
        client.seconds = min(client.seconds, START_UP_SECONDS)
        try:
            if client.is_in_doubt():
                client.ping(attempts=1)
        except UsageError:
            raise
        except FixboxError as error:
            log.warning("%s", error)

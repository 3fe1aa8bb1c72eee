"""Any model on Bedrock, through its Converse API, with AWS's usual chain of credentials."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, NoRegionError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies
from pydantic_ai.models import Model
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from pipeline.errors import UsageError
from pipeline.fixers.model.connection import KEEP_ALIVE, ModelConnection, ReplyMeter
from pipeline.fixers.model.dialect import ServerDialect
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.failures import outage
from pipeline.fixers.model.providers import OpenModel, shared_settings


def sign_in(endpoint: Endpoint, ca_bundle: str | None) -> OpenModel:
    logging.getLogger("botocore").setLevel(logging.ERROR)
    verify = ca_bundle or os.environ.get("AWS_CA_BUNDLE") or None
    try:
        session = boto3.Session(region_name=endpoint.settings.region or os.environ.get("AWS_REGION") or None)
        credentials = None if endpoint.key else session.get_credentials()
        if credentials is None and not endpoint.key:
            raise UsageError(
                f"The model {endpoint.label} has no AWS credentials; set AWS_PROFILE, AWS_ACCESS_KEY_ID or"
                " AWS_BEARER_TOKEN_BEDROCK, or give Fixbox a role."
            )
        config = Config(retries={"total_max_attempts": 1})
        client = session.client("bedrock-runtime", endpoint_url=endpoint.url, verify=verify, config=config)
    except (BotoCoreError, ClientError, ValueError) as error:
        raise _cannot_sign_in(endpoint, error) from None

    def open_model(http: ModelConnection, dialect: ServerDialect) -> Model:
        def send(request: Any, **_: object) -> Any:
            """Left to itself, botocore reads a reply of any size."""
            request.stream_output = True
            response = URLLib3Session(
                verify=verify or True,
                proxies=get_environ_proxies(request.url),
                timeout=(10, endpoint.settings.timeout_seconds),
                socket_options=KEEP_ALIVE,
            ).send(request)
            http.meter.accepted = response.status_code == 200
            response.raw = _Metered(response.raw, http.meter)
            return response

        try:
            if credentials:
                credentials.get_frozen_credentials()  # a role or a single sign-on is renewed here
        except (BotoCoreError, ClientError) as error:
            raise _cannot_sign_in(endpoint, error) from None
        client.meta.events.unregister("before-send", unique_id=__name__)
        client.meta.events.register("before-send", send, unique_id=__name__)
        provider = BedrockProvider(bedrock_client=client)
        settings = shared_settings(endpoint, dialect)
        return BedrockConverseModel(endpoint.model, provider=provider, settings=settings)

    return open_model


def _cannot_sign_in(endpoint: Endpoint, error: Exception) -> Exception:
    if isinstance(error, NoRegionError):
        return UsageError(f"The model {endpoint.label} needs a region; set AWS_REGION or model.region.")
    if isinstance(error, ConnectionError):
        return outage(f"AWS's sign-in cannot be reached for {endpoint.label}; check the proxy and ca_bundle.")
    said = " ".join(str(error).split())[:200].rstrip(".")
    return UsageError(f"The AWS settings for {endpoint.label} do not work ({said}); correct them.")


class _Metered:
    def __init__(self, raw: Any, meter: ReplyMeter) -> None:
        self._raw, self._meter = raw, meter

    def stream(self, *arguments: Any) -> Iterator[bytes]:
        for chunk in self._raw.stream(*arguments):
            yield self._meter.count(chunk)

    def close(self) -> None:
        with suppress(OSError, RuntimeError, ValueError):
            self._raw.shutdown()  # or closing would wait for the thread that is reading
        self._raw.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._raw, name)

"""Azure OpenAI, with a key or with whatever identity Entra ID finds."""

import logging
import os
from collections.abc import Callable
from typing import cast

from openai import AsyncAzureOpenAI, AsyncOpenAI
from pydantic_ai.models import Model
from pydantic_ai.providers.azure import AzureProvider

from pipeline.errors import UsageError
from pipeline.fixers.model.connection import ModelConnection
from pipeline.fixers.model.dialect import ServerDialect
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.failures import outage
from pipeline.fixers.model.providers import OpenModel
from pipeline.fixers.model.providers.openai import openai_model

SCOPE = "https://cognitiveservices.azure.com/.default"


def sign_in(endpoint: Endpoint, ca_bundle: str | None) -> OpenModel:
    assert endpoint.url
    url, version = endpoint.url, endpoint.query.get("api-version")
    resource = url.partition("/openai/")[0].removesuffix("/openai")
    given = os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()
    token: Callable[[], str] = (lambda: given) if endpoint.key or given else _identity(endpoint, ca_bundle)

    def open_model(http: ModelConnection, dialect: ServerDialect) -> Model:
        client: AsyncOpenAI
        if version and not url.endswith("/v1"):
            client = AsyncAzureOpenAI(
                azure_endpoint=resource,
                api_version=version,
                api_key=endpoint.key,
                azure_ad_token=None if endpoint.key else token(),
                default_query=endpoint.query,
                http_client=http,
                max_retries=0,
            )
        else:
            client = AsyncOpenAI(
                base_url=url if url.endswith("/v1") else f"{resource}/openai/v1",
                api_key=endpoint.key or token(),
                default_query=endpoint.query,
                http_client=http,
                max_retries=0,
            )
        return openai_model(endpoint, dialect, AzureProvider(openai_client=cast(AsyncAzureOpenAI, client)))

    return open_model


_signed_in: set[str] = set()
"""The models for which this process has had a token, so that a later failure is an outage."""


def _identity(endpoint: Endpoint, ca_bundle: str | None) -> Callable[[], str]:
    from azure.core.exceptions import AzureError
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    logging.getLogger("azure").setLevel(logging.ERROR)  # it logs each request, and a page for each failure
    credential = DefaultAzureCredential(connection_verify=ca_bundle or True, retry_total=1)
    fetch = get_bearer_token_provider(credential, SCOPE)

    def token() -> str:
        try:
            found = fetch()
        except AzureError:
            if endpoint.label in _signed_in:
                raise outage(f"Entra ID did not renew the token for {endpoint.label}; try later.") from None
            raise UsageError(
                f"The model {endpoint.label} has no Azure credentials that work; set AZURE_OPENAI_API_KEY,"
                " or give Fixbox a managed identity or a service principal."
            ) from None
        _signed_in.add(endpoint.label)
        return found

    token()
    return token

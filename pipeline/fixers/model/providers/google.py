"""The Gemini API, with a key."""

import re

from google.genai import Client
from google.genai.types import HttpOptions, HttpRetryOptions
from pydantic_ai.models import Model
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from pipeline.fixers.model.connection import ModelConnection
from pipeline.fixers.model.dialect import ServerDialect
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.providers import OpenModel, shared_settings


def sign_in(endpoint: Endpoint, _: str | None) -> OpenModel:
    def open_model(http: ModelConnection, dialect: ServerDialect) -> Model:
        client = Client(vertexai=False, api_key=endpoint.key, http_options=http_options(endpoint, http))
        provider = GoogleProvider(client=client)
        return GoogleModel(endpoint.model, provider=provider, settings=shared_settings(endpoint, dialect))

    return open_model


def http_options(endpoint: Endpoint, http: ModelConnection) -> HttpOptions:
    http.params = endpoint.query
    return HttpOptions(
        base_url=endpoint.url and re.sub(r"/v1(beta1?)?$", "", endpoint.url),
        httpx_async_client=http,
        retry_options=HttpRetryOptions(attempts=1),
        # The SDK makes a second client, which is never used, and would read the certificates for it anew.
        client_args={"verify": http.trust},
        async_client_args={"verify": http.trust, "ssl": http.trust},
    )

"""Gemini and Claude on Vertex AI, with Google's application default credentials."""

import os
from typing import Any

import google.auth
import requests
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import Request
from pydantic_ai.models import Model

from pipeline.errors import UsageError
from pipeline.fixers.model.connection import ModelConnection
from pipeline.fixers.model.dialect import ServerDialect
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.failures import outage
from pipeline.fixers.model.providers import OpenModel, shared_settings

SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def sign_in(endpoint: Endpoint, ca_bundle: str | None) -> OpenModel:
    try:
        credentials, own_project = google.auth.default(scopes=[SCOPE])
    except (GoogleAuthError, ValueError):
        raise UsageError(
            f"The model {endpoint.label} has no Google credentials that can be read; set"
            " GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`."
        ) from None
    project = _variable("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID") or own_project
    if not project:
        raise UsageError(f"The model {endpoint.label} needs a project; set GOOGLE_CLOUD_PROJECT.")
    region = endpoint.settings.region or _variable("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION") or "global"
    make = _claude if endpoint.api == "messages" else _gemini

    def open_model(http: ModelConnection, dialect: ServerDialect) -> Model:
        if not credentials.valid:
            _renew(endpoint, credentials, ca_bundle)
        return make(endpoint, dialect, http, credentials, project, region)

    return open_model


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _renew(endpoint: Endpoint, credentials: Any, ca_bundle: str | None) -> None:
    with requests.Session() as session:
        session.verify = ca_bundle or True
        try:
            credentials.refresh(Request(session))
        except GoogleAuthError as error:
            if isinstance(error, TransportError) or error.retryable:
                raise outage(
                    f"Google's sign-in cannot be reached for {endpoint.label}; check the proxy and ca_bundle."
                ) from None
            raise UsageError(
                f"Google rejected the credentials for {endpoint.label}; renew them, or correct"
                " GOOGLE_APPLICATION_CREDENTIALS."
            ) from None


def _claude(
    endpoint: Endpoint,
    dialect: ServerDialect,
    http: ModelConnection,
    credentials: Any,
    project: str,
    region: str,
) -> Model:
    from anthropic import AsyncAnthropicVertex
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropicVertex(
        region=region,
        project_id=project,
        access_token=credentials.token,
        base_url=endpoint.url and f"{endpoint.url.removesuffix('/v1')}/v1",
        default_query=endpoint.query,
        http_client=http,
        max_retries=0,
    )
    provider = AnthropicProvider(anthropic_client=client)
    return AnthropicModel(endpoint.model, provider=provider, settings=shared_settings(endpoint, dialect))


def _gemini(
    endpoint: Endpoint,
    dialect: ServerDialect,
    http: ModelConnection,
    credentials: Any,
    project: str,
    region: str,
) -> Model:
    from google.genai import Client
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    from pipeline.fixers.model.providers.google import http_options

    options = http_options(endpoint, http)
    client = Client(
        vertexai=True, credentials=credentials, project=project, location=region, http_options=options
    )
    provider = GoogleCloudProvider(client=client)
    return GoogleModel(endpoint.model, provider=provider, settings=shared_settings(endpoint, dialect))

"""The Messages API, at Anthropic or at any URL."""

from anthropic import AsyncAnthropic, Omit
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from pipeline.fixers.model.connection import ModelConnection
from pipeline.fixers.model.dialect import ServerDialect
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.providers import OpenModel, shared_settings


def sign_in(endpoint: Endpoint, _: str | None) -> OpenModel:
    key = endpoint.key or "none"

    def open_model(http: ModelConnection, dialect: ServerDialect) -> Model:
        # The SDK sends a bearer token; many gateways read only the older header. Never both.
        older = endpoint.url and not dialect.bearer
        headers: dict[str, str | Omit] = {"X-Api-Key": key, "Authorization": Omit()} if older else {}
        client = AsyncAnthropic(
            api_key=key,
            base_url=endpoint.url and endpoint.url.removesuffix("/v1"),
            default_query=endpoint.query,
            default_headers=headers,  # type: ignore[arg-type]
            http_client=http,
            max_retries=0,
        )
        provider = AnthropicProvider(anthropic_client=client)
        return AnthropicModel(endpoint.model, provider=provider, settings=shared_settings(endpoint, dialect))

    return open_model

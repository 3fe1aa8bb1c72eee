"""A module for each SDK. Each takes a second or more to import, so only the chosen one is."""

from collections.abc import Callable
from importlib import import_module

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from pipeline.fixers.model.connection import ModelConnection
from pipeline.fixers.model.dialect import ServerDialect
from pipeline.fixers.model.endpoint import Endpoint

OpenModel = Callable[[ModelConnection, ServerDialect], Model]
"""Called for each request, so that a token which has run out is renewed."""


def sign_in(endpoint: Endpoint, ca_bundle: str | None) -> OpenModel:
    opener: OpenModel = import_module(f"{__name__}.{endpoint.provider}").sign_in(endpoint, ca_bundle)
    return opener


def shared_settings(endpoint: Endpoint, dialect: ServerDialect) -> ModelSettings:
    settings = ModelSettings(max_tokens=dialect.reply_tokens)
    if dialect.api in ("messages", "responses", "converse"):
        settings["cache"] = True
    if dialect.effort:
        settings["thinking"] = False if dialect.effort == "none" else dialect.effort
    if "claude" in endpoint.model:
        # Its remarks between calls come as thinking blocks, which are empty unless this is asked for.
        settings["thinking_summary"] = True
    return settings

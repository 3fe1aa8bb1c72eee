"""Responses and Chat Completions, at OpenAI or at any URL."""

import itertools
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import cast

from openai import AsyncOpenAI, Omit
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from pydantic_ai.models import Model
from pydantic_ai.models.openai import (
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
    OpenAIStreamedResponse,
)
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.openai import OpenAIProvider

from pipeline.fixers.model.connection import ModelConnection
from pipeline.fixers.model.dialect import ServerDialect, as_json_text
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.providers import OpenModel, shared_settings


def sign_in(endpoint: Endpoint, _: str | None) -> OpenModel:
    def open_model(http: ModelConnection, dialect: ServerDialect) -> Model:
        client = AsyncOpenAI(
            api_key=endpoint.key or "none",
            base_url=endpoint.url,
            default_query=endpoint.query,
            http_client=http,
            max_retries=0,
        )
        return openai_model(endpoint, dialect, OpenAIProvider(openai_client=client))

    return open_model


def openai_model(endpoint: Endpoint, dialect: ServerDialect, provider: Provider[AsyncOpenAI]) -> Model:
    settings = cast(OpenAIResponsesModelSettings, shared_settings(endpoint, dialect))
    known_to_reason = (provider.model_profile(endpoint.model) or {}).get("supports_thinking")
    if dialect.effort and (dialect.effort == "none" or not known_to_reason):
        # The library drops the effort for a name that it does not know, such as a deployment's.
        del settings["thinking"]
        settings["openai_reasoning_effort"] = dialect.effort
    if dialect.api == "responses":
        settings["openai_store"] = False
        return OpenAIResponsesModel(endpoint.model, provider=provider, settings=settings)
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=dialect.limit_field == "max_completion_tokens",
        # A gateway may well take them. If it does not, it says so.
        openai_chat_function_tools_require_reasoning_off=False,
        # Some servers count in every chunk, and the last count is the whole.
        openai_chat_streaming_repeats_usage_totals=True,
    )
    if not dialect.stream_options:
        settings["extra_body"] = {"stream_options": Omit()}
    return _ChatModel(endpoint.model, provider=provider, settings=settings, profile=profile)


@dataclass
class _StreamedCall:
    place: int
    id: str | None
    name: str | None
    arguments: str = ""

    def is_followed_by(self, piece: ChoiceDeltaToolCall) -> bool:
        if not (piece.function and piece.function.name):
            return False
        try:
            return bool(piece.id and piece.id != self.id) or isinstance(json.loads(self.arguments), dict)
        except ValueError:
            return False


class _ChatStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        """Some servers give every call the index 0, or none, and some repeat its name with each piece."""
        under_way: dict[int, _StreamedCall] = {}
        places = itertools.count()
        async for chunk in self._response:
            delta = chunk.choices[0].delta if chunk.choices else None
            for piece in (delta.tool_calls or ()) if delta else ():
                call = under_way.get(piece.index)
                if call is None or call.is_followed_by(piece):
                    name = piece.function.name if piece.function else None
                    call = under_way[piece.index] = _StreamedCall(next(places), piece.id, name)
                elif piece.function and piece.function.name == call.name:
                    piece.function.name = None
                piece.index = call.place
                if piece.function:
                    piece.function.arguments = as_json_text(piece.function.arguments)
                    call.arguments += piece.function.arguments
            yield chunk


class _ChatModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _ChatStream

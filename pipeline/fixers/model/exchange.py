"""One prompt sent, and its reply as far as it came."""

import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelAPIError, ModelEmptyResponseError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.tools import ToolDefinition

from pipeline.fixers.model.connection import ModelConnection, ReplyMeter
from pipeline.fixers.model.dialect import ServerDialect, with_turns_joined
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.failures import broke_off, is_an_unparsed_call
from pipeline.fixers.model.providers import OpenModel

BYTES_PER_STREAMED_TOKEN = 1000
"""Each token may come in an event of its own, of about 300 bytes."""
SMALLEST_LIMIT = 4_000_000


class Exchange:
    def __init__(self, endpoint: Endpoint, dialect: ServerDialect, trust: ssl.SSLContext) -> None:
        self._endpoint, self._dialect, self._trust = endpoint, dialect, trust
        self.meter = ReplyMeter(max(SMALLEST_LIMIT, dialect.reply_tokens * BYTES_PER_STREAMED_TOKEN))
        self._stream: StreamedResponse | None = None
        self._reply = ModelResponse([], model_name=endpoint.model)

    async def ask(
        self, open_model: OpenModel, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        parameters = ModelRequestParameters(function_tools=list(tools))
        messages = with_turns_joined(messages) if self._dialect.joins_turns else messages
        async with ModelConnection(self.meter, self._trust, self._endpoint.settings.timeout_seconds) as http:
            model = open_model(http, self._dialect)
            self._reply.provider_name = model.system
            try:
                return await self._either_way(model, http, messages, parameters)
            except ModelAPIError as failure:
                if not is_an_unparsed_call(failure):
                    raise
                return replace(self.so_far(), parts=[], finish_reason="error")

    async def _either_way(
        self,
        model: Model,
        http: ModelConnection,
        messages: Sequence[ModelMessage],
        parameters: ModelRequestParameters,
    ) -> ModelResponse:
        if self._dialect.streams:
            try:
                return await self._streamed(model, messages, parameters)
            except Exception:
                if http.whole is None:
                    raise
        with suppress(ModelEmptyResponseError):
            self._reply = await model_request(
                model, messages, model_request_parameters=parameters, instrument=False
            )
        return self._reply

    async def _streamed(
        self, model: Model, messages: Sequence[ModelMessage], parameters: ModelRequestParameters
    ) -> ModelResponse:
        try:
            async with model_request_stream(
                model, messages, model_request_parameters=parameters, instrument=False
            ) as self._stream:
                async for _ in self._stream:
                    pass
        except ModelEmptyResponseError:
            raise broke_off(self._endpoint) from None
        reply = self.so_far()
        # The library takes a stream that merely stops for a whole reply, and half a summary reads well.
        said = (reply.provider_details or {}).get("finish_reason")
        ended = said not in (None, "in_progress", "queued") or reply.finish_reason == "content_filter"
        if not ended and b"[DONE]" not in self.meter.tail:
            raise broke_off(self._endpoint)
        return reply

    def so_far(self) -> ModelResponse:
        return self._stream.get() if self._stream else self._reply

"""One request to the model: retried, interruptible, and failing in one sentence."""

import asyncio
import os
import ssl
from collections.abc import Callable, Sequence

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.fixers.model.endpoint import Endpoint

ATTEMPTS = 4
BACK_OFF = wait_exponential(multiplier=0.5) + wait_random(0, 0.125)
LONGEST_WAIT_SECONDS = 30
"""A server that asks for a longer wait gets it from the queue, where no worker or sandbox is held."""


class TooLong(FixboxError):
    """The transcript does not fit the model's context."""


class Declined(FixboxError):
    """The provider's content filter stopped the reply."""


def _is_brief_outage(error: BaseException) -> bool:
    return isinstance(error, TryLater) and (error.seconds or 0) <= LONGEST_WAIT_SECONDS


def _seconds_to_wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked_for = error.seconds if isinstance(error, TryLater) else None
    return max(asked_for or 0, BACK_OFF(state))


class ModelClient:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.endpoint = endpoint
        self.settings = settings.model
        self._ca_bundle = settings.ca_bundle or os.environ.get("SSL_CERT_FILE")

    def request(
        self,
        messages: Sequence[ModelMessage],
        tools: Sequence[ToolDefinition] = (),
        *,
        check: Callable[[], object] = lambda: None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> ModelResponse:
        """`check` is called five times a second; whatever it raises drops the connection."""

        async def watched() -> ModelResponse:
            task = asyncio.ensure_future(self._with_retries(messages, tools, progress))
            while not (await asyncio.wait([task], timeout=0.2))[0]:
                check()
            return task.result()

        return asyncio.run(watched())

    def ping(self) -> None:
        """The smallest request that shows the address, key and name to be right."""
        self.request([ModelRequest.user_text_prompt("Reply with OK.")])

    async def _with_retries(
        self,
        messages: Sequence[ModelMessage],
        tools: Sequence[ToolDefinition],
        progress: Callable[[str], None],
    ) -> ModelResponse:
        def announce(state: RetryCallState) -> None:
            progress(f"The model did not answer; asking again in {state.upcoming_sleep:.1f} s")

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_brief_outage),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_seconds_to_wait,
            before_sleep=announce,
            reraise=True,
        )
        return await retrying(self._attempt, messages, tools)

    async def _attempt(
        self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        try:
            return await self._send(messages, tools)
        except failures.ModelEmptyResponseError:
            return ModelResponse(parts=[], model_name=self.endpoint.model)
        # The SDKs meet a 200 of the wrong shape with whatever error that happens to cause.
        except (RuntimeError, ValueError, TypeError, AttributeError, LookupError) as failure:
            raise self._explain(failure) from None

    async def _send(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        timeout = httpx2.Timeout(self.settings.timeout_seconds, connect=10)
        # Without max_tokens, the Anthropic client switches to streaming.
        options = ModelSettings(max_tokens=self.settings.reply_tokens)
        if self.endpoint.api != "chat":
            options["cache"] = True
        async with httpx2.AsyncClient(verify=self._trust(), timeout=timeout) as http:
            return await model_request(
                self._model(http),
                messages,
                model_settings=options,
                model_request_parameters=ModelRequestParameters(function_tools=list(tools)),
                instrument=False,
            )

    def _trust(self) -> ssl.SSLContext | bool:
        try:
            return ssl.create_default_context(cafile=self._ca_bundle) if self._ca_bundle else True
        except OSError as error:
            raise UsageError(
                f"The certificates in {self._ca_bundle} cannot be read; correct ca_bundle or SSL_CERT_FILE."
            ) from error

    def _model(self, http: httpx2.AsyncClient) -> Model:
        endpoint, key = self.endpoint, self.endpoint.key or "none"
        if endpoint.api == "messages":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            root = endpoint.url and endpoint.url.rstrip("/").removesuffix("/v1")
            # The SDK sends a bearer token; many gateways read only the older header.
            anthropic = AsyncAnthropic(
                api_key=key,
                base_url=root,
                http_client=http,
                max_retries=0,
                default_headers={"x-api-key": key},
            )
            return AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=anthropic))

        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import (
            OpenAIChatModel,
            OpenAIResponsesModel,
            OpenAIResponsesModelSettings,
        )
        from pydantic_ai.providers.openai import OpenAIProvider

        openai = AsyncOpenAI(api_key=key, base_url=endpoint.url, http_client=http, max_retries=0)
        provider = OpenAIProvider(openai_client=openai)
        if endpoint.api == "chat":
            return OpenAIChatModel(endpoint.model, provider=provider)
        unstored = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(endpoint.model, provider=provider, settings=unstored)

    def _explain(self, failure: Exception) -> FixboxError:
        endpoint = self.endpoint
        model = f"{endpoint.label} at {endpoint.place}"
        status = getattr(failure, "status_code", None)
        if isinstance(failure, failures.ModelContextWindowExceededError) or status == 413:
            return TooLong(f"The request is too long for {model}; lower model.context_tokens.")
        if isinstance(failure, failures.ContentFilterError):
            return Declined(f"The content filter of {model} stopped the reply.")
        if isinstance(failure, failures.ModelQuotaExceededError) or status == 402:
            return UsageError(f"The account for {model} is out of credit; add some, or use another key.")
        if status in (401, 403):
            cause = "rejected the key" if endpoint.key else "needs a key"
            return UsageError(
                f"The model {model} {cause} (HTTP {status}); set {endpoint.key_variable} to a valid one."
            )
        if status == 404:
            return UsageError(
                f"There is no model {model} (HTTP 404); check its name, and that its URL ends in /v1."
            )
        if status and (status in (408, 409, 429) or status >= 500):
            cause = "rate-limited" if status == 429 else "unavailable"
            wait = getattr(failure, "retry_after", None)
            return TryLater(f"The model {model} is {cause} (HTTP {status}); try again later.", seconds=wait)
        if isinstance(failure, failures.ModelTimeoutError):
            return TryLater(
                f"The model {model} did not answer in time; check it, or raise model.timeout_seconds."
            )
        if isinstance(failure, failures.ModelConnectionError):
            return TryLater(
                f"The model {model} cannot be reached; check its server, model.url, the proxy and ca_bundle."
            )
        if status or isinstance(failure, failures.UserError):
            return UsageError(
                f"The model {model} refused the request ({self._detail(failure)}); check [model]."
            )
        return TryLater(f"The reply of {model} cannot be read; check that model.url is the API's address.")

    def _detail(self, failure: Exception) -> str:
        said = getattr(failure, "body", None) or failure
        while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
            said = inner
        text = " ".join(str(said).split())
        return (text.replace(self.endpoint.key, "[key]") if self.endpoint.key else text)[:300].rstrip(".")

"""Whatever a provider's SDK raised, as one sentence that names the remedy."""

import re

from pydantic_ai import exceptions as library

from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.fixers.model.endpoint import Endpoint

LONGEST_RETRY_AFTER = 3600

_OVERFLOW = re.compile(
    r"exceed_context_size|ContextWindowExceeded|context (size|length|window) (has been )?exceeded"
    r"|exceeds? (the )?(available )?context|maximum (context|model) length|n_keep"
    r"|context (overflows|length of only)"
    r"|greater than the context length|model's context length is only|(prompt|input) is too long",
    re.I,
)
_WINDOW = re.compile(
    r"(?:n_ctx'?:|n_ctx \(|context size \(|"
    r"context length (?:is only|is|of only|of)|model length of) ?(\d{3,})"
)
_UNPARSED_CALL = re.compile(r"error parsing tool call|Failed to parse (input|tool call)")
_FILTERED = re.compile(r"'content_filter'|ResponsibleAIPolicyViolation|ContentPolicyViolation")
_NO_IMAGES = re.compile(r"image|vision|multi-?modal|content.{0,30}(must|should) be a (valid )?string", re.I)
_TOKEN = re.compile(r"(?<=Bearer )\S+|[\w+/=-]{100,}")
"""A server may quote a short-lived token back, which is in no variable that we could look for."""
_SIGN_IN = {
    "bedrock": "check the AWS credentials, and that they may call bedrock:InvokeModelWithResponseStream",
    "vertex": "check the Google credentials, and that they have the Vertex AI User role",
    "azure": "set AZURE_OPENAI_API_KEY, or give the identity the Cognitive Services OpenAI User role",
}
_FINDING = {
    "bedrock": "check its id and the region",
    "vertex": "check its name, the project and the region",
    "azure": "check the deployment's name and the resource's address",
    "google": "check its name",
}


class TooLong(FixboxError):
    """The transcript does not fit the model's context."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class Declined(FixboxError):
    """The provider's content filter stopped the reply."""


class ImagesRefused(FixboxError):
    pass


def outage(message: str, seconds: float | None = None) -> TryLater:
    return TryLater(message, seconds=seconds and min(seconds, LONGEST_RETRY_AFTER), counts=True)


def timed_out(endpoint: Endpoint) -> TryLater:
    return outage(f"The model {endpoint} did not answer in time; check it, or raise model.timeout_seconds.")


def broke_off(endpoint: Endpoint) -> TryLater:
    return outage(f"The reply of {endpoint} broke off; check its server, and any proxy before it.")


def status_of(failure: Exception) -> int:
    return getattr(failure, "status_code", None) or 0


def words_of(failure: Exception) -> str:
    """All that the server said, less the parts of our request that a validation error quotes."""

    def unquoted(value: object) -> object:
        if isinstance(value, dict):
            return {key: unquoted(each) for key, each in value.items() if key != "input"}
        return [unquoted(each) for each in value] if isinstance(value, list) else value

    return str(unquoted(getattr(failure, "body", None)) or failure)[:20_000]


def is_an_unparsed_call(failure: Exception) -> bool:
    """Ollama and llama.cpp answer with a 500 when the model writes a malformed call."""
    return isinstance(failure, library.ModelAPIError) and bool(_UNPARSED_CALL.search(words_of(failure)[:300]))


def about_the_content(endpoint: Endpoint, failure: Exception, *, with_images: bool) -> FixboxError | None:
    """A refusal of what was said, which no change of dialect would mend."""
    said, status = words_of(failure), status_of(failure)
    if not isinstance(failure, library.AgentRunError | library.UserError) or status in (401, 403, 429):
        return None
    if isinstance(failure, library.ModelContextWindowExceededError) or _OVERFLOW.search(said):
        window = _WINDOW.search(said)
        message = f"The request is too long for {endpoint}; give it a larger context, or use another model."
        return TooLong(message, int(window[1]) if window else None)
    if isinstance(failure, library.ContentFilterError) or _FILTERED.search(said):
        return Declined(f"The content filter of {endpoint} stopped the reply.")
    # llama.cpp refuses an image with a 500.
    if with_images and (status in (400, 413, 415, 422) or _NO_IMAGES.search(said)):
        return ImagesRefused(f"{endpoint.label} refused the images ({detail(endpoint, failure)})")
    if status == 413:
        return TooLong(f"The request is too long for {endpoint}; lower model.context_tokens.")
    return None


def explain(endpoint: Endpoint, failure: Exception, *, began: bool) -> FixboxError:
    """`began` is whether the server had started to answer."""
    status, said = status_of(failure), detail(endpoint, failure)
    if isinstance(failure, library.ModelQuotaExceededError) or status == 402:
        return UsageError(f"The account for {endpoint} is out of credit; add some, or use another key.")
    if status in (401, 403) or "API_KEY_INVALID" in words_of(failure):
        if endpoint.provider in _SIGN_IN and not (endpoint.key and status == 401):
            remedy = _SIGN_IN[endpoint.provider]
            return UsageError(f"The model {endpoint} rejected the credentials ({said}); {remedy}.")
        cause = "rejected the key" if endpoint.key else "needs a key"
        return UsageError(
            f"The model {endpoint} {cause} (HTTP {status}); set {endpoint.key_variable} to a valid one."
        )
    if status == 404 or isinstance(failure, library.ModelNotFoundError):
        remedy = _FINDING.get(endpoint.provider, "check its name, and that its URL ends in /v1")
        return UsageError(f"There is no model {endpoint} (HTTP {status}); {remedy}.")
    if status in (408, 409, 424, 429) or status >= 500:
        cause = "rate-limited" if status == 429 else "unavailable"
        why = f": {said}" if status == 500 else ""  # a local server's own fault, such as a lack of memory
        wait = getattr(failure, "retry_after", None)
        return outage(f"The model {endpoint} is {cause} (HTTP {status}{why}); try again later.", wait)
    if isinstance(failure, library.ModelTimeoutError):
        return timed_out(endpoint)
    if isinstance(failure, library.ModelConnectionError):
        if began:
            return broke_off(endpoint)
        return outage(
            f"The model {endpoint} cannot be reached; check its server, model.url, the proxy and ca_bundle."
        )
    if status or isinstance(failure, library.UserError | library.ModelRequestRejectedError):
        return UsageError(f"The model {endpoint} refused the request ({said}); check [model].")
    if getattr(failure, "in_stream", False):
        return outage(f"The model {endpoint} failed in the middle of a reply ({said}); try again later.")
    if not began and not isinstance(failure, library.AgentRunError):
        return UsageError(f"The model {endpoint} cannot be asked ({said}); check [model].")
    return outage(f"The reply of {endpoint} cannot be read; check that model.url is the API's address.")


def detail(endpoint: Endpoint, failure: Exception) -> str:
    said = getattr(failure, "body", None) or failure
    while isinstance(said, dict) and (keys := [key for key in said if key.lower() in ("error", "message")]):
        said = said[keys[0]]
    text = " ".join((words_of(failure) if isinstance(said, dict | list) else str(said)).split())
    for secret in filter(None, (endpoint.key, *(each for each in endpoint.query.values() if len(each) > 20))):
        text = text.replace(secret, "[key]")
    return _TOKEN.sub("[key]", text)[:300].rstrip(".")

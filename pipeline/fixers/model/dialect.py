"""How one server differs from the API that it imitates. Most of it is learned from its refusals."""

import json
import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelRequestPart, ToolReturnPart, UserPromptPart

from pipeline.config.model import Effort
from pipeline.fixers.model.endpoint import Api, Endpoint

_REPLY_LIMIT = re.compile(
    r"at most (\d+) completion tokens|exceeds the model limit of (\d+)"
    r"|> (\d+), which is the maximum allowed number of output tokens"
)


@dataclass(frozen=True)
class ServerDialect:
    api: Api
    effort: Effort | Literal["none"] | None
    reply_tokens: int
    limit_field: Literal["max_tokens", "max_completion_tokens"]
    streams: bool = True
    stream_options: bool = True
    joins_turns: bool = False
    """Its chat template takes no user message after another, or after a tool's result."""
    bearer: bool = False
    """For a Messages server at a URL: the key goes in `Authorization`, not in `x-api-key`."""


def first_guess(endpoint: Endpoint) -> ServerDialect:
    # Ollama passes over the newer field in silence, and OpenAI's reasoning models refuse the older.
    older = endpoint.may_be_local and not re.match(r"gpt-[5-9]|o\d", endpoint.model)
    settings = endpoint.settings
    return ServerDialect(
        endpoint.api,
        settings.effort,
        settings.reply_tokens,
        "max_tokens" if older else "max_completion_tokens",
    )


def next_guess(
    endpoint: Endpoint, now: ServerDialect, status: int, said: str
) -> tuple[ServerDialect, str] | None:
    """What to try after this refusal, and what that gives up, if anything."""
    said = said.lower()
    if status == 401 and now.api == "messages" and endpoint.may_be_local and endpoint.key:
        return replace(now, bearer=True), ""
    no_route = status in (404, 405, 501) or (status == 400 and "operation is unsupported" in said)
    if no_route and now.api == "responses" and endpoint.url and endpoint.settings.api == "auto":
        return replace(now, api="chat"), ""
    if re.search(r"roles must alternate|unexpected role", said):  # a 400, a 500, or an error in the stream
        return replace(now, joins_turns=True), ""
    if status not in (400, 422):
        return None
    if (most := _REPLY_LIMIT.search(said)) and (tokens := int(most[most.lastindex or 0])) < now.reply_tokens:
        return replace(now, reply_tokens=tokens), f"writes at most {tokens:,} tokens in a reply"
    if now.api == "chat":
        if now.limit_field in said:
            newer = now.limit_field == "max_tokens"
            return replace(now, limit_field="max_completion_tokens" if newer else "max_tokens"), ""
        if "stream_options" in said and now.stream_options:
            return replace(now, stream_options=False), ""
        if "tools" in said and "/responses" in said and now.effort != "none":
            return replace(now, effort="none"), "takes tools only with its reasoning off, so it is off"
    if now.effort not in (None, "none") and re.search(r"effort|support (thinking|reasoning)", said):
        return replace(now, effort=None), f"does not take the effort {now.effort}, so none is asked for"
    if now.streams and re.search(r"\bstream(ing)?\b", said):
        return replace(now, streams=False), ""
    if status == 422 and now.api == "chat":
        return replace(now, limit_field="max_tokens", stream_options=False), ""
    return None


def with_turns_joined(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    return [
        replace(each, parts=_joined(each)) if isinstance(each, ModelRequest) else each for each in messages
    ]


def _joined(request: ModelRequest) -> list[ModelRequestPart]:
    parts: list[ModelRequestPart] = []
    for part in request.parts:
        last = parts[-1] if parts else None
        if not isinstance(part, UserPromptPart) or not isinstance(last, UserPromptPart | ToolReturnPart):
            parts.append(part)
        elif isinstance(last.content, str) and isinstance(part.content, str):
            parts[-1] = last = copy(last)
            last.content = f"{last.content}\n\n{part.content}"
        else:  # the assignment and its images
            pieces: list[Any] = [last.content, part.content]
            parts[-1] = UserPromptPart(
                [x for each in pieces for x in ([each] if isinstance(each, str) else each)]
            )
    return parts


def mend_chat_completion(body: dict[str, Any]) -> dict[str, Any]:
    """Fills in what small servers leave out, and the model library insists on."""
    for index, choice in enumerate(body["choices"]):
        message = choice["message"]
        choice["index"], message["role"] = index, "assistant"
        if choice.get("finish_reason") not in ("length", "content_filter", "tool_calls"):
            choice["finish_reason"] = "stop"
        for call in message.get("tool_calls") or ():
            call["id"], call["type"] = str(call.get("id") or ""), "function"
            call["function"]["arguments"] = as_json_text(call["function"].get("arguments"))
    if usage := body.get("usage"):
        counts = {name: usage.get(name) or 0 for name in ("prompt_tokens", "completion_tokens")}
        usage |= counts | {"total_tokens": sum(counts.values())}
    return {"id": "", "model": "", "created": 0} | body | {"object": "chat.completion"}


def as_json_text(arguments: object) -> str:
    """Some builds of llama.cpp send a call's arguments as an object."""
    return arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)

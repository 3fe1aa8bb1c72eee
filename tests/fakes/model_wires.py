"""The model APIs on the wire: what each refuses in a request, and how it words a reply."""

import base64
import functools
import json
import re
from dataclasses import dataclass, field


@dataclass
class Turn:
    role: str
    text: str = ""
    calls: list = field(default_factory=list)
    answers: str | None = None


@dataclass
class Received:
    wire: str
    headers: dict
    body: dict
    system: str
    turns: list
    tools: list
    images: list
    """Pairs of a media type and the image's bytes, in order."""
    target: str = ""
    """The path and the query."""

    @property
    def prompt(self):
        """The first user message: the assignment."""
        return self.turns[0].text

    @property
    def results(self):
        return [turn.text for turn in self.turns if turn.role == "tool"]

    @property
    def text(self):
        """All that the model was told."""
        return "\n".join([self.system, *(turn.text for turn in self.turns if turn.role != "assistant")])

    @property
    def planning(self):
        return "edit" not in self.tools

    @property
    def step(self):
        """Call ids carry their step, so this holds even when early turns were trimmed."""
        step = 0
        for turn in self.turns:
            if turn.role == "assistant":
                own = turn.calls and re.match(r"call_(\d+)_", turn.calls[0])
                step = (int(own[1]) if own else step) + 1
        return step


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def _text(content):
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content or ())


def read_request(wire, headers, body, in_path):
    require(not (in_path and "model" in body), "the model is named in the path")
    turns = list(READERS[wire](headers, body))
    body = body | in_path
    require(body["model"], "needs a model")
    system = "\n".join(turn.text for turn in turns if turn.role in ("system", "developer"))
    turns = [turn for turn in turns if turn.role not in ("system", "developer")]
    require(turns and turns[0].role == "user", "the first message must be the user's")
    require(turns[-1].role != "assistant", "the last message must not be the assistant's")
    waiting = set()
    for turn in turns:
        if turn.role == "tool":
            require(turn.answers in waiting, f"a result for no call: {turn.answers}")
            waiting.remove(turn.answers)
        else:
            require(not waiting, f"calls without results: {waiting}")
            require(turn.text.strip() or turn.calls, "an empty message")
            waiting = set(turn.calls)
    require(not waiting, f"calls without results: {waiting}")
    ids = [call for turn in turns for call in turn.calls]
    require(all(ids) and len(ids) == len(set(ids)), f"each call needs an id of its own: {ids}")
    declared = body.get("toolConfig", {}).get("tools") or body.get("tools", ())
    declared = [each for tool in declared for each in tool.get("functionDeclarations", [tool])]
    tools = [t.get("function", t.get("toolSpec", t))["name"] for t in declared if "cachePoint" not in t]
    require(all(re.fullmatch(r"[\w-]{1,64}", name) for name in tools), "a bad tool name")
    return Received(wire, headers, body, system, turns, tools, list(_images(body)))


SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}


def _image(media_type, encoded):
    data = base64.b64decode(encoded, validate=True)
    require(data.startswith(SIGNATURES[media_type]), f"the image is not {media_type}")
    return media_type, data


def _images(body):
    for message in body.get("messages") or body.get("contents") or body["input"]:
        parts = message.get("content") or message.get("parts")
        for part in parts if isinstance(parts, list) else ():
            if blob := part.get("inlineData"):  # protobuf's JSON takes either alphabet and either spelling
                encoded = blob["data"].translate(str.maketrans("-_", "+/"))
                yield _image(blob.get("mimeType") or blob["mime_type"], encoded)
            elif image := part.get("image"):
                yield _image(f"image/{image['format']}", image["source"]["bytes"])
            elif part.get("type") == "image":
                yield _image(part["source"]["media_type"], part["source"]["data"])
            elif part.get("type") in ("image_url", "input_image"):
                url = part["image_url"]["url"] if part["type"] == "image_url" else part["image_url"]
                yield _image(*url.removeprefix("data:").split(";base64,"))


def _read_anthropic(headers, body):
    version = headers.get("anthropic-version") if "model" in body else body.get("anthropic_version")
    require(version and body["max_tokens"] > 0, "needs a version and max_tokens")
    require(body.get("thinking", {}).get("budget_tokens", 0) < body["max_tokens"], "no room left to answer")
    require(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 cache breakpoints")
    yield Turn("system", _text(body.get("system")))
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if message["role"] == "assistant":
            uses = [block for block in blocks if block["type"] == "tool_use"]
            require(all(isinstance(use["input"], dict) for use in uses), "a tool's input must be an object")
            yield Turn("assistant", _text(blocks), [use["id"] for use in uses])
            continue
        for block in blocks:
            if block["type"] == "tool_result":
                yield Turn("tool", _text(block["content"]), answers=block["tool_use_id"])
            elif block["type"] != "image":
                yield Turn("user", block["text"])


def _read_chat(_, body):
    for message in body["messages"]:
        calls = message.get("tool_calls", ())
        for made in calls:
            json.loads(made["function"]["arguments"])  # vLLM and llama.cpp parse these again
        yield Turn(
            message["role"],
            _text(message.get("content")),
            [c["id"] for c in calls],
            message.get("tool_call_id"),
        )


def _read_responses(_, body):
    yield Turn("system", body.get("instructions") or "")
    turns = []
    for item in body["input"]:
        if item.get("type") == "function_call":
            if turns[-1].role != "assistant":
                turns.append(Turn("assistant"))
            turns[-1].calls.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            turns.append(Turn("tool", _text(item["output"]), answers=item["call_id"]))
        else:
            turns.append(Turn(item["role"], _text(item["content"])))
    yield from turns


@functools.cache
def _converse_shape():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    service = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
    return service.operation_model("ConverseStream").input_shape


def _read_converse(_, body):
    from botocore.validate import ParamValidator

    report = ParamValidator().validate(body | {"modelId": "any"}, _converse_shape())
    require(not report.has_errors(), report.generate_report())
    roles = [message["role"] for message in body["messages"]]
    require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "the roles must alternate")
    require(json.dumps(body).count('"cachePoint": {') <= 4, "at most 4 cache points")
    yield Turn("system", _text(body["system"]))
    for message in body["messages"]:
        blocks = message["content"]
        require(all(block.get("text", "x").strip() for block in blocks), "a blank text block")
        if message["role"] == "assistant":
            yield Turn(
                "assistant", _text(blocks), [b["toolUse"]["toolUseId"] for b in blocks if "toolUse" in b]
            )
            continue
        for block in blocks:
            if result := block.get("toolResult"):
                yield Turn("tool", _text(result["content"]), answers=result["toolUseId"])
            elif "text" in block:
                yield Turn("user", block["text"])


def _read_gemini(_, body):
    from google.genai import types

    # The SDK's own types refuse a field that they do not know.
    contents = [types.Content.model_validate_json(json.dumps(each)) for each in body["contents"]]
    for tool in body.get("tools", ()):
        types.Tool.model_validate(tool)
    types.GenerationConfig.model_validate(body["generationConfig"])
    yield Turn("system", _text(body.get("systemInstruction", {}).get("parts")))
    waiting = []
    for content in contents:
        if content.role == "model":
            made = [part for part in content.parts if part.function_call]
            require(not made or made[0].thought_signature, "a function call has lost its thought signature")
            # Calls are answered by name and in order. The signature is where this fake keeps the step.
            step = made and re.sub(rb"\D", b"", made[0].thought_signature).decode()
            waiting = [(f"call_{step}_{n}", part.function_call.name) for n, part in enumerate(made)]
            yield Turn(
                "assistant", "".join(part.text or "" for part in content.parts), [i for i, _ in waiting]
            )
            continue
        for part in content.parts:
            if answer := part.function_response:
                require(waiting and waiting[0][1] == answer.name, f"a response to no call: {answer.name}")
                yield Turn("tool", "".join(answer.response.values()), answers=waiting.pop(0)[0])
            elif part.text is not None:
                yield Turn("user", part.text)


def _ending(reply, *, refused, cut_off, calls, done):
    return refused if reply.refused else cut_off if reply.cut_off else calls if reply.calls else done


def _calls(request, reply, *, encoded):
    for number, (tool, arguments) in enumerate(reply.calls):
        as_text = encoded and not isinstance(arguments, str)
        yield f"call_{request.step}_{number}", tool, json.dumps(arguments) if as_text else arguments


def _write_anthropic(request, reply):
    uses = [
        {"type": "tool_use", "id": id_, "name": tool, "input": arguments}
        for id_, tool, arguments in _calls(request, reply, encoded=False)
    ]
    shown = request.body.get("thinking", {}).get("display") == "summarized"
    thoughts = [{"type": "thinking", "thinking": reply.thinking * shown, "signature": "c2ln"}] * bool(
        reply.thinking
    )
    return {
        "id": f"msg_{request.step}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": thoughts + [{"type": "text", "text": reply.text}] * bool(reply.text) + uses,
        "stop_reason": _ending(
            reply, refused="refusal", cut_off="max_tokens", calls="tool_use", done="end_turn"
        ),
        "stop_sequence": None,
        "usage": {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1]},
    }


def _write_chat(request, reply):
    calls = [
        {"id": id_, "type": "function", "function": {"name": tool, "arguments": arguments}}
        for id_, tool, arguments in _calls(request, reply, encoded=True)
    ]
    message = {"role": "assistant", "content": reply.text or None, **({"tool_calls": calls} if calls else {})}
    finish = _ending(reply, refused="content_filter", cut_off="length", calls="tool_calls", done="stop")
    read, written = reply.tokens
    return {
        "id": f"chatcmpl-{request.step}",
        "object": "chat.completion",
        "created": 1_790_000_000,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _write_responses(request, reply):
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    message = {"type": "message", "id": f"msg_{request.step}", "role": "assistant", "status": "completed"}
    calls = [
        {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": tool, "arguments": arguments}
        for id_, tool, arguments in _calls(request, reply, encoded=True)
    ]
    read, written = reply.tokens
    why = _ending(reply, refused="content_filter", cut_off="max_output_tokens", calls=None, done=None)
    return {
        "id": f"resp_{request.step}",
        "object": "response",
        "created_at": 1_790_000_000,
        "model": request.body["model"],
        "status": "incomplete" if why else "completed",
        "incomplete_details": why and {"reason": why},
        "output": [{**message, "content": content}] * bool(reply.text) + calls,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def _write_converse(request, reply):
    uses = [
        {"toolUse": {"toolUseId": id_, "name": tool, "input": arguments}}
        for id_, tool, arguments in _calls(request, reply, encoded=False)
    ]
    read, written = reply.tokens
    return {
        "output": {
            "message": {"role": "assistant", "content": [{"text": reply.text}] * bool(reply.text) + uses}
        },
        "stopReason": _ending(
            reply, refused="guardrail_intervened", cut_off="max_tokens", calls="tool_use", done="end_turn"
        ),
        "usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
        "metrics": {"latencyMs": 1},
    }


def _write_gemini(request, reply):
    calls = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in reply.calls]
    if calls:
        calls[0]["thoughtSignature"] = base64.b64encode(f"step {request.step}".encode()).decode()
    content = {"role": "model", "parts": [{"text": reply.text}] * bool(reply.text) + calls}
    finish = _ending(reply, refused="SAFETY", cut_off="MAX_TOKENS", calls="STOP", done="STOP")
    read, written = reply.tokens
    return {
        "candidates": [{"content": content, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": read,
            "candidatesTokenCount": written,
            "totalTokenCount": read + written,
        },
        "modelVersion": request.body["model"],
        "responseId": f"reply-{request.step}",
    }


READERS = {
    "anthropic": _read_anthropic,
    "chat": _read_chat,
    "responses": _read_responses,
    "converse": _read_converse,
    "gemini": _read_gemini,
}
WRITERS = {
    "anthropic": _write_anthropic,
    "chat": _write_chat,
    "responses": _write_responses,
    "converse": _write_converse,
    "gemini": _write_gemini,
}

"""The three model APIs on the wire: what each refuses in a request, and how it words a reply."""

import base64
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
                step = (int(turn.calls[0].split("_")[1]) if turn.calls else step) + 1
        return step


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def _text(content):
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content or ())


def read_request(wire, headers, body):
    require(body["model"] and not body.get("stream"), "needs a model, and does not stream")
    turns = list(READERS[wire](headers, body))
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
    tools = [tool.get("function", tool)["name"] for tool in body.get("tools", ())]
    require(all(re.fullmatch(r"[\w-]{1,64}", name) for name in tools), "a bad tool name")
    return Received(wire, headers, body, system, turns, tools, list(_images(body)))


SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}


def _image(media_type, encoded):
    data = base64.b64decode(encoded, validate=True)
    require(data.startswith(SIGNATURES[media_type]), f"the image is not {media_type}")
    return media_type, data


def _images(body):
    for message in body.get("messages") or body["input"]:
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            if part["type"] == "image":
                yield _image(part["source"]["media_type"], part["source"]["data"])
            elif part["type"] in ("image_url", "input_image"):
                url = part["image_url"]["url"] if part["type"] == "image_url" else part["image_url"]
                yield _image(*url.removeprefix("data:").split(";base64,"))


def _read_anthropic(headers, body):
    require("anthropic-version" in headers and body["max_tokens"] > 0, "needs a version and max_tokens")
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


def _calls(request, reply, *, encoded):
    for number, (tool, arguments) in enumerate(reply.calls):
        as_text = encoded and not isinstance(arguments, str)
        yield f"call_{request.step}_{number}", tool, json.dumps(arguments) if as_text else arguments


def _write_anthropic(request, reply):
    uses = [
        {"type": "tool_use", "id": id_, "name": tool, "input": arguments}
        for id_, tool, arguments in _calls(request, reply, encoded=False)
    ]
    return {
        "id": f"msg_{request.step}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [{"type": "text", "text": reply.text}] * bool(reply.text) + uses,
        "stop_reason": "max_tokens" if reply.cut_off else "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1]},
    }


def _write_chat(request, reply):
    calls = [
        {"id": id_, "type": "function", "function": {"name": tool, "arguments": arguments}}
        for id_, tool, arguments in _calls(request, reply, encoded=True)
    ]
    message = {"role": "assistant", "content": reply.text or None, **({"tool_calls": calls} if calls else {})}
    finish = "length" if reply.cut_off else "tool_calls" if calls else "stop"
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
    return {
        "id": f"resp_{request.step}",
        "object": "response",
        "created_at": 1_790_000_000,
        "model": request.body["model"],
        "status": "incomplete" if reply.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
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


READERS = {"anthropic": _read_anthropic, "chat": _read_chat, "responses": _read_responses}
WRITERS = {"anthropic": _write_anthropic, "chat": _write_chat, "responses": _write_responses}

"""A whole reply as the events in which each API streams it. Text and arguments come in two pieces."""

import json
import struct
import zlib


def _halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def sse(data, named=False):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def _anthropic(_, body):
    usage = body["usage"]
    start = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _halves(json.dumps(block["input"]))
            ]
        else:
            kind = block["type"]
            empty = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
            deltas += [{"type": "signature_delta", "signature": block.get("signature")}] * (
                kind == "thinking"
            )
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    events.append(
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": usage["output_tokens"]}}
    )
    return [sse(event, named=True) for event in (*events, {"type": "message_stop"})]


def chat_chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 1, "choices": [choice]}


def _chat(request, body):
    message = body["choices"][0]["message"]
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _halves(message["content"] or ""))]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in _halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunks = [*map(chat_chunk, deltas), chat_chunk({}, body["choices"][0]["finish_reason"])]
    if request.body.get("stream_options", {}).get("include_usage"):
        chunks.append(chat_chunk({}) | {"choices": [], "usage": body["usage"]})
    same = {key: body[key] for key in ("id", "model", "system_fingerprint") if key in body}
    return [*(sse(chunk | same) for chunk in chunks), b"data: [DONE]\n\n"]


def _responses(_, body):
    begun = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            kind, key, text, empty = "output_text", "text", item["content"][0]["text"], {"content": []}
            at |= {"content_index": 0, "logprobs": []}
        else:
            kind, key, text, empty = (
                "function_call_arguments",
                "arguments",
                item["arguments"],
                {"arguments": ""},
            )
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        events += [{"type": f"response.{kind}.delta", "delta": piece, **at} for piece in _halves(text)]
        events.append({"type": f"response.{kind}.done", key: text, **at})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{body['status']}", "response": body})
    return [sse(event | {"sequence_number": number}, named=True) for number, event in enumerate(events)]


def _gemini(_, body):
    candidate = body["candidates"][0]
    parts = [
        part | ({"text": piece} if piece else {})
        for part in candidate["content"]["parts"]
        for piece in _halves(part.get("text", "")) or [None]
    ]
    early = {"usageMetadata": {"promptTokenCount": body["usageMetadata"]["promptTokenCount"]}}
    chunks = [body | early | {"candidates": [{"content": {"role": "model", "parts": [p]}}]} for p in parts]
    last = candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}
    return [sse(chunk) for chunk in (*chunks, body | {"candidates": [last]})]


def aws_event(kind, payload):
    """One frame of application/vnd.amazon.eventstream."""
    named = {":message-type": "event", ":event-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def _converse(_, body):
    events = [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(body["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            events.append(("contentBlockStart", {"start": start, **at}))
            deltas = [{"toolUse": {"input": piece}} for piece in _halves(json.dumps(use["input"]))]
        else:
            deltas = [{"text": piece} for piece in _halves(block["text"])]
        events += [
            *(("contentBlockDelta", {"delta": delta, **at}) for delta in deltas),
            ("contentBlockStop", at),
        ]
    events.append(("messageStop", {"stopReason": body["stopReason"]}))
    events.append(("metadata", {"usage": body["usage"], "metrics": body["metrics"]}))
    return [aws_event(*event) for event in events]


STREAMERS = {
    "anthropic": _anthropic,
    "chat": _chat,
    "responses": _responses,
    "gemini": _gemini,
    "converse": _converse,
}

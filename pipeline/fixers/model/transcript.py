"""The conversation and the loop's counters: all that another worker needs to go on."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from pipeline.fixers.contract import Attempt, Screenshot
from pipeline.fixers.model.prompts import remark

UNREADABLE = "unreadable_arguments"
BYTES_PER_TOKEN = 3.5


class Transcript(BaseModel):
    version: Literal[1] = 1
    planning: bool
    messages: list[ModelMessage]
    """The assignment, then replies and requests by turns."""
    attempt: int = 1
    steps: int = 0
    ended: Attempt | None = None
    actions: list[str] = []
    seen: set[str] = set()
    idle_steps: int = 0
    """Steps in a row that showed the model nothing new."""
    trimmed: bool = False
    instructions_heard: int = 0

    @classmethod
    def load(cls, state: bytes | None) -> Self | None:
        """None for a checkpoint of another version or another fixer: the work then starts over."""
        try:
            return cls.model_validate_json(state) if state else None
        except ValidationError:
            return None

    def dump(self) -> bytes:
        return self.model_dump_json().encode()

    def tell(self, text: str) -> None:
        last = self.messages[-1]
        if isinstance(last, ModelRequest):
            last.parts = [*last.parts, UserPromptPart(text)]
        else:
            self.messages.append(ModelRequest([UserPromptPart(text)]))

    def showing(self, screenshots: Sequence[Screenshot]) -> list[ModelMessage]:
        """The messages, with the images beside the assignment. No checkpoint holds them."""
        first, *rest = self.messages
        if not screenshots or not isinstance(first, ModelRequest):
            return self.messages
        images = [BinaryContent(each.data, media_type=each.media_type) for each in screenshots]
        shown = UserPromptPart([remark("screenshots"), *images])
        return [replace(first, parts=[*first.parts, shown]), *rest]

    def hear(self, reply: ModelResponse) -> None:
        parts = [
            _replayable(part)
            for part in reply.parts
            if not isinstance(part, TextPart) or part.content.strip()
        ]
        if any(isinstance(part, TextPart | ToolCallPart) for part in parts):
            self.messages.append(replace(reply, parts=parts))

    def is_new(self, call: ToolCallPart, result: str) -> bool:
        """Timings, addresses and the fence's digest differ between runs of one command; they do not count."""
        stable = re.sub(r"\d+\.\d+ ?m?s|0x[0-9a-f]+|untrusted-[0-9a-f]+", "", result)
        digest = hashlib.sha256(f"{call.tool_name}{call.args_as_json_str()}{stable}".encode()).hexdigest()[
            :16
        ]
        new = digest not in self.seen
        self.seen.add(digest)
        return new

    def tokens(self) -> int:
        return estimate_tokens(self.messages)

    def trim(self, target: int) -> bool:
        """Shrink to `target` tokens, oldest first: outputs, then whole turns. False if nothing could go.

        The assignment and the latest turn always stay.
        """
        before = size = self.tokens()
        for message in self.messages[1:-2]:
            for part in message.parts:
                if size > target and isinstance(part, ToolReturnPart) and len(str(part.content)) > 300:
                    size -= int(len(str(part.content)) / BYTES_PER_TOKEN)
                    part.content = remark("output_trimmed")
        size = self.tokens()
        while size > target and len(self.messages) > 3:
            size -= estimate_tokens(self.messages[1:3])
            del self.messages[1:3]
            if not self.trimmed:
                first = self.messages[0]
                assert isinstance(first, ModelRequest)
                first.parts = [*first.parts, UserPromptPart(remark("turns_trimmed"))]
                self.trimmed = True
        return size < before


def estimate_tokens(messages: list[ModelMessage]) -> int:
    """Errs on the high side, since it counts the bookkeeping too."""
    return int(len(ModelMessagesTypeAdapter.dump_json(messages, exclude_defaults=True)) / BYTES_PER_TOKEN)


def _replayable(part: ModelResponsePart) -> ModelResponsePart:
    """Servers refuse a history that holds broken JSON, and no database stores half a surrogate pair."""
    if isinstance(part, TextPart):
        return replace(part, content=part.content.encode(errors="replace").decode())
    if not isinstance(part, ToolCallPart):
        return part
    try:
        arguments = json.loads(part.args or "{}") if isinstance(part.args, str) else part.args or {}
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        arguments = {UNREADABLE: ascii(part.args)[:500]}
    name = re.sub(r"[^\w-]", "_", part.tool_name, flags=re.ASCII)[:64] or "_"
    changes: dict[str, Any] = {"args": arguments, "tool_name": name}
    return replace(part, **changes)

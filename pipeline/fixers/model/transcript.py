"""The conversation and the loop's counters: all that another worker needs to go on."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self, TypeGuard

from pydantic import BaseModel, ValidationError
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from pipeline.fixers.contract import Attempt, Screenshot
from pipeline.fixers.model.prompts import remark

UNREADABLE = "unreadable_arguments"
BYTES_PER_TOKEN = 3.5
SHORTEST_END = 300
"""What is kept of each end of the latest output, however small the context."""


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
    installs: int = 0
    without_images: bool = False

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
        if self.without_images or not screenshots or not isinstance(first, ModelRequest):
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
            self.messages.append(replace(reply, parts=self._with_own_ids(parts)))

    def _with_own_ids(self, parts: list[ModelResponsePart]) -> list[ModelResponsePart]:
        """Local servers repeat a call's id or give none, and the next request would be refused for it."""
        replies = (each for each in self.messages if isinstance(each, ModelResponse))
        taken = {"", *(call.tool_call_id for each in replies for call in each.tool_calls)}
        for number, part in enumerate(parts):
            if isinstance(part, ToolCallPart):
                if part.tool_call_id in taken:
                    parts[number] = part = replace(part, tool_call_id=f"call_{self.steps - 1}_{number}")
                taken.add(part.tool_call_id)
        return parts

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

    def fit(self, limit: int) -> bool:
        """False if nothing had to go, or nothing could."""
        if (before := self.tokens()) <= limit:
            return False
        # Trimming spoils the provider's cache, so it is done seldom and deeply.
        self._trim((estimate_tokens(self.messages[:1]) + limit) // 2)
        results = [part for part in self.messages[-1].parts if isinstance(part, ToolReturnPart)]
        for part in sorted(results, key=lambda part: -len(str(part.content))):
            text, excess = str(part.content), int((self.tokens() - limit) * BYTES_PER_TOKEN)
            if excess > 0 and len(text) > 2 * SHORTEST_END + 400:
                end = max(SHORTEST_END, (len(text) - excess) // 2 - 200)
                part.content = f"{text[:end]}\n{remark('middle_trimmed')}\n{text[-end:]}"
        return self.tokens() < before

    def _trim(self, target: int) -> None:
        """Shrink to `target` tokens, oldest first: outputs, then whole turns.

        The assignment, later instructions and the latest turn always stay.
        """
        size = self.tokens()
        for message in self.messages[1:-2]:
            for part in message.parts:
                if size > target and isinstance(part, ToolReturnPart) and len(str(part.content)) > 300:
                    size -= int(len(str(part.content)) / BYTES_PER_TOKEN)
                    part.content = remark("output_trimmed")
        size = self.tokens()
        while size > target and len(self.messages) > 3:
            size -= estimate_tokens(self.messages[1:3])
            first = self.messages[0]
            assert isinstance(first, ModelRequest)
            first.parts = [*first.parts, *filter(_is_an_instruction, self.messages[2].parts)]
            del self.messages[1:3]
            if not self.trimmed:
                first.parts = [*first.parts, UserPromptPart(remark("turns_trimmed"))]
                self.trimmed = True


def _is_an_instruction(part: object) -> TypeGuard[UserPromptPart]:
    """A writer's word counts as heard, so it must outlive its turn."""
    return isinstance(part, UserPromptPart) and ' source="instruction">' in str(part.content)


def estimate_tokens(messages: list[ModelMessage]) -> int:
    """Errs on the high side, since it counts the bookkeeping too."""
    return int(len(ModelMessagesTypeAdapter.dump_json(messages, exclude_defaults=True)) / BYTES_PER_TOKEN)


def text_bytes(messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition] = ()) -> int:
    """Of what a server would count. Thinking is left out, since many do not read it back."""
    texts = [f"{tool.name}{tool.description}{json.dumps(tool.parameters_json_schema)}" for tool in tools]
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolCallPart):
            texts.append(str(part.args))
        elif isinstance(content := getattr(part, "content", None), str) and not isinstance(
            part, ThinkingPart
        ):
            texts.append(content)
    return sum(len(text.encode(errors="replace")) for text in texts)


def has_images(messages: Sequence[ModelMessage]) -> bool:
    return any(
        isinstance(part, UserPromptPart) and not isinstance(part.content, str) for part in messages[0].parts
    )


def remarks_in(reply: ModelResponse) -> str:
    """What the model said beside its calls. Some models say it only in their thinking."""
    return ((reply.text or "").strip() or reply.thinking or "").encode(errors="replace").decode().strip()


def _replayable(part: ModelResponsePart) -> ModelResponsePart:
    """Servers refuse a history that holds broken JSON, and no database stores half a surrogate pair."""
    if isinstance(part, TextPart | ThinkingPart):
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

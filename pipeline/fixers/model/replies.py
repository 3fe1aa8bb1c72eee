"""Gets the loop its next reply: from the fallback during an outage, and trimmed to what the model takes."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelResponse
from pydantic_ai.tools import ToolDefinition

from pipeline.errors import TryLater, UsageError
from pipeline.fixers.contract import Journal, Screenshot
from pipeline.fixers.model.client import Caller, ModelClient
from pipeline.fixers.model.failures import ImagesRefused, TooLong, outage
from pipeline.fixers.model.prompts import remark
from pipeline.fixers.model.transcript import BYTES_PER_TOKEN, Transcript, text_bytes


class Replies:
    def __init__(
        self,
        client: ModelClient,
        fallback: ModelClient | None,
        journal: Journal,
        caller: Caller,
        screenshots: Sequence[Screenshot],
    ) -> None:
        self._client, self._fallback = client, fallback
        self._journal, self._caller, self._screenshots = journal, caller, screenshots
        self._outage: TryLater | None = None
        self._refused_at = float("inf")
        self._undercount = 1.0
        """How many of the server's tokens one of our estimated tokens has proved to be."""

    def prompt_tokens(self) -> int:
        self._client.meet_server(self._caller)
        return int(min(self._client.prompt_tokens / self._undercount, self._refused_at))

    def next(self, transcript: Transcript, tools: Sequence[ToolDefinition]) -> ModelResponse:
        for_tools = int(text_bytes([], tools) / BYTES_PER_TOKEN)
        while True:
            client = self._client
            transcript.fit(self.prompt_tokens() - for_tools)
            if client.server.blind or (self._outage and not client.settings.sees_images):
                self._drop_images(transcript, f"{client.endpoint.label} takes no images")
            size, reply_tokens = transcript.tokens() + for_tools, client.reply_tokens
            try:
                reply = client.request(transcript.showing(self._screenshots), tools, self._caller)
            except TooLong:
                # Less room for the reply may be all that it takes.
                if client.reply_tokens == reply_tokens:
                    self._refused_at = size * 3 // 4
                    trimmed = transcript.fit(self.prompt_tokens() - for_tools)
                    if not trimmed and not self._drop_images(transcript, "The images do not fit the context"):
                        raise
                self._journal.note("progress", "The prompt did not fit the model's context, and is trimmed")
            except ImagesRefused as refusal:
                self._drop_images(transcript, str(refusal))
            except TryLater as error:
                self._fall_back(error)
            except UsageError as error:
                if self._outage is None:
                    raise
                # The first model may be back before anyone has mended the second.
                self._fall_back(outage(str(error), self._outage.seconds))
            else:
                if client.server.window:
                    self._undercount = max(1.0, min(reply.usage.input_tokens / size, BYTES_PER_TOKEN))
                if self._outage:
                    self._journal.answered_by(client.endpoint.label)
                return reply

    def _drop_images(self, transcript: Transcript, why: str) -> bool:
        if transcript.without_images or not self._screenshots:
            return False
        transcript.without_images = True
        transcript.tell(remark("no_screenshots", count=len(self._screenshots)))
        self._journal.note("progress", f"{why}, so the model works without the request's images.")
        return True

    def _fall_back(self, error: TryLater) -> None:
        """For the rest of this attempt: going back and forth would spoil both providers' caches."""
        if first := self._outage:
            raise outage(
                f"{first} Its fallback failed too. {error}", min(first.seconds or 0, error.seconds or 0)
            )
        if self._fallback is None:
            raise error
        self._client, self._outage = self._fallback, error
        self._refused_at, self._undercount = float("inf"), 1.0
        self._journal.note("progress", f"{error} Going on with {self._fallback.endpoint.label}.")

"""`[model]`: which model fixes. With no name, the search fixer runs."""

from typing import Annotated, Literal

from pydantic import PositiveFloat, PositiveInt

from pipeline.config.section import AnyCase, Section


class ModelSettings(Section):
    name: str | None = None
    url: str | None = None
    api: Annotated[Literal["auto", "chat", "responses"], AnyCase] = "auto"
    """Which API an `openai:` model speaks. `auto` is Responses at OpenAI, Chat Completions at any URL."""
    context_tokens: PositiveInt = 120_000
    """Old command output is trimmed to keep the transcript under this."""
    vision: bool | None = None
    """Whether the model is shown a request's screenshots. Unset, it is unless `url` is set."""
    reply_tokens: PositiveInt = 16_000
    timeout_seconds: PositiveFloat = 600

    @property
    def sees_images(self) -> bool:
        return bool(self.name) and (not self.url if self.vision is None else self.vision)

"""`[model]`: which model fixes. With no name, the search fixer runs."""

from typing import Annotated, Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from pipeline.config.section import AnyCase, Section

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]

CLOUDS = ("bedrock", "vertex", "azure", "google")
ACROSS_PROVIDERS = {"effort", "timeout_seconds"}
SECRET_VARIABLES = (
    *("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_SECRET"),
)


class ModelChoice(Section):
    name: str | None = None
    """`PROVIDER:NAME`, or `anthropic` or `openai` alone. Unset, the search fixer runs."""
    url: str | None = None
    """Your own server or a private endpoint; a query is kept. Unset, it is `ANTHROPIC_BASE_URL`,
    `OPENAI_BASE_URL` or the cloud's own variable."""
    api: Annotated[Literal["auto", "chat", "responses"], AnyCase] = "auto"
    """Which API an `openai:` or `azure:` model speaks."""
    region: str | None = None
    """For Bedrock and Vertex, in place of the one in the environment."""
    key_variable: str | None = None
    """The environment variable that holds the key, in place of the provider's usual one."""
    effort: Annotated[Effort | None, AnyCase] = None
    """How much the model reasons. Unset, the model's own default holds."""
    context_tokens: PositiveInt = 120_000
    """The transcript is kept under this, or under what the server says that it can take."""
    vision: bool | None = None
    """Whether the model is shown screenshots. Unset, it is, except `openai:` or `anthropic:` with a `url`."""
    reply_tokens: PositiveInt = 16_000
    """The longest reply. It is also held to a quarter of a local server's context."""
    timeout_seconds: PositiveFloat = 600
    """The longest that one reply may take, from start to end."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @property
    def provider(self) -> str:
        return (self.name or "").partition(":")[0].strip().lower()

    @property
    def sees_images(self) -> bool:
        hosted = self.provider in CLOUDS or not self.url
        return bool(self.name) and (hosted if self.vision is None else self.vision)

    def over(self, general: "ModelChoice") -> Self:
        """With what it leaves unset taken from `general`. One provider's address is no use to another."""
        kept = set(ModelChoice.model_fields)
        if self.name and general.name and self.provider != general.provider:
            kept = ACROSS_PROVIDERS
        elif self.url and self.url != general.url:
            kept -= {"key_variable", "api"}
        taken = (kept & general.model_fields_set) - self.model_fields_set
        return self.model_copy(update={key: getattr(general, key) for key in taken})


class ModelSettings(ModelChoice):
    fallback: ModelChoice | None = None
    """The model that works while this one is down: a name, or a table of the keys above."""

    def for_repository(self, own: "ModelSettings") -> "ModelSettings":
        """Code that is tied to one model must not reach another model's fallback."""
        chosen = own.over(self)
        if own.model_fields_set & {"name", "url", "fallback"}:
            return chosen
        return chosen.model_copy(update={"fallback": self.fallback})

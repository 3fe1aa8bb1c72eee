"""Which model the settings name, where it lives and which key opens it. Imports no provider."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from pipeline.config.model import CLOUDS, ModelChoice
from pipeline.config.settings import Settings
from pipeline.errors import UsageError

Api = Literal["messages", "chat", "responses", "converse", "gemini"]

DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.2-sol"}
_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "vertex": (),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
}
_URLS = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "google": "GOOGLE_GEMINI_BASE_URL",
}
_NO_TOOLS_ON_CHAT = re.compile(r"(^|/)gpt-(5\.[6-9]|[6-9])")
"""These reason by default, and Chat Completions then refuses their tools."""


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    api: Api
    url: str | None = field(repr=False)
    """Less its query."""
    query: dict[str, str] = field(repr=False)
    key: str | None = field(repr=False)
    key_variable: str | None
    settings: ModelChoice = field(repr=False)

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def place(self) -> str:
        """The server as an error may name it: without a password or query that its URL may hold."""
        return urlsplit(self.url).netloc.rpartition("@")[2] if self.url else f"the {self.provider} API"

    @property
    def may_be_local(self) -> bool:
        return self.url is not None and self.provider not in CLOUDS

    def __str__(self) -> str:
        return f"{self.label} at {self.place}"


def find_endpoint(settings: Settings) -> Endpoint | None:
    if (settings.model.name or "").strip():
        return _endpoint(settings.model)
    if settings.model.url:
        raise UsageError("A model URL is set but no model is; add --model openai:NAME, or set model.name.")
    if settings.model.fallback:
        raise UsageError("A fallback is set but no model is; set model.name.")
    return None


def find_fallback(settings: Settings) -> Endpoint | None:
    fallback = settings.model.fallback
    return _endpoint(fallback.over(settings.model)) if fallback else None


def _endpoint(choice: ModelChoice) -> Endpoint:
    name, provider = (choice.name or "").strip(), choice.provider
    if provider not in _KEYS:
        raise UsageError(
            f"The model {name!r} names no known provider; write anthropic:NAME, openai:NAME (with"
            " --model-url, for any Chat Completions server), bedrock:NAME, vertex:NAME, azure:NAME"
            " or google:NAME."
        )
    model = name.partition(":")[2].strip() or DEFAULT_MODELS.get(provider)
    if not model:
        what = "DEPLOYMENT" if provider == "azure" else "NAME"
        raise UsageError(f"{provider} has no default model; write {provider}:{what}.")
    if not model.isprintable() or (provider in CLOUDS and " " in model):
        raise UsageError(f"The model name {name!r} holds a character that no name has; type it again.")
    url, query = _address(choice)
    variable, key = _key(choice)
    needs_key = provider == "google" or (provider in DEFAULT_MODELS and not url)
    if not key and (needs_key or choice.key_variable):
        raise UsageError(f"The model {name} needs a key; set {variable}.")
    return Endpoint(provider, model, _api(choice, model, url, query), url, query, key, variable, choice)


def _address(choice: ModelChoice) -> tuple[str | None, dict[str, str]]:
    variable = _URLS.get(choice.provider, "")
    url = (choice.url or os.environ.get(variable, "")).strip()
    if not url:
        if choice.provider == "azure":
            raise UsageError(f"The model {choice.name} needs its resource's address; set {variable}.")
        return None, {}
    if not _is_http(url):
        source = "model.url" if choice.url else variable
        raise UsageError(f"The model URL ({source}) is not an HTTP address; write it as http://HOST:PORT/v1.")
    parts = urlsplit(url)
    # Portals show the address of a whole request, and people paste that.
    path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    if choice.provider == "azure" and not path.endswith("/v1") and os.environ.get("OPENAI_API_VERSION"):
        query.setdefault("api-version", os.environ["OPENAI_API_VERSION"])
    return f"{parts.scheme}://{parts.netloc}{path}", query


def _key(choice: ModelChoice) -> tuple[str | None, str | None]:
    variables = (choice.key_variable,) if choice.key_variable else _KEYS[choice.provider]
    if choice.key_variable and choice.provider in ("bedrock", "vertex"):
        raise UsageError(f"{choice.name} signs in as its cloud's tools do; remove model.key_variable.")
    if choice.key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", choice.key_variable):
        raise UsageError("model.key_variable must be a variable's name, in capitals, and not the key.")
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds a character that no key has; copy the key again.")
            return variable, key
    return next(iter(variables), None), None


def _api(choice: ModelChoice, model: str, url: str | None, query: dict[str, str]) -> Api:
    match choice.provider:
        case "anthropic":
            return "messages"
        case "bedrock":
            return "converse"
        case "google" | "vertex":
            return "messages" if choice.provider == "vertex" and model.startswith("claude") else "gemini"
    if choice.api != "auto":
        return choice.api
    current_azure = choice.provider == "azure" and "api-version" not in query
    return "responses" if not url or current_azure or _NO_TOOLS_ON_CHAT.search(model) else "chat"


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

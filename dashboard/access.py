"""Who is signed in, and which runs they may see. Sessions live in the database, so a fleet shares them."""

import hashlib
import hmac
import secrets
import time
from dataclasses import asdict, dataclass, field
from functools import cached_property
from urllib.parse import urlencode

from itsdangerous import BadData, URLSafeTimedSerializer

from pipeline.github.client.sign_in import SignIn, Visitor
from pipeline.runs.change import Change
from pipeline.runs.reviews import OPERATOR
from pipeline.services import Services
from pipeline.store.store import Store
from pipeline.store.summaries import audience, audience_of, repository_key
from pipeline.wiring import github_app

LINK_SECONDS = 7 * 86_400
OPERATOR_SECONDS = 7 * 86_400
VISITOR_SECONDS = 12 * 3600
LISTING_SECONDS = 3600
"""How long GitHub's word on what a person can read is believed."""


@dataclass(frozen=True)
class Viewer:
    login: str
    repositories: dict[str, int] | None = None
    """Ids by name, of those they can read. None for the operator, who sees all."""
    writable: list[int] = field(default_factory=list)
    csrf: str = field(default_factory=lambda: secrets.token_urlsafe(32))
    since: float = field(default_factory=time.time)
    came_for: str = ""
    """The address at which GitHub was asked for that list."""

    @property
    def is_operator(self) -> bool:
        return self.repositories is None

    @property
    def lifetime(self) -> int:
        return OPERATOR_SECONDS if self.is_operator else VISITOR_SECONDS

    @property
    def needs_renewal(self) -> bool:
        return not self.is_operator and time.time() > self.since + LISTING_SECONDS

    def sees(self, change: Change) -> bool:
        return self.is_in(audience_of(change))

    def is_in(self, audience: str) -> bool:
        return self.is_operator or audience in self._audiences

    def writes(self, change: Change) -> bool:
        return self.writes_to(repository_key(change.repository))

    def writes_to(self, key: str) -> bool:
        """As of sign-in. It picks what to offer; a decision asks GitHub again."""
        return self.is_in(audience(key, writers_only=True))

    @cached_property
    def _audiences(self) -> frozenset[str]:
        writable = set(self.writable)
        return frozenset(
            audience(key, writers_only=writers_only)
            for name, id in (self.repositories or {}).items()
            for key in (str(id), name)
            for writers_only in {False, id in writable}
        )


def is_administrator(services: Services, viewer: Viewer) -> bool:
    """Asked at every request, so that a name taken out of the settings counts no longer."""
    named = map(str.lower, services.settings.github.administrators)
    return viewer.is_operator or viewer.login.lower() in (name.removeprefix("@") for name in named)


def operator() -> Viewer:
    return Viewer(OPERATOR)


def from_github(visitor: Visitor) -> Viewer:
    readable = {each.full_name: each.id for each in visitor.repositories}
    return Viewer(visitor.login, readable, sorted(visitor.writable))


def github_sign_in(services: Services) -> SignIn | None:
    github = github_app(services)
    return github.sign_in if github and github.sign_in.available else None


def secret_link(services: Services, base_url: str, path: str = "/") -> str | None:
    """Signs its holder in as the operator. None when people sign in through the GitHub App."""
    if github_sign_in(services):
        return None
    query = {"token": sign(services.store, "link", 0)} | ({"next": path} if path != "/" else {})
    return f"{base_url.rstrip('/')}/login?{urlencode(query, safe='/')}"


def is_secret_link(services: Services, token: str) -> bool:
    return not github_sign_in(services) and unsign(services.store, "link", token, LINK_SECONDS) is not None


def sign(store: Store, purpose: str, value: object) -> str:
    return _signer([_key(store)], purpose).dumps(value)


def unsign(store: Store, purpose: str, token: str, max_age: int) -> object:
    try:
        return _signer(_accepted_keys(store), purpose).loads(token, max_age=max_age)
    except BadData:
        return None


def revoke_all(store: Store) -> None:
    """Void every link and session."""
    store.facts.remove("pages", "previous_keys")
    store.facts.put("pages", "key", secrets.token_hex(32))


def rotate_key(store: Store) -> None:
    """Sign with a new key. The old one is accepted for as long as anything that it signed may last."""
    until = time.time() + max(LINK_SECONDS, OPERATOR_SECONDS)
    store.facts.put("pages", "previous_keys", _previous_keys(store) | {_key(store): until})
    store.facts.put("pages", "key", secrets.token_hex(32))


def open_session(store: Store, viewer: Viewer) -> str:
    for name, data in store.facts.all("session").items():
        if _has_expired(Viewer(**data)):
            store.facts.remove("session", name)
    token = secrets.token_urlsafe(32)
    store.facts.put("session", _session_name(_key(store), token), asdict(viewer))
    return token


def find_session(services: Services, token: str) -> Viewer | None:
    store = services.store
    names = (_session_name(key, token) for key in (_accepted_keys(store) if token else ()))
    data = next(filter(None, (store.facts.get("session", name) for name in names)), None)
    if data is None or _has_expired(viewer := Viewer(**data)):
        return None
    # Connecting the App ends the secret link's sessions.
    return viewer if viewer.is_operator == (github_sign_in(services) is None) else None


def close_session(store: Store, token: str) -> None:
    for key in _accepted_keys(store):
        store.facts.remove("session", _session_name(key, token))


def _has_expired(viewer: Viewer) -> bool:
    return time.time() > viewer.since + viewer.lifetime


def _session_name(key: str, token: str) -> str:
    return hmac.new(key.encode(), token.encode(errors="replace"), "sha256").hexdigest()


def _signer(keys: list[str], purpose: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(keys, purpose, signer_kwargs={"digest_method": hashlib.sha256})


def _accepted_keys(store: Store) -> list[str]:
    return [_key(store), *_previous_keys(store)]


def _previous_keys(store: Store) -> dict[str, float]:
    """Each with the moment until which it is accepted."""
    known = store.facts.get("pages", "previous_keys") or {}
    return {key: until for key, until in known.items() if until > time.time()}


def _key(store: Store) -> str:
    if (key := store.facts.get("pages", "key")) is None:
        store.facts.put("pages", "key", secrets.token_hex(32), replace=False)
        key = store.facts.get("pages", "key")
    return str(key)

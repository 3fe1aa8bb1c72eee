"""`[jira]`: the site, who may ask and approve, and which project belongs to which repository."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, NonNegativeFloat, SecretStr, field_validator, model_validator

from pipeline.config.policy import Strings
from pipeline.config.section import Section


def _repository(name: str) -> str:
    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", name, re.ASCII):
        raise ValueError("name a GitHub repository as owner/name")
    return name


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError("give the site's https:// address, with no user name or query")
    return url.rstrip("/")


RepositoryName = Annotated[str, AfterValidator(_repository)]
Address = Annotated[str, AfterValidator(_address)]


class Transitions(Section):
    """The status that a ticket moves to at each moment. Where none is named, it stays."""

    start: str | None = None
    """The status that a ticket moves to when work starts. Where none is named, the ticket stays."""
    review: str | None = None
    """The status for a ticket whose pull request is open."""
    merge: str | None = None
    """The status for a ticket whose pull request is merged."""
    failure: str | None = None
    """The status for every ending with no merge, cancellation included."""


class JiraProject(Section):
    repository: RepositoryName | None = None
    """The repository for tickets that have none of `components`."""
    components: dict[str, RepositoryName] = {}
    """A repository for each component's name."""
    trigger_status: str | None = None
    """This project's own `jira.trigger_status`."""
    transitions: Transitions | None = None
    """This project's own `jira.transitions`. The rest are inherited, and `""` turns one off."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"repository": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _maps_something(self) -> "JiraProject":
        if not self.repositories:
            raise ValueError("give it a `repository`, or `components`")
        return self

    @property
    def repositories(self) -> set[str]:
        return {name for name in (self.repository, *self.components.values()) if name}


class JiraSettings(Section):
    url: Address | None = None
    """The site's address, with any context path."""
    api_url: Address | None = None
    """Where the REST API is, if not at `url`: Atlassian's gateway, for a scoped token."""
    email: str | None = None
    """The account's address, for Cloud. Without it, `token` is a Data Center personal access token."""
    token: SecretStr | None = None
    """The API token of Fixbox's own account."""
    webhook_secret: SecretStr | None = None
    """The secret with which Jira signs webhooks. With neither secret, every webhook is refused."""
    previous_webhook_secret: SecretStr | None = None
    """Accepted beside `webhook_secret`, while that is rotated."""
    static_secret: SecretStr | None = None
    """For senders that cannot sign: Automation, and older Data Center releases."""
    previous_static_secret: SecretStr | None = None
    """Accepted beside `static_secret`, while that is rotated."""
    allowed_users: Strings = ()
    """Who may ask: account ids on Cloud, and user names on Data Center."""
    allowed_groups: Strings = ()
    """Groups whose members may ask. They are looked up at each request, and a failed look-up refuses."""
    approver_users: Strings = ()
    """Who may decide the plan and publish gates. With no approver listed, whoever may ask does."""
    approver_groups: Strings = ()
    """Groups whose members may decide the plan and publish gates."""
    requester_may_decide: bool = True
    """Whether a requester who is no listed approver may decide their own plan and publish gates."""
    github_logins: dict[str, str] = {}
    """Each account's GitHub login. A requester's own review passes the merge gate unless it is mapped."""
    label: str = "fixbox"
    """The label that asks for a fix."""
    trigger_status: str | None = None
    """The status that asks for a fix."""
    transitions: Transitions = Transitions()
    poll_seconds: NonNegativeFloat = 300
    """How often Jira is searched for tickets that changed. 0 turns polling off."""
    projects: dict[str, JiraProject] = {}
    """For each project's key, its repository as `OWNER/NAME`, or a table of the keys below."""

    @field_validator("projects")
    @classmethod
    def _project_keys(cls, projects: dict[str, JiraProject]) -> dict[str, JiraProject]:
        for key in projects:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", key):
                raise ValueError(f"{key!r} is no project key; use the letters before the dash, as in SHOP")
        return {key.upper(): project for key, project in projects.items()}

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value().strip() if token else ""
        if not re.fullmatch(r"[!-~]*", text):
            raise ValueError("it holds a space or a character that no token has; copy it again")
        return SecretStr(text) if text else None

    @property
    def polls(self) -> bool:
        return bool(self.url and self.projects and self.poll_seconds)

    def transitions_in(self, project: str) -> Transitions:
        mapped = self.projects.get(project)
        own = mapped.transitions.model_dump(exclude_unset=True) if mapped and mapped.transitions else {}
        return self.transitions.model_copy(update=own)

    def trigger_status_in(self, project: str) -> str | None:
        mapped = self.projects.get(project)
        return mapped.trigger_status if mapped and mapped.trigger_status is not None else self.trigger_status

    def github_login(self, account: str) -> str | None:
        return {name.lower(): login for name, login in self.github_logins.items()}.get(account.lower())

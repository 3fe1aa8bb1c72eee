"""The parts of Jira's JSON that are used. Webhooks and REST replies share these shapes in both dialects."""

from typing import Annotated, Any, TypeVar

from pydantic import (
    AliasChoices,
    AliasPath,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from pipeline.jira.events import Markup, Person, TicketText

Id = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,20}$")]
Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,99}-[0-9]{1,20}$")]
AccountName = Annotated[str, StringConstraints(min_length=1, max_length=255)]

TRACE_PROPERTY = "fixbox.trace"


class JiraModel(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        return _without_nulls(value, depth=2)


def _without_nulls(value: Any, depth: int) -> Any:
    if not (depth and isinstance(value, dict)):
        return value
    return {name: _without_nulls(item, depth - 1) for name, item in value.items() if item is not None}


Model = TypeVar("Model", bound=JiraModel)


class Named(JiraModel):
    name: str


class User(JiraModel):
    account: AccountName | None = Field(None, validation_alias=AliasChoices("accountId", "name"))
    cloud_id: str | None = Field(None, validation_alias="accountId")
    user_key: str | None = Field(None, validation_alias="key")
    """Data Center's history names an assignee by this, not by user name."""
    name: str = Field("", validation_alias="displayName")
    kind: str | None = Field(None, validation_alias="accountType")
    active: bool = True
    groups: tuple[Named, ...] = Field((), validation_alias=AliasPath("groups", "items"))
    licences: int | None = Field(None, validation_alias=AliasPath("applicationRoles", "size"))

    @property
    def licensed(self) -> bool:
        """Known only after a look-up. An app, such as Automation, needs no licence."""
        return self.kind == "app" or (self.kind != "customer" and bool(self.licences))

    @property
    def person(self) -> Person | None:
        if self.account is None:
            return None
        # On Data Center, a customer is a user with access to no application.
        unlicensed = None if self.licences is None else self.licences == 0
        customer = self.kind == "customer" if self.kind else unlicensed
        return Person(account=self.account, name=self.name, customer=customer)


class Property(JiraModel):
    key: str
    value: Any = None


class JiraComment(JiraModel):
    id: Id
    address: str = Field("", validation_alias="self")
    author: User = User()
    editor: User | None = Field(None, validation_alias="updateAuthor")
    body: Markup = ""
    created: AwareDatetime
    updated: AwareDatetime | None = None
    visibility: dict[str, Any] | None = None
    public: bool = Field(True, validation_alias="jsdPublic")
    properties: tuple[Property, ...] = ()

    @property
    def written(self) -> AwareDatetime:
        return self.updated or self.created

    @property
    def trace(self) -> str:
        values = (item.value for item in self.properties if item.key == TRACE_PROPERTY)
        return next((str(value.get("packed", "")) for value in values if isinstance(value, dict)), "")

    @property
    def restricted(self) -> bool:
        marks = {item.key: item.value for item in self.properties if isinstance(item.value, dict)}
        internal = marks.get("sd.public.comment", {}).get("internal") in (True, "true")
        not_shared = marks.get("sd.allow.public.comment", {}).get("allow") in (False, "false")
        return internal or not_shared or not self.public or bool(self.visibility)


class FieldChange(JiraModel):
    field: str
    old: str = Field("", validation_alias="from")
    new: str = Field("", validation_alias="to")
    old_text: str = Field("", validation_alias="fromString")
    new_text: str = Field("", validation_alias="toString")


class History(JiraModel):
    id: Id
    author: User = User()
    created: AwareDatetime
    items: tuple[FieldChange, ...] = ()


class Attachment(JiraModel):
    id: Id
    filename: str
    size: int
    media_type: str = Field("", validation_alias="mimeType")
    created: AwareDatetime


class JiraIssue(JiraModel):
    id: Id
    key: Key
    summary: str = Field("", validation_alias=AliasPath("fields", "summary"))
    description: Markup = Field("", validation_alias=AliasPath("fields", "description"))
    project_type: str = Field("", validation_alias=AliasPath("fields", "project", "projectTypeKey"))
    status: str = Field("", validation_alias=AliasPath("fields", "status", "name"))
    stage: str = Field("", validation_alias=AliasPath("fields", "status", "statusCategory", "key"))
    labels: tuple[str, ...] = Field((), validation_alias=AliasPath("fields", "labels"))
    components: tuple[Named, ...] = Field((), validation_alias=AliasPath("fields", "components"))
    assignee: User = Field(User(), validation_alias=AliasPath("fields", "assignee"))
    creator: User = Field(User(), validation_alias=AliasPath("fields", "creator"))
    reporter: User = Field(User(), validation_alias=AliasPath("fields", "reporter"))
    security: dict[str, Any] | None = Field(None, validation_alias=AliasPath("fields", "security"))
    attachments: tuple[Attachment, ...] = Field((), validation_alias=AliasPath("fields", "attachment"))
    created: AwareDatetime | None = Field(None, validation_alias=AliasPath("fields", "created"))
    comments: tuple[JiraComment, ...] = Field((), validation_alias=AliasPath("fields", "comment", "comments"))
    comment_count: int = Field(0, validation_alias=AliasPath("fields", "comment", "total"))
    history: tuple[History, ...] = Field((), validation_alias=AliasPath("changelog", "histories"))
    history_count: int = Field(0, validation_alias=AliasPath("changelog", "total"))

    @property
    def project(self) -> str:
        return self.key.rpartition("-")[0].upper()

    @property
    def service_desk(self) -> bool:
        return self.project_type == "service_desk"

    @property
    def is_done(self) -> bool:
        return self.stage == "done"

    @property
    def text(self) -> TicketText:
        return TicketText(summary=self.summary, description=self.description)


class Transition(JiraModel):
    id: str
    status: str = Field(validation_alias=AliasPath("to", "name"))

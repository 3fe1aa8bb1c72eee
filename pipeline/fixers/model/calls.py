"""The tools as the model sees them: their names, their arguments, and what is said of a malformed call."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from pipeline.config.sandbox import Caps
from pipeline.fixers.model.prompts import remark
from pipeline.fixers.model.transcript import UNREADABLE

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Name = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, le=10**9)]


def _listed(value: Any) -> Any:
    return value.splitlines() if isinstance(value, str) else value


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True)


class Bash(Arguments):
    command: Text
    timeout: Annotated[float, Field(gt=0)] | None = None
    project: str | None = None


class ReadCall(Arguments):
    path: Text
    start: Count | None = None
    end: Count | None = None
    encoding: Name | None = None

    def action(self) -> str:
        return f"read {self.path}" + (f" from line {self.start}" if self.start else "")


class SearchCall(Arguments):
    pattern: Text
    path: Name | None = None
    skip: Count | None = None

    def action(self) -> str:
        return f"search for {self.pattern[:120]}" + (f" in {self.path}" if self.path else "")


class RunTests(Arguments):
    tests: Annotated[list[Name] | None, BeforeValidator(_listed)] = None

    def action(self) -> str:
        return f"test {' '.join(self.tests or ['everything'])[:200]}"


class EditCall(Arguments):
    path: Text
    old: str
    new: str
    encoding: Name | None = None

    def action(self) -> str:
        return f"edit {self.path}"


class Write(Arguments):
    path: Text
    content: str
    encoding: Name | None = None

    def action(self) -> str:
        return f"write {self.path}"


class TryProof(Arguments):
    def action(self) -> str:
        return "try the proof"


class InstallCall(Arguments):
    reason: Text

    def action(self) -> str:
        return "ask for the changed dependencies to be installed"


class Ask(Arguments):
    question: Text


NamedCall = ReadCall | SearchCall | RunTests | EditCall | Write | TryProof | InstallCall
Call = Bash | Ask | NamedCall

_KINDS: dict[str, type[Call]] = {
    "bash": Bash,
    "read": ReadCall,
    "search": SearchCall,
    "test": RunTests,
    "ask": Ask,
    "edit": EditCall,
    "write": Write,
    "prove": TryProof,
    "install": InstallCall,
}
LOOKING = ("bash", "read", "search", "test", "ask")
EDITING = (*LOOKING, "edit", "write")
ALL = tuple(_KINDS)

# Plain types only: local servers turn the schema into a grammar, and many know little else.
_NOT_STRINGS: dict[str, object] = {
    "timeout": {"type": "number"},
    **{name: {"type": "integer"} for name in ("start", "end", "skip")},
    "tests": {"type": "array", "items": {"type": "string"}},
}


class Malformed(Exception):
    """A call that cannot be run. Its message goes to the model."""


class Menu:
    def __init__(self, names: Sequence[str], caps: Caps, projects: Sequence[str] = ()) -> None:
        self.names, self._caps, self._projects = names, caps, projects
        self.definitions = [self._definition(name) for name in names]

    def _definition(self, name: str) -> ToolDefinition:
        fields = _KINDS[name].model_fields
        properties = {field: _NOT_STRINGS.get(field, {"type": "string"}) for field in fields}
        if properties.pop("project", None) and set(self._projects) - {"."}:
            properties["project"] = {"type": "string", "enum": list(self._projects)}
        required = [field for field, info in fields.items() if info.is_required()]
        return ToolDefinition(
            name=name,
            description=remark(f"{name}_tool", caps=self._caps),
            parameters_json_schema={"type": "object", "properties": properties, "required": required},
            strict=False,
        )

    def parse(self, call: ToolCallPart) -> Call:
        if call.tool_name not in self.names:
            raise Malformed(remark("no_such_tool", tools=self.names))
        arguments = call.args_as_dict()
        if UNREADABLE in arguments:
            raise Malformed(remark("unreadable_arguments"))
        try:
            parsed = _KINDS[call.tool_name].model_validate(arguments)
        except ValidationError as error:
            problems = [f"`{problem['loc'][0]}`: {problem['msg']}" for problem in error.errors()]
            raise Malformed(remark("bad_arguments", problems=problems)) from None
        if isinstance(parsed, Bash) and parsed.project and parsed.project not in self._projects:
            raise Malformed(remark("bad_arguments", problems=[f"`project`: one of {list(self._projects)}"]))
        return parsed

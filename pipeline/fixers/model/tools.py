"""The model's tools. Each acts inside the sandbox only."""

import posixpath
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from pipeline.environment.workspace import Workspace
from pipeline.fixers.contract import Journal
from pipeline.fixers.files import save
from pipeline.fixers.model.editing import EditRefused, replace_once
from pipeline.fixers.model.prompts import fence, remark
from pipeline.fixers.model.transcript import UNREADABLE
from pipeline.sandbox.errors import GuestError

LARGEST_EDITED_FILE = 5_000_000
OUTPUT_CHARACTERS = 20_000

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True)


class Bash(Arguments):
    command: Text
    timeout: Annotated[float, Field(gt=0)] | None = None
    project: str | None = None


class EditCall(Arguments):
    path: Text
    old: str
    new: str


class Write(Arguments):
    path: Text
    content: str


class Ask(Arguments):
    question: Text


class Malformed(Exception):
    """A call that cannot be run. Its message goes to the model."""


@dataclass(frozen=True)
class ToolResult:
    action: str
    """What was done, in a line, for the account of a run that gives up."""
    reply: str


class Tools:
    def __init__(self, workspace: Workspace, journal: Journal, *, planning: bool) -> None:
        self._workspace, self._journal = workspace, journal
        self._caps = workspace.environment.policy.caps
        self._projects = {project.path: project for project in workspace.recipe.projects}
        self._kinds: dict[str, type[Bash | EditCall | Write | Ask]] = {"bash": Bash, "ask": Ask}
        if not planning:
            self._kinds |= {"edit": EditCall, "write": Write}

    def definitions(self) -> list[ToolDefinition]:
        return [self._definition(name) for name in self._kinds]

    def _definition(self, name: str) -> ToolDefinition:
        # Plain types only: local servers turn the schema into a grammar, and many know little else.
        required = [field for field, info in self._kinds[name].model_fields.items() if info.is_required()]
        properties: dict[str, object] = {field: {"type": "string"} for field in required}
        if name == "bash":
            properties["timeout"] = {"type": "number"}
            if set(self._projects) - {"."}:
                properties["project"] = {"type": "string", "enum": list(self._projects)}
        return ToolDefinition(
            name=name,
            description=remark(f"{name}_tool", caps=self._caps),
            parameters_json_schema={"type": "object", "properties": properties, "required": required},
            strict=False,
        )

    def parse(self, call: ToolCallPart) -> Bash | EditCall | Write | Ask:
        if call.tool_name not in self._kinds:
            raise Malformed(remark("no_such_tool", tools=list(self._kinds)))
        arguments = call.args_as_dict()
        if UNREADABLE in arguments:
            raise Malformed(remark("unreadable_arguments"))
        try:
            parsed = self._kinds[call.tool_name].model_validate(arguments)
        except ValidationError as error:
            problems = [f"`{problem['loc'][0]}`: {problem['msg']}" for problem in error.errors()]
            raise Malformed(remark("bad_arguments", problems=problems)) from None
        if isinstance(parsed, Bash) and parsed.project and parsed.project not in self._projects:
            raise Malformed(remark("bad_arguments", problems=[f"`project`: one of {list(self._projects)}"]))
        return parsed

    def run(self, call: Bash | EditCall | Write) -> ToolResult:
        if isinstance(call, Bash):
            return self._bash(call)
        action = f"{'write' if isinstance(call, Write) else 'edit'} {call.path}"
        self._journal.note("command", action)
        try:
            said = self._change(call)
        except (EditRefused, GuestError) as refusal:
            self._journal.note("output", str(refusal))
            return ToolResult(
                f"{action} (refused)", remark("not_edited", why=fence(str(refusal), "editor", 4000))
            )
        self._journal.note("output", said)
        return ToolResult(action, said)

    def _bash(self, call: Bash) -> ToolResult:
        self._journal.note("command", call.command)
        timeout = min(call.timeout, self._caps.test_seconds) if call.timeout else self._caps.command_seconds
        result = self._workspace.run(
            call.command,
            project=self._projects.get(call.project or ""),
            timeout=max(1, min(timeout, self._journal.seconds_left())),
            output_limit=OUTPUT_CHARACTERS,
        )
        ending = result.cap or (f"Exit status {result.status}" if result.status else "")
        self._journal.note("output", f"{result.output.rstrip()}\n{ending}".strip())
        output = fence(result.output, "command") if result.output else ""
        reply = remark("command_result", status=result.status, cap=result.cap, output=output)
        return ToolResult(f"{call.command.strip()[:120]} (exit status {result.status})", reply)

    def _change(self, call: EditCall | Write) -> str:
        path = posixpath.join("/workspace", call.path)
        if isinstance(call, Write):
            data, said = call.content.encode(), remark("written")
        else:
            before = self._workspace.sandbox.read(path, limit=LARGEST_EDITED_FILE + 1)
            if before is None:
                raise EditRefused("There is no such file; `write` makes a new one.")
            if len(before) > LARGEST_EDITED_FILE:
                raise EditRefused("The file is too large for this tool; change it with `bash`.")
            data, line = replace_once(before, call.old, call.new)
            said = remark("edited", line=line)
        if problem := save(self._workspace, path, data):
            raise EditRefused(problem)
        return said

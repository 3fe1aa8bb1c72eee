"""The model's tools. Each acts inside a sandbox only."""

import posixpath
from dataclasses import dataclass
from typing import assert_never

from pipeline.environment.workspace import Workspace
from pipeline.fixers.contract import Assignment, Attempt, Journal
from pipeline.fixers.files import save
from pipeline.fixers.model import calls
from pipeline.fixers.model.editing import EditRefused, replace_once, rewritten
from pipeline.fixers.model.looking import LARGEST_FILE, contents, read_lines, search_files, start_of_file
from pipeline.fixers.model.prompts import fence, prompt, remark, unfenced
from pipeline.fixers.model.testing import ChosenTests
from pipeline.git.patches import BadPatch
from pipeline.runs.evidence import Proof
from pipeline.sandbox.errors import GuestError

OUTPUT_CHARACTERS = 20_000


@dataclass(frozen=True)
class ToolResult:
    action: str
    """What was done, in a line, for the account of a run that gives up."""
    reply: str
    ends: Attempt | None = None


class Tools:
    def __init__(
        self, workspace: Workspace, journal: Journal, assignment: Assignment, *, planning: bool
    ) -> None:
        self._workspace, self._journal, self._checks = workspace, journal, assignment.checks
        self._caps = workspace.environment.policy.caps
        self._projects = {project.path: project for project in workspace.recipe.projects}
        self._tests = ChosenTests(workspace, assignment.baseline)
        self._tried: tuple[bytes, Proof] | None = None
        names = calls.LOOKING if planning else calls.ALL if self._checks else calls.EDITING
        self.menu = calls.Menu(names, self._caps, list(self._projects))
        self.room = OUTPUT_CHARACTERS
        """The longest result, in characters."""

    def run(self, call: calls.Call) -> ToolResult:
        match call:
            case calls.Ask():
                return ToolResult("ask", remark("asked"), Attempt("question", call.question))
            case calls.Bash():
                return self._bash(call)
        action = call.action()
        self._journal.note("command", action)
        try:
            result = self._run(call, action)
        except (EditRefused, GuestError, BadPatch) as refusal:
            self._journal.note("output", str(refusal))
            edits = isinstance(call, calls.EditCall | calls.Write)
            why = fence(str(refusal), "tool", 4000)
            return ToolResult(f"{action} (refused)", remark("not_edited" if edits else "not_done", why=why))
        self._journal.note("output", unfenced(result.reply))
        return result

    def _run(self, call: calls.NamedCall, action: str) -> ToolResult:
        workspace = self._workspace
        match call:
            case calls.ReadCall():
                data = contents(workspace, call.path)
                return ToolResult(
                    action, read_lines(data, call.start or 1, call.end, self.room, call.encoding)
                )
            case calls.SearchCall():
                return ToolResult(
                    action, search_files(workspace, call.pattern, call.path, call.skip or 0, self.room)
                )
            case calls.RunTests():
                seconds = max(1, min(self._caps.test_seconds, self._journal.seconds_left()))
                tally, account = self._tests.run(call.tests or (), seconds, self.room)
                return ToolResult(f"{action} ({tally[:80]})", account)
            case calls.EditCall() | calls.Write():
                return ToolResult(action, self._change(call))
            case calls.TryProof():
                return ToolResult(action, self._try_proof())
            case calls.InstallCall():
                assert self._checks
                if reason := self._checks.why_not_install(workspace.patch()):
                    raise EditRefused(reason)
                return ToolResult(action, remark("install_asked"), Attempt("install", call.reason))
            case _:
                assert_never(call)

    def _bash(self, call: calls.Bash) -> ToolResult:
        self._journal.note("command", call.command)
        timeout = min(call.timeout, self._caps.test_seconds) if call.timeout else self._caps.command_seconds
        result = self._workspace.run(
            call.command,
            project=self._projects.get(call.project or ""),
            timeout=max(1, min(timeout, self._journal.seconds_left())),
            output_limit=self.room,
        )
        ending = result.cap or (f"Exit status {result.status}" if result.status else "")
        self._journal.note("output", f"{result.output.rstrip()}\n{ending}".strip())
        output = fence(result.output, "command") if result.output else ""
        cut = " bytes left out ...]\n" in result.output
        reply = remark("command_result", status=result.status, cap=result.cap, output=output, cut=cut)
        return ToolResult(f"{call.command.strip()[:120]} (exit status {result.status})", reply)

    def _change(self, call: calls.EditCall | calls.Write) -> str:
        path = posixpath.join("/workspace", call.path)
        if isinstance(call, calls.Write):
            before = start_of_file(self._workspace, path) or b""
            whole = before if len(before) <= LARGEST_FILE else b""
            data, said = rewritten(whole, call.content, call.encoding), remark("written")
        else:
            data, line = replace_once(contents(self._workspace, path), call.old, call.new, call.encoding)
            said = remark("edited", line=line)
        if problem := save(self._workspace, path, data):
            raise EditRefused(problem)
        return said

    def _try_proof(self) -> str:
        assert self._checks
        patch = self._workspace.patch()
        if not patch:
            raise EditRefused("Nothing has been changed yet, so there is nothing to prove.")
        if self._checks.why_not_install(patch) is None:
            raise EditRefused("The patch changes dependencies that are not installed; call `install` first.")
        if self._tried is None or self._tried[0] != patch:
            self._tried = patch, self._checks.try_proof(patch)
        return prompt("tried", proof=self._tried[1], room=self.room)

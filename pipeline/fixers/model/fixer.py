"""The model loop: ask, run the calls in the sandbox, checkpoint, and again."""

from contextlib import suppress
from typing import Literal

from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, ToolReturnPart, UserPromptPart

from pipeline.environment.workspace import Workspace
from pipeline.fixers.contract import Assignment, Attempt, Journal
from pipeline.fixers.model import budget
from pipeline.fixers.model.calls import Malformed
from pipeline.fixers.model.calls_as_text import holds_a_call
from pipeline.fixers.model.client import Caller, ModelClient
from pipeline.fixers.model.failures import Declined, TooLong
from pipeline.fixers.model.prompts import prompt, remark
from pipeline.fixers.model.replies import Replies
from pipeline.fixers.model.tools import OUTPUT_CHARACTERS, Tools
from pipeline.fixers.model.transcript import BYTES_PER_TOKEN, Transcript, remarks_in, text_bytes
from pipeline.git.patches import BadPatch
from pipeline.runs.evidence import Outcome, Usage

IDLE_STEPS_TO_WARN = 2
IDLE_STEPS_TO_STOP = 5
STEPS_TO_WRAP_UP = 3
INSTRUCTION_CHARACTERS = 30_000


class LimitReached(Exception):
    """Its message names the setting."""


class ModelFixer:
    name: Literal["model"] = "model"

    def __init__(self, client: ModelClient, fallback: ModelClient | None = None) -> None:
        self.client, self.fallback = client, fallback

    def fix(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return ModelLoop(self, assignment, workspace, journal, planning=False).run()

    def plan(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return ModelLoop(self, assignment, workspace, journal, planning=True).run()

    def answer(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return ModelLoop(self, assignment, workspace, journal, planning=True, answering=True).run()


class ModelLoop:
    def __init__(
        self,
        fixer: ModelFixer,
        assignment: Assignment,
        workspace: Workspace,
        journal: Journal,
        *,
        planning: bool,
        answering: bool = False,
    ) -> None:
        """With `planning`, nothing is changed: the last reply is a plan or, with `answering`, an answer."""
        self._assignment, self._journal = assignment, journal
        self._tools = Tools(workspace, journal, assignment, planning=planning)
        caller = Caller(self._check_time, lambda text: journal.note("progress", text), self._count_wasted)
        self._replies = Replies(fixer.client, fixer.fallback, journal, caller, assignment.screenshots)
        self._usage = journal.usage()
        self._notices: list[str] = []
        self._workspace = workspace
        self._told_left_out: set[str] = set()
        self._transcript = self._open(workspace, planning, answering)

    def _open(self, workspace: Workspace, planning: bool, answering: bool) -> Transcript:
        assignment, state = self._assignment, self._journal.restore()
        saved = Transcript.load(state)
        if saved and saved.planning == planning:
            if saved.attempt != assignment.attempt:
                saved.attempt, saved.ended, saved.seen, saved.idle_steps = assignment.attempt, None, set(), 0
                self._notices.append(prompt("rejected", proof=assignment.rejected))
            elif saved.installs != assignment.installs:
                saved.ended, saved.seen, saved.idle_steps = None, set(), 0
                self._notices.append(remark("installed"))
            elif len(saved.messages) > 1:
                self._notices.append(remark("resumed"))
            saved.installs = assignment.installs
            return saved
        if assignment.rejected:
            self._notices.append(prompt("rejected", proof=assignment.rejected))
        elif state and not saved:
            self._notices.append(remark("resumed"))
        failing = list(dict.fromkeys([*assignment.must_fix, *assignment.baseline.ids(Outcome.FAILED)]))
        system = prompt("system", planning=planning, answering=answering, assignment=assignment)
        room = self._room(INSTRUCTION_CHARACTERS)
        guides, unread = assignment.orientation.guides_within(room - len(assignment.instructions or ""))
        task = prompt(
            "assignment",
            room=room,
            guides=guides,
            unread_guides=unread,
            assignment=assignment,
            answering=answering,
            projects=workspace.recipe.projects,
            protected=workspace.environment.policy.protected_paths,
            failing=failing,
            passed=len(assignment.baseline.ids(Outcome.PASSED)),
        )
        opening = ModelRequest([SystemPromptPart(system), UserPromptPart(task)])
        steps = saved.steps if saved else 0
        return Transcript(
            planning=planning,
            messages=[opening],
            attempt=assignment.attempt,
            steps=steps,
            installs=assignment.installs,
        )

    def _room(self, most: int) -> int:
        """The characters that one text may take: about a quarter of a small context."""
        with suppress(LimitReached):  # the loop's first step says so
            return max(1000, min(most, self._replies.prompt_tokens()))
        return most

    def run(self) -> Attempt:
        transcript = self._transcript
        while self._hear_instructions() or transcript.ended is None:
            last = transcript.messages[-1]
            try:
                if isinstance(last, ModelResponse) and last.tool_calls:
                    transcript.ended = self._act(last)
                else:
                    transcript.ended = self._ask()
            except (LimitReached, TooLong, Declined) as stop:
                transcript.ended = self._give_up(str(stop))
            # After each reply too: what was paid for is neither asked for twice nor left uncounted.
            self._journal.checkpoint(transcript.dump(), self._usage)
        return transcript.ended

    def _hear_instructions(self) -> bool:
        """What a writer said meanwhile is told with the next request, even if the model had finished."""
        transcript = self._transcript
        last = transcript.messages[-1]
        if isinstance(last, ModelResponse) and last.tool_calls:
            return False
        if transcript.ended and transcript.ended.ending == "install":  # heard once a person has decided
            return False
        new = self._journal.instructions()[transcript.instructions_heard :]
        for instruction in new:
            transcript.tell(prompt("instruction", text=instruction))
            transcript.instructions_heard += 1
            transcript.ended, transcript.idle_steps = None, 0
        return bool(new)

    def _ask(self) -> Attempt | None:
        transcript, budgets = self._transcript, self._assignment.budgets
        self._check_time()
        self._check_budget()
        if transcript.idle_steps >= IDLE_STEPS_TO_STOP:
            return self._give_up(remark("stopped_circling"))
        if transcript.steps and budgets.steps - transcript.steps == STEPS_TO_WRAP_UP:
            self._notices.append(remark("wrap_up", steps=STEPS_TO_WRAP_UP))
        while self._notices:
            transcript.tell(self._notices.pop(0))
        return self._take(self._replies.next(transcript, self._tools.menu.definitions))

    def _take(self, reply: ModelResponse) -> Attempt | None:
        transcript = self._transcript
        self._charge(reply, whole=True)
        transcript.steps += 1
        if reply.finish_reason == "content_filter":  # none of it is run, kept or shown
            return self._give_up(remark("declined"))
        transcript.hear(reply)
        if reply.tool_calls:
            if thought := remarks_in(reply):
                self._journal.note("thought", thought)
            return None
        text = (reply.text or "").encode(errors="replace").decode().strip()
        if reply.finish_reason == "length":
            problem = "cut_off"
        elif reply.finish_reason == "error" or holds_a_call(text, self._tools.menu.names):
            problem = "call_as_text"
            self._journal.note("progress", "The model's tool call was not recognised by its server, or run")
        elif text or transcript.idle_steps:
            return Attempt("done", text or remark("no_summary"))
        else:
            problem = "empty_reply"
        transcript.tell(remark(problem))
        transcript.idle_steps += 1
        stuck = transcript.idle_steps >= IDLE_STEPS_TO_STOP and problem != "empty_reply"
        return self._give_up(remark(f"stopped_for_{problem}")) if stuck else None

    def _act(self, reply: ModelResponse) -> Attempt | None:
        transcript = self._transcript
        results, ending, learned = [], None, False
        self._tools.room = self._room(OUTPUT_CHARACTERS)
        for call in reply.tool_calls:
            self._check_time()
            try:
                # Arguments that were cut short can still parse, and would write half a file.
                if reply.finish_reason == "length" and call is reply.tool_calls[-1]:
                    raise Malformed(remark("cut_off"))
                # What a person is asked to approve is the patch as it stood at the call.
                if ending and ending.ending == "install":
                    raise Malformed(remark("after_install"))
                arguments = self._tools.menu.parse(call)
            except Malformed as problem:
                self._journal.note("progress", f"A call of the model's was not run: {problem}")
                said = str(problem)
            else:
                result = self._tools.run(arguments)
                said, ending = result.reply, ending or result.ends
                transcript.actions.append(result.action)
                learned |= transcript.is_new(call, said)
            results.append(ToolReturnPart(call.tool_name, said, call.tool_call_id))
        transcript.messages.append(ModelRequest(results))
        transcript.idle_steps = 0 if learned else transcript.idle_steps + 1
        if transcript.idle_steps == IDLE_STEPS_TO_WARN:
            transcript.tell(remark("circling"))
        if not transcript.planning:
            self._tell_left_out()
        return ending

    def _tell_left_out(self) -> None:
        """Said with the step's results, since the next reply may end the attempt."""
        try:
            lines = [str(each) for each in self._workspace.left_out()]
        except BadPatch as error:
            lines = [str(error)]
        if new := [line for line in lines if line not in self._told_left_out]:
            self._told_left_out.update(new)
            self._transcript.tell(prompt("left_out", lines=new))

    def _check_time(self) -> None:
        # The journal raises Interrupted here when the run is cancelled.
        if self._journal.seconds_left() <= 0:
            raise LimitReached(remark("out_of_time"))

    def _check_budget(self) -> None:
        own = budget.spent(self._assignment.budgets, steps=self._transcript.steps, run=self._usage)
        if reason := own or self._journal.over_shared_budget(self._usage):
            raise LimitReached(reason)

    def _charge(self, reply: ModelResponse, *, whole: bool) -> None:
        read = text_bytes(self._transcript.messages, self._tools.menu.definitions)
        written = text_bytes([reply]) + len(reply.thinking or "")
        estimate = Usage(
            input_tokens=int(read / BYTES_PER_TOKEN), output_tokens=int(written / BYTES_PER_TOKEN)
        )
        self._usage = budget.charge(self._usage, reply, estimate=estimate, whole=whole)

    def _count_wasted(self, reply: ModelResponse) -> None:
        self._charge(reply, whole=False)
        self._journal.spend(self._usage)
        self._check_budget()

    def _give_up(self, reason: str) -> Attempt:
        replies = [message for message in self._transcript.messages if isinstance(message, ModelResponse)]
        thought = next(filter(None, map(remarks_in, reversed(replies))), None)
        return Attempt(
            "gave_up", prompt("gave_up", reason=reason, actions=self._transcript.actions, thought=thought)
        )

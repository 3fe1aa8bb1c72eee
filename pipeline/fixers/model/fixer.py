"""The model loop: ask, run the calls in the sandbox, checkpoint, and again."""

from typing import Literal

from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, ToolReturnPart, UserPromptPart

from pipeline.environment.workspace import Workspace
from pipeline.fixers.contract import Assignment, Attempt, Journal
from pipeline.fixers.model import budget
from pipeline.fixers.model.client import Declined, ModelClient, TooLong
from pipeline.fixers.model.prompts import prompt, remark
from pipeline.fixers.model.tools import Ask, Malformed, Tools
from pipeline.fixers.model.transcript import BYTES_PER_TOKEN, Transcript
from pipeline.git.patches import BadPatch
from pipeline.runs.evidence import Outcome, Usage

IDLE_STEPS_TO_WARN = 2
IDLE_STEPS_TO_STOP = 5
STEPS_TO_WRAP_UP = 3


class DeadlineReached(Exception):
    pass


class ModelFixer:
    name: Literal["model"] = "model"

    def __init__(self, client: ModelClient) -> None:
        self.client = client

    def fix(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return ModelLoop(self.client, assignment, workspace, journal, planning=False).run()

    def plan(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return ModelLoop(self.client, assignment, workspace, journal, planning=True).run()

    def answer(self, assignment: Assignment, workspace: Workspace, journal: Journal) -> Attempt:
        return ModelLoop(self.client, assignment, workspace, journal, planning=True, answering=True).run()


class ModelLoop:
    def __init__(
        self,
        client: ModelClient,
        assignment: Assignment,
        workspace: Workspace,
        journal: Journal,
        *,
        planning: bool,
        answering: bool = False,
    ) -> None:
        """With `planning`, nothing is changed: the last reply is a plan or, with `answering`, an answer."""
        self._client, self._assignment, self._journal = client, assignment, journal
        self._tools = Tools(workspace, journal, planning=planning)
        self._usage = journal.usage()
        self._context_tokens = client.settings.context_tokens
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
            elif len(saved.messages) > 1:
                self._notices.append(remark("resumed"))
            return saved
        if assignment.rejected:
            self._notices.append(prompt("rejected", proof=assignment.rejected))
        elif state and not saved:
            self._notices.append(remark("resumed"))
        failing = list(dict.fromkeys([*assignment.must_fix, *assignment.baseline.ids(Outcome.FAILED)]))
        system = prompt("system", planning=planning, answering=answering, assignment=assignment)
        task = prompt(
            "assignment",
            assignment=assignment,
            answering=answering,
            projects=workspace.recipe.projects,
            protected=workspace.environment.policy.protected_paths,
            failing=failing,
            passed=len(assignment.baseline.ids(Outcome.PASSED)),
        )
        opening = ModelRequest([SystemPromptPart(system), UserPromptPart(task)])
        steps = saved.steps if saved else 0
        return Transcript(planning=planning, messages=[opening], attempt=assignment.attempt, steps=steps)

    def run(self) -> Attempt:
        transcript = self._transcript
        while self._hear_instructions() or transcript.ended is None:
            last = transcript.messages[-1]
            try:
                if isinstance(last, ModelResponse) and last.tool_calls:
                    transcript.ended = self._act(last)
                else:
                    transcript.ended = self._ask()
            except DeadlineReached:
                transcript.ended = self._give_up(remark("out_of_time"))
            # After each reply too: what was paid for is neither asked for twice nor left uncounted.
            self._journal.checkpoint(transcript.dump(), self._usage)
        return transcript.ended

    def _hear_instructions(self) -> bool:
        """What a writer said meanwhile is told with the next request, even if the model had finished."""
        transcript = self._transcript
        last = transcript.messages[-1]
        if isinstance(last, ModelResponse) and last.tool_calls:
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
        today = self._journal.spent_today()
        if reason := budget.spent(budgets, steps=transcript.steps, run=self._usage, others_today=today):
            return self._give_up(reason)
        if transcript.idle_steps >= IDLE_STEPS_TO_STOP:
            return self._give_up(remark("stopped_circling"))
        if transcript.steps and budgets.steps - transcript.steps == STEPS_TO_WRAP_UP:
            self._notices.append(remark("wrap_up", steps=STEPS_TO_WRAP_UP))
        while self._notices:
            transcript.tell(self._notices.pop(0))
        # Trimming spoils the provider's cache, so it is done seldom and deeply.
        if transcript.tokens() > self._context_tokens:
            transcript.trim(self._context_tokens // 2)
        try:
            reply = self._client.request(
                transcript.showing(self._assignment.screenshots),
                self._tools.definitions(),
                check=self._check_time,
                progress=lambda text: self._journal.note("progress", text),
            )
        except TooLong as error:
            self._context_tokens = transcript.tokens() * 3 // 4
            return None if transcript.trim(self._context_tokens // 2) else self._give_up(str(error))
        except Declined as error:
            return self._give_up(str(error))
        return self._take(reply)

    def _take(self, reply: ModelResponse) -> Attempt | None:
        transcript = self._transcript
        written = int(len(repr(reply.parts)) / BYTES_PER_TOKEN)
        estimate = Usage(input_tokens=transcript.tokens(), output_tokens=written)
        self._usage = budget.charge(self._usage, reply, estimate=estimate)
        transcript.steps += 1
        transcript.hear(reply)
        text = (reply.text or "").encode(errors="replace").decode().strip()
        if reply.tool_calls:
            if text:
                self._journal.note("thought", text)
            return None
        if reply.finish_reason == "content_filter":
            return self._give_up(remark("declined"))
        if reply.finish_reason == "length":
            transcript.tell(remark("cut_off"))
        elif text or transcript.idle_steps:
            return Attempt("done", text or remark("no_summary"))
        else:
            transcript.tell(remark("empty_reply"))
        transcript.idle_steps += 1
        return None

    def _act(self, reply: ModelResponse) -> Attempt | None:
        transcript = self._transcript
        results, question, learned = [], None, False
        for call in reply.tool_calls:
            self._check_time()
            try:
                # Arguments that were cut short can still parse, and would write half a file.
                if reply.finish_reason == "length" and call is reply.tool_calls[-1]:
                    raise Malformed(remark("cut_off"))
                arguments = self._tools.parse(call)
            except Malformed as problem:
                self._journal.note("progress", f"A call of the model's was not run: {problem}")
                said = str(problem)
            else:
                if isinstance(arguments, Ask):
                    question, said = Attempt("question", arguments.question), remark("asked")
                else:
                    result = self._tools.run(arguments)
                    transcript.actions.append(result.action)
                    said = result.reply
                    learned |= transcript.is_new(call, said)
            results.append(ToolReturnPart(call.tool_name, said, call.tool_call_id))
        transcript.messages.append(ModelRequest(results))
        transcript.idle_steps = 0 if learned else transcript.idle_steps + 1
        if transcript.idle_steps == IDLE_STEPS_TO_WARN:
            transcript.tell(remark("circling"))
        if not transcript.planning:
            self._tell_left_out()
        return question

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
            raise DeadlineReached

    def _give_up(self, reason: str) -> Attempt:
        replies = [message for message in self._transcript.messages if isinstance(message, ModelResponse)]
        thought = next((reply.text for reply in reversed(replies) if reply.text), None)
        return Attempt(
            "gave_up", prompt("gave_up", reason=reason, actions=self._transcript.actions, thought=thought)
        )

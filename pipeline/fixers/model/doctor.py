"""A model's examination by `fixbox doctor`: a real tool call, after a prompt of real size."""

from collections.abc import Iterator
from typing import Literal

from pydantic_ai.messages import ModelRequest, SystemPromptPart, ToolCallPart, ToolReturnPart, UserPromptPart

from pipeline.config.policy import Budgets
from pipeline.config.sandbox import Caps
from pipeline.config.settings import Settings
from pipeline.errors import FixboxError
from pipeline.fixers.contract import Assignment
from pipeline.fixers.model import calls
from pipeline.fixers.model.calls_as_text import holds_a_call
from pipeline.fixers.model.client import Caller, ModelClient
from pipeline.fixers.model.endpoint import Endpoint
from pipeline.fixers.model.prompts import prompt
from pipeline.fixers.model.transcript import Transcript
from pipeline.runs.evidence import SuiteResult

ROOMY_CONTEXT = 16_000
LISTED_FILES = 200
"""With the real prompt and tools, these make about 6,000 tokens: a run's third or fourth request."""

ModelFinding = tuple[Literal["ok", "warning", "failed"], str, str]
"""A status, what was seen, and the mend."""


def examine(endpoint: Endpoint, settings: Settings) -> Iterator[ModelFinding]:

    client = ModelClient(endpoint, settings)
    try:
        client.meet_server()
        yield _call_a_tool(client)
    except FixboxError as error:
        yield "failed", str(error), ""
        return
    window = client.server.window
    if window and window < ROOMY_CONTEXT:
        mend = client.server.how_to_enlarge
        seen = f"its context is {window:,} tokens, so a run soon forgets what it has read"
        yield "warning", seen, f"{mend[0].upper()}{mend[1:]}."


def _call_a_tool(client: ModelClient) -> ModelFinding:

    label, menu, given_up = client.endpoint.label, calls.Menu(calls.ALL, Caps()), list[str]()
    caller = Caller(progress=given_up.append)
    system = prompt(
        "system", planning=False, answering=False, assignment=Assignment("", SuiteResult(), Budgets())
    )
    opening = ModelRequest([SystemPromptPart(system), UserPromptPart(prompt("doctor", files=LISTED_FILES))])
    transcript = Transcript(planning=False, messages=[opening])
    reply = client.request(transcript.messages, menu.definitions, caller)
    if not reply.tool_calls:
        if reply.finish_reason == "error":
            return (
                "failed",
                f"{label} wrote a tool call that its server cannot parse",
                "Use a stronger model.",
            )
        if holds_a_call(reply.text or "", menu.names):
            mend = "Turn on the server's tool-call parser, or give the model a chat template with tools."
            return "failed", f"{label} wrote its tool call as text, so the server did not recognise it", mend
        return "failed", f"{label} answers, but called no tool when told to", "Use a model that calls tools."
    transcript.hear(reply)
    made = transcript.messages[-1].parts
    asked = [part for part in made if isinstance(part, ToolCallPart)]
    try:
        menu.parse(asked[0])
    except calls.Malformed as problem:
        return "failed", f"{label} made a call that cannot be run: {problem}", "Use a stronger model."
    # Some chat templates fail only once the conversation holds a result.
    results = [ToolReturnPart(call.tool_name, "Exit status 0.", call.tool_call_id) for call in asked]
    client.request([*transcript.messages, ModelRequest(results)], menu.definitions, caller)
    server, read = client.server, reply.usage.input_tokens
    seen = f"{label} answers, and called a tool" + (f" after a prompt of {read:,} tokens" if read else "")
    if server.window:
        seen += f"; {server.kind or 'its server'} gives it a context of {server.window:,}"
    elif client.endpoint.may_be_local:
        seen += f"; its server does not tell its context, so prompts may reach {client.prompt_tokens:,}"
    if lost := [line for line in given_up if line.startswith(label)]:
        return "warning", f"{seen}. {' '.join(lost)}", "Change [model] to match."
    return "ok", seen, ""

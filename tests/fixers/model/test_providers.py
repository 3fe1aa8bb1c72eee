"""One contract for every provider, against loopback servers that check what each SDK sends."""

import json
import re
import ssl
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import trustme
from pydantic_ai.messages import ModelRequest

from pipeline.config.loading import load_settings
from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.fixers.contract import Screenshot
from pipeline.fixers.model.client import Caller
from pipeline.fixers.model.doctor import examine
from pipeline.fixers.model.failures import TooLong
from pipeline.fixers.model.start_up import refuse_what_cannot_work
from tests.fakes.model import CLOUD_MODELS, KEY, ModelServer, Reply, bash, call, edit, say
from tests.fakes.model_streams import aws_event
from tests.fixers.desk import changed_lines

FIX = edit("shop/shipping.py", "goods > FREE", "goods >= FREE")
IMAGES = [("image/png", b"\x89PNG\r\n\xfb\xff\xfe"), ("image/jpeg", b"\xff\xd8\xff")]
SCREENSHOTS = tuple(Screenshot(*image) for image in IMAGES)
HELLO = [ModelRequest.user_text_prompt("Hello")]
OVERFLOWS = {
    "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
    "converse": "Input is too long for requested model.",
    "gemini": "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    "chat": "This model's maximum context length is 128000 tokens.",
    "responses": "Your input exceeds the context window of this model.",
}


@pytest.fixture(params=["anthropic", "chat", "responses", *CLOUD_MODELS])
def each(request, operator):
    operator.choose(request.param)
    operator.provider = request.param
    return operator


def test_a_fix_with_images_is_streamed_and_priced(each):
    look = say("Looking, über alles.") + bash("echo één") + call("search", {"pattern": "FREE_FROM ="})
    attempt = each.fix(look, FIX, say("It was > for >=."), screenshots=SCREENSHOTS)
    assert (attempt.ending, attempt.text) == ("done", "It was > for >=.")
    assert changed_lines(each.workspace.patch())[1] == "+    if goods >= FREE_FROM:"
    assert "één" in each.last.results[0] and "shop/shipping.py:" in each.last.results[1]
    assert ("thought", "Looking, über alles.") in each.journal.notes
    assert [(request.body["stream"], request.images) for request in each.model.requests] == [
        (True, IMAGES)
    ] * 3
    used = each.journal.used
    assert (used.input_tokens, used.output_tokens, bool(used.cost_usd)) == (300, 60, each.provider != "chat")


def test_refused_images_are_left_out_and_a_refused_reply_is_discarded_whole(each):
    each.model.fail(400, message="This model does not support image input.")
    attempt = each.fix(replace(say("REFUSED") + FIX, refused=True), screenshots=SCREENSHOTS)
    assert [request.images for request in each.model.requests] == [IMAGES, []]
    assert "2 images, which you cannot be shown" in each.last.text and each.was_told("refused the images")
    assert (attempt.ending, each.workspace.patch(), each.journal.used.output_tokens) == ("gave_up", b"", 20)
    assert "declined" in attempt.text and "REFUSED" not in attempt.text + each.journal.state.decode()


def test_an_empty_reply_and_a_call_that_was_cut_off_are_answered(each):
    def empty_at_first(request):
        return replace(FIX, cut_off=True) if "reply was empty" in request.text else say("")

    assert each.fix(empty_at_first, say("Done.")).text == "Done."
    assert "cut off" in each.last.results[0] and each.workspace.patch() == b""


def test_a_stream_that_breaks_off_is_paid_for_and_asked_for_again(each):
    each.model.deliver = lambda _, pieces: (
        pieces if len(each.model.requests) > 1 else pieces[: len(pieces) // 2]
    )
    summary = "A long summary. " * 100 + "The end."
    assert each.fix(say(summary).using(3000)).text == summary
    used = each.journal.used
    assert len(each.model.requests) == 2 and used.input_tokens > 4000 and used.output_tokens > 200
    assert bool(used.cost_usd) == (each.provider != "chat")


def test_a_reply_is_bounded_in_bytes_and_in_time(each):
    def flood(request, pieces):
        filler = aws_event("padding", {"p": "x" * 2**18}) if request.wire == "converse" else b"x" * 2**18
        yield pieces[0]
        for _ in range(800):
            sent.append(len(filler))
            yield filler

    def trickle(_, pieces):
        for byte in b"".join(pieces):
            yield bytes([byte])
            time.sleep(0.05)
        finished.append(True)

    each.choose(each.provider, reply_tokens=1000)
    client, sent, wasted, finished = each.client, [], [], []
    each.model.deliver = flood
    with pytest.raises(FixboxError, match="passed 4 MB"):
        client.request(HELLO, caller=Caller(wasted=wasted.append))
    assert sum(sent) < 50e6 and len(wasted) == 1
    each.model.deliver, client.seconds = trickle, 0.4
    with pytest.raises(TryLater, match=r"model\.timeout_seconds"):
        client.ping(attempts=1)
    assert not finished


def test_each_failure_names_its_remedy(each):
    client, model = each.client, each.model
    model.fail(429)
    model.fail(503)
    client.ping()
    assert len(model.requests) == 3
    model.fail(503, retry_after=45)
    with pytest.raises(TryLater, match="unavailable") as caught:
        client.ping()
    assert (caught.value.seconds, caught.value.counts, len(model.requests)) == (45, True, 4)
    model.fail(400, message=OVERFLOWS[each.last.wire])
    with pytest.raises(TooLong):
        client.ping()
    model.fail(404, times=None)
    with pytest.raises(UsageError, match="There is no model"):
        client.ping()
    model.key = "another"
    model.pages["/v1/models"] = {"data": []}
    with pytest.raises(UsageError, match=r"rejected the (key|credentials)") as caught:
        refuse_what_cannot_work(load_settings())
    assert KEY not in str(caught.value)


def test_doctor_sees_a_tool_call_and_the_effort_is_sent(each):
    each.choose(each.provider, effort="High")
    [(status, seen, _)] = examine(each.client.endpoint, load_settings())
    assert status == "ok" and "called a tool" in seen
    assert len(each.last.text) > 16_000 and each.last.results
    options = {
        key: value for key, value in each.last.body.items() if key not in ("messages", "contents", "input")
    }
    assert re.search(r'(effort|thinking_?level)": "high"', json.dumps(options), re.I)


@pytest.mark.parametrize("provider", ["anthropic", "chat", "responses"])
def test_a_server_that_does_not_stream_is_asked_once(operator, provider):
    operator.choose(provider)
    operator.model.streams = False
    assert operator.fix(FIX, say("Done.")).text == "Done."
    assert (len(operator.model.requests), operator.journal.used.input_tokens) == (2, 200)


def test_remarks_that_come_as_thinking_reach_the_timeline(operator):
    operator.choose("anthropic", name="anthropic")
    operator.fix(replace(FIX, thinking="The bound is off by one."), say("Done."))
    assert ("thought", "The bound is off by one.") in operator.journal.notes


def test_an_effort_leaves_an_older_claude_room_to_answer(operator):
    operator.choose("anthropic", name="anthropic:claude-haiku-4-5", effort="high")
    operator.client.ping()
    assert operator.last.body["thinking"]["budget_tokens"] < operator.last.body["max_tokens"]


def test_a_messages_server_that_reads_only_a_bearer_token_gets_one(operator):
    operator.choose("anthropic")
    operator.model.vet = lambda request: (
        None if "authorization" in request.headers else (401, {"error": "no"})
    )
    operator.client.ping()
    assert ["x-api-key" in request.headers for request in operator.model.requests] == [True, False]


def test_the_default_openai_model_calls_tools_at_any_url(operator):
    operator.choose(name="openai", url=f"{operator.model.url}?tenant=a%20b")
    operator.fix(FIX, say("Done."))
    assert operator.last.target.replace("+", "%20") == "/v1/responses?tenant=a%20b"

    def only_chat(request):
        if request.wire == "responses":
            return 404, {"error": "Not found"}
        refusal = (
            "Function tools with reasoning_effort are not supported here. Please use /v1/responses instead."
        )
        return (
            None if request.body.get("reasoning_effort") == "none" else (400, {"error": {"message": refusal}})
        )

    operator.model.vet = only_chat
    assert operator.fix(FIX, say("Done.")).ending == "done"
    assert operator.was_told("only with its reasoning off")


def test_azure_takes_a_pasted_address_and_names_its_content_filter(operator):
    target = "/openai/deployments/fixer/chat/completions?api-version=2025-04-01-preview"
    operator.choose("azure", name="azure:fixer", url=operator.model.url.removesuffix("/v1") + target)
    filtered = {"code": "content_filter", "message": "The prompt was filtered.", "status": 400}
    operator.model.vet = lambda request: (400, {"error": filtered}) if request.step else None
    assert "declined" in operator.fix(FIX, say("Done.")).text
    assert (operator.last.target, operator.last.headers["api-key"]) == (target, KEY)
    operator.choose(url=operator.model.url)
    assert "content filter" in operator.fix(FIX, say("Done.")).text


def test_azure_signs_in_with_a_managed_identity(operator):
    operator.choose("azure")
    identity = {"IDENTITY_ENDPOINT": operator.model.url.replace("/v1", "/token"), "IDENTITY_HEADER": KEY}
    operator.export(
        AZURE_OPENAI_API_KEY=None, AZURE_TOKEN_CREDENTIALS="ManagedIdentityCredential", **identity
    )
    operator.client.ping()
    assert "made-up-access-token" in operator.last.headers["authorization"]


def test_bedrock_takes_its_api_key_and_a_private_authority(operator, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ModelServer(tls=tls) as operator.model:
        operator.choose("bedrock")
        operator.export(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, AWS_BEARER_TOKEN_BEDROCK=KEY)
        with pytest.raises(TryLater, match="ca_bundle"):
            operator.client.ping(attempts=1)
        operator.export(FIXBOX_CA_BUNDLE=tmp_path / "ca.pem")
        operator.client.ping()
    assert operator.last.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("cloud", "changes", "remedy"),
    [
        ("bedrock", {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "no AWS credentials"),
        ("bedrock", {"AWS_REGION": None}, "set AWS_REGION"),
        ("bedrock", {"AWS_PROFILE": "absent"}, r"profile \(absent\)"),
        ("bedrock", {"FIXBOX_MODEL__NAME": "bedrock"}, "bedrock:NAME"),
        ("vertex", {"GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent"}, "GOOGLE_APPLICATION_CREDENTIALS"),
        ("azure", {"AZURE_OPENAI_ENDPOINT": None}, "AZURE_OPENAI_ENDPOINT"),
        ("azure", {"AZURE_OPENAI_API_KEY": None, "FIXBOX_MODEL__NAME": "azure:new"}, "no Azure credentials"),
        ("google", {"GEMINI_API_KEY": None}, "GOOGLE_API_KEY"),
        ("google", {"FIXBOX_MODEL__FALLBACK": "gemini-3.8-flash"}, "no known provider"),
    ],
)
def test_what_cannot_work_is_refused_at_start_up(operator, cloud, changes, remedy):
    operator.choose(cloud)
    operator.export(**changes)
    with pytest.raises(UsageError, match=remedy):
        refuse_what_cannot_work(load_settings())


def test_start_up_sits_out_an_outage_and_pays_only_when_in_doubt(operator):
    operator.choose()
    operator.model.pages["/v1/models"] = {"data": [{"id": "scripted"}]}
    refuse_what_cannot_work(load_settings())
    assert operator.model.requests == []
    operator.choose(name="openai:misspelt")
    operator.model.fail(503)
    refuse_what_cannot_work(load_settings())
    operator.model.fail(404)
    with pytest.raises(UsageError, match="There is no model openai:misspelt"):
        refuse_what_cannot_work(load_settings())


@pytest.mark.parametrize("cloud", ["bedrock", "azure"])
def test_the_fallback_goes_on_with_the_conversation_during_an_outage(operator, cloud):
    operator.choose(cloud)
    operator.choose("anthropic", fallback=CLOUD_MODELS[cloud])
    down = (529, {"error": {"type": "overloaded_error", "message": "Overloaded"}})
    operator.model.vet = lambda request: down if request.wire == "anthropic" and request.step else None
    assert (
        operator.fix(Reply(calls=bash("echo before").calls, thinking="Hm."), FIX, say("Done.")).text
        == "Done."
    )
    assert "before" in operator.last.results[0] and operator.last.wire != "anthropic"
    assert ("model", CLOUD_MODELS[cloud]) in operator.journal.notes
    operator.model.fail(503, times=None, step=1, retry_after=60)
    with pytest.raises(TryLater, match=r"HTTP 529.*Its fallback failed too.*HTTP 503"):
        operator.fix(bash("true"))
    operator.model.recover()
    operator.model.fail(404, times=None, step=1)
    with pytest.raises(TryLater, match=r"HTTP 529.*There is no model"):
        operator.fix(bash("true"))


def test_only_the_chosen_sdk_is_loaded(operator):
    operator.choose("bedrock")
    code = (
        "import sys; from pipeline.wiring import *; make_fixer(load_settings()).client.ping();"
        "assert not {'openai', 'anthropic', 'google.genai', 'azure.identity'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

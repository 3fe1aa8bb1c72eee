"""`make test-real-models`. These show what Fixbox says of real servers, and nothing of how well it fixes."""

import re

import pytest
from pydantic_ai.messages import ModelRequest

from pipeline.config.sandbox import Caps
from pipeline.config.settings import Settings
from pipeline.fixers.model.calls import Menu
from pipeline.wiring import make_fixer
from tests.real_models.servers import llama_cpp, ollama
from tests.repos import Repo
from tests.world import REPORT, SHOP

pytestmark = pytest.mark.timeout(3600)


def doctor(fixbox, env):
    fixbox.command_seconds = 1800  # one core reads a real prompt slowly
    checks = [each for each in fixbox.json("doctor", env=env, status=4)["checks"] if each["part"] == "model"]
    print(*(f"doctor: {each['status']}: {each['detail']}" for each in checks), sep="\n")
    return checks


def fix(fixbox, env):
    fixbox.command_seconds = 1800
    shop = Repo(fixbox.folder / "shop", SHOP)
    run = fixbox.json("fix", shop.path, "--issue", REPORT, env=env, status=1)
    print(f"run: {run['reason']}\n{run['summary']}")
    assert run["state"] == "no_change" and "fixbox/" not in shop.git("branch")
    return run


@pytest.mark.parametrize(("server", "remedy"), [(ollama, "OLLAMA_CONTEXT_LENGTH"), (llama_cpp, "--ctx-size")])
def test_a_context_that_is_too_small_is_named(fixbox, server, remedy):
    with server(1024) as env:
        [check], run = doctor(fixbox, env), fix(fixbox, env)
    assert check["status"] == "failed"
    for said in (check["detail"], run["reason"]):
        assert "whose context is 1,024 tokens" in said and remedy in said


def test_a_call_that_ollama_parses_and_streams_arrives_whole(tmp_path):
    with ollama(2048, drilled=True) as env:
        model = {name.rpartition("__")[2].lower(): value for name, value in env.items()}
        client, menu = make_fixer(Settings(home=tmp_path, model=model)).client, Menu(["bash"], Caps())
        client.meet_server()
        reply = client.request([ModelRequest.user_text_prompt("Fix it")], menu.definitions)
    assert (client.server.kind, client.server.window, client.server.blind) == ("Ollama", 2048, True)
    assert menu.parse(reply.tool_calls[0]).command == "echo drilled" and reply.usage.output_tokens > 10


def test_calls_that_come_to_nothing_end_the_run_with_that_reason(fixbox):
    with ollama(4096, drilled=True) as env:
        assert re.search("going in circles|did not recognise", fix(fixbox, env)["reason"])


def test_a_model_that_rambles_publishes_nothing(fixbox):
    with llama_cpp(8192) as env:
        assert re.search("changed nothing|length limit", fix(fixbox, env)["reason"])

"""`make test-real-models`. These show what Fixbox says of real servers, and nothing of how well it fixes."""

import pytest

from tests.real_models.servers import llama_cpp, ollama
from tests.repos import Repo
from tests.world import REPORT, SHOP

pytestmark = pytest.mark.timeout(1800)


def doctor_and_fix(fixbox, env, tmp_path, *, status=4):
    checks = [
        each for each in fixbox.json("doctor", env=env, status=status)["checks"] if each["part"] == "model"
    ]
    shop = Repo(tmp_path / "shop", SHOP)
    run = fixbox.json("fix", shop.path, "--issue", REPORT, env=env, status=1)
    print(
        *(f"doctor: {each['status']}: {each['detail']}" for each in checks), f"run: {run['reason']}", sep="\n"
    )
    assert run["state"] == "no_change" and "fixbox/" not in shop.git("branch")
    return checks, run["reason"]


@pytest.mark.parametrize(("server", "remedy"), [(ollama, "OLLAMA_CONTEXT_LENGTH"), (llama_cpp, "--ctx-size")])
def test_a_context_that_is_too_small_is_named(fixbox, tmp_path, server, remedy):
    with server(1024) as env:
        [check], reason = doctor_and_fix(fixbox, env, tmp_path)
    assert check["status"] == "failed"
    for said in (check["detail"], reason):
        assert "whose context is 1,024 tokens" in said and remedy in said


def test_a_model_that_calls_no_tool_fails_doctor_and_publishes_nothing(fixbox, tmp_path):
    with llama_cpp(8192) as env:
        (call, context), reason = doctor_and_fix(fixbox, env, tmp_path)
    assert call["status"] == "failed" and "called no tool" in call["detail"]
    assert context["status"] == "warning" and "8,192 tokens" in context["detail"]
    assert "changed nothing" in reason or "length limit" in reason


def test_a_streamed_call_is_run_and_a_model_that_repeats_it_is_stopped(fixbox, tmp_path):
    with ollama(8192, drilled=True) as env:
        (call, _), reason = doctor_and_fix(fixbox, env, tmp_path, status=0)
    assert call["status"] == "ok" and "Ollama gives it a context of 8,192" in call["detail"]
    assert "going in circles" in reason

"""What must survive a change of model, a trimmed transcript or a rewritten file."""

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from pydantic_ai.usage import RequestUsage

from pipeline.config.loading import load_settings
from pipeline.config.model import ModelChoice
from pipeline.config.policy import Budgets
from pipeline.fixers.model import budget
from pipeline.fixers.model.editing import replace_once, rewritten
from pipeline.fixers.model.prompts import prompt
from pipeline.fixers.model.transcript import Transcript
from pipeline.runs.evidence import Usage


def test_an_instruction_outlives_its_turn():
    transcript = Transcript(planning=False, messages=[ModelRequest.user_text_prompt("Fix it.")])
    for turn in range(40):
        transcript.hear(ModelResponse([TextPart("words " * 300)]))
        transcript.tell("Go on." if turn else prompt("instruction", text="LEAVE-SHOP-ALONE"))
    assert transcript.fit(4000) and transcript.dump().count(b"LEAVE-SHOP-ALONE") == 1


def test_a_reply_with_no_price_lifts_no_cap_on_money():
    reply = ModelResponse([], model_name="local", usage=RequestUsage(input_tokens=1))
    usage = budget.charge(Usage(input_tokens=1, cost_usd=5), reply, estimate=Usage())
    assert usage.cost_usd is None
    assert "budgets.run_usd" in budget.spent(Budgets(), steps=1, run=usage)


def test_no_key_or_signature_follows_a_model_to_another_server(tmp_path, monkeypatch):
    general = ModelChoice(name="openai:a", url="http://gateway.test/v1", key_variable="GATEWAY")
    assert ModelChoice(name="openai:b", url="http://gpu.test/v1").over(general).key_variable is None
    monkeypatch.setenv("FIXBOX_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text('[model]\nname = "openai:a"\nurl = "http://gpu.test/v1"\n')
    assert load_settings({"model": {"name": "bedrock:b"}}).model.url is None


@pytest.mark.parametrize("content", ["# coding: utf-8\n'für'\n", "'für'\n"])
def test_a_rewritten_file_follows_its_new_declaration(content):
    assert rewritten(b"# coding: latin-1\n'f\xfcr'\n", content) == content.encode()


def test_a_page_is_edited_in_the_charset_that_it_names():
    page = b'<!DOCTYPE html>\n<meta charset="iso-8859-1">\nfor\n'
    assert replace_once(page, "for", "für")[0].endswith(b"f\xfcr\n")

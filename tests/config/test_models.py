import pytest

from pipeline.config.loading import load_settings
from pipeline.config.tightening import resolve_policy
from pipeline.errors import UsageError
from pipeline.fixers.model.start_up import endpoints

CONFIG = """
[model]
name = "openai:general"
url = "http://127.0.0.1:1/v1"
effort = "low"
fallback = { name = "anthropic", key_variable = "SPARE_KEY" }
[repositories."acme/*"]
model.effort = "high"
[repositories."acme/private"]
model = "openai:private"
[repositories."acme/eu-*"]
model = { name = "bedrock:eu.some-model", region = "eu-west-1" }
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("FIXBOX_HOME", str(tmp_path))
    monkeypatch.setenv("SPARE_KEY", "made-up-spare-key")

    def load(more="", typed=None):
        (tmp_path / "config.toml").write_text(CONFIG + more)
        return load_settings(typed)

    return load


@pytest.mark.parametrize(
    ("repository", "name", "effort", "has_url", "has_fallback", "sees_images"),
    [
        ("other/shop", "openai:general", "low", True, True, False),
        ("Acme/Shop", "openai:general", "high", True, True, False),
        ("acme/private", "openai:private", "high", True, False, False),
        ("acme/eu-shop", "bedrock:eu.some-model", "high", False, False, True),
    ],
)
def test_each_repository_has_its_model(load, repository, name, effort, has_url, has_fallback, sees_images):
    model = load().for_repository(repository).model
    found = (model.name, model.effort, bool(model.url), bool(model.fallback), model.sees_images)
    assert found == (name, effort, has_url, has_fallback, sees_images)
    assert resolve_policy(load(), repository).policy == load().policy


def test_a_typed_model_wins_and_has_no_fallback(load):
    model = load(typed={"model": {"name": "openai:typed"}}).for_repository("acme/eu-shop").model
    assert (model.name, model.fallback) == ("openai:typed", None)


def test_every_model_is_checked_and_its_key_kept_secret(load):
    labels = {endpoint.label for _, endpoint in endpoints(load())}
    assert labels == {
        "openai:general",
        "anthropic:claude-sonnet-5-5",
        "openai:private",
        "bedrock:eu.some-model",
    }
    assert "made-up-spare-key" in load().secrets()
    with pytest.raises(UsageError, match=r'\[repositories."x/y"\]: .* no known provider'):
        list(endpoints(load('[repositories."x/y"]\nmodel = "bedrok:m"')))
    with pytest.raises(UsageError, match=r'"x/y".*`model.effort` cannot be .*did you mean `high`'):
        load('[repositories."x/y"]\nmodel.effort = "hihg"')


def test_a_repositorys_own_file_cannot_choose_a_model(load):
    with pytest.raises(UsageError, match="unknown key `model`"):
        resolve_policy(load(), "acme/shop", b'model = "openai:mine"')

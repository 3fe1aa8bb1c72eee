import pytest

from pipeline.config.files import validate
from pipeline.config.jira import JiraSettings
from pipeline.errors import UsageError


def test_a_project_overrides_the_sites_transitions():
    settings = JiraSettings(
        transitions={"start": "Doing", "merge": "Done"},
        projects={"ops": {"repository": "acme/ops", "transitions": {"merge": "Shipped", "start": ""}}},
    )
    assert (settings.transitions_in("OPS").start, settings.transitions_in("OPS").merge) == ("", "Shipped")
    assert settings.transitions_in("SHOP").merge == "Done"


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"projects": {"SHOP": "shop"}}, "owner/name"),
        ({"projects": {"SHOP": {}}}, "give it a `repository`"),
        ({"projects": {"SHOP": {"repositry": "a/b"}}}, "did you mean `repository`"),
        ({"projects": {"SHOP-1": "a/b"}}, "no project key"),
        ({"url": "example.com"}, "https://"),
        ({"token": "two words"}, "copy it again"),
    ],
)
def test_a_bad_setting_is_explained(table, said):
    with pytest.raises(UsageError, match=said):
        validate(JiraSettings, table, lambda _: "config.toml")

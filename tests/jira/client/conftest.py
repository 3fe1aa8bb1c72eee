import pytest

from pipeline.config.settings import Settings
from tests.fakes.jira import FakeJira


@pytest.fixture(params=["cloud", "data_center"])
def site(request):
    with FakeJira(request.param) as jira:
        yield jira


@pytest.fixture
def settings(site, tmp_path):
    return lambda ca_bundle=None, **jira: Settings(
        home=tmp_path, ca_bundle=ca_bundle, jira=site.settings(**jira)
    )

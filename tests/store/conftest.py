import pytest

from pipeline.config.settings import Settings
from pipeline.store.store import Store
from tests.servers import PostgreSQL
from tests.store.databases import empty


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/fixbox.db"
    return empty(request.getfixturevalue("postgresql"))


@pytest.fixture
def store(url, tmp_path):
    store = Store(Settings(home=tmp_path, database_url=url))
    yield store
    store.database.engine.dispose()

import pytest

from tests.environment.conftest import empty, make_site, recipe, registries, site

__all__ = ["empty", "make_site", "recipe", "registries", "site"]


@pytest.fixture
def online(make_site):
    return make_site({})

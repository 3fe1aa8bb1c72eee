import os
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.slow import is_slow

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# No test, and nothing a test starts, may meet a real key, endpoint or installation.
for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "OPENAI_", "AWS_", "AZURE_", "GOOGLE_", "GH_", "SENTRY_", "FIXBOX_")):
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if is_slow(item.nodeid):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SKIP_IS_FAILURE"):
        report.outcome = "failed"
        report.longrepr = f"Skipped where every test must run: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def _shared_world(tmp_path_factory):
    from tests.world import OWN_MODEL, World

    with World(tmp_path_factory.mktemp("world"), config=OWN_MODEL) as world:
        yield world.start()


@pytest.fixture
def world(_shared_world):
    """A running service that tests share, each with repositories of its own."""
    world = _shared_world
    logged = len(world.log)
    yield world
    world.hub.faults.clear()
    world.hub.deliveries.duplicate = world.hub.deliveries.form_encoded = False
    try:
        world.model.release_all()
        world.settle()
    finally:
        problems = world.model.reset()
    assert not problems
    assert "Traceback" not in world.log[logged:], world.log[logged:]


@pytest.fixture
def own_world(tmp_path):
    """Makes a service, not yet started, for a test that configures, stops or kills it."""
    from tests.world import World

    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(World(tmp_path / "world", **settings))


@pytest.fixture
def fixbox(tmp_path):
    """The command, with a home of its own and no service."""
    from tests.world import Installation

    return Installation(tmp_path / "fixbox")

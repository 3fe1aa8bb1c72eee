from contextlib import ExitStack

import pytest

from tests.webhooks.door import Door


@pytest.fixture
def open_door(tmp_path, caplog):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Door(tmp_path, **settings))
    assert [record.message for record in caplog.get_records("call") if record.exc_info] == []

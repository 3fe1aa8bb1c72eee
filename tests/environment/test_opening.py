from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import pytest

from pipeline.environment.opening import opening
from pipeline.sandbox.errors import Unavailable


def environment(start):
    return SimpleNamespace(recipe="recipe", stacks=None, open=contextmanager(start))


def test_a_fixer_begins_before_its_sandbox_is_up_and_the_sandbox_is_closed_even_if_it_was_never_used():
    may_start, events = Event(), []

    def start():
        assert may_start.wait(60)
        events.append("started")
        yield SimpleNamespace()
        events.append("closed")

    with opening(environment(start)) as workspace:
        assert (workspace.recipe, workspace.patch(), events) == ("recipe", b"", [])
        may_start.set()
    assert events == ["started", "closed"]


def test_a_sandbox_that_did_not_start_fails_its_first_use_and_not_the_checkpoint_before_it():
    def start():
        raise Unavailable("No sandbox can run here.")
        yield

    with opening(environment(start)) as workspace:
        assert workspace.patch() == b""
        with pytest.raises(Unavailable):
            workspace.run("true")

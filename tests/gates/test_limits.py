import pytest

from pipeline.config.policy import Budgets
from pipeline.gates.limits import next_turn, why_no_room, why_too_many

BUDGETS = Budgets(runs_per_subject_hour=2, runs_per_repository_hour=3)


@pytest.mark.parametrize(("runs", "refused"), [(0, False), (1, False), (2, True), (9, True)])
def test_a_busy_subject_is_refused(runs, refused):
    assert (why_too_many(runs, BUDGETS) is not None) is refused


@pytest.mark.parametrize(("runs", "turn"), [(0, None), (2, None), (3, 3600), (4, 3610), (6, 7200), (8, 7220)])
def test_each_run_of_a_busy_repository_waits_for_a_turn_of_its_own(runs, turn):
    found = next_turn([10.0 * number for number in range(runs)], BUDGETS)
    assert (found and found.timestamp()) == turn


@pytest.mark.parametrize(("runs", "refused"), [(3, False), (5, False), (6, True)])
def test_runs_that_anyone_can_cause_queue_for_an_hour_at_most(runs, refused):
    assert (why_no_room(runs, BUDGETS) is not None) is refused

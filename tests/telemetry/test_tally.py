import time

import pytest

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, Interrupted, TryLater, UsageError
from pipeline.store import signs
from pipeline.store.store import Store
from pipeline.telemetry.tally import Occurrences, ProcessTally, asking, tally
from workers.tallying import saving_tallies

KEY = ("webhook", "task", "unsigned")


def taken(counter):
    with counter.taken() as counts:
        return {key: counted.times for key, counted in counts.items()}


def test_a_flood_is_news_once_and_counted_whole():
    counter = ProcessTally()
    assert [counter.count(*KEY) for _ in range(1000)].count(True) == 1
    assert taken(counter) == {KEY: 1000} and taken(counter) == {}
    counter.news.clear()
    assert not counter.count(*KEY) and not counter.news.is_set()


def test_counts_that_could_not_be_stored_are_kept():
    counter = ProcessTally()
    counter.count(*KEY)
    with pytest.raises(TryLater), counter.taken():
        counter.count(*KEY)
        raise TryLater("The database is down.")
    assert taken(counter) == {KEY: 2}


def test_the_counts_of_several_processes_add_up_and_a_stop_loses_none(tmp_path):
    store = Store(Settings(home=tmp_path))
    signs.add_tallies(store.database, {KEY: Occurrences(5, 1.0)})
    taken(tally)
    with saving_tallies(store.database):
        for _ in range(100):
            tally.count(*KEY)
    assert signs.tallies(store, "webhook")["task"]["unsigned"].times == 105


def test_a_failure_from_before_the_clock_stepped_back_does_not_outlast_an_answer(tmp_path):
    store, now = Store(Settings(home=tmp_path)), time.time()
    for outcome, moment in (("unavailable", now + 1000), ("answered", now)):
        signs.add_tallies(store.database, {("outside", "model", outcome): Occurrences(1, moment)})
    assert signs.standing_failure(signs.tallies(store, "outside")["model"], now) is None


@pytest.mark.parametrize(
    ("error", "outcomes"),
    [
        (TryLater(""), ["unavailable"]),
        (UsageError(), ["rejected"]),
        (FixboxError(), ["answered"]),
        (Interrupted(), []),
    ],
)
def test_a_request_is_counted_by_how_it_ends(error, outcomes):
    taken(tally)
    with pytest.raises(type(error)), asking("made-up"):
        raise error
    assert [outcome for _, system, outcome in taken(tally) if system == "made-up"] == outcomes


@pytest.mark.parametrize(
    ("moments", "failure"),
    [
        ({}, None),
        ({"answered": -9, "unavailable": -5}, "unavailable"),
        ({"answered": -5, "unavailable": -9}, None),
        ({"rejected": -5}, "rejected"),
        ({"silent": -signs.FAILURE_STANDS_SECONDS - 1}, None),
    ],
)
def test_a_failure_stands_until_an_answer_or_until_it_is_old(moments, failure):
    outcomes = {outcome: Occurrences(1, moment) for outcome, moment in moments.items()}
    assert signs.standing_failure(outcomes, 0) == failure

from concurrent.futures import ThreadPoolExecutor

from pipeline.store import signs
from pipeline.telemetry.tally import Occurrences


def test_counts_that_are_added_at_once_all_arrive(store):
    def add(_):
        signs.add_tallies(store.database, {("webhook", "task", "unsigned"): Occurrences(2, 1.0)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    assert signs.tallies(store, "webhook") == {"task": {"unsigned": (40, 1.0)}}
    assert signs.retrying(store.database) == {}

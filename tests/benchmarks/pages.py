"""The reviewer's pages with 100,000 runs against 1,000, and with a 1 MB diff against a small one.

Run `python -m tests.benchmarks.pages`. Each figure is the processor time of a request over loopback, client
and server together, on SQLite: the median of nine, unless it says otherwise.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from sqlalchemy import insert, select

from pipeline.runs.run import Brief
from pipeline.store.tables import changes, runs
from tests.dashboard.site import Site, new_file
from tests.fakes.github import FakeGitHub

SIZES = (1_000, 100_000)
REPOSITORIES = 50
DAYS = 90
STATES = {
    "merged": 60,
    "no_change": 15,
    "closed": 10,
    "superseded": 8,
    "failed": 4,
    "in_review": 2,
    "awaiting_publish": 1,
}


def fill(site, repositories, number):
    """Copies one real row for each state and repository, as the store would take minutes to write them."""
    for repository in repositories:
        for state in STATES:
            site.add(state, on=repository, brief=Brief(text="A report of ordinary length. " * 50))
    with site.store.database.write() as connection:
        change_rows = {row.id: row._asdict() for row in connection.execute(select(changes))}
        originals = [row._asdict() for row in connection.execute(select(runs))]
        chance, now = random.Random(1), time.time()
        chosen = chance.choices(
            originals, [STATES[row["state"]] for row in originals], k=number - len(originals)
        )
        new_changes, new_runs = [], []
        for index, row in enumerate(chosen):
            id, at = f"{chance.getrandbits(48):012x}", now - DAYS * 86_400 * (1 - index / len(chosen))
            new_changes.append(change_rows[row["change"]] | {"id": id, "subject": id})
            times = {"created_at": at, "published_at": row["published_at"] and at + chance.uniform(60, 600)}
            new_runs.append(
                row | times | {"id": id, "change": id, "trigger": id, "cost_usd": chance.random()}
            )
        connection.execute(insert(changes), new_changes)
        connection.execute(insert(runs), new_runs)


def once(person, address):
    started = time.process_time()
    person.http.get(address).raise_for_status()
    return (time.process_time() - started) * 1000


def typical(person, address):
    return statistics.median(once(person, address) for _ in range(9))


def measure(site, repositories, number):
    fill(site, repositories, number)
    person, run = site.signed_in("reviewer"), site.add(on=repositories[0])
    addresses = {
        "Inbox": "/",
        "Inbox, 80 days back": f"/?before={time.time() - 80 * 86_400:.6f}-0",
        "Inbox, one repository": "/?repository=acme/service-7",
        "Inbox, by state and verdict": "/?status=failed&verdict=proven",
        "Inbox, search with no match": "/?q=nothing+like+it",
        "Inbox, search matching all": "/?q=total",
        "Run": f"/runs/{run.id}",
    }
    once(person, "/overview?days=7")  # compiles the templates
    figures = {name: typical(person, address) for name, address in addresses.items()}
    figures["Overview, first view (one request)"] = once(person, "/overview")
    return figures | {"Overview, later views": typical(person, "/overview")}


def diff_of(size):
    lines = [f"    total_{n} = compute(prices[{n}], rate=0.25)  # line {n}" for n in range(size // 60 + 1)]
    return new_file("generated.py", lines)


def table(headings, small, large):
    print(f"\n| Page | {headings[0]} | {headings[1]} | Ratio |\n| --- | --- | --- | --- |")
    for name in small:
        print(f"| {name} | {small[name]:.0f} ms | {large[name]:.0f} ms | {large[name] / small[name]:.1f} |")


def main():
    with FakeGitHub() as github:
        repositories = [github.repository(f"acme/service-{number}") for number in range(REPOSITORIES)]
        results = []
        for size in SIZES:
            with tempfile.TemporaryDirectory() as home, Site(Path(home), github) as site:
                results.append(measure(site, repositories, size))
    table([f"{size:,} runs" for size in SIZES], *results)

    with tempfile.TemporaryDirectory() as home, Site(Path(home)) as site:
        operator = site.operator()
        pages = [f"/runs/{site.add(patch=diff_of(size)).id}" for size in (10_000, 1_000_000)]
        table(("10 kB diff", "1 MB diff"), *({"Run": typical(operator, page)} for page in pages))


if __name__ == "__main__":
    main()

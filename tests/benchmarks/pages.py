"""The reviewer's pages with 100,000 runs against 1,000, and with a 1 MB diff against a small one.

Run `python -m tests.benchmarks.pages`. Each figure is the processor time of a request over loopback, client
and server together, on SQLite: the median of seven. No figure is cached.
"""

import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import insert, select

from pipeline.runs.run import Brief
from pipeline.store.searching import words
from pipeline.store.summaries import summary_row
from pipeline.store.tables import changes, runs, summaries
from tests.dashboard.site import Site, new_file
from tests.fakes.github import FakeGitHub

SIZES = (1_000, 100_000)
REPOSITORIES = 50
DAYS = 90
MODELS = ("anthropic:large", "anthropic:small", "openai:own")
WORDS = [
    *("total", "refund", "Zürich", "login", "button", "export", "invoice", "rounding", "fails", "when"),
    *("the", "order", "is", "empty", "coupon", "timeout", "webhook", "retry", "ошибка", "shipping"),
    *("address", "missing", "after", "upgrade", "crashes", "on", "large", "files"),
]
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
    """Copies a real run for each state and repository, as the store would take minutes to write them."""
    for repository in repositories:
        for state in STATES:
            site.add(state, on=repository, brief=Brief(text="A report of ordinary length. " * 50))
    originals = site.store.runs.newest()
    chance, now = random.Random(1), time.time()
    weights = [STATES[run.state] for run, _ in originals]
    chosen = chance.choices(originals, weights, k=number - len(originals))
    with site.store.database.write() as connection:
        rows = {
            row.id: row._asdict() for table in (changes, runs) for row in connection.execute(select(table))
        }
        new = {changes: [], runs: [], summaries: []}
        for index, (run, change) in enumerate(chosen):
            id, at = f"{chance.getrandbits(48):012x}", now - DAYS * 86_400 * (1 - index / len(chosen))
            new[changes].append(rows[change.id] | {"id": id, "subject": id})
            new[runs].append(rows[run.id] | {"id": id, "change": id, "trigger": id, "created_at": at})
            title, name = " ".join(chance.sample(WORDS, 7)), change.repository.name
            texts = (
                title,
                f"{name}#{index}",
                f"PAY-{index}",
                f"fixbox/PAY-{index}-{id}",
                id,
                f"dev{index % 40}",
            )
            varied = {"run": id, "created_at": at, "day": int(at // 86_400), "words": words(*texts)}
            varied |= {"model": chance.choice(MODELS), "cost_usd": chance.random(), "tokens": 100_000}
            wait = {"wait_ms": run.published_at and chance.randrange(60_000, 600_000)}
            new[summaries].append(summary_row(run, change) | varied | wait)
        for table, values in new.items():
            connection.execute(insert(table), values)


def once(person, address):
    started = time.process_time()
    person.http.get(address).raise_for_status()
    return (time.process_time() - started) * 1000


def compare(small, large):
    """Each is a person and an address. They take turns, so that other load meets both alike."""
    times = [(once(*small), once(*large)) for _ in range(7)]
    return [statistics.median(side) for side in zip(*times, strict=True)]


def requests(site, repositories, number):
    fill(site, repositories, number)
    person, run = site.signed_in("reviewer"), site.add(on=repositories[0])
    addresses = {
        "Inbox": "/",
        "Inbox, 80 days back": f"/?before={time.time() - 80 * 86_400:.6f}-0",
        "Inbox, one repository": "/?repository=acme/service-7",
        "Inbox, state and verdict that no run has": "/?status=failed&verdict=proven",
        "Search, a common word": "/?q=total",
        "Search, no match": "/?q=nothing+like+it",
        "Search, common words that never meet": "/?q=e+total+zurich+dev1+dev2",
        "Search, the oldest ticket's key": "/?q=PAY-8",
        "Search, a pull request's address": "/?q=https://github.test/acme/service-7/pull/80",
        "Search within a state, no match": "/?q=nothing&status=merged",
        "Overview, 30 days": "/overview",
        "Overview, 90 days": "/overview?days=90",
        "Spend, 90 days": "/spend?days=90",
        "Repositories": "/repositories",
        "Run": f"/runs/{run.id}",
    }
    return {name: (person, address) for name, address in addresses.items()}


def diff_of(size):
    lines = [f"    total_{n} = compute(prices[{n}], rate=0.25)  # line {n}" for n in range(size // 60 + 1)]
    return new_file("generated.py", lines)


def table(headings, small, large):
    print(f"\n| Page | {headings[0]} | {headings[1]} | Ratio |\n| --- | --- | --- | --- |")
    for name in small:
        few, many = compare(small[name], large[name])
        print(f"| {name} | {few:.0f} ms | {many:.0f} ms | {many / few:.1f} |")


def main():
    with FakeGitHub() as github, ExitStack() as stack:

        def site(github=None):
            return stack.enter_context(Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), github))

        repositories = [github.repository(f"acme/service-{number}") for number in range(REPOSITORIES)]
        table([f"{size:,} runs" for size in SIZES], *(requests(site(github), repositories, n) for n in SIZES))
        local = site()
        pages = [f"/runs/{local.add(patch=diff_of(size)).id}" for size in (10_000, 1_000_000)]
        table(("10 kB diff", "1 MB diff"), *({"Run": (local.operator(), page)} for page in pages))


if __name__ == "__main__":
    main()

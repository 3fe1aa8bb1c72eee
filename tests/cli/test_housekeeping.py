"""Someone who only uses the command line: caches, history, branches and samples stay within bounds."""

import os
import time
from dataclasses import replace

from cli.demo import _make_repository
from cli.kept_branches import prune_branches
from cli.local_run import start_local
from cli.samples import KEPT, prune_samples
from pipeline.config.settings import Settings
from pipeline.git.locks import try_lock
from pipeline.jobs.timer import longest_retention
from pipeline.runs.change import Options
from pipeline.runs.states import State
from pipeline.runs.status import InReview, Working, cancelled
from pipeline.wiring import wire
from tests.repos import Repo, git


def run_in(services, repository, *statuses):
    run = start_local(services, str(repository), "A bug", "It is wrong.", Options())
    with services.store.edit(run.change) as edit:
        for status in statuses:
            run = edit.move(run, status)
    return run


def in_review(services, repository):
    steps = (Working(state=state) for state in (State.PREPARING, State.PROVING))
    return run_in(services, repository, *steps, InReview())


def test_a_command_prunes_caches_and_applies_retention_only_when_that_is_due(fixbox, tmp_path):
    shop = Repo(tmp_path / "shop", {"large": os.urandom(2**20)})
    services = wire(Settings(home=fixbox.home))
    run_in(services, shop.path, cancelled("Nobody wants it."))
    needed = in_review(services, shop.path)

    def command(**env):
        assert fixbox.cli("exec", shop.path, "--no-setup", "true", env=env).returncode == 0
        return (fixbox.home / "tidied").stat().st_mtime_ns

    assert command() == command()
    assert (len(list(fixbox.home.glob("checkouts/*"))), len(services.store.runs.newest())) == (1, 2)
    command(FIXBOX_RETENTION__CACHE_MB="1", FIXBOX_RETENTION__DAYS="0.000001")
    assert not list(fixbox.home.glob("checkouts/*"))
    assert [run.id for run, _ in services.store.runs.newest()] == [needed.id]


def test_a_command_keeps_what_a_service_with_a_longer_retention_would(tmp_path):
    services = wire(Settings(home=tmp_path))
    services.store.facts.put("retention", "service", {"days": 3650, "delivery_days": 1})
    retention = longest_retention(services)
    assert (retention.days, retention.delivery_days) == (3650, services.settings.retention.delivery_days)


def test_an_old_branch_goes_unless_it_is_in_review(tmp_path):
    shop, services = Repo(tmp_path / "shop", {"a": "a"}), wire(Settings(home=tmp_path))
    needed = services.store.runs.find(in_review(services, shop.path).id)[1].branch_name
    rejected = shop.commit({"a": "rejected"}) or shop.head
    for name, branches in {"used": [f"HEAD~:refs/heads/{needed}"], "unused": []}.items():
        git(tmp_path, "init", "-q", "--bare", folder := tmp_path / "branches" / f"{name}.git")
        shop.git("push", "-q", folder, "HEAD:refs/heads/fixbox/rejected", *branches)

    prune_branches(services)
    assert len(list(tmp_path.glob("branches/*"))) == 2
    prune_branches(replace(services, settings=Settings(home=tmp_path, retention={"days": 1e-9})))
    (folder,) = tmp_path.glob("branches/*")
    assert git(folder, "for-each-ref", "--format=%(refname:short)") == needed
    assert rejected not in git(folder, "cat-file", "--batch-all-objects", "--batch-check")


def test_old_samples_go_unless_they_are_in_use_or_have_been_worked_in(tmp_path):
    services = wire(Settings(home=tmp_path))
    samples = [_make_repository(tmp_path / "demo" / f"sample-{number}") for number in range(KEPT + 5)]
    old, edited, shown, amended, broken = samples[:5]
    git(old, "commit", "--allow-empty", "-m", "Fix it\n\nFixbox-Run: 0123456789ab")
    git(amended, "commit", "--amend", "-m", "In my words")
    (broken / ".git/HEAD").unlink()
    (edited / "notes.txt").write_text("mine")
    for age, sample in enumerate(reversed(samples)):
        os.utime(sample, (0, time.time() - 60 * age))
    run, lock = in_review(services, old), try_lock(shown, shared=True)

    prune_samples(services)
    os.close(lock)
    assert sorted(tmp_path.glob("demo/*")) == samples[1:]
    assert services.store.runs.state(run.id) is State.CLOSED

"""What the model loop asks of the rest of the pipeline, from a label to a pull request."""

import time

import pytest

from pipeline.jobs.retrying import TRIES
from tests.fakes.model import bash, call, say, write
from tests.fakes.registries import Registries
from tests.phases import test_relock as node
from tests.world import DONE, FIX, wait_for

PROVE, INSTALL = call("prove", {}), call("install", {"reason": "It adds up money properly."})


def test_the_model_is_oriented_and_tries_the_proof_before_it_finishes(world):
    rules = "Commits: <type>(<scope>): <subject>, as [the guide](docs/commits.md) says."
    repository = world.repository({"AGENTS.md": rules, "web/CLAUDE.md": "Use tabs."}, name="own-model")
    steps = (
        PROVE + bash("echo 'count = None' >> shop.py") + PROVE,
        bash("git checkout .") + FIX + PROVE,
        DONE,
    )
    world.model.fail(503, step=2, retry_after=60)
    world.labelled_issue(*steps, repository=repository, body='File "/app/shop.py", line 2, in total')
    last = world.model.requests[-1]
    for fact in (rules, "for web/:\n\nUse tabs.", "web/ (1 file)", "2\t    return sum(prices) + 1"):
        assert fact in last.prompt
    nothing, _, broken, _, _, proven = last.results
    assert "nothing to prove" in nothing
    assert "`failing`" in broken and "test_count" in broken
    assert "`proven` (strong)" in proven
    run = world.run(repository)
    assert (run.state, run.work.attempt, run.work.model) == ("in_review", 1, "openai:its-own, openai:spare")
    assert (last.body["model"], last.body["reasoning_effort"]) == ("spare", "low")


@pytest.mark.slow
def test_an_outage_that_names_its_own_wait_is_still_given_up_on(own_world):
    world = own_world(env={"FIXBOX_WORKER__RETRY_SECONDS": "0.0001"}).start()
    world.model.fail(503, times=None, retry_after=0.01)
    run = world.run(world.labelled_issue().repository)
    assert (run.state, len(world.model.requests)) == ("failed", 4 * TRIES)
    assert "HTTP 503" in run.reason


@pytest.mark.full
def test_a_dependency_is_asked_for_early_and_approved_once(own_world):
    with Registries() as registries:
        registries.add_wheel("adder", "1.0", {"adder.py": "add = sum\n"})
        world = own_world(env=registries.env("pypi")).start()
        repository = world.repository({"requirements.txt": ""})
        issue = world.labelled_issue(
            INSTALL + write("requirements.txt", "adder==1.0\n") + PROVE + INSTALL + FIX,
            bash("python -c 'import adder; print(adder.add([20, 22]))'"),
            bash("sed -i 's/sum(prices) + 1/adder.add(prices)/; 1i import adder' shop.py"),
            say("It needed a library."),
            repository=repository,
        )
        held = world.run(repository)
        assert (held.state, held.flag_names) == ("awaiting_publish", ["dependencies_changed"]), held.reason
        assert "accept the dependencies of this unfinished patch" in issue.status
        assert "has not finished" in issue.status and not [
            r for r in registries.requests if "adder" in r.path
        ]

        world.command(issue, "/fixbox approve")
        run = world.run(repository)
        assert (run.state, run.work.attempt, len(run.approvals)) == ("in_review", 1, 1), run.reason
        too_early, _, not_yet, _, after, imported, _ = world.model.requests[-1].results
        assert "add the dependency" in too_early and "call `install` first" in not_yet
        assert "came after `install`" in after and "\n42\n" in imported
        assert [request.step for request in world.model.requests] == [0, 1, 2, 3]
        assert "**Proven" in repository.pulls[0].body


@pytest.mark.slow
def test_an_early_approval_covers_only_the_manifest_that_was_seen(own_world):
    with Registries() as registries:
        registries.add_wheel("adder", "1.0", {"adder.py": "add = sum\n"})
        world = own_world(
            env=registries.env("pypi"), config='[repositories."*/held-*"]\ngates.publish = "always"\n'
        )
        depend = write("requirements.txt", "adder==1.0\n") + INSTALL
        misspelt = write("requirements.txt", "addre==1.0\n") + INSTALL
        repository = world.start().repository({"requirements.txt": ""})
        issue = world.labelled_issue(
            misspelt, depend, FIX + bash("echo '# later' >> requirements.txt"), DONE, repository=repository
        )
        world.command(issue, "/fixbox approve")
        assert world.model.saw("cannot be installed") and "has not finished" in world.run(repository).reason
        world.command(issue, "/fixbox approve")
        run = world.run(repository)
        assert (run.proof.verdict, run.status.holds) == ("proven", ("dependencies_changed",))

        repository = world.repository({"requirements.txt": ""}, name="held")
        world.command(world.labelled_issue(depend, FIX, DONE, repository=repository), "/fixbox approve")
        assert world.run(repository).status.holds == ("policy",)


@pytest.mark.slow
def test_a_lock_that_joins_after_an_early_approval_needs_no_second_one(own_world):
    with Registries() as registries:
        old, _ = registries.add_npm("old"), registries.add_npm("new")
        world = own_world(env=registries.env("npm")).start()
        repository = world.hub.repository("acme/shop", node.workspace(old=old))
        depend = write(node.MEMBER, node.member(new="1.0.0", old="^1.0.0"))
        issue = world.labelled_issue(depend + INSTALL, node.FIX + PROVE, node.DONE, repository=repository)
        world.command(issue, "/fixbox approve")
        run = world.run(repository)
        assert (run.state, len(run.approvals)) == ("in_review", 1), run.reason
        assert "`proven`" in world.model.requests[-1].results[-1]
        assert node.versions(repository.pulls[0]) == {"old": "1.0.0", "new": "1.0.0"}
        assert "new 1.0.0 added" in repository.pulls[0].body


def test_a_reply_that_a_cancel_cuts_off_is_still_counted(world, monkeypatch):
    def never_ending(_, pieces):
        yield from pieces[:2]
        while True:
            time.sleep(0.05)
            begun.append(True)
            yield b": thinking\n\n"

    begun = []
    monkeypatch.setattr(world.model, "deliver", never_ending)
    issue = world.labelled_issue(DONE, settle=False)
    wait_for(lambda: len(begun) > 5)
    world.command(issue, "/fixbox cancel")
    run = world.run(issue.repository)
    assert run.state == "cancelled" and run.usage.input_tokens > 1000

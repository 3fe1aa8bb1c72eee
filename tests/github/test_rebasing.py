"""A moved target is rebased onto and proved again. Approvals survive only identical changed lines."""

from tests.fakes.model import bash, say
from tests.world import SHOP


def test_an_approval_survives_an_identical_rebase_and_the_merge_waits_for_ci(world):
    repository = world.repository(name="merging")
    pull = world.fixed_issue(repository=repository)
    approved, calls = pull.head, len(world.model.requests)
    pull.pass_workflow()
    tip = repository.push({"shop.py": "# Prices.\n" + SHOP["shop.py"]})
    pull.approve()
    world.settle()
    assert pull.head != approved and repository.bare.git("rev-parse", f"{pull.head}^") == tip
    assert (pull.check("fixbox/proof").title, pull.check("fixbox/review").conclusion) == ("Proven", "success")
    assert (
        not pull.merged
        and "approvals hold" in pull.status
        and "waits for the check `test`, which ran" in pull.status
    )

    pull.pass_workflow()
    world.settle()
    assert pull.merged and len(world.model.requests) == calls


def test_a_conflict_goes_to_the_fixer_and_back_to_review(world):
    repository = world.repository(name="merging")
    pull = world.fixed_issue(repository=repository)
    repository.push({"shop.py": SHOP["shop.py"].replace("sum(prices) + 1", "sum(map(int, prices)) + 1")})
    resolve = bash("sed -i '/^[<=>]\\{7\\}/d; /return sum(prices)$/d; s/ + 1$//' shop.py")
    world.model.script(say("Looks fine."), resolve, say("Kept both sides."))
    pull.approve()
    world.settle()
    assert world.model.saw("conflicts with main") and world.model.saw("still has conflict markers")
    assert "    return sum(map(int, prices))\n" in pull.read("shop.py") and len(pull.commits) == 1
    assert not pull.merged and "older head" in pull.check("fixbox/review").summary
    assert "needs a new review" in pull.status and "Kept both sides." in pull.status
    assert "I removed it.\n\nKept both sides." in repository.bare.git("log", "-1", "--format=%B", pull.head)


def test_a_rebase_never_rewrites_a_persons_commits(world):
    pull = world.fixed_issue()
    world.command(pull, "/fixbox rebase")
    assert "already up to date" in pull.status
    assert "Ready for review" in pull.repository.subjects[1].status

    theirs = pull.push({"notes.txt": "Mine.\n"})
    pull.approve()
    pull.repository.push({"news.txt": "Later.\n"})
    world.command(pull, "/fixbox rebase")
    assert theirs in pull.commits and pull.read("notes.txt") and pull.read("news.txt")
    assert pull.check("fixbox/review").conclusion == "success"


def test_the_merge_waits_for_a_red_check_that_shares_a_green_ones_name(world):
    pull = world.fixed_issue(repository=world.repository(name="merging"))
    with world.hub.deliveries.dropped():
        pull.fail_workflow(name="Windows")
    pull.pass_workflow(name="Linux")
    pull.approve()
    world.settle()
    assert not pull.merged and "waits for the check `test` to pass" in pull.status

    pull.undecided_merges = 1
    pull.pass_workflow(name="Windows")
    world.settle()
    assert pull.merged

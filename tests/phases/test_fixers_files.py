"""What a fixer leaves in its files: setup runs none of it unapproved, and a passing mess does no harm."""

from tests.fakes.model import bash
from tests.world import DONE, FIX

SETUP = 'setup = "! grep -q Unapproved shop.py"\n'
"""Fails if it meets the follow-up's code."""
DEPEND = bash("echo dep > requirements.txt")


def test_approving_a_dependency_approves_no_later_code(world):
    repository = world.repository({".fixbox.toml": SETUP, "requirements.txt": ""})
    world.command(world.labelled_issue(FIX, DEPEND, DONE, repository=repository), "/fixbox approve")
    (pull,) = repository.pulls
    world.command(pull, "/fixbox fix Add a comment.", bash("echo '# Unapproved' >> shop.py"), DONE)
    assert "Unapproved" in pull.read("shop.py")
    pull.repository.push({"requirements-docs.txt": "# So that setup runs again.\n"})
    world.command(pull, "/fixbox rebase")
    run = world.run(pull.repository)
    assert (run.request.kind, run.state, run.reason) == ("rebase", "in_review", None)

    world.command(pull, "/fixbox fix Say why.", bash("echo '# Why.' >> requirements.txt"), DONE)
    run = world.run(pull.repository)
    assert (run.state, run.flag_names) == ("awaiting_publish", ["dependencies_changed"])
    assert "Why" not in pull.read("requirements.txt")


def test_a_step_whose_files_make_no_patch_does_not_end_the_run(world):
    away, back = bash("mv .git/base-index /tmp/"), bash("mv /tmp/base-index .git/")
    issue = world.labelled_issue(away, back, FIX, DONE)
    assert world.run(issue.repository).state == "in_review"


def test_the_reviewer_is_told_what_the_patch_leaves_out(world):
    repository = world.repository({".gitignore": "lib/\n", "web/lib/old.js": "1\n"})
    make = bash("echo 2 | tee web/lib/sum.js 'web/lib/@lost.js'; git add -f web/lib/sum.js")
    world.labelled_issue(make, FIX, DONE, repository=repository)
    (pull,) = repository.pulls
    assert pull.read("web/lib/sum.js") == "2\n"
    assert "- `web/lib/@lost.js` is left out of the patch: git ignores it." in pull.body
    shown = world.json("show", world.run(repository).id)
    assert shown["left_out"] == [{"path": "web/lib/@lost.js", "reason": "ignored"}]

    follow_up = bash("echo '# Why.' >>shop.py; touch web/lib/later.js")
    world.command(pull, "/fixbox fix Say why.", follow_up, DONE)
    assert any("`web/lib/later.js` is left out" in comment.body for comment in pull.comments)

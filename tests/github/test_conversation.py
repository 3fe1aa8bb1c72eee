"""A maintainer works with Fixbox from an issue to its merge, without leaving GitHub."""

from tests.fakes.model import ask, bash, say
from tests.world import DONE, FIX, REPORT, SUBJECT, TITLE, wait_for

DOCUMENT = bash('sed -i \'1i """Prices."""\' shop.py'), say("Added a docstring.")
PLAN = say("1. Remove the stray `+ 1`.\n2. Run the tests.")


def test_from_an_issue_through_review_and_a_red_build_to_the_merge(world):
    files = {".fixbox.toml": 'lint = "test ! -e typo.txt"\n', "CODEOWNERS": "*.py @reviewer @maintainer\n"}
    repository = world.repository(files, name="merging")
    repository.require_check("fixbox/review")
    issue = world.labelled_issue(repository=repository)
    (pull,) = repository.pulls
    assert pull.requested_reviewers == ["reviewer"]
    assert (pull.check("fixbox/review").conclusion, pull.comments) == (None, [])

    world.model.script(*DOCUMENT)
    inline = [("shop.py", 1, "Say what this is."), ("shop.py", 2, "/fixbox fix and keep the sum")]
    review = pull.request_changes("Nearly.", inline=inline)
    world.settle()
    asked = world.model.requests[-1].prompt
    for context in (REPORT, "stray `+ 1`", "Nearly.", "shop.py, line 1", "Say what this is.", "keep the sum"):
        assert context in asked
    assert len(pull.commits) == len(world.runs(repository)) == 2
    assert [[pull.head in reply.body for reply in thread.replies] for thread in review.comments] == [
        [True]
    ] * 2
    assert "in answer to the review" in pull.status

    theirs = pull.push({"typo.txt": "oops\n"})
    world.model.script(bash("rm typo.txt"), say("Removed the file that lint refuses."))
    pull.fail_workflow("LINT-SAYS-NO")
    world.settle()
    assert world.model.saw("LINT-SAYS-NO")
    assert (pull.commits[2:], pull.read("typo.txt")) == ([theirs, pull.head], None)
    assert pull.check("fixbox/proof").conclusion == "success"
    assert "reviewer has asked for changes" in pull.check("fixbox/review").summary

    repository.report_check("build", None, head=pull.head)
    pull.approve()
    world.settle()
    assert not pull.merged and "waits for the check `build`" in pull.status
    repository.report_check("build", "success", head=pull.head)
    world.settle()
    assert (pull.merged_by, issue.state) == (world.hub.bot, "closed")
    assert [run.state for run in world.runs(repository)] == ["superseded", "superseded", "merged"]
    assert "Merged" in issue.status and "Merged" in pull.status
    assert issue.replies == pull.replies == []


def test_plan_approve_fix(world):
    repository = world.repository()
    issue = repository.open_issue(TITLE, REPORT)
    world.model.script(bash("touch scribble.txt"), PLAN, plan=True)
    world.command(issue, "  /FixBox PLAN keep it small\r\n")
    assert "Remove the stray" in issue.status and "It expires on" in issue.status
    assert world.model.saw("keep it small") and list(repository.branches) == ["main"]

    assert "takes write access" in world.command(issue, "/fixbox approve", by="stranger")
    assert world.command(issue, "> /fixbox approve\n\n```\n/fixbox approve\n```") == ""
    assert world.run(repository).state == "awaiting_plan"

    world.command(issue, "/fixbox approve", FIX, DONE)
    (pull,) = repository.pulls
    assert "Remove the stray" in world.model.requests[-1].text
    assert pull.read("scribble.txt") is None and f"#{pull.number}" in issue.status
    assert "decide there" in world.command(issue, "/fixbox approve", by="reviewer")


def test_a_question_is_answered_and_the_work_goes_on(world):
    issue = world.labelled_issue(ask("Is the extra one a fee?"))
    assert "Is the extra one a fee?" in issue.status and issue.repository.pulls == []

    issue.comment("THE-REPORTERS-ANSWER", by="reporter")
    world.command(issue, "> THE-QUOTED-PART\n\nSAID-ABOVE\n/fixbox fix No, it is a slip.", FIX, DONE)
    asked = world.model.requests[-1].prompt
    assert all(text in asked for text in (REPORT, "a fee?", "it is a slip", "THE-QUOTED-PART", "SAID-ABOVE"))
    assert "THE-REPORTERS-ANSWER" not in asked
    assert "Ready for review" in issue.status


def test_help_and_commands_with_nothing_to_act_on(world):
    issue = world.repository().open_issue(TITLE, REPORT)
    listed = world.command(issue, "/fixbox help")
    for verb in ("fix", "plan", "approve", "reject", "cancel", "retry", "rebase"):
        assert f"`/fixbox {verb}" in listed
    assert "`merge` is not a Fixbox command" in world.command(issue, "/fixbox merge")
    for verb in ("approve", "reject", "cancel", "retry", "rebase"):
        assert "start one with `/fixbox fix`" in world.command(issue, f"/fixbox {verb}")
    issue.close()
    assert "reopen it first" in world.command(issue, "/fixbox fix")
    assert world.runs(issue.repository) == []


def test_cancel_retry_and_reject(world):
    thinking = world.model.hold()
    issue = world.labelled_issue(settle=False)
    thinking.wait()
    issue.comment("/fixbox cancel")
    wait_for(lambda: world.run(issue.repository).state == "cancelled")
    thinking.release()
    world.settle()
    assert "maintainer cancelled it" in issue.status and issue.repository.pulls == []

    world.command(issue, "/fixbox retry")
    (pull,) = issue.repository.pulls
    assert "reject it to close it" in world.command(pull, "/fixbox cancel")
    world.command(pull, "/fixbox reject", by="reviewer")
    assert pull.state == "closed" and "reviewer rejected it" in issue.status

    pull.reopen()
    world.settle()
    assert world.run(issue.repository).state == "in_review" and "Ready for review" in issue.status


def test_a_persons_pull_request_gets_a_commit_and_then_needs_a_review(world):
    repository = world.repository(name="merging")
    pull = repository.open_pull({"notes.txt": "Mine.\n"}, title="Add notes")
    theirs = pull.head
    world.settle()
    assert pull.check("fixbox/review").conclusion == "success"

    world.command(pull, "/fixbox fix Mend the total too", FIX, DONE)
    assert (pull.commits, repository.pulls) == ([theirs, pull.head], [pull])
    assert repository.bare.git("log", "-1", "--format=%s", pull.head) == SUBJECT
    assert pull.check("fixbox/review").conclusion is None and "Proven" in pull.status

    pull.approve()
    world.settle()
    assert pull.check("fixbox/review").conclusion == "success" and not pull.merged
    assert "revert it there" in world.command(pull, "/fixbox reject")


def test_a_fork_is_offered_a_patch_that_applies(world):
    repository = world.repository()
    pull = repository.open_pull({".fixbox.toml": 'test = "true"\n'}, by="stranger", fork=True)
    theirs = pull.head
    world.command(pull, "/fixbox fix", FIX, DONE)
    assert (pull.head, list(repository.branches)) == (theirs, ["main"])
    assert "A patch for you to apply" in pull.status and "Proven" in pull.status
    patch = world.cli("show", world.run(repository).id, "--patch").stdout
    assert "+    return sum(prices)\n" in patch and f"```diff\n{patch}```" in pull.status
    assert pull.check("fixbox/review").conclusion == "success"


def test_a_command_in_a_review_counts(world):
    pull = world.fixed_issue()
    theirs = pull.repository.open_pull({"notes.txt": "Mine.\n"})
    theirs.review("commented", "/fixbox help")
    world.model.script(*DOCUMENT)
    (thread,) = pull.review(
        "commented", "/fixbox fix", inline=[("shop.py", 1, "/fixbox fix Explain")]
    ).comments
    world.settle()
    assert "`/fixbox rebase`" in theirs.replies[0]
    assert (len(pull.commits), len(thread.replies), len(world.runs(pull.repository))) == (2, 1, 2)
    assert pull.repository.subjects[1].status.endswith(f"**Ready for review:** #{pull.number}")


def test_a_request_for_changes_obeys_the_command_in_it(world):
    pull = world.fixed_issue()
    world.model.script(PLAN, plan=True)
    pull.request_changes("/fixbox plan", inline=[("shop.py", 1, "Rethink this.")])
    world.settle()
    assert "A plan waits" in pull.status and world.model.saw("Rethink this.")
    pull.request_changes("/fixbox reject")
    world.settle()
    assert [run.state for run in world.runs(pull.repository)] == ["in_review", "closed"]


def test_a_command_in_a_thread_brings_what_writers_said_there(world):
    pull = world.fixed_issue()
    pull.comment("SAID-IN-THE-DISCUSSION", by="colleague")
    (thread,) = pull.review("commented", inline=[("shop.py", 2, "SAID-IN-THE-THREAD")]).comments
    thread.reply("SAID-BY-A-READER", by="reader")
    world.model.script(*DOCUMENT)
    thread.reply("/fixbox fix")
    world.settle()
    asked = world.model.requests[-1].prompt
    assert all(text in asked for text in ("shop.py, line 2", "IN-THE-THREAD", "IN-THE-DISCUSSION"))
    assert "BY-A-READER" not in asked and len(pull.commits) == 2


def test_agent_instructions_are_read_through_a_link(world):
    issue = world.labelled_issue(FIX, bash("echo HOUSE-RULES > CLAUDE.md; ln -s CLAUDE.md AGENTS.md"), DONE)
    world.command(issue, "/fixbox approve")
    issue.repository.pulls[0].merge()
    world.labelled_issue(*DOCUMENT, repository=issue.repository)
    assert "HOUSE-RULES" in world.model.requests[-2].text


def test_a_persons_push_during_a_run_is_kept(world):
    pull = world.fixed_issue()
    thinking = world.model.hold()
    world.model.script(*DOCUMENT)
    pull.comment("/fixbox fix Add a docstring")
    thinking.wait()
    theirs = pull.push({"notes.txt": "Mine.\n"}, by="colleague")
    thinking.release()
    world.settle()
    assert pull.commits[1:] == [theirs, pull.head]
    assert pull.read("notes.txt") == "Mine.\n" and pull.read("shop.py").startswith('"""Prices.')
    assert len(world.model.requests) == 4


def test_the_repositorys_template_formats_and_owners_are_followed(world):
    template = (
        "<!--\n# Summary of the rules\n-->\n## What\n\n## How was it tested?\n\n- [ ] I read the guide\n"
    )
    repository = world.repository(
        {
            ".github/PULL_REQUEST_TEMPLATE.md": template,
            ".github/CODEOWNERS": "* @colleague\nshop.py @acme/payments @reviewer @left-last-year\n",
            ".fixbox.toml": 'commit_format = "fix: {title}"\nbranch_format = "bots/{change}"\n',
        }
    )
    repository.teams.add("payments")
    pull = world.fixed_issue(repository=repository)
    assert (
        pull.title
        == repository.bare.git("log", "-1", "--format=%s", pull.head)
        == "fix: Correct total in shop.py"
    )
    assert pull.branch.startswith("bots/")
    order = [
        "**Proven.**",
        "## What",
        "stray `+ 1`",
        "## How was it tested?",
        "6 != 5",
        "- [ ] I read",
        "Fixes #1",
    ]
    assert sorted(order, key=pull.body.index) == order
    assert "unittest/case.py" not in pull.body
    assert sorted(pull.requested_reviewers) == ["payments", "reviewer"]

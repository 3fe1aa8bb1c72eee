"""Fixbox as a teammate: it answers, takes a word during its work, and tells the right person once."""

import hmac
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.fakes.model import ask, bash, say
from tests.untrusted.test_context import PNG
from tests.world import DONE, FIX, REPORT, TITLE, World, wait_for

SECRET = "made-up-notify-secret"
NOTE = bash("echo Note. > notes.txt")
TEMPLATE = "## What type of PR is this?\n\n- [ ] Bug fix\n\n## Description\n\n## Related issues\n\nCloses #\n"


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        signed = (
            self.headers["X-Hub-Signature-256"]
            == f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
        )
        status = self.server.outages.pop() if self.server.outages else 200 if signed else 401
        self.server.heard += [json.loads(body)] if status == 200 else []
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as chat:
        chat.heard, chat.outages = [], []
        threading.Thread(target=chat.serve_forever, daemon=True).start()
        config = f'notify = {{ url = "http://127.0.0.1:{chat.server_port}/hook", secret = "{SECRET}" }}\n'
        with World(tmp_path_factory.mktemp("teammate"), {"FIXBOX_MODEL__VISION": "true"}, config) as world:
            world.chat = chat
            yield world.start()
        chat.shutdown()


@pytest.fixture
def world(service):
    logged = len(service.log)
    service.chat.heard.clear()
    yield service
    service.model.release_all()
    service.settle()
    assert not service.model.reset() and "Traceback" not in service.log[logged:]


def mentions(text):
    return re.findall(r"@[\w-]+", text)


def subjects(pull):
    return [pull.repository.bare.git("log", "-1", "--format=%s", commit) for commit in pull.commits]


def review_with_three_threads(world, pull):
    replies = (
        "Thread 1: Added the docstring, @reviewer @acme/all.\nThread 2: Left as it is: `sum` is exact here."
    )
    world.model.script(
        bash('sed -i \'1i """Prices."""\' shop.py'),
        say(f"Subject: Document the module\n\nIt had no docstring.\n\n{replies}"),
    )
    inline = [
        ("shop.py", 1, "Say what this is."),
        ("shop.py", 2, "Use fsum?"),
        ("test_shop.py", 1, "Sort this."),
    ]
    threads = pull.request_changes(inline=inline).comments
    world.settle()
    (done,), (declined,), (unanswered,) = ([each.body for each in thread.replies] for thread in threads)
    assert "Added the docstring" in done and pull.head in done and mentions(done) == []
    assert "`sum` is exact" in declined and "docstring" not in declined
    assert "leaves `test_shop.py` as it was" in unanswered


def test_from_a_question_to_the_merge(world):
    repository = world.repository({".github/pull_request_template.md": TEMPLATE}, name="merging")
    for message in ("feat: add a basket", "fix(shop): round the prices"):
        repository.push({"README.md": message}, message=message, by="colleague")
    issue = repository.open_issue(
        "[BUG] checkout is broken again!!! pls help", f"{REPORT} ![]({repository.upload(PNG)})"
    )

    world.model.script(
        bash("touch scribble"), say("It adds one at `shop.py:2`, not shop.py:99, @reviewer."), plan=True
    )
    question = issue.comment("@fixbox-test why is the total 6?")
    world.settle()
    (answer,) = issue.notices
    assert (question.reactions, mentions(answer), len(world.model.requests[-1].images)) == (
        ["eyes"],
        ["@maintainer"],
        1,
    )
    assert re.findall(r"/blob/(\w+)/([^)]+)", answer) == [(repository.head, "shop.py#L2")]
    run = world.json("show", world.run(repository).id)
    assert (run["kind"], run["state"], list(repository.branches)) == ("answer", "answered", ["main"])

    world.command(issue, "@fixbox-test please mend it", ask("Is the extra one a fee?"))
    assert "It adds one at" in world.model.requests[-1].prompt
    assert mentions(issue.notices[-1]) == ["@maintainer"] and "a fee?" in issue.notices[-1]
    world.command(issue, "@colleague do you know?")
    assert len(world.runs(repository)) == 2

    thinking = world.model.hold(2)
    world.model.script(
        FIX, NOTE, DONE, bash("rm notes.txt"), say("Subject: Drop the stray 1\n\nIt was a slip.")
    )
    issue.comment("No, it is a slip.")
    thinking.wait()
    issue.edit(title=f"{issue.title} (P1)", by="maintainer")
    issue.comment("/fixbox fix STOP, leave no notes.txt", by="colleague")
    thinking.release()
    world.settle()
    (pull,) = repository.pulls
    assert world.model.saw("it is a slip") and world.model.saw("STOP, leave no notes.txt")
    assert ([pull.title], pull.read("notes.txt")) == (
        subjects(pull),
        None,
    ) and pull.title == "fix: drop the stray 1"
    order = [
        "[ ] Bug fix",
        "## Description",
        "It was a slip.",
        "## Related issues",
        "Fixes #1",
        "Requested by",
    ]
    assert sorted(order, key=pull.body.index) == order and mentions(pull.body) == ["@maintainer"]
    message = repository.bare.git("log", "-1", "--format=%B", pull.head)
    assert re.findall(r"Co-authored-by: (\w+) <\d+\+", message) == ["maintainer", "colleague"]

    pull.edit(body=pull.body.replace("[ ] Bug", "[x] Bug").replace("\n", "\r\n"), by="maintainer")
    review_with_three_threads(world, pull)
    assert subjects(pull) == ["fix: drop the stray 1", "docs: document the module"]
    assert all(
        text in pull.body for text in ("[x] Bug fix", "It was a slip.", "It had no docstring.", pull.head)
    )

    pull.approve()
    world.settle()
    assert pull.merged and (len(issue.notices), pull.notices) == (2, [])
    heard = [each["event"] for each in world.chat.heard]
    assert heard == ["answered", "question", "in_review", "in_review", "merged"]
    assert f"<{pull.url}|Pull request>" in world.chat.heard[-1]["text"]


def test_one_word_accepts_the_reporters_reply_and_nobody_else_costs_a_model_call(world):
    world.chat.outages.append(503)
    issue = world.labelled_issue(ask("Is the extra one a fee?"), title="<!channel> Totals")
    calls = len(world.model.requests)
    assert "takes write access" in world.command(issue, "@fixbox-test why?", by="stranger")
    for by, words in (
        ("other[bot]", "@fixbox-test fix"),
        ("stranger", "STRANGERS"),
        ("reporter", "REPORTERS"),
    ):
        assert world.command(issue, words, by=by) == ""
    assert "Did you mean `/fixbox approve`?" in world.command(issue, "/fixbox aprove")
    assert len(world.model.requests) == calls and "The reporter has replied" in issue.notices[-1]
    assert ["<!" in each["text"] for each in world.chat.heard] == [False]

    world.command(issue, "yes", FIX, DONE)
    assert world.model.saw("REPORTERS") and not world.model.saw("STRANGERS")
    assert issue.repository.pulls[0].title == "Fix total in shop.py"


def test_a_command_in_a_new_issue_and_a_writers_edit_of_its_body(world):
    repository = world.repository(
        {".fixbox.toml": 'draft_pull_requests = true\npull_request_labels = "bot"\nsign_off = true\n'}
    )
    repository.push({"shop.py": repository.read("shop.py") + "# Ours.\n"}, by="colleague")
    thinking = world.model.hold(1)
    world.model.script(FIX, DONE, NOTE, say("Added the note too."))
    issue = repository.open_issue(TITLE, f"{REPORT}\n\n/fixbox fix", by="maintainer")
    thinking.wait()
    issue.label()
    issue.edit(body=f"{REPORT} Add a note too.", by="reviewer")
    thinking.release()
    world.settle()
    (pull,) = repository.pulls
    assert world.model.saw("Add a note too.") and (len(pull.commits), pull.read("notes.txt")) == (
        1,
        "Note.\n",
    )
    assert (pull.draft, pull.labels, pull.requested_reviewers, issue.replies) == (
        True,
        ["bot"],
        ["colleague"],
        [],
    )
    assert f"Signed-off-by: {world.hub.bot} <" in repository.bare.git("log", "-1", "--format=%B", pull.head)


def test_free_text_that_needs_no_change_is_answered_and_a_question_leaves_a_held_patch_waiting(world):
    repository = world.repository({".fixbox.toml": 'gates = { publish = "always", expire_hours = 0.003 }\n'})
    issue = repository.open_issue(TITLE, REPORT)
    world.command(issue, "/fixbox tell me where the total is", say("In `shop.py:1`."))
    assert world.run(repository).state == "answered" and "shop.py#L1" in issue.notices[0]

    world.model.script(FIX, DONE)
    world.model.script(say("It is safe."), plan=True)
    issue.label()
    wait_for(lambda: len(issue.notices) == 2)
    issue.comment("@fixbox-test sure about this?")
    wait_for(lambda: len(issue.notices) == 5, lambda: issue.notices)
    held, *rest, expired = (each for each in issue.notices[1:] if "It is safe." not in each)
    assert "A patch waits" in held and "expires on" in rest[0] and "Nobody decided in time" in expired
    assert [mentions(each) for each in issue.notices] == [["@maintainer"]] * 5


def test_a_paused_run_does_not_claim_to_be_working(world):
    thinking = world.model.hold()
    issue = world.labelled_issue(say("No idea."), settle=False)
    thinking.wait()
    wait_for(lambda: issue.bot_comments and "is working on" in issue.status)
    world.cli("pause")
    try:
        wait_for(lambda: "is paused" in issue.status)
    finally:
        world.cli("resume")
    wait_for(lambda: "is working on" in issue.status)
    thinking.release()
    world.settle()
    assert ["Fixbox made no change." in each for each in issue.notices] == [True]


def test_with_signed_commits_and_a_merge_queue_required_a_fix_is_merged(world):
    repository = world.repository({"old.txt": "Old.\n"}, name="merging")
    repository.rules = {"*": ["required_signatures"], "main": ["merge_queue"]}
    repository.require_check("fixbox/review")
    odd = bash(
        "rm old.txt; mkdir old.txt; printf '\\377\\0' > old.txt/ü; ln -s shop.py link; chmod +x shop.py"
    )
    world.labelled_issue(FIX, odd, DONE, repository=repository)
    (pull,) = repository.pulls
    repository.push({"README.md": "Later.\n"})
    world.command(pull, "/fixbox rebase")
    world.command(pull, "/fixbox fix Add a note", NOTE, say("Added."))
    assert len(pull.commits) == 2 and repository.signed.issuperset(pull.commits)
    assert world.run(repository).head == pull.head and pull.check("fixbox/proof").conclusion == "success"

    repository.push({"README.md": "Later still.\n"})
    pull.approve()
    world.settle()
    assert pull.group and not pull.merged and "in the merge queue" in pull.status
    objection = pull.request_changes("/fixbox cancel", by="colleague")
    world.settle()
    assert not pull.group
    objection.dismiss()
    world.settle()
    repository.required_checks.append("build")
    pull.leave_queue()
    world.settle()
    assert not pull.group and "left the merge queue" in pull.notices[-1]

    repository.required_checks.remove("build")
    world.command(pull, "/fixbox rebase")
    pull.leave_queue()
    world.settle()
    assert pull.merged and world.run(repository).state == "merged"

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.git.mirror import PushRefused, Remote
from pipeline.github.client.errors import Forbidden, NotFound
from pipeline.github.client.sign_in import SignInRefused
from tests.fakes.github.state import pem, private_key
from tests.github.client.story import CALLBACK, commit_on, sign_in_code

MINTS = "POST .*/access_tokens"


def test_a_token_opens_one_repository(hub, client, mirror):
    other = hub.repository("acme/payroll")
    with pytest.raises(FixboxError):
        mirror.fetch(Remote(f"{other.url}.git", client.remote(write=True).token), "refs/heads/main")
    assert hub.traffic[-1].reply.status == 404


def test_a_fetch_token_cannot_push(hub, shop, client, mirror):
    with pytest.raises(FixboxError):
        commit_on(mirror, client.remote(), {"cart.py": ""})
    assert 403 in [each.reply.status for each in hub.requests("info/refs")]
    assert list(shop.branches) == ["main"]


def test_a_workflow_cannot_be_pushed(shop, client, mirror):
    with pytest.raises(PushRefused, match="workflow"):
        commit_on(mirror, client.remote(write=True), {".github/workflows/ci.yml": "on: push\n"})
    assert list(shop.branches) == ["main"]


def test_fetch_tokens_are_shared_between_jobs_and_push_tokens_are_not(hub, shop, github):
    def remote(**how):
        return github.repository(shop.full_name, shop.installation.id, shop.id).remote(**how)

    assert remote().token == remote().token
    assert remote(write=True).token != remote(write=True).token
    assert [each.json["permissions"]["contents"] for each in hub.requests(MINTS)] == [
        "read",
        "write",
        "write",
    ]


def test_threads_get_their_own_answers(hub, shop, github):
    numbers = [shop.open_issue(f"Issue {n}").number for n in range(1, 25)]
    with ThreadPoolExecutor(6) as pool:
        titles = list(pool.map(lambda n: github.repository("acme/shop").issues.get(n).title, numbers))
    assert titles == [f"Issue {n}" for n in numbers]


def test_an_expired_token_is_replaced(hub, client):
    client.info()
    hub.expire_tokens()
    assert client.info().full_name == "acme/shop"


@pytest.mark.parametrize("how", ["by id", "by name", "personal token"])
def test_a_rename_is_followed(hub, shop, connect, how):
    issue = shop.open_issue("Wrong total")
    github = connect(hub.personal_token() if how == "personal token" else None)
    client = github.repository("acme/shop", repository_id=shop.id if how == "by id" else None)
    client.info()
    shop.rename("store")
    client.issues.ensure_comment(issue.number, "status", "Working.")
    assert len(issue.comments) == 1
    assert client.remote().url == f"{hub.url}/acme/store.git"


def test_a_write_that_meets_a_rename_is_not_taken_for_done(hub, shop, client):
    pull = shop.open_pull({"a": ""})
    client.info()
    shop.rename("store")
    assert (
        client.pulls.request_reviewers(pull.number, ["reviewer"]) == pull.requested_reviewers == ["reviewer"]
    )
    assert [each.reply.status for each in hub.requests("requested_reviewers")] == [307, 201]


def test_a_new_repository_under_the_old_name_is_not_mistaken_for_ours(hub, shop, client):
    client.info()
    shop.rename("store")
    hub.repository("acme/shop")
    assert client.info().id == shop.id


def test_a_suspended_installation_is_forbidden(shop, github, client):
    shop.installation.suspend()
    assert [each.suspended for each in github.installations()] == [True]
    with pytest.raises(Forbidden, match="suspended"):
        client.info()


def test_a_repository_without_the_app_says_so(hub, github):
    hub.repository("acme/other", installed=False)
    with pytest.raises(NotFound, match="not installed on acme/other"):
        github.repository("acme/other").info()


def test_an_account_off_the_list_is_not_served(hub, shop, connect):
    hub.repository("stranger/spam")
    github = connect(allowed_accounts=["ACME"])
    assert [each.account for each in github.installations()] == ["acme"]
    with pytest.raises(Forbidden, match="allowed_accounts"):
        github.repository("stranger/spam").remote()


@pytest.mark.parametrize(
    ("content", "said"), [(None, "No such file"), ("hello", "not an unencrypted PEM"), ("other", "rejected")]
)
def test_a_bad_key_names_its_remedy(connect, tmp_path, content, said):
    if content:
        (tmp_path / "key").write_text(pem(private_key("other")) if content == "other" else content)
    with pytest.raises(UsageError, match=said):
        connect(private_key_file=tmp_path / "key").installations()


@pytest.mark.parametrize("token", ["ghp_wrong", "ghp_two\nlines", "ghp_é"])
def test_a_bad_personal_token_is_never_repeated(shop, connect, token):
    with pytest.raises(UsageError, match="GH_TOKEN") as caught:
        connect(token).repository("acme/shop").info()
    assert "ghp_" not in str(caught.value)


@pytest.mark.parametrize("name", ["shop", "acme/..", "acme/shop/issues", "acme/shop?x", "acme/shop\n"])
def test_a_bad_repository_name_makes_no_request(github, name):
    with pytest.raises(UsageError, match="OWNER/NAME"):
        github.repository(name)


def test_a_personal_token_opens_a_pull_request(hub, shop, connect, mirror):
    github = connect(hub.personal_token("colleague") + "\n")
    client = github.repository("acme/shop")
    commit_on(mirror, client.remote(write=True), {"cart.py": ""})
    assert client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="").author == "colleague"
    assert github.identity().email.endswith("+colleague@users.noreply.127.0.0.1")


def test_commits_carry_the_bot_users_id_and_not_the_apps(hub, shop, github):
    email = github.identity().email
    assert email.startswith(f"{hub.requests('GET /users/')[0].reply.body['id']}+{hub.bot}@")


def test_missed_deliveries_come_once_and_oldest_first(hub, shop, github):
    hub.deliveries.log[0].at = "2020-01-01T00:00:00Z"
    for number in range(130):
        shop.open_issue(f"Issue {number}")
    log = hub.deliveries.log
    hub.deliveries.url = f"{hub.url}/nobody-listens"
    hub.deliveries.redeliver(log[3])
    hub.deliveries.wait()
    known = {each.guid for each in log[1:]} - {log[3].guid, log[5].guid, log[120].guid}

    missed = github.missed_deliveries(datetime.now(UTC) - timedelta(days=3), known.__contains__)
    assert [each.payload["issue"]["number"] for each in missed] == [3, 5, 120]


def test_a_visitor_sees_what_they_can_read(hub, shop, github):
    hub.repository("acme/payroll").roles.pop("reader")
    (wiki := hub.repository("acme/wiki")).roles["reader"] = "write"
    hub.browser_user = "reader"
    visitor = github.sign_in.complete(sign_in_code(github), CALLBACK)
    assert [each.full_name for each in visitor.repositories] == ["acme/shop", "acme/wiki"]
    assert (visitor.login, visitor.writable) == ("reader", {wiki.id})


def test_a_sign_in_code_works_once(hub, github):
    code = sign_in_code(github)
    hub.faults.fail("access_token")
    with pytest.raises(TryLater):
        github.sign_in.complete(code, CALLBACK)
    github.sign_in.complete(code, CALLBACK)
    with pytest.raises(SignInRefused, match="bad_verification_code"):
        github.sign_in.complete(code, CALLBACK)

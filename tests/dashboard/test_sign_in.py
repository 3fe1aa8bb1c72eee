import time

import pytest

from dashboard import access
from tests.dashboard.site import Site

SUFFIXES = ["", "/live", "/diff", "/timeline", "/patch", "/receipt", "/test"]
LISTS = ["/", "/overview", "/spend", "/deliveries", "/repositories", "/runs.csv", "/audit.json"]


def age_sessions(site, seconds):
    for name, session in site.store.facts.all("session").items():
        site.store.facts.put("session", name, session | {"since": time.time() - seconds})


def test_no_page_is_open_by_default(site):
    run, stranger = site.add(title="Private title"), site.stranger()
    for address in [
        *LISTS,
        "/repository?name=/src/shop",
        *(f"/runs/{run.id}{suffix}" for suffix in SUFFIXES),
    ]:
        page = stranger.open(address)
        assert page.status == 401
        assert "secret link" in page.text and "Private title" not in page.text
    form = {"action": "approve", "digest": run.digest, "state": run.state}
    assert stranger.http.post(f"/runs/{run.id}/decision", data=form).status_code == 401
    assert site.state(run) == "awaiting_publish"


def test_the_secret_link_signs_in_and_leaves_the_address_bar(site):
    run = site.add()
    page = site.stranger().open(site.link(f"/runs/{run.id}"))
    assert str(page.response.url) == f"{site.url}/runs/{run.id}"
    assert "Fix the total" in page.text
    cookie = page.response.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie


def test_an_altered_link_and_another_servers_link_are_refused(site, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("other")) as other:
        foreign = other.link().replace(other.url, site.url)
    for link in (foreign, site.link().replace("token=", "token=x"), f"{site.url}/login?token=%00%ff"):
        stranger = site.stranger()
        assert stranger.open(link).status == 403
        assert stranger.open("/").status == 401


@pytest.mark.parametrize("elsewhere", ["//127.0.0.1:1/", "http://127.0.0.1:1/", "/\\127.0.0.1:1", "/../x"])
def test_sign_in_leads_only_to_our_own_pages(site, elsewhere):
    answer = site.stranger().http.get(site.link(elsewhere), follow_redirects=False)
    assert answer.headers["location"] == "./"


def test_servers_on_one_database_share_links_and_sessions(site):
    with Site(site.services.settings.home) as second:
        person = site.stranger()
        assert person.open(second.link().replace(second.url, site.url)).status == 200
        behind_one_name = {"host": site.url.removeprefix("http://")}
        assert person.http.get(second.url, headers=behind_one_name).status_code == 200


def test_signing_out_ends_the_session_on_the_server(site):
    person, copy = site.operator(), site.stranger()
    copy.http.cookies.update(person.http.cookies)
    assert copy.open("/").status == 200
    person.open("/").press("logout")
    assert copy.open("/").status == 401


def test_revoking_voids_links_and_sessions(site):
    link, person = site.link(), site.operator()
    access.revoke_all(site.store)
    assert person.open("/").status == 401
    assert person.open(link).status == 403
    assert person.open(site.link()).status == 200


def test_rotating_the_key_keeps_links_and_sessions_until_they_are_revoked_or_old(site):
    def works(person):
        return person.open("/").status == 200

    def sign_in(link):
        (person := site.stranger()).open(link)
        return person

    link, person, leaver = site.link(), site.operator(), site.operator()
    first_key, cookies = site.store.facts.get("pages", "key"), dict(leaver.http.cookies)
    for _ in range(2):
        access.rotate_key(site.store)
    assert site.store.facts.get("pages", "key") != first_key
    assert works(person) and works(sign_in(link))
    leaver.open("/").press("logout")
    leaver.http.cookies.update(cookies)
    assert not works(leaver)

    newer, previous = site.operator(), site.store.facts.get("pages", "previous_keys")
    site.store.facts.put("pages", "previous_keys", dict.fromkeys(previous, time.time() - 1))
    assert works(newer) and not works(person) and not works(sign_in(link))
    access.rotate_key(site.store)
    access.revoke_all(site.store)
    assert not works(newer)


def test_a_session_expires_and_is_swept(site):
    person = site.operator()
    age_sessions(site, access.OPERATOR_SECONDS + 1)
    assert person.open("/").status == 401
    site.operator()
    assert len(site.store.facts.all("session")) == 1


def test_behind_tls_the_cookie_is_secure(tmp_path):
    with Site(tmp_path, public_url="https://fixbox.test") as site:
        proxied = {"host": "fixbox.test"}
        cookie = site.stranger().http.get(site.link(), headers=proxied, follow_redirects=False).headers
        assert cookie["set-cookie"].startswith("__Host-") and "Secure" in cookie["set-cookie"]


def test_every_answer_is_confined(site):
    run, person = site.add(), site.operator()
    for address in ["/", "/overview", "/nowhere", "/login", "/static/pages.js", f"/runs/{run.id}/patch"]:
        headers = person.http.get(address).headers
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "http" not in policy
        assert headers["x-content-type-options"] == "nosniff"
        assert (headers["cache-control"] == "no-store") != address.startswith("/static/")


def test_github_sign_in_returns_to_the_page_that_was_asked_for(app_site):
    run = app_site.add(on=app_site.shop)
    app_site.github.browser_user = "reviewer"
    page = app_site.stranger().open(run).follow("Continue with GitHub")
    assert page.response.url.path == f"/runs/{run.id}"
    assert "reviewer Sign out" in page.text
    assert "ghu_" not in str(app_site.store.facts.all("session"))


def test_connecting_the_app_ends_the_secret_link(site, app_site):
    link, operator = site.link(), site.operator()
    assert app_site.link() is None
    assert app_site.stranger().open(link.replace(site.url, app_site.url)).status == 403
    same_name = {"host": site.url.removeprefix("http://")}
    assert operator.http.get(app_site.url, headers=same_name).status_code == 401


def test_a_sign_in_started_in_another_browser_is_refused(app_site):
    starter, other = app_site.stranger().http, app_site.stranger()
    github = starter.get("/login/github", follow_redirects=False).headers["location"]
    callback = starter.get(github, follow_redirects=False).headers["location"]
    assert other.open(callback).status == 400
    other.http.get("/login/github", follow_redirects=False)
    assert other.open(callback).status == 400
    assert other.open("/").status == 401


def test_someone_who_can_read_nothing_is_told_why(app_site):
    app_site.github.browser_user = "outsider"
    person = app_site.stranger()
    assert "outsider can read no repository" in person.open("/login/github").text
    assert person.open("/overview").status == 401


def test_a_person_sees_only_repositories_they_can_read(app_site):
    shown = app_site.add(on=app_site.shop)
    hidden = [app_site.add(on=app_site.vault), app_site.add(on="/src/vault")]
    reader = app_site.signed_in("reader")
    assert reader.open("/").runs == [shown.id]
    assert reader.open("/?repository=acme/vault").runs == []
    assert [address for address in LISTS if "vault" in reader.open(address).text] == []
    assert reader.open("/repository?name=acme/vault").status == 404
    for run in hidden:
        assert reader.open(f"/?q={run.id}").runs == []
        assert reader.open(run).text == reader.open("/runs/abcdef").text
        assert {reader.open(f"/runs/{run.id}{suffix}").status for suffix in SUFFIXES} == {404}


def test_a_new_repository_under_an_old_name_does_not_inherit_its_runs(app_site):
    run = app_site.add(on=app_site.vault)
    app_site.vault.rename("safe")
    app_site.github.repository("acme/vault")
    reader = app_site.signed_in("reader")
    assert reader.open(run).status == 404
    assert reader.open("/").runs == []


@pytest.mark.parametrize("secured", [True, False])
def test_a_restricted_tickets_run_is_for_writers_alone(app_site, secured):
    ticket = {"id": "1", "key": "SHOP-1", "url": "https://jira.test/browse/SHOP-1"}
    ticket |= {"secured": secured, "confidential": not secured}
    run = app_site.add(on=app_site.shop, change={"ticket": ticket})
    reader = app_site.signed_in("reader")
    assert reader.open(run).status == 404 and reader.open("/").runs == []
    assert app_site.signed_in("reviewer").open(run).status == 200


def test_lost_read_access_is_noticed_within_the_hour(app_site):
    run = app_site.add(on=app_site.vault)
    colleague = app_site.signed_in("colleague")
    assert colleague.open(run).status == 200
    app_site.vault.roles.clear()
    age_sessions(app_site, access.LISTING_SECONDS + 1)
    assert colleague.open(run).status == 404
    assert colleague.open("/").status == 200

import time

from pipeline.store.checks import Check
from tests.dashboard.site import repository_of
from tests.dashboard.test_sign_in import age_sessions


def test_policy_says_who_set_each_key_and_survives_a_broken_file(app_site):
    findings = {"status": "failed", "problem": "No.", "projects": [], "toolchains": {}, "notes": []}
    reader = app_site.signed_in("reader")
    for file, shown in [
        ("budgets.day_usd = 9\nbudgets.run_usd = 999", "budgets.day_usd 9 .fixbox.toml"),
        ("budgets = [", "budgets.day_usd 50 Default"),
    ]:
        check = Check(
            repository=repository_of(app_site.shop), at=time.time(), findings=findings, policy_file=file
        )
        app_site.store.checks.keep(check)
        text = reader.open("/repository?name=acme/shop").text
        assert shown in text and "budgets.run_usd 5 Default" in text


def test_only_a_writer_checks_or_starts_and_a_double_click_starts_one_run(app_site):
    page = app_site.signed_in("reviewer").open("/repository?name=acme/shop")
    assert {"check", "start"} <= page.forms.keys()
    assert list(app_site.signed_in("reader").open("/repository?name=acme/shop").forms) == ["logout"]
    assert page.press("start", text=" \r\n").status == 400
    assert page.press("start", text="x", name="acme/vault").status == 404

    typed = "# Totals <b>\n\n  <!-- kept -->"
    assert len({page.press("start", text=typed, wish="plan").response.url for _ in range(2)}) == 1
    [(run, change)] = app_site.store.runs.newest()
    assert (change.title, run.request.report, run.request.plan_first) == ("Totals <b>", typed, True)
    assert change.repository.id == app_site.shop.id and change.requesters == ("reviewer",)

    app_site.shop.roles["reviewer"] = "read"
    refusal = page.press("start", text="My long report")
    assert (refusal.status, page.press("check").status) == (403, 403) and "My long report" in refusal.text
    assert not app_site.store.checks.asked() and len(app_site.store.runs.newest()) == 1


def test_a_change_to_the_installation_renews_every_list(app_site):
    reviewer = app_site.signed_in("reviewer")
    app_site.github.repository("acme/new")
    age_sessions(app_site, 5)
    assert "acme/new" not in reviewer.open("/repositories").text
    app_site.store.facts.note_repositories_changed()
    assert "acme/new" in reviewer.open("/repositories").text

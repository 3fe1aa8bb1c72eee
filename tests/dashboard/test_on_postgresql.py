import pytest

from pipeline.store.deliveries import Delivery
from tests.dashboard.site import Site
from tests.dashboard.test_inbox import assert_searches
from tests.dashboard.test_overview import add_history, assert_figures
from tests.servers import PostgreSQL

pytestmark = pytest.mark.full


@pytest.fixture
def postgresql():
    with PostgreSQL() as server:
        yield server


def test_the_pages_read_postgresql_alike_and_say_when_it_is_down(tmp_path, postgresql):
    with Site(tmp_path, database_url=postgresql.url) as site:
        add_history(site)
        assert_figures(site)
        assert_searches(site)
        person, run = site.operator(), site.add(title="100% Coupon", on="acme/shop")
        for query in ("q=0%25+coupon", f"q={run.id[:6]}", "status=held&verdict=proven&repository=acme/shop"):
            assert person.open(f"/?{query}").runs == [run.id]
        assert person.open(f"/?after={run.created_at.timestamp() - 1e-4:.6f}-0").runs == [run.id]
        assert person.open("/?q=%00&repository=%00").status == 200
        assert person.open("/runs/%00").status == 404
        site.store.deliveries.add([Delivery(f"d{n}", "github", "issues", about="by Zoë") for n in range(51)])
        site.store.deliveries.settle("d0", "ignored", "No access.")
        assert "No access." in person.open("/deliveries?q=zoe").follow("Older").text
        assert "by Zoë" in person.open("/deliveries?q=access&state=ignored").text
        assert "$3.00+" in person.open("/spend?days=30").text
        assert len(person.http.get("/runs.json?cause=other&from=2020-01-01").json()) == 5
        for address in ("/repositories", "/repository?name=acme/shop", "/deliveries?q=%00&before=1.0-%00"):
            assert person.open(address).status == 200
        tab = person.open(run)

        postgresql.crash()
        outage = tab.press("request_changes", text="My long review")
        assert outage.status == 503 and "My long review" in outage.text
        assert "postgresql" not in site.stranger().open("/login?token=x").text

"""The installation that the fixtures were made in and are opened in: its settings, people and model."""

import json
from contextlib import ExitStack, contextmanager

import httpx

from tests.fakes.jira.server import FakeJira
from tests.fakes.model import bash, say
from tests.servers import PostgreSQL
from tests.world import DONE, FIX, World

DIALECTS = {"sqlite": ("cloud", "anthropic"), "postgresql": ("data_center", "chat")}
"""Each database is paired with another Jira and another model API."""

CONFIG = """
[repositories."acme/*"]
gates.merge = true
healing.pull_requests = true
"""
JIRA_STORIES = ("jira-plan", "jira-flagged", "jira-in-review", "jira-label-pending", "jira-approval-pending")

PLAN = say("1. Remove the stray `+ 1`.")
REVISE = bash("sed -i '1i # Prices are in cents.' shop.py"), say("I said what the unit is.")
LONG_TALK = (
    say("I will read the code first.") + bash("cat shop.py"),
    FIX,
    bash("grep -c 'sum(prices)$' shop.py"),
    DONE,
)
SECOND_ATTEMPT = (
    FIX,
    bash("sed -i 's/len(prices)/0/' shop.py"),
    DONE,
    bash("sed -i 's/return 0/return len(prices)/' shop.py"),
    DONE,
)


class Released(World):
    """Each story has a repository of its name, and names itself in its title for the model's script."""

    def __init__(self, folder, site, wire, postgresql):
        self.site, self.postgresql = site, postgresql
        jira = site.settings(
            approver_groups=["leads"],
            transitions={"start": "In Progress", "review": "In Review", "merge": "Done"},
            projects={"SHOP": {"components": {story: f"acme/{story}" for story in JIRA_STORIES}}},
        )
        env = {"FIXBOX_JIRA": json.dumps(jira)}
        if postgresql:
            env["FIXBOX_DATABASE_URL"] = postgresql.url
        super().__init__(folder, env, CONFIG, wire=wire)
        self.local = self.folder / "local"
        site.webhook_url = f"{self.url}/webhooks/jira"
        self.model.script(FIX, DONE)
        self.model.script(PLAN, plan=True)
        self.model.script(*LONG_TALK, when="(mid-conversation)")
        self.model.script(*SECOND_ATTEMPT, when="(second-attempt)")
        self.model.script(*REVISE, when="Say what the unit is.")

    @property
    def addresses(self):
        """What differs from machine to machine, by what stands for it in the fixtures."""
        return {
            "https://github.invalid": self.hub.url,
            "https://jira.invalid": self.site.url,
            "https://model.invalid": self.model.url.removesuffix("/v1"),
            "https://fixbox.invalid": self.url,
            "/srv/repositories": str(self.local),
        }

    def repository_of(self, story):
        return self.hub.find(f"acme/{story}")

    def issue_of(self, story):
        return self.repository_of(story).subjects[1]

    def pull_of(self, story):
        (pull,) = self.repository_of(story).pulls
        return pull

    def ticket_of(self, story):
        return next(ticket for ticket in self.site.tickets if story in ticket.components)

    @contextmanager
    def operators_browser(self):
        """Serves the pages with no worker. Only the secret link shows local runs too."""
        connected = self.env
        self.env = {name: value for name, value in connected.items() if "GITHUB__CLIENT" not in name}
        try:
            self.start("--no-worker")
            with httpx.Client(base_url=self.url, follow_redirects=True, trust_env=False, timeout=60) as http:
                http.get(self.cli("link").stdout.strip()).raise_for_status()
                yield http
        finally:
            self.stop()
            self.env = connected


@contextmanager
def installed(folder, database):
    """Not started, and with nothing in its database."""
    dialect, wire = DIALECTS[database]
    with ExitStack() as stack:
        postgresql = stack.enter_context(PostgreSQL()) if database == "postgresql" else None
        site = stack.enter_context(FakeJira(dialect))
        yield stack.enter_context(Released(folder, site, wire, postgresql))

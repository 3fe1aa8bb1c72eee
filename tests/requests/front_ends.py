"""The four ways to command Fixbox, behind one interface.

`write(verb)` is a command written now, about the run as it is now. Calling what it returns delivers it,
as late and as often as the story likes, and gives the refusal, or "" if there was none.
"""

from tests.dashboard.site import Person
from tests.world import REPORT, TITLE


class FrontEnd:
    def __init__(self, world, browser):
        self.world, self.browser = world, browser

    def begin(self, *steps, kind="shop", files=None, settle=True):
        """A change that this front end can command. The model answers with these steps."""
        self.repository = self.world.repository(files, name=f"{kind}-issue")
        self.issue = self.repository.open_issue(TITLE, REPORT)
        self.world.model.script(*steps)
        self.issue.label()
        if settle:
            self.world.settle()

    def ask_again(self):
        self.world.command(self.issue, "/fixbox fix")

    @property
    def run(self):
        return self.world.run(self.repository)

    @property
    def states(self):
        return [run.state for run in self.world.runs(self.repository)]

    def send(self, verb):
        return self.write(verb)()


class GitHubComments(FrontEnd):
    def write(self, verb):
        hub, subject = self.world.hub, [self.issue, *self.repository.pulls][-1]
        with hub.deliveries.held() as unsent:
            subject.comment(f"/fixbox {verb}", by="reviewer")
            delivery = unsent.pop()
        hub.tick()

        def deliver():
            earlier = len(subject.replies)
            hub.deliveries.redeliver(delivery, new_guid=True)
            self.world.settle()
            return "".join(subject.replies[earlier:])

        return deliver


class JiraComments(FrontEnd):
    def begin(self, *steps, kind="shop", files=None, settle=True):
        self.ticket = self.world.ticket(*steps, kind=kind)
        self.repository = self.ticket.repository
        if files:
            self.repository.push(files)
        self.ticket.label()
        if settle:
            self.world.settle()

    def ask_again(self):
        self.world.say(self.ticket, "/fixbox fix")

    def write(self, verb, by="developer"):
        site = self.world.site
        with site.lock:  # Fixbox's own comments must still reach it
            address, site.webhook_url, before = site.webhook_url, None, len(site.sent)
            self.ticket.comment(f"/fixbox {verb}", by=by)
            site.webhook_url, delivery = address, site.sent[before]

        def deliver():
            earlier = len(self.ticket.replies)
            site.deliver(delivery)
            self.world.settle()
            return "".join(self.ticket.replies[earlier:])

        return deliver


class Pages(FrontEnd):
    def write(self, verb):
        tab = self.browser.open(self.run)

        def press():
            page = tab.press(verb)
            self.world.settle()
            return "" if page.status == 200 else page.text

        return press


class CommandLine(FrontEnd):
    def write(self, verb):
        run = self.run
        meant = ("--digest", run.digest, "--gate", run.gate) if verb in ("approve", "reject") else ()

        def enter():
            done = self.world.cli(verb, run.id, *meant)
            self.world.settle()
            return done.stderr if done.returncode == 2 else ""

        return enter


def signed_in(world, login):
    world.hub.browser_user = login
    person = Person(world.url)
    person.open("/login/github")
    return person

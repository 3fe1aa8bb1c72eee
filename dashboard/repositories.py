"""Every repository with its last check; and one's page, where it is checked again and a run is started."""

from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.responses import Response

from dashboard.decisions import MAX_REQUEST_CHARACTERS, PAGES
from dashboard.overview import grouped
from dashboard.periods import month_of
from dashboard.policies import policy_keys, policy_of
from dashboard.spend import account
from dashboard.visit import Problem, Visit
from pipeline.requests.commands import Refusal, Sender, Start
from pipeline.requests.dispatch import dispatch
from pipeline.requests.report import TITLE_LIMIT
from pipeline.runs.change import ASKING, Change, Repository
from pipeline.runs.identifiers import new_id, now, text_digest
from pipeline.runs.request import Request
from pipeline.store.checks import Check
from pipeline.store.listing import Selection, list_runs
from pipeline.store.statistics import bill, spend_by_day
from pipeline.store.summaries import audience, key_of
from pipeline.untrusted.outgoing import clip

_URGENCY = {"failed": 0, "degraded": 1, "unchecked": 2, "ready": 3}


@dataclass(frozen=True)
class KnownRepository:
    key: str
    name: str
    check: Check | None
    checking: bool

    @property
    def status(self) -> str:
        return str(self.check.findings["status"]) if self.check else "unchecked"

    @property
    def repository(self) -> Repository:
        forge = "local" if self.key.startswith("/") else "github"
        return Repository(forge=forge, name=self.name, id=int(self.key) if self.key.isdigit() else None)

    @property
    def address(self) -> str:
        return "repository?" + urlencode({"name": self.name}, safe="/")


def known_repositories(visit: Visit) -> list[KnownRepository]:
    """Those that GitHub lists for the viewer, and those that they may see a run or a check of."""
    store, viewer = visit.services.store, visit.viewer
    checks, asked = store.checks.all(), store.checks.asked()
    names = {key: check.repository.name for key, check in checks.items()}
    names |= {key_of(each): name for each, (name, _) in visit.audiences.items()}
    names |= {str(id): name for name, id in (viewer.repositories or {}).items()}
    with_id = {name for key, name in names.items() if key != name}
    return [
        KnownRepository(key, name, checks.get(key), key in asked)
        for key, name in names.items()
        if viewer.is_in(audience(key, writers_only=False)) and (key != name or name not in with_id)
    ]


def listing(visit: Visit) -> Response:
    month, known = month_of(now().date()), known_repositories(visit)
    rows = spend_by_day(visit.services.store.database, visit.audiences, month.days)
    spent = grouped(rows, lambda row: key_of(row.audience))
    known.sort(key=lambda each: (_URGENCY[each.status], each.name.lower()))
    return visit.page(
        "repositories.html", month=month, rows=[(each, bill(spent.get(each.key, ()))) for each in known]
    )


def page(visit: Visit) -> Response:
    known, settings = _named(visit, visit.query("name")), visit.services.settings
    database, month = visit.services.store.database, month_of(now().date())
    audiences = [each for each in visit.audiences if key_of(each) == known.key]
    resolved = policy_of(settings, known.name, known.check)
    rows = spend_by_day(database, audiences, month.days)
    return visit.page(
        "repository.html",
        known=known,
        writes=visit.viewer.writes_to(known.key),
        keys=list(policy_keys(settings, known.name, resolved.policy)),
        month=month,
        account=account(known.name, rows, resolved.policy.budgets, month),
        runs=list_runs(database, Selection(audiences), 5),
        view=new_id(),
        longest_request=MAX_REQUEST_CHARACTERS,
    )


def check(visit: Visit) -> Response:
    known = _named(visit, visit.form.get("name", ""))
    visit.require_writer(known.repository)
    if not known.checking:
        visit.services.store.checks.ask(known.repository)
    return visit.redirect("repositories" if visit.form.get("back") else known.address)


def start(visit: Visit) -> Response:
    known, text, login = _named(visit, visit.form.get("name", "")), visit.typed, visit.viewer.login
    visit.require_writer(known.repository)
    if not text.strip():
        raise Problem(400, "not_started", "Describe what goes wrong, and what you expected.")
    if len(text) > MAX_REQUEST_CHARACTERS:
        raise Problem(400, "too_long", typed=text)
    wish = visit.form.get("wish", "fix")
    click = text_digest(login, known.key, visit.form.get("view") or new_id(), wish, text)
    title = clip(" ".join(text.strip().splitlines()[0].lstrip("# ").split()), TITLE_LIMIT)
    # By its text, so that the same request from a second tab finds the run that is under way.
    subject = f"{PAGES}:{text_digest(text)[:16]}"
    kind, subject = ("answer", ASKING + subject) if wish == "ask" else ("fix", subject)
    draft = Change(source=PAGES, repository=known.repository, subject=subject, title=title)
    request = Request(kind=kind, by=login, report=text, plan_first=wish == "plan")
    try:
        sender = Sender(login, PAGES, cause=f"click:{click[:32]}")
        done = dispatch(visit.services, sender, Start(draft, request, only_if_idle=True))
    except Refusal as refusal:
        raise Problem(409, "not_started", str(refusal), typed=text) from None
    return visit.redirect(f"/runs/{done.run.id}")


def _named(visit: Visit, name: str) -> KnownRepository:
    """By today's name first, and then by the one that its runs were stored under."""
    known = known_repositories(visit)
    listed = str((visit.viewer.repositories or {}).get(name))
    former = {key_of(each) for each, (stored, _) in visit.audiences.items() if stored == name}
    found = [each for each in known if each.name.lower() == name.lower() or each.key in former]
    if not found:
        raise Problem(404, "no_repository", typed=visit.typed)
    return max(found, key=lambda each: (each.key == listed, each.name == name))

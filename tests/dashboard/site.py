"""The pages on a real server and database, with no worker: a test puts runs there itself."""

import hashlib
import socket
import threading
from contextlib import ExitStack
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx
import uvicorn

from dashboard.access import secret_link
from pipeline.config.settings import Settings
from pipeline.runs.change import Change, PullLink, Repository
from pipeline.runs.evidence import Flag, Proof
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Omission, Request
from pipeline.runs.run import Brief, OwnCommit, Run, SandboxUsed, ScreenedPatch, Work
from pipeline.wiring import wire
from tests.records import proof_full_of, status
from webhooks.app import make_app

PATCH = b"""\
diff --git a/cart.py b/cart.py
index 1111111..2222222 100644
--- a/cart.py
+++ b/cart.py
@@ -1,2 +1,2 @@
 def total(prices):
-    return sum(prices[1:])
+    return sum(prices)
"""
PROVEN = Proof(
    verdict="proven",
    reason="1 test fails without the fix and passes with it.",
    fixed=("test_cart.py::test_total",),
    passed=12,
    failures={"test_cart.py::test_total": "assert 2 == 3"},
)
PROTECTED = Flag(name="protected_path", detail="cart.py is a protected path.", path="cart.py")
HEAD = "c0ffee12" * 5


def new_file(name, lines):
    head = f"diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}\n"
    return (head + f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)).encode()


class Site(ExitStack):
    def __init__(self, home, github=None, administrators=(), **settings):
        super().__init__()
        self.github = github
        if github:
            settings["github"] = github.settings(administrators=administrators)
        self.services = wire(Settings(home=home, **settings))
        self.store = self.services.store
        self.callback(self.store.database.engine.dispose)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = make_app(self.services, lambda: None)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        # It closes the listener itself, after a fifth of a second that no test need wait for.
        self.callback(setattr, server, "should_exit", True)

    def link(self, path="/"):
        return secret_link(self.services, self.url, path)

    def stranger(self):
        return self.enter_context(Person(self.url))

    def operator(self):
        person = self.stranger()
        person.open(self.link())
        return person

    def signed_in(self, login):
        self.github.browser_user = login
        person = self.stranger()
        person.open("/login/github")
        return person

    def add(self, state="awaiting_publish", *, title="Fix the total", on="/src/shop", change=None, **fields):
        """`on` is a local path, a name, or a repository of the fake GitHub. `patch` is bytes.

        `ending` holds more fields of its status.
        """
        has_patch = state in ("awaiting_publish", "in_review", "merged", "superseded", "closed")
        patch = fields.pop("patch", PATCH if has_patch else None)
        flags = fields.pop("flags", (PROTECTED,) if state == "awaiting_publish" else ())
        ending = fields.pop("ending", {})
        reason = fields.pop("reason", PROTECTED.detail if state == "awaiting_publish" else None)
        usual = {"request": Request(by="maintainer", report="The total leaves out the first item.")}
        if patch and fields.pop("screened", True):
            usual["patch"] = ScreenedPatch(digest=hashlib.sha256(patch).hexdigest(), flags=flags)
        if patch:
            usual["proof"] = PROVEN
        if state == "awaiting_plan":
            usual["plan"] = "1. Sum every price."
        repository, facts = repository_of(on), {"requesters": ("maintainer",), "target": "main"}
        is_published = state in ("in_review", "merged", "superseded")
        if published_at := fields.pop("published_at", now() if is_published else None):
            usual["commit"] = OwnCommit(sha=HEAD, made_at=published_at, published_at=published_at)
        if is_published:
            facts |= {"head": HEAD, "digest": usual["patch"].digest}
            if repository.forge == "github":
                facts["pull"] = PullLink(number=7, url=f"https://github.test/{repository.name}/pull/7")
        facts |= {"source": "cli", "repository": repository, "subject": new_id(), "title": title}
        draft = Change(**facts | (change or {}))
        with self.store.open_change(draft) as edit:
            run = Run(change=edit.change.id, status=status(state, reason, **ending), **usual | fields)
            edit.add(run, run.id)
            if patch:
                edit.attach(run, "patch", patch)
        return run

    def latest(self, run):
        """Of its change."""
        return self.store.runs.of_change(run.change)[-1]

    def replace_patch(self, run, patch):
        with self.store.edit(run.change) as edit:
            edit.attach(run, "patch", patch)
            screened = replace(run.patch, digest=hashlib.sha256(patch).hexdigest())
            return edit.save(replace(edit.run(run.id), patch=screened))

    def note(self, run, *entries):
        with self.store.edit(run.change) as edit:
            for kind, text in entries:
                edit.note(run, kind, text)

    def move(self, run, state, reason=None, **fields):
        with self.store.edit(run.change) as edit:
            return edit.move(replace(edit.run(run.id), **fields), status(state, reason))

    def state(self, run):
        return self.store.runs.state(run.id)


def repository_of(on):
    if isinstance(on, str):
        return Repository(forge="local" if on.startswith("/") else "github", name=on)
    return Repository(forge="github", name=on.full_name, id=on.id)


class Person(ExitStack):
    """A browser with no JavaScript."""

    def __init__(self, url):
        super().__init__()
        client = httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60, verify=False)
        self.http = self.enter_context(client)

    def open(self, address):
        return Page(self, self.http.get(f"/runs/{address.id}" if isinstance(address, Run) else address))


class Page(HTMLParser):
    def __init__(self, person, response):
        super().__init__()
        self.person, self.response, self.status = person, response, response.status_code
        self.elements, self.forms, self.links = [], {}, {}
        self._words, self._form, self._link = [], None, None
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        self.elements.append((tag, attributes))
        if tag == "form":
            self._form = urljoin(str(self.response.url), attributes["action"]), {}
        elif tag == "input" and attributes.get("type") == "hidden":
            self._form[1][attributes["name"]] = attributes["value"]
        elif tag == "a" and "hidden" not in attributes:
            self._link = urljoin(str(self.response.url), attributes["href"]), len(self._words)

    def handle_endtag(self, tag):
        if tag == "form":
            self.forms[self._form[1].get("action") or self._form[0].rpartition("/")[2]] = self._form
        elif tag == "a" and self._link:
            self.links["".join(self._words[self._link[1] :]).strip()], self._link = self._link[0], None
        elif tag in ("td", "dt", "dd", "th", "li", "summary"):
            self._words.append(" ")

    def handle_data(self, data):
        self._words.append(data)

    @property
    def decisions(self):
        return [name for name, (address, _) in self.forms.items() if address.endswith("/decision")]

    @property
    def runs(self):
        return [
            each["href"].rpartition("/")[2] for tag, each in self.elements if each.get("class") == "title"
        ]

    def link(self, start):
        return next((address for text, address in self.links.items() if text.startswith(start)), None)

    def follow(self, start):
        return self.person.open(self.link(start))

    def press(self, name, /, headers=None, **changed):
        address, fields = self.forms[name]
        return Page(self.person, self.person.http.post(address, data=fields | changed, headers=headers))


MARKUP = "\"'><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}\x1b[31m\u202e"


def add_run_full_of_markup(site):
    lists = dict.fromkeys(("fixed", "broken", "already_failing", "flaky", "notes"), (MARKUP,))
    proof = proof_full_of(MARKUP)
    in_the_diff = proof.hunks[0].model_copy(update={"path": f"{MARKUP}.py"})
    more = {"reason": f"`{MARKUP}`", "failures": {MARKUP: MARKUP}, "hunks": (*proof.hunks, in_the_diff)}
    run = site.add(
        title=MARKUP,
        on=f"/{MARKUP}",
        change={"ticket": {"id": "1", "key": MARKUP, "url": "javascript:alert(3)"}},
        request=Request(by=MARKUP, dropped=(Omission(kind=MARKUP, content=MARKUP),)),
        patch=new_file(f"{MARKUP}.py", [MARKUP, "wide" * 200]),
        proof=proof.model_copy(update=lists | more),
        flags=(Flag(name="hidden_text", detail=MARKUP),),
        reason=MARKUP,
        plan=MARKUP,
        brief=Brief(text=MARKUP),
        work=Work(fixer="model", model=MARKUP, summary=MARKUP),
        sandbox=SandboxUsed(backend=MARKUP, image=MARKUP),
    )
    site.note(
        run, *((kind, MARKUP) for kind in ("state", "audit", "progress", "thought", "command", "output"))
    )
    return run

"""A Jira site's state, and what people do to it. Each deed sends the webhooks that its dialect would."""

import hashlib
import hmac
import itertools
import json
import threading
import urllib.request
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

BOT = "fixbox-bot"
WORKFLOW = {
    "To Do": ["Ready", "In Progress", "Done"],
    "Ready": ["To Do", "In Progress"],
    "In Progress": ["To Do", "In Review", "Blocked"],
    "In Review": ["In Progress", "Done", "Blocked"],
    "Blocked": ["In Progress"],
    "Done": ["To Do"],
}
PERMISSIONS = ("BROWSE_PROJECTS", "ADD_COMMENTS", "EDIT_OWN_COMMENTS", "LINK_ISSUES", "TRANSITION_ISSUES")


def stamp(moment):
    local = moment.astimezone(timezone(timedelta(hours=5, minutes=30)))
    return f"{local:%Y-%m-%dT%H:%M:%S}.{local.microsecond // 1000:03}{local:%z}"


@dataclass
class Account:
    groups: tuple = ()
    customer: bool = False
    licensed: bool = True


@dataclass
class Project:
    service_desk: bool = False
    components: tuple = ()
    permissions: set = field(default_factory=lambda: set(PERMISSIONS))


@dataclass
class Comment:
    id: str
    author: str
    body: str
    created: datetime
    updated: datetime
    editor: str
    internal: bool = False
    role: str | None = None
    properties: dict = field(default_factory=dict)


class Site:
    def __init__(self, dialect):
        assert dialect in ("cloud", "data_center")
        self.cloud = dialect == "cloud"
        self.url = ""
        self.lock = threading.RLock()
        self.accounts = {
            BOT: Account(),
            "asker": Account(("developers",)),
            "developer": Account(("developers",)),
            "approver": Account(("leads",)),
            "stranger": Account(),
            "customer": Account(("developers",), customer=True, licensed=False),
            "unlicensed": Account(("developers",), licensed=False),
        }
        self.projects = {"SHOP": Project(components=("Billing", "Search")), "OPS": Project()}
        self.projects["HELP"] = Project(service_desk=True)
        self.workflow = {status: list(targets) for status, targets in WORKFLOW.items()}
        self.tickets = []
        self.webhook_secret = "made-up-jira-webhook-secret"
        self.webhook_url = None
        """While None, webhooks are recorded in `sent` and go nowhere."""
        self.sent = []
        self.clock_offset = timedelta()
        self._ids = itertools.count(10001)
        self._last = datetime.min.replace(tzinfo=UTC)

    def new_id(self):
        return str(next(self._ids))

    def now(self):
        self._last = max(datetime.now(UTC) + self.clock_offset, self._last + timedelta(milliseconds=1))
        return self._last

    def account(self, name):
        """What the operator lists for this person."""
        return f"712020:{uuid.uuid5(uuid.NAMESPACE_OID, name)}" if self.cloud else name

    def mention(self, name):
        return f"[~accountid:{self.account(name)}]" if self.cloud else f"[~{name}]"

    def user(self, name):
        shown = {"displayName": name.title(), "active": True}
        if not self.cloud:
            return {**shown, "name": name, "key": f"JIRAUSER{10100 + list(self.accounts).index(name)}"}
        kind = "customer" if self.accounts[name].customer else "atlassian"
        return {**shown, "accountId": self.account(name), "accountType": kind, "emailAddress": None}

    def ticket(self, summary, description, *, project="SHOP", by="asker", **fields):
        with self.lock:
            ticket = Ticket(self, project, summary, description, by, **fields)
            self.tickets.append(ticket)
            body = ticket.event("jira:issue_created", by, issue_event_type_name="issue_created")
        self.send(body)
        return ticket

    def send(self, body):
        delivery = (str(uuid.uuid4()), body)
        self.sent.append(delivery)
        if self.webhook_url:
            self.deliver(delivery)

    def deliver(self, delivery, *, retry=False):
        data = json.dumps(delivery[1]).encode()
        digest = hmac.new(self.webhook_secret.encode(), data, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature": f"sha256={digest}", "Content-Type": "application/json"}
        if self.cloud:
            headers["X-Atlassian-Webhook-Identifier"] = delivery[0]
            headers |= {"X-Atlassian-Webhook-Retry": "1"} if retry else {}
        request = urllib.request.Request(self.webhook_url, data, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=60
        ) as response:
            return json.load(response)


class Ticket:
    def __init__(self, site, project, summary, description, creator, labels=(), components=(), security=None):
        self.site = site
        self.id = site.new_id()
        self.keys = [self._next_key(project)]
        self.summary, self.description, self.creator = summary, description, creator
        self.labels, self.components, self.security = list(labels), components, security
        self.assignee = None
        self.statuses = ["To Do"]
        self.created = self.updated = site.now()
        self.comments, self.history, self.attachments = [], [], []
        self.links = {}

    def _next_key(self, project):
        taken = sum(key.startswith(f"{project}-") for each in self.site.tickets for key in each.keys)
        return f"{project}-{taken + 1}"

    @property
    def key(self):
        return self.keys[-1]

    @property
    def status(self):
        return self.statuses[-1]

    @property
    def project(self):
        return self.site.projects[self.key.split("-")[0]]

    @property
    def bot_comments(self):
        return [comment for comment in self.comments if comment.author == BOT]

    @property
    def status_comment(self):
        (comment,) = (each for each in self.bot_comments if "fixbox status " in each.body.split("\n")[-1])
        return comment.body

    @property
    def replies(self):
        return [each.body for each in self.bot_comments if "fixbox reply " in each.body.split("\n")[-1]]

    @property
    def notices(self):
        """What Fixbox posted so that someone is notified, answers included, less the markers."""
        parts = (each.body.rpartition("\n\n") for each in self.bot_comments)
        return [text for text, _, marker in parts if "fixbox notice " in marker or "fixbox answer " in marker]

    def label(self, label="fixbox", *, by="asker"):
        before = " ".join(self.labels)
        self.labels.append(label)
        self._changed(by, _item("labels", before, " ".join(self.labels)))

    def assign(self, to=BOT, *, by="asker"):
        user, self.assignee = self.site.user(to), to
        self._changed(by, _item("assignee", None, to.title(), to=user.get("accountId") or user["key"]))

    def transition(self, status, *, by="asker"):
        assert status in self.site.workflow[self.status]
        self.statuses.append(status)
        self._changed(by, _item("status", *self.statuses[-2:]))

    def edit(self, description, *, by="stranger"):
        before, self.description = self.description, description
        self._changed(by, _item("description", before, description))

    def secure(self, *, by="asker"):
        self.security = "Staff only"
        self._changed(by, _item("security", None, self.security))

    def move(self, project, *, by="asker"):
        self.keys.append(self._next_key(project))
        self._changed(by, _item("Key", *self.keys[-2:]), _item("project", "", project))

    def delete(self, *, by="asker"):
        self.site.tickets.remove(self)
        self.site.send(self.event("jira:issue_deleted", by))

    def attach(self, name, content, media_type="text/plain"):
        self.attachments.append((self.site.new_id(), name, content, media_type, self.site.now()))

    def comment(self, body, *, by="asker", internal=False, role=None):
        site = self.site
        with site.lock:
            self.updated = at = site.now()
            comment = Comment(site.new_id(), by, body, at, at, by, internal, role)
            self.comments.append(comment)
            shape = self.comment_json(comment)
            bodies = [
                {"timestamp": int(at.timestamp() * 1000), "webhookEvent": "comment_created", "comment": shape}
            ]
            if site.cloud:
                bodies[0]["issue"] = self.json(("summary", "project", "assignee", "status"))
            else:
                bodies.append(
                    self.event(
                        "jira:issue_updated", by, issue_event_type_name="issue_commented", comment=shape
                    )
                )
        for each in bodies:
            site.send(each)
        return comment

    def edit_comment(self, comment, body, *, by):
        comment.body, comment.editor = body, by
        comment.updated = self.updated = self.site.now()
        self.site.send({"webhookEvent": "comment_updated", "comment": self.comment_json(comment)})

    def _changed(self, by, *items):
        with self.site.lock:
            self.updated = self.site.now()
            changelog = {"id": self.site.new_id(), "items": list(items)}
            self.history.append({**changelog, "author": self.site.user(by), "created": stamp(self.updated)})
            body = self.event("jira:issue_updated", by, changelog=changelog)
        self.site.send(body)

    def event(self, name, by, **more):
        at = int(self.updated.timestamp() * 1000)
        return {
            "timestamp": at,
            "webhookEvent": name,
            "user": self.site.user(by),
            "issue": self.json(),
            **more,
        }

    def comment_json(self, comment, *, properties=False):
        shape = {
            "self": f"{self.site.url}/rest/api/2/issue/{self.id}/comment/{comment.id}",
            "id": comment.id,
            "author": self.site.user(comment.author),
            "updateAuthor": self.site.user(comment.editor),
            "body": comment.body,
            "created": stamp(comment.created),
            "updated": stamp(comment.updated),
        }
        if comment.role:
            shape["visibility"] = {"type": "role", "value": comment.role}
        if self.site.cloud:
            shape["jsdPublic"] = not comment.internal
        if properties:
            shape["properties"] = [
                {"key": "sd.public.comment", "value": {"internal": True}}
            ] * comment.internal + [{"key": key, "value": value} for key, value in comment.properties.items()]
        return shape

    def json(self, wanted=None):
        site = self.site
        embedded = self.comments[-20:] if site.cloud else self.comments
        fields = {
            "summary": self.summary,
            "description": self.description or None,
            "project": {
                "key": self.key.split("-")[0],
                "projectTypeKey": "service_desk" if self.project.service_desk else "software",
            },
            "status": {
                "name": self.status,
                "statusCategory": {"key": "done" if self.status == "Done" else "new"},
            },
            "labels": list(self.labels),
            "components": [{"name": name} for name in self.components],
            "assignee": self.assignee and site.user(self.assignee),
            "creator": site.user(self.creator),
            "reporter": site.user(self.creator),
            "security": self.security and {"id": "1", "name": self.security},
            "created": stamp(self.created),
            "attachment": [
                {"id": id, "filename": name, "size": len(content), "mimeType": kind, "created": stamp(at)}
                for id, name, content, kind, at in self.attachments
            ],
            "comment": {
                "total": len(self.comments),
                "comments": [self.comment_json(each) for each in embedded],
            },
        }
        chosen = fields if wanted is None else {name: fields[name] for name in wanted}
        return {"id": self.id, "key": self.key, "fields": chosen}


def _item(name, old, new, to=None):
    return {"field": name, "fieldtype": "jira", "from": None, "fromString": old, "to": to, "toString": new}

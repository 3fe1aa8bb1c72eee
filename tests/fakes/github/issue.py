"""An issue and its conversation."""

from dataclasses import dataclass, field

from tests.fakes.github import shapes
from tests.fakes.github.state import locked
from tests.fakes.github.wire import invalid, now

STATUS_MARKER = "<!-- fixbox:status -->"
NOTICE_MARKERS = ("<!-- fixbox:notice:", "<!-- fixbox:answer:")


def check_body(body):
    if not body or not body.strip():
        raise invalid("IssueComment", "Body cannot be blank", field="body")
    if len(body) > 65_536:
        raise invalid("IssueComment", "Body is too long (maximum is 65536 characters)", field="body")


@dataclass
class Comment:
    subject: "Issue" = field(repr=False)
    id: int
    author: str
    body: str
    created_at: str = field(default_factory=now)
    updated_at: str = field(default_factory=now)
    history: list = field(default_factory=list, repr=False)
    """Its earlier bodies."""
    reactions: list = field(default_factory=list, repr=False)

    @property
    def hub(self):
        return self.subject.hub

    @locked
    def edit(self, body):
        check_body(body)
        self.history.append(self.body)
        self.body, self.updated_at = body, now()
        self.emit("edited", changes={"body": {"from": self.history[-1]}})

    @locked
    def delete(self):
        self.subject.comments.remove(self)
        self.emit("deleted")

    def emit(self, action, **more):
        payload = {"issue": shapes.issue(self.subject), "comment": shapes.comment(self), **more}
        self.subject.repository.emit("issue_comment", action, self.author, **payload)


class Issue:
    is_pull = False

    def __init__(self, repository, title, body, author):
        self.hub = repository.hub
        self.repository = repository
        self.id = self.hub.next_id()
        self.number = len(repository.subjects) + 1
        self.title, self.body, self.author = title, body, author
        self.state = "open"
        self.labels = []
        self.comments = []
        self.created_at = self.updated_at = now()
        self.body_edits, self.title_edits, self.reactions = [], [], []
        self._last = {}
        repository.subjects[self.number] = self

    @property
    def url(self):
        return f"{self.repository.url}/{'pull' if self.is_pull else 'issues'}/{self.number}"

    @property
    def bot_comments(self):
        return [each for each in self.comments if each.author == self.hub.bot]

    @property
    def status(self):
        """The text of Fixbox's one status comment."""
        (comment,) = [each for each in self.bot_comments if each.body.startswith(STATUS_MARKER)]
        return comment.body

    @property
    def replies(self):
        """The text of Fixbox's comments that are neither its status nor notices."""
        return [
            each.body
            for each in self.bot_comments
            if not each.body.startswith((STATUS_MARKER, *NOTICE_MARKERS))
        ]

    @property
    def notices(self):
        """What Fixbox posted so that someone is notified, answers included, less the markers."""
        return [
            each.body.partition("\n")[2] for each in self.bot_comments if each.body.startswith(NOTICE_MARKERS)
        ]

    def label(self, name="fixbox", *, by="maintainer"):
        """Applying a label that is already there takes it off first, as a person would have to."""
        self._pause_before_repeating("label", name, by)
        with self.hub.lock:
            if name in self.labels:
                self.labels.remove(name)
                self.emit("unlabeled", by, label=shapes.label(self.repository, name))
            self.labels.append(name)
            self.emit("labeled", by, label=shapes.label(self.repository, name))
            self._last["label", name, by] = self.updated_at

    @locked
    def edit(self, *, title=None, body=None, by=None):
        by, changes = by or self.author, {}
        if title not in (None, self.title):
            changes["title"], self.title = {"from": self.title}, title
            self.title_edits.append((now(), by))
        if body not in (None, self.body):
            changes["body"], self.body = {"from": self.body or ""}, body
            self.body_edits.append((now(), by))
        self.emit("edited", by, changes=changes)

    @locked
    def comment(self, body, *, by="maintainer"):
        check_body(body)
        comment = Comment(self, self.hub.next_id(), by, body)
        self.comments.append(comment)
        self.updated_at = comment.created_at
        comment.emit("created")
        return comment

    @locked
    def close(self, *, by="maintainer"):
        if self.state == "open":
            self.state = "closed"
            self.emit("closed", by)
            self._last["close",] = self.updated_at

    def reopen(self, *, by="maintainer"):
        self._pause_before_repeating("close")
        with self.hub.lock:
            self.state = "open"
            self.emit("reopened", by)

    def emit(self, action, by, **more):
        self.updated_at = now()
        self.repository.emit("issues", action, by, issue=shapes.issue(self), **more)

    def _pause_before_repeating(self, *verb):
        """No person does a thing twice in one second, and the two payloads would be the same."""
        if self._last.get(verb) == now():
            self.hub.tick()

"""Saves and restores what lies outside the database: the fake GitHub, the fake Jira and local repositories.

Objects are rebuilt by their constructors, so a fake may gain fields that these fixtures never had.
"""

import itertools
import re
import shutil
import subprocess
from datetime import datetime
from hashlib import sha256

from tests.fakes.github.builds import ACTIONS, CheckRun
from tests.fakes.github.issue import Comment, Issue
from tests.fakes.github.pull import InlineComment, Pull, Review
from tests.fakes.github.repository import Repository
from tests.fakes.jira import site as jira
from tests.repos import Repo, git


def save(world):
    """The state as JSON, and every commit of every repository as one `git fast-export` stream."""
    hub, site = world.hub, world.site
    local = {path.name: path / ".git" for path in sorted(world.local.iterdir())}
    state = {
        "github": {
            "next_id": hub.next_id(),
            "installation": hub.installations["acme"].id,
            "repositories": [_saved_repository(each) for each in hub.repositories],
        },
        "jira": {
            "next_id": int(site.new_id()),
            "tickets": [
                _fields(ticket, "site") | {"comments": [_fields(each) for each in ticket.comments]}
                for ticket in site.tickets
            ],
        },
        "local": {name: _refs(path) for name, path in local.items()},
    }
    return state, _export(world, [*(each.bare.path for each in hub.repositories), *local.values()])


def restore(world, state, commits):
    pool = world.folder / "commits.git"
    git(world.folder, "init", "--quiet", "--bare", pool)
    git(pool, "fast-import", "--quiet", stdin=commits)

    hub = world.hub
    hub.next_id = itertools.count(state["github"]["next_id"]).__next__
    url, hub.deliveries.url = hub.deliveries.url, None
    for saved in state["github"]["repositories"]:
        _restore_repository(hub, saved, pool)
    hub.installations["acme"].id = state["github"]["installation"]
    hub.deliveries.log.clear()
    hub.deliveries.url = url

    for saved in state["jira"]["tickets"]:
        ticket = jira.Ticket(world.site, "SHOP", saved["summary"], saved["description"], saved["creator"])
        comments = [
            jira.Comment(**_dated(each) | {"body": _sealed(each["body"])}) for each in saved["comments"]
        ]
        vars(ticket).update(_dated(saved), comments=comments)
        world.site.tickets.append(ticket)
    while int(world.site.new_id()) < state["jira"]["next_id"]:
        pass

    for name, refs in state["local"].items():
        repository = Repo(world.local / name)
        _fill(repository.path / ".git", pool, refs)
        repository.git("reset", "--quiet", "--hard")


def _fields(thing, *links):
    return {name: value for name, value in vars(thing).items() if name not in links and name[0] != "_"}


def _dated(fields):
    return fields | {name: datetime.fromisoformat(fields[name]) for name in ("created", "updated")}


def _sealed(body):
    """Fixbox's Jira comments end in a hash of their text, in which dates and addresses have been moved."""
    found = re.fullmatch(r"(.*)(\n\n\{color:#6b778c\}fixbox .* )\w+\{color\}", body, re.DOTALL)
    return f"{found[1]}{found[2]}{sha256(found[1].encode()).hexdigest()[:12]}{{color}}" if found else body


def _saved_repository(repository):
    return {
        "id": repository.id,
        "full_name": repository.full_name,
        "refs": _refs(repository.bare.path),
        "subjects": [_saved_subject(each) for each in repository.subjects.values()],
        "check_runs": [_fields(run, "repository") | {"app": run.app.id} for run in repository.check_runs],
    }


def _saved_subject(subject):
    saved = _fields(subject, "hub", "repository", "source")
    saved["comments"] = [_fields(each, "subject", "history") for each in subject.comments]
    if subject.is_pull:
        saved["reviews"] = [
            _fields(review, "pull") | {"comments": [_saved_inline(each) for each in review.comments]}
            for review in subject.reviews
        ]
    return saved


def _saved_inline(comment):
    return _fields(comment, "review") | {"parent": comment.parent and comment.parent.id}


def _restore_repository(hub, saved, pool):
    repository = Repository(hub, saved["full_name"], private=True, default_branch="main")
    repository.id = saved["id"]
    _fill(repository.bare.path, pool, saved["refs"])
    repository.branches = repository.bare.branches()
    hub.repositories.append(repository)
    repository.install()
    for subject in saved["subjects"]:
        _restore_subject(repository, subject)
    apps = {app.id: app for app in (hub.app, ACTIONS)}
    repository.check_runs = [
        CheckRun(repository, **run | {"app": apps[run["app"]]}) for run in saved["check_runs"]
    ]


def _restore_subject(repository, saved):
    words = saved["title"], saved["body"], saved["author"]
    if "reviews" in saved:
        subject = Pull(repository, *words, source=repository, branch=saved["branch"], base=saved["base"])
    else:
        subject = Issue(repository, *words)
    vars(subject).update(saved, comments=[Comment(subject, **each) for each in saved["comments"]])
    if subject.is_pull:
        subject.reviews, inline = [], {None: None}
        for fields in saved["reviews"]:
            review = Review(subject, **fields | {"comments": []})
            for each in fields["comments"]:
                inline[each["id"]] = InlineComment(review, **each | {"parent": inline[each["parent"]]})
                review.comments.append(inline[each["id"]])
            subject.reviews.append(review)


def _refs(folder):
    lines = git(folder, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    return dict(line.split() for line in lines)


def _fill(folder, pool, refs):
    shutil.copytree(pool / "objects", folder / "objects", dirs_exist_ok=True)
    updates = "".join(f"update {ref} {commit}\n" for ref, commit in refs.items())
    git(folder, "update-ref", "--stdin", stdin=updates.encode())


def _export(world, folders):
    """Commits that a forced push left behind are kept too, as they are on GitHub."""
    pool = world.folder / "commits.git"
    git(world.folder, "init", "--quiet", "--bare", pool)
    for folder in folders:
        shutil.copytree(folder / "objects", pool / "objects", dirs_exist_ok=True)
    objects = git(pool, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)")
    commits = [line.split()[1] for line in objects.splitlines() if line.startswith("commit")]
    updates = "".join(f"update refs/commits/{commit} {commit}\n" for commit in commits)
    git(pool, "update-ref", "--stdin", stdin=updates.encode())
    return subprocess.check_output(["git", "--git-dir", pool, "fast-export", "--all"])

"""The fake's state as GitHub's JSON, with every field that the OpenAPI description requires."""

import zlib

from tests.fakes.github.wire import now

LONG_AGO = "2020-01-01T00:00:00Z"
OLD = {"created_at": LONG_AGO, "updated_at": LONG_AGO}
USER_LINKS = (
    "avatar events followers following gists organizations received_events repos starred subscriptions"
)
REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones notifications pulls releases ssh stargazers
    statuses subscribers subscription svn tags teams trees"""
REPOSITORY_COUNTS = """forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count"""
REPOSITORY_FLAGS = "archived disabled fork has_discussions has_downloads has_pages has_projects has_wiki"


def links(url, names):
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def ids(number):
    return {"id": number, "node_id": f"N_{number}"}


def api_url(repo):
    return f"{repo.hub.api_url}/repos/{repo.full_name}"


def user(hub, login):
    segment = login.replace("[", "%5B").replace("]", "%5D")
    return {
        **ids(zlib.crc32(login.encode())),
        **links(f"{hub.api_url}/users/{segment}", USER_LINKS),
        "login": login,
        "html_url": f"{hub.url}/{segment}",
        "type": "Bot" if login.endswith("[bot]") else "User",
        "gravatar_id": "",
        "site_admin": False,
    }


def profile(hub, login):
    empty = dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"])
    counts = dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0)
    return user(hub, login) | empty | counts | OLD


def app(hub, app):
    return {
        **ids(app.id),
        **OLD,
        "slug": app.slug,
        "name": app.slug,
        "owner": user(hub, app.owner),
        "description": None,
        "external_url": hub.url,
        "html_url": f"{hub.url}/apps/{app.slug}",
        "permissions": app.permissions,
        "events": app.events,
    }


def installation(item):
    hub = item.hub
    return {
        **links(f"{hub.api_url}/app/installations/{item.id}", "access_tokens repositories html"),
        **OLD,
        "id": item.id,
        "account": user(hub, item.account),
        "app_id": hub.app.id,
        "app_slug": hub.app.slug,
        "target_id": user(hub, item.account)["id"],
        "target_type": "Organization",
        "single_file_name": None,
        "repository_selection": "selected",
        "events": hub.app.events,
        "permissions": item.permissions,
        "suspended_at": item.suspended_at,
        "suspended_by": user(hub, "maintainer") if item.suspended_at else None,
    }


def short_repository(repo):
    name = repo.full_name.split("/")[1]
    return {**ids(repo.id), "name": name, "full_name": repo.full_name, "private": repo.private}


def repository(repo):
    return {
        **short_repository(repo),
        **links(api_url(repo), REPOSITORY_LINKS),
        **dict.fromkeys(REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(REPOSITORY_FLAGS.split(), False),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
        **OLD,
        "pushed_at": LONG_AGO,
        "has_issues": True,
        "owner": user(repo.hub, repo.owner),
        "html_url": repo.url,
        "clone_url": f"{repo.url}.git",
        "default_branch": repo.default_branch,
        "allow_merge_commit": "merge" in repo.merge_methods,
        "allow_squash_merge": "squash" in repo.merge_methods,
        "allow_rebase_merge": "rebase" in repo.merge_methods,
    }


def label(repo, name):
    empty = dict.fromkeys(["archived_at", "archived_by"])
    plain = {"url": f"{api_url(repo)}/labels/1", "color": "ededed", "default": False, "description": ""}
    return ids(zlib.crc32(name.encode())) | empty | plain | {"name": name}


def authored(hub, login):
    # Everyone is a CONTRIBUTOR, as a maintainer with a private membership is: the field proves nothing.
    return {"user": user(hub, login), "author_association": "CONTRIBUTOR"}


def issue(item):
    repo = item.repository
    pull_links = links(f"{api_url(repo)}/pulls/{item.number}", "diff html patch")
    return {
        **ids(item.id),
        **links(f"{api_url(repo)}/issues/{item.number}", "comments events labels repository"),
        **authored(item.hub, item.author),
        **({"pull_request": pull_links} if item.is_pull else {}),
        "number": item.number,
        "title": item.title,
        "body": item.body,
        "state": item.state,
        "html_url": item.url,
        "labels": [label(repo, name) for name in item.labels],
        "comments": len(item.comments),
        "locked": False,
        "assignee": None,
        "milestone": None,
        "created_at": item.created_at,
        "updated_at": item.updated_at,
        "closed_at": item.updated_at if item.state == "closed" else None,
    }


def comment(item):
    return {
        **ids(item.id),
        **links(f"{api_url(item.subject.repository)}/issues/comments/{item.id}", "issue"),
        **authored(item.hub, item.author),
        "body": item.body,
        "html_url": f"{item.subject.url}#issuecomment-{item.id}",
        "created_at": item.created_at,
        "updated_at": item.updated_at,
    }


def listed_pull(item):
    def side(repo, ref, sha):
        owner = user(repo.hub, repo.owner)
        return {
            "label": f"{repo.owner}:{ref}",
            "ref": ref,
            "sha": sha,
            "repo": repository(repo),
            "user": owner,
        }

    url = f"{api_url(item.repository)}/pulls/{item.number}"
    related = "comments commits statuses issue review_comments review_comment"
    return {
        **{key: value for key, value in issue(item).items() if key not in ("pull_request", "comments")},
        **links(url, f"{related} diff patch"),
        "_links": {name: {"href": url} for name in [*related.split(), "html", "self"]},
        "head": side(item.source, item.branch, item.head),
        "base": side(item.repository, item.base, item.base_sha),
        "draft": item.draft,
        "auto_merge": None,
        "merged_at": item.merged_at,
        # Until the merge this names a test commit, which must not be mistaken for the result.
        "merge_commit_sha": item.merge_commit or "7e57" * 10,
    }


def pull(item, mergeable=None):
    counts = ["additions", "changed_files", "comments", "commits", "deletions", "review_comments"]
    return {
        **listed_pull(item),
        **dict.fromkeys(counts, 0),
        "merged": item.merged,
        "merged_by": user(item.hub, item.merged_by) if item.merged else None,
        "mergeable": mergeable,
        "mergeable_state": {None: "unknown", True: "clean", False: "dirty"}[mergeable],
        "maintainer_can_modify": False,
    }


def _on_pull(item, number, author, anchor):
    url = f"{api_url(item.repository)}/pulls/{item.number}"
    return {
        **ids(number),
        **authored(item.hub, author),
        "url": url,
        "html_url": f"{item.url}#{anchor}{number}",
        "pull_request_url": url,
        "_links": {name: {"href": url} for name in ("self", "html", "pull_request")},
    }


def review(item):
    return {
        **_on_pull(item.pull, item.id, item.author, "pullrequestreview-"),
        "body": item.body,
        "state": item.state.upper(),
        "commit_id": item.commit,
        "submitted_at": item.submitted_at,
    }


def inline_comment(item):
    pull, commit = item.review.pull, (item.parent or item).review.commit
    first, last = (item.line.start, item.line.stop) if isinstance(item.line, range) else (None, item.line)
    then, today = (pull.repository.read(item.path, each) or "" for each in (commit, pull.head))
    shown = then.split("\n")[max(0, last - 4) : last]
    return {
        **_on_pull(pull, item.id, item.author, "discussion_r"),
        **({"in_reply_to_id": item.parent.id} if item.parent else {}),
        **({"line": last, "start_line": first} if then == today else {}),
        "pull_request_review_id": item.review.id,
        "body": item.body,
        "path": item.path,
        "original_line": last,
        "original_start_line": first,
        "side": "RIGHT",
        "diff_hunk": "\n ".join([f"@@ -{last} +{last} @@", *shown]),
        "commit_id": item.review.commit,
        "original_commit_id": commit,
        "created_at": item.created_at,
        "updated_at": item.created_at,
    }


def reaction(hub, login, content):
    return {**ids(hub.next_id()), "user": user(hub, login), "content": content, "created_at": now()}


def check_run(run):
    url = f"{api_url(run.repository)}/check-runs/{run.id}"
    output = {"title": run.title, "summary": run.summary, "text": None}
    return {
        **ids(run.id),
        "url": url,
        "html_url": f"{run.repository.url}/runs/{run.id}",
        "name": run.name,
        "head_sha": run.head,
        "status": run.status,
        "conclusion": run.conclusion,
        "details_url": run.details_url,
        "external_id": run.external_id,
        "started_at": LONG_AGO,
        "completed_at": run.completed_at,
        "check_suite": {"id": run.id},
        "output": output
        | {"annotations_count": len(run.annotations), "annotations_url": f"{url}/annotations"},
        "app": app(run.repository.hub, run.app),
        "pull_requests": [],
    }


def check_suite(run):
    branches = run.repository.branches
    return {
        **ids(run.id),
        "head_sha": run.head,
        "head_branch": next((name for name, sha in branches.items() if sha == run.head), None),
        "status": run.status,
        "conclusion": run.conclusion,
        "app": app(run.repository.hub, run.app),
        "pull_requests": [],
        "updated_at": run.completed_at or now(),
    }


def workflow_run(run):
    url, repo = f"{api_url(run.repository)}/actions/runs/{run.run_id}", repository(run.repository)
    shared = "head_sha status conclusion html_url pull_requests"
    return {
        **ids(run.run_id),
        **links(url, "jobs logs check_suite artifacts cancel rerun workflow"),
        **{key: value for key, value in check_run(run).items() if key in shared.split()},
        **dict.fromkeys(["head_branch", "head_commit"]),
        **dict.fromkeys(["created_at", "updated_at"], LONG_AGO),
        **dict.fromkeys(["name", "display_title", "path"], run.workflow),
        **dict.fromkeys(["repository", "head_repository"], repo),
        "url": url,
        "run_number": 1,
        "event": "pull_request",
        "workflow_id": zlib.crc32(run.workflow.encode()),
        "check_suite_id": run.id,
    }


def job(run):
    runner = ["runner_id", "runner_name", "runner_group_id", "runner_group_name"]
    shared = "id node_id url html_url name head_sha status conclusion started_at completed_at"
    return {
        **links(f"{api_url(run.repository)}/actions/jobs/{run.id}", "run check_run"),
        **{key: value for key, value in check_run(run).items() if key in shared.split()},
        **dict.fromkeys([*runner, "workflow_name", "head_branch"]),
        "run_id": run.run_id,
        "labels": [],
        "created_at": LONG_AGO,
    }


def status(repo, context, state):
    return {
        **ids(repo.hub.next_id()),
        **dict.fromkeys(["description", "target_url", "avatar_url"]),
        "url": f"{api_url(repo)}/statuses",
        "context": context,
        "state": state,
        "created_at": now(),
        "updated_at": now(),
    }


def branch(repo, name):
    url, sha = f"{api_url(repo)}/branches/{name}", repo.branches[name]
    inner = {"author": None, "committer": None, "comment_count": 0, "message": "", "url": url}
    commit = {"sha": sha, "node_id": sha, "author": None, "committer": None, "parents": []}
    contexts = repo.required_checks if name == repo.default_branch and not repo.rulesets else []
    checks = {
        "enforcement_level": "everyone" if contexts else "off",
        "contexts": contexts,
        "checks": [{"context": each, "app_id": None} for each in contexts],
    }
    return {
        "name": name,
        "commit": commit
        | links(url, "html comments")
        | {"commit": inner | {"tree": {"sha": sha, "url": url}}},
        "_links": {"html": url, "self": url},
        "protected": bool(contexts),
        "protection": {"enabled": bool(contexts), "required_status_checks": checks},
        "protection_url": f"{url}/protection",
    }


def delivery(item):
    return {
        "id": item.id,
        "guid": item.guid,
        "delivered_at": item.at,
        "redelivery": item.redelivery,
        "duration": 0.1,
        "status": "OK"
        if 200 <= item.status < 300
        else "Invalid HTTP Response"
        if item.status
        else "timed out",
        "status_code": item.status,
        "event": item.event,
        "action": item.payload.get("action"),
        "installation_id": item.payload.get("installation", {}).get("id"),
        "repository_id": item.payload.get("repository", {}).get("id"),
    }

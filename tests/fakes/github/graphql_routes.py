"""The few GraphQL operations that Fixbox uses, each known by a field that only it asks for."""

from tests.fakes.github import auth
from tests.fakes.github.wire import api

PAGE = 2
"""Small, so that paging is tested."""


def _error(kind, message):
    return {"data": None, "errors": [{"type": kind, "message": message}]}


@api("POST /graphql", "token")
def graphql(hub, request):
    query, variables = request.needs("query", "variables")
    if "queuePullRequest" in query:
        pulls = (pull for repository in hub.repositories for pull in repository.pulls)
        pull = next(each for each in pulls if f"N_{each.id}" == variables["id"])
        auth.authorise(request.caller, pull.repository, "contents:write")
        return _enqueue(pull, request, variables) if "enqueue" in query else _dequeue(pull, request)
    repository = hub.find(f"{variables['owner']}/{variables['name']}")
    readable = repository and (not repository.private or auth.reaches(request.caller, repository))
    if not readable or (subject := repository.subjects.get(variables["number"])) is None:
        return _error("NOT_FOUND", "Could not resolve to an issue.")
    if "lastEditedAt" in query:
        found = {"issueOrPullRequest": _edits(subject)}
    elif "reviewThreads" in query:
        found = {"pullRequest": {"reviewThreads": _threads(subject, int(variables.get("after") or 0))}}
    else:
        assert "isInMergeQueue" in query, f"The fake does not know this query: {query}"
        found = {"pullRequest": {"isInMergeQueue": subject.group is not None}}
    return {"data": {"repository": found}}


def _edits(subject):
    def actor(login):
        return login and {
            "__typename": "Bot" if "[" in login else "User",
            "login": login.removesuffix("[bot]"),
        }

    edited_at, editor = subject.body_edits[-1] if subject.body_edits else (None, None)
    revisions = [(subject.created_at, subject.author), *subject.body_edits] if subject.body_edits else []
    return {
        "lastEditedAt": edited_at,
        "editor": actor(editor),
        "userContentEdits": {
            "nodes": [{"editedAt": at, "editor": actor(by)} for at, by in revisions[::-1][:20]]
        },
        "timelineItems": {
            "nodes": [{"createdAt": at, "actor": actor(by)} for at, by in subject.title_edits[-20:]]
        },
    }


def _threads(pull, start):
    firsts = [each for each in pull.inline_comments if not each.parent]
    nodes = [
        {"isResolved": each.resolved, "comments": {"nodes": [{"fullDatabaseId": str(each.id)}]}}
        for each in firsts[start : start + PAGE]
    ]
    return {
        "nodes": nodes,
        "pageInfo": {"hasNextPage": start + PAGE < len(firsts), "endCursor": str(start + PAGE)},
    }


def _dequeue(pull, request):
    if pull.group is None:
        return _error("UNPROCESSABLE", "Pull request is not in the queue.")
    pull.group = None
    pull.emit("dequeued", request.caller.login, reason="MANUAL")
    return {"data": {"dequeuePullRequest": {"clientMutationId": None}}}


def _enqueue(pull, request, variables):
    problems = {
        "No merge queue is configured for this branch.": "merge_queue"
        not in pull.repository.rules_on(pull.base),
        "Pull request is already in the queue.": pull.group is not None,
        "The head has changed.": variables["head"] != pull.head,
    }
    if problem := next((text for text, present in problems.items() if present), None) or pull.why_blocked():
        return _error("UNPROCESSABLE", problem)
    return {
        "data": {"enqueuePullRequest": {"mergeQueueEntry": {"id": pull.enqueue(by=request.caller.login)}}}
    }

"""Commits and the Git Data API, on the real bare repository."""

import base64
import tempfile

from tests.fakes.github import shapes
from tests.fakes.github.repository_routes import REPO
from tests.fakes.github.wire import Refusal, Reply, api, now

TYPES = {"100644": "blob", "100755": "blob", "120000": "blob", "160000": "commit", "040000": "tree"}


def _git(repository, *args, **more):
    result = repository.bare.run(*args, **more)
    if result.returncode:
        raise Refusal(422, result.stderr.decode())
    return result.stdout.decode().strip()


def _object(repository, sha):
    return {"sha": sha, "url": f"{shapes.api_url(repository)}/git/{sha}"}


@api(f"GET {REPO}/commits", "contents:read")
def list_commits(repository, request):
    def shape(line):
        sha, login = line.split(" ", 1)
        listed = shapes.branch(repository, repository.default_branch)["commit"]
        return listed | {"sha": sha, "author": shapes.user(repository.hub, login)}

    path = [request.query["path"]] if "path" in request.query else []
    log = _git(repository, "log", "--format=%H %an", request.query.get("sha", "HEAD"), "--", *path)
    return request.page(log.splitlines(), shape)


@api(f"POST {REPO}/git/blobs", "contents:write")
def create_blob(repository, request):
    (content,) = request.needs("content")
    data = base64.b64decode(content) if request.json.get("encoding") == "base64" else content.encode()
    return Reply(201, _object(repository, _git(repository, "hash-object", "-w", "--stdin", stdin=data)))


@api(f"POST {REPO}/git/trees", "contents:write")
def create_tree(repository, request):
    (entries,) = request.needs("tree")
    if not entries or any(TYPES.get(each["mode"]) != each["type"] for each in entries):
        raise Refusal(422, "Invalid tree info")
    lines = (
        f"{each['mode']} {each['sha']}\t{each['path']}\0"
        if each["sha"]
        else f"0 {'0' * 40}\t{each['path']}\0"
        for each in entries
    )
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        _git(repository, "read-tree", request.json.get("base_tree", "--empty"), env=env)
        _git(repository, "update-index", "-z", "--index-info", stdin="".join(lines).encode(), env=env)
        sha = _git(repository, "write-tree", env=env)
    return Reply(201, _object(repository, sha) | {"tree": [], "truncated": False})


@api(f"POST {REPO}/git/commits", "contents:write")
def create_commit(repository, request):
    """Signed only for an App that names no author, committer or signature."""
    message, tree = request.needs("message", "tree")
    login, parents = request.caller.login, request.json.get("parents", [])
    env = {"GIT_AUTHOR_NAME": login, "GIT_AUTHOR_EMAIL": f"{login}@example.com"}
    options = [option for parent in parents for option in ("-p", parent)]
    sha = _git(repository, "commit-tree", tree, *options, stdin=message.encode(), env=env)
    verified = bool(request.caller.installation) and not {"author", "committer", "signature"} & set(
        request.json
    )
    repository.signed |= {sha} if verified else set()
    person = {"name": login, "email": env["GIT_AUTHOR_EMAIL"], "date": now()}
    unsaid = dict.fromkeys(["signature", "payload", "verified_at"])
    commit = {
        **_object(repository, sha),
        "node_id": sha,
        "html_url": repository.url,
        "author": person,
        "committer": person,
        "message": message,
        "tree": _object(repository, tree),
        "parents": [_object(repository, each) | {"html_url": repository.url} for each in parents],
        "verification": {"verified": verified, "reason": "valid" if verified else "unsigned", **unsaid},
    }
    return Reply(201, commit)


def _move(repository, request, branch, sha):
    new = _git(repository, "rev-list", sha, "--not", "--branches").split()
    if branch in repository.protected:
        raise Refusal(422, "Protected branch update failed")
    if "required_signatures" in repository.rules_on(branch) and not repository.signed.issuperset(new):
        raise Refusal(422, "Commits must have verified signatures.")
    _git(repository, "update-ref", f"refs/heads/{branch}", sha)
    repository.refs_moved(request.caller.login)
    repository.after_push()
    target = _object(repository, sha) | {"type": "commit"}
    return {"ref": f"refs/heads/{branch}", "node_id": sha, "url": target["url"], "object": target}


@api(f"POST {REPO}/git/refs", "contents:write")
def create_ref(repository, request):
    ref, sha = request.needs("ref", "sha")
    if (branch := ref.removeprefix("refs/heads/")) in repository.branches:
        raise Refusal(422, "Reference already exists")
    return Reply(201, _move(repository, request, branch, sha))


@api(f"PATCH {REPO}/git/refs/{{ref}}", "contents:write")
def update_ref(repository, request, ref):
    (sha,), branch = request.needs("sha"), ref.removeprefix("heads/")
    if branch not in repository.branches:
        raise Refusal(422, "Reference does not exist")
    behind = repository.bare.run("merge-base", "--is-ancestor", repository.branches[branch], sha).returncode
    if behind and not request.json.get("force"):
        raise Refusal(422, "Update is not a fast forward")
    return _move(repository, request, branch, sha)

"""Git's smart HTTP protocol, served by `git http-backend` once the token has been checked."""

import subprocess
from contextlib import nullcontext

from tests.fakes.github import auth
from tests.fakes.github.bare import GIT_ENV
from tests.fakes.github.wire import Refusal, Reply

TEXT = {"Content-Type": "text/plain"}


def serve_git(hub, request, name, endpoint):
    pushing = "git-receive-pack" in (endpoint, request.query.get("service"))
    repository = hub.find(name)
    try:
        with hub.lock:
            caller = request.caller = auth.identify(hub, request)
            if caller is None and (pushing or repository is None or repository.private):
                raise Refusal(401, "Authentication required")
            auth.authorise(caller, repository, "contents:write" if pushing else "contents:read")
    except Refusal as refusal:
        status = refusal.reply.status
        said = {401: "Invalid username or token.", 403: "Write access to repository not granted."}
        challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if status == 401 else {}
        return Reply(status, said.get(status, "Repository not found.").encode(), TEXT | challenge)

    env = GIT_ENV | {
        "GIT_PROJECT_ROOT": str(repository.bare.path),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/{endpoint}",
        "QUERY_STRING": f"service={request.query.get('service', '')}",
        "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(request.body)),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "PROTECTED": " ".join(f"refs/heads/{branch}" for branch in repository.protected),
    }
    if "required_signatures" in repository.rules_on("*"):
        env["REFUSE_UNSIGNED"] = "1"
    if pushing and caller.permissions.get("workflows") != "write":
        env["REFUSE_WORKFLOWS"] = "a GitHub App" if caller.installation else "a Personal Access Token"
    if endpoint == "git-receive-pack" and repository.workflow_check_timeouts:
        repository.workflow_check_timeouts -= 1
        env["WORKFLOW_CHECK_TIMES_OUT"] = "1"
    with hub.lock if pushing else nullcontext():
        output = subprocess.run(["git", "http-backend"], input=request.body, env=env, capture_output=True)
        if endpoint == "git-receive-pack":
            repository.refs_moved(caller.login)
            repository.after_push()
    head, _, body = output.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Reply(int(headers.pop("Status", "200")[:3]), body, headers)

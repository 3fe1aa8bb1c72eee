"""HTTP in, HTTP out: routing, faults and the record of traffic."""

import json
import re
import select
import sys
import traceback
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.fakes.github import app_routes, auth, git_routes, graphql_routes, repository_routes, web_routes
from tests.fakes.github.git_http import serve_git
from tests.fakes.github.wire import Refusal, Reply, Request, api, found, web

ROUTE_MODULES = app_routes, git_routes, graphql_routes, repository_routes, web_routes


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub = hub

    def process_request(self, request, client_address):
        self.hub.connections += 1
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            self.hub.crashes.append(traceback.format_exc())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def serve(self):
        hub, url = self.server.hub, urlsplit(self.path)
        path = "/graphql" if url.path == hub.graphql_path else url.path.removeprefix(hub.prefix)
        request = Request(
            self.command, hub.url + url.path, path, dict(parse_qsl(url.query)), self.headers, self._body()
        )
        is_api = url.path == hub.graphql_path or (url.path.startswith(hub.prefix) and path != "/graphql")
        fault = hub.faults.draw(request)
        hub.traffic.append(request)
        if fault and fault.after:
            request.reply = answer(hub, request, is_api)
        if fault:
            fault.reached.set()
        if fault and fault.how == "pause":
            fault.released.wait(300)
        elif fault:
            request.fault = str(fault.how)
            if isinstance(fault.how, int):
                return self._send(fault.reply())
            if fault.how == "timeout":
                select.select([self.connection], [], [], 300)
            self.close_connection = True
            return None
        request.reply = request.reply or answer(hub, request, is_api)
        return self._send(request.reply)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        body = b"" if reply.body is None else body
        self.send_response(reply.status)
        usual = {"Content-Type": "application/json; charset=utf-8", "Content-Length": len(body)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def answer(hub, request, is_api):
    try:
        if git := re.fullmatch(
            r"/([^/]+/[^/]+)\.git/(info/refs|git-upload-pack|git-receive-pack)", request.path
        ):
            return serve_git(hub, request, *git.groups())
        with hub.lock:
            if route := web.match(request):
                _, _, handler, values = route
                return handler(hub, request, **values)
            result = _call_api(hub, request, *found(api.match(_by_name(hub, request)) if is_api else None))
            reply = result if isinstance(result, Reply) else Reply(200, result)
            # A copy, so that the record keeps what was said at the time.
            return Reply(reply.status, json.loads(json.dumps(reply.body)), reply.headers)
    except Refusal as refusal:
        return refusal.reply


def _by_name(hub, request):
    """A renamed repository's old addresses redirect to ones that hold its id."""
    for repository in hub.repositories:
        rest = request.path.removeprefix(f"/repositories/{repository.id}")
        if rest != request.path:
            return replace(request, path=f"/repos/{repository.full_name}{rest}")
    return request


def _call_api(hub, request, template, needs, handler, values):
    request.operation = template
    if not request.headers.get("User-Agent"):
        raise Refusal(403, "Missing or invalid User Agent string")
    if request.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
        raise Refusal(400, "This API version is not supported")
    caller = request.caller = auth.identify(hub, request)
    hub.faults.check_rate_limit()
    if needs == "app" and caller != auth.APP:
        raise Refusal(401, "A JSON web token could not be decoded")
    if needs == "token" and caller in (None, auth.APP):
        raise Refusal(401, "Bad credentials")
    if "repo" not in values:
        return handler(hub, request, **values)
    name = f"{values.pop('owner')}/{values.pop('repo')}"
    repository = found(hub.find(name))
    if needs != "app":
        auth.authorise(caller, repository, needs)
    if name.lower() != repository.full_name.lower():
        location = f"{hub.api_url}/repositories/{repository.id}{request.path.removeprefix(f'/repos/{name}')}"
        location += f"?{urlencode(request.query)}" if request.query else ""
        status = 301 if request.method == "GET" else 307
        raise Refusal(status, "Moved Permanently", headers={"Location": location})
    return handler(repository, request, **values)

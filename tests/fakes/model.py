"""A strict, scripted model on loopback, speaking the API of every provider that Fixbox supports.

    with ModelServer() as model:
        model.script(bash("sed -i 's/</<=/' shop.py"), say("Fixed it."))
        run_fixbox(env=model.env("anthropic"))

The reply is chosen from the request's own transcript, so retried, resumed and concurrent runs all work.
A request that a real API would refuse, or that no script covers, gets a 400 and fails the `with` block.
"""

import base64
import json
import threading
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.fakes import model_clouds as clouds
from tests.fakes.model_streams import STREAMERS
from tests.fakes.model_wires import WRITERS, Refusal, read_request, require
from tests.pace import POLL_SECONDS

KEY = "made-up-model-key"
DOCTOR = "fixbox-doctor"
CLOUD_MODELS = {
    "bedrock": "bedrock:eu.anthropic.claude-sonnet-4-6",
    "vertex": "vertex:gemini-3.8-flash",
    "vertex-claude": "vertex:claude-sonnet-4-6",
    "azure": "azure:gpt-6.2-sol",
    "google": "google:gemini-3.8-flash",
}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments: a dict, or a raw string for a malformed call."""
    tokens: tuple = (100, 20)
    cut_off: bool = False
    refused: bool = False
    thinking: str = ""

    def using(self, input_tokens, output_tokens=20):
        return replace(self, tokens=(input_tokens, output_tokens))

    def __add__(self, other):
        """One reply with the text and calls of both."""
        return replace(self, text=self.text + other.text, calls=self.calls + other.calls)


def say(text):
    return Reply(text)


def call(tool, arguments):
    return Reply(calls=((tool, arguments),))


def bash(command, **more):
    return call("bash", {"command": command, **more})


def edit(path, old, new):
    return call("edit", {"path": path, "old": old, "new": new})


def write(path, content):
    return call("write", {"path": path, "content": content})


def ask(question):
    return call("ask", {"question": question})


def apply_patch(*patches):
    """Apply diffs (bytes or text) with git, as a model that knows the answer would."""
    encoded = [base64.b64encode(p if isinstance(p, bytes) else p.encode()).decode() for p in patches]
    return bash(" && ".join(f"echo {patch} | base64 -d | git apply" for patch in encoded))


class Hold:
    """Keeps requests waiting. `wait()` returns once one has arrived."""

    def __init__(self, step, when):
        self.step, self.when = step, when
        self.reached, self.released = threading.Event(), threading.Event()

    def wait(self, seconds=120):
        assert self.reached.wait(seconds), f"the model was never asked for step {self.step}"

    def release(self):
        self.released.set()


class ModelServer:
    def __init__(self, *, key=KEY, tls=None):
        """With `key=None` no key is needed, as on a local server. `tls` is a server's SSLContext."""
        self.key = key
        self.requests, self.problems = [], []
        self._scripts, self._failures, self._holds = [], [], []
        self.streams = True
        """Otherwise it answers with one body, whatever it was asked."""
        self.pages = {}
        """What other paths answer: a body, or a function that makes one."""
        self.vet = lambda request: None
        """May refuse a request, with a status and a body."""
        self.reword = lambda request, body: body
        self.deliver = lambda request, pieces: pieces
        """Decides what is sent of a reply's bytes, and when."""
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[POLL_SECONDS], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.close()
        assert kind or not self.problems, self.problems

    def release_all(self):
        self.recover()
        for hold in self._holds:
            hold.release()

    def reset(self):
        """Forget everything, for the next test. Returns the problems so far."""
        problems = self.problems
        self.requests, self.problems, self._scripts, self._holds = [], [], [], []
        return problems

    def close(self):
        self.release_all()
        self._server.shutdown()
        self._server.server_close()

    def env(self, wire="chat", name=None):
        """The environment that points Fixbox here. Only the anthropic and responses names have a price."""
        default = {"anthropic": "claude-sonnet-4-6", "chat": "scripted", "responses": "gpt-6.2-sol"}[wire]
        provider = "anthropic" if wire == "anthropic" else "openai"
        return {
            "FIXBOX_MODEL__NAME": f"{provider}:{name or default}",
            "FIXBOX_MODEL__URL": self.url,
            **({"FIXBOX_MODEL__API": "responses"} if wire == "responses" else {}),
            **({f"{provider.upper()}_API_KEY": self.key} if self.key else {}),
        }

    def cloud_env(self, cloud, folder):
        """The same for a key of CLOUD_MODELS. `folder` takes a credentials file."""
        own = clouds.cloud_env(cloud.partition("-")[0], self.url.removesuffix("/v1"), self.key, folder)
        return own | {"FIXBOX_MODEL__NAME": CLOUD_MODELS[cloud]}

    def script(self, *replies, when="", plan=False):
        """Replies for runs whose assignment contains `when`; the latest matching script wins.

        Later attempts go on through the same list. Past its end, a final `say` is repeated.
        A reply may be a function of the `Received` request.
        """
        self._scripts.insert(0, (when, plan, replies))

    def fail(self, status, *, times=1, step=None, retry_after=None, message="injected failure"):
        """Answer the next `times` requests (None: all, until `recover`) with this status."""
        self._failures.append(
            {"status": status, "times": times, "step": step, "after": retry_after, "message": message}
        )

    def recover(self):
        self._failures.clear()

    def hold(self, step=0, *, when=""):
        """Hold every request for that reply (counted from 0) until it is released."""
        self._holds.append(hold := Hold(step, when))
        return hold

    def saw(self, text):
        return any(text in request.text for request in self.requests)

    def _answer(self, target, headers, raw):
        """A status, headers, and a body: JSON, or an iterable of bytes."""
        wire = None
        try:
            provider, wire, in_path = clouds.find_route(target) if raw else (None, None, None)
            if wire is None:
                return self._page(target, headers)
            if self.key and not clouds.is_signed_in(provider, self.key, target, headers, raw):
                return clouds.wrong_key(provider, wire, headers)
            request = replace(read_request(wire, headers, json.loads(raw), in_path), target=target)
            self.requests.append(request)
            for hold in self._holds:
                if hold.step == request.step and hold.when in request.prompt:
                    hold.reached.set()
                    hold.released.wait()
            if refusal := self.vet(request):
                return *refusal, {}
            return self._injected(request) or self._written(request)
        except (Refusal, KeyError, TypeError, ValueError) as problem:
            self.problems.append(repr(problem))
            return clouds.error(wire, 400, str(problem))

    def _page(self, target, headers):
        path, _, query = target.partition("?")
        if path == "/token":  # Google's, and that of an Azure managed identity
            key = headers.get("x-identity-header") or query.removeprefix("for=")
            token = {"access_token": f"{clouds.TOKEN}-for-{key}", "token_type": "Bearer"}
            return 200, token | {"expires_in": 3600, "expires_on": 4_000_000_000}, {}
        if path not in self.pages:
            return clouds.error(None, 404, f"no such endpoint: {path}")
        if self.key and not clouds.is_signed_in("anthropic", self.key, target, headers, b""):
            return clouds.wrong_key(None, None, headers)
        page = self.pages[path]
        return 200, page() if callable(page) else page, {}

    def _written(self, request):
        body = self.reword(request, WRITERS[request.wire](request, self._reply(request)))
        if not (self.streams and request.body.get("stream")):
            return 200, self.deliver(request, [json.dumps(body).encode()]), {}
        kind = "application/vnd.amazon.eventstream" if request.wire == "converse" else "text/event-stream"
        return 200, self.deliver(request, STREAMERS[request.wire](request, body)), {"content-type": kind}

    def _injected(self, request):
        with self._lock:
            for failure in self._failures:
                if failure["times"] != 0 and failure["step"] in (None, request.step):
                    failure["times"] = failure["times"] and failure["times"] - 1
                    headers = {} if failure["after"] is None else {"retry-after": str(failure["after"])}
                    status, body, own = clouds.error(request.wire, failure["status"], failure["message"])
                    return status, body, own | headers
        return None

    def _reply(self, request):
        if not request.tools:
            return say("OK")  # a worker that starts, asking whether anyone is there
        if DOCTOR in request.prompt and not any(when == DOCTOR for when, _, _ in self._scripts):
            return say("OK") if request.results else bash(f"echo {DOCTOR}")
        for when, plan, replies in self._scripts:
            if when in request.prompt and plan == request.planning:
                reply = replies[min(request.step, len(replies) - 1)]
                if callable(reply):
                    return reply(request)
                require(request.step < len(replies) or not reply.calls, "the script ran out")
                return reply
        raise Refusal(f"no {'plan ' * request.planning}script matches: {request.prompt[:300]}")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, body, extra = self.server.model._answer(self.path, headers, raw)
        pieces = [json.dumps(body).encode()] if isinstance(body, dict) else body
        try:
            self.send_response(status)
            for name, value in {"content-type": "application/json", **extra}.items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in [b"".join(pieces)] if isinstance(pieces, list) else pieces:
                self.wfile.write(piece)
        except OSError:
            pass  # the run was cancelled or killed while held

    do_GET = do_POST

    def log_message(self, *_):
        pass

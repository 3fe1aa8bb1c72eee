"""Requests, replies and routes, as the fake's handlers see them."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import Message
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode


def now():
    """GitHub's clock has whole seconds, and a finer one would hide real faults."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Reply:
    status: int
    body: Any = None
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, message, errors=None, headers=None):
        super().__init__(message, errors)
        body = {"message": message, "documentation_url": "/docs/rest", "status": str(status)}
        self.reply = Reply(status, body | ({"errors": errors} if errors else {}), headers or {})


def invalid(resource, message=None, **more):
    detail = {"code": "custom", "message": message} if message else {"code": "invalid"}
    return Refusal(422, "Validation Failed", [{"resource": resource, **detail, **more}])


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


@dataclass
class Request:
    method: str
    url: str
    """With no query."""
    path: str
    """With no /api/v3."""
    query: dict
    headers: Message
    body: bytes = field(repr=False)
    operation: str | None = None
    """The route, spelled as in GitHub's OpenAPI description; None for git and web pages."""
    caller: Any = None
    reply: Reply | None = field(default=None, repr=False)
    fault: str | None = None

    @property
    def json(self):
        try:
            return json.loads(self.body) if self.body else {}
        except ValueError:
            raise Refusal(400, "Problems parsing JSON") from None

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    def needs(self, *names):
        if missing := [name for name in names if name not in self.json]:
            raise Refusal(422, f'Invalid request.\n\n"{missing[0]}" wasn\'t supplied.')
        return [self.json[name] for name in names]

    def page(self, items, shape, inside=None, **more):
        size, number = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        headers = self.link(page=number + 1) if len(items) > number * size else {}
        return Reply(200, {"total_count": len(items), inside: shown, **more} if inside else shown, headers)

    def link(self, **query):
        return {"Link": f'<{self.url}?{urlencode(self.query | query)}>; rel="next"'}


class Routes:
    def __init__(self):
        self._routes = []

    @property
    def operations(self):
        return {(method, template) for method, _, template, _, _ in self._routes}

    def __call__(self, line, needs=None):
        method, template = line.split()
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
        if "/git/refs/" in template:  # a ref's name holds slashes
            pattern = pattern.replace("(?P<ref>[^/]+)", "(?P<ref>.+)")
        pattern = pattern.replace("(?P<branch>[^/]+)", "(?P<branch>.+)")
        pattern = re.sub(r"(\(\?P<\w+_(?:id|number)>)\[\^/\]", r"\1[0-9]", pattern)

        def register(handler):
            self._routes.append((method, re.compile(pattern), template, needs, handler))
            return handler

        return register

    def match(self, request):
        for method, pattern, template, needs, handler in self._routes:
            if method == request.method and (matched := pattern.fullmatch(request.path)):
                values = {
                    name: int(value) if name.endswith(("_id", "_number")) else unquote(value)
                    for name, value in matched.groupdict().items()
                }
                return template, needs, handler, values
        return None


api = Routes()
web = Routes()

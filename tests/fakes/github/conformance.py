"""Holds recorded traffic against GitHub's OpenAPI description."""

import functools

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from tests.fakes.github.published import rest_description

# Git and web pages are no part of the API, and GraphQL has a schema of its own.
UNDESCRIBED = (None, "/graphql")
# Any operation can answer these, and the description lists them for only a few.
GENERAL_STATUSES = (301, 307, 401, 403, 404, 410, 429)


def violations(traffic):
    return [f"{each.method} {each.path}: {problem}" for each in traffic for problem in _problems(each)]


def _problems(request):
    if request.operation in UNDESCRIBED:
        return
    operation = _description()["paths"].get(request.operation, {}).get(request.method.lower())
    if operation is None:
        yield "no such operation"
        return
    parameters = map(_resolved, operation.get("parameters", []))
    known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
    for name, value in request.query.items():
        if name not in known:
            yield f"unknown parameter {name}"
        else:
            yield from _check(
                name, int(value) if known[name].get("type") == "integer" else value, known[name]
            )
    if schema := _json_schema(operation.get("requestBody", {})):
        yield from _check("request", request.json, schema)
        fields = schema.get("properties") or (schema.get("anyOf") or schema["oneOf"])[0]["properties"]
        yield from (f"unknown field {name}" for name in request.json if name not in fields)
    elif request.body:
        yield "takes no body"
    if request.reply is None:
        return
    response = operation["responses"].get(str(request.reply.status))
    if response is None and request.reply.status not in GENERAL_STATUSES:
        yield f"never answers {request.reply.status}"
    elif response and (schema := _json_schema(_resolved(response))):
        yield from _check("reply", request.reply.body, schema)


def _check(what, value, schema):
    validator = Draft4Validator({"allOf": [schema], "components": _description()["components"]})
    if error := best_match(validator.iter_errors(value)):
        yield f"{what} at {error.json_path}: {error.message[:200]}"


def _json_schema(part):
    return part.get("content", {}).get("application/json", {}).get("schema")


def _resolved(part):
    if "$ref" not in part:
        return part
    _, _, kind, name = part["$ref"].split("/")
    return _description()["components"][kind][name]


@functools.cache
def _description():
    description = _without_nullable(rest_description())
    # As published, an installation's account must be a user and an enterprise at once.
    account = description["components"]["schemas"]["installation"]["properties"]["account"]["anyOf"][0]
    account["anyOf"] = account.pop("allOf")
    return description


def _without_nullable(node):
    """OpenAPI 3.0 spells "or null" in a way that JSON Schema does not know."""
    if isinstance(node, list):
        return [_without_nullable(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {key: _without_nullable(value) for key, value in node.items()}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain

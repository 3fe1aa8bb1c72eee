"""The doors to a model: each provider's routes, its way of signing in, and the shape of its errors."""

import functools
import hashlib
import hmac
import json
import re
from urllib.parse import parse_qs, quote, unquote

from tests.fakes.model_wires import require

PROJECT, REGION, TOKEN = "made-up-project", "europe-west1", "made-up-access-token"
AWS_KEY_ID, AWS_REGION = "MADEUPKEYID", "eu-west-1"
_ON_VERTEX = rf"/v1(beta1)?/projects/{PROJECT}/locations/{REGION}/publishers"
ROUTES = {
    r"/v1/messages": ("anthropic", "anthropic"),
    r"/v1/chat/completions": ("openai", "chat"),
    r"/v1/responses": ("openai", "responses"),
    r"/openai/v1/chat/completions": ("azure", "chat"),
    r"/openai/(v1/)?responses": ("azure", "responses"),
    r"/openai/deployments/[^/]+/chat/completions": ("azure", "chat"),
    r"/v1beta/models/(?P<model>[^/]+):(?P<how>streamG|g)enerateContent": ("google", "gemini"),
    rf"{_ON_VERTEX}/google/models/(?P<model>[^/]+):(?P<how>streamG|g)enerateContent": ("vertex", "gemini"),
    rf"{_ON_VERTEX}/anthropic/models/(?P<model>[^/]+):(?P<how>streamR|r)awPredict": ("vertex", "anthropic"),
    r"/model/(?P<model>[^/]+)/converse(?P<how>-stream)?": ("bedrock", "converse"),
}
NO_METADATA_SERVICE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "BOTO_CONFIG": "/dev/null",
    "NO_GCE_CHECK": "true",
    "CLOUDSDK_CONFIG": "/nonexistent",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
}
"""An SDK that is given no credentials must find none of this machine's, and ask no service for any."""


def find_route(target):
    """The provider, the wire, and what the path says in place of the body."""
    path, _, query = target.partition("?")
    for pattern, (provider, wire) in ROUTES.items():
        if match := re.fullmatch(pattern, path):
            dated = provider == "azure" and "/v1/" not in path
            require(not dated or "api-version" in parse_qs(query), "api-version is missing")
            said = match.groupdict()
            stream = "stream" in (said.get("how") or "")
            require(not stream or wire != "gemini" or "alt=sse" in query, "a stream needs alt=sse")
            return provider, wire, {"model": unquote(said["model"]), "stream": stream} if said else {}
    return None, None, {}


def is_signed_in(provider, key, target, headers, raw):
    bearer = headers.get("authorization", "").removeprefix("Bearer ")
    given = [each for each in (bearer, *map(headers.get, ("x-api-key", "api-key", "x-goog-api-key"))) if each]
    require(len(given) <= 1, "more than one credential")
    if provider == "bedrock" and bearer.startswith("AWS4"):
        return _has_aws_signature(key, target, headers, raw)
    own = {"anthropic": "x-api-key", "azure": "api-key", "google": "x-goog-api-key"}.get(provider)
    if provider == "google":
        return headers.get(own) == key
    if provider in ("vertex", "azure") and bearer == f"{TOKEN}-for-{key}":
        return True
    return provider != "vertex" and key in (bearer, headers.get(own))


def _has_aws_signature(secret, target, headers, raw):
    """Signature Version 4, worked out here and not by botocore."""
    said = dict(re.findall(r"(\w+)=([^, ]+)", headers["authorization"]))
    scope = f"{headers['x-amz-date'][:8]}/{AWS_REGION}/bedrock/aws4_request"
    signed = "".join(f"{name}:{headers[name]}\n" for name in said["SignedHeaders"].split(";"))
    canonical = ["POST", quote(target), "", signed, said["SignedHeaders"], hashlib.sha256(raw).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for step in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, step.encode(), "sha256")
    return (said["Credential"], said["Signature"]) == (f"{AWS_KEY_ID}/{scope}", key.hex())


_STATUSES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException"),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
}


def error(wire, status, message):
    kind, google, aws = _STATUSES.get(status, ("api_error", "UNAVAILABLE", "ServiceUnavailableException"))
    if wire == "converse":
        return 403 if status == 401 else status, {"message": message}, {"x-amzn-errortype": aws}
    if wire == "gemini":
        return status, {"error": {"code": status, "message": message, "status": google}}, {}
    return status, {"type": "error", "error": {"type": kind, "message": message}}, {}


def wrong_key(provider, wire, headers):
    if provider == "google":  # a 400, unlike everyone else's
        status, body, _ = error(wire, 400, "API key not valid. Please pass a valid API key.")
        body["error"]["details"] = [{"reason": "API_KEY_INVALID"}]
        return status, body, {}
    given = headers.get("x-api-key") or headers.get("api-key") or headers.get("authorization", "")
    return error(wire, 401, f"Incorrect API key provided: {given}")


@functools.cache
def _private_key():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()).decode()


def cloud_env(cloud, root, key, folder):
    """The credentials that each cloud's own tools would use, all made up."""
    if cloud == "vertex":
        account = {"type": "service_account", "project_id": PROJECT, "client_email": "fixbox@made-up.invalid"}
        account |= {"private_key": _private_key(), "token_uri": f"{root}/token?for={key}"}
        (folder / "account.json").write_text(json.dumps(account))
    own = {
        "bedrock": {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": root,
            "AWS_REGION": AWS_REGION,
            "AWS_ACCESS_KEY_ID": AWS_KEY_ID,
            "AWS_SECRET_ACCESS_KEY": key,
        },
        "vertex": {
            "FIXBOX_MODEL__URL": root,
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "account.json"),
            "GOOGLE_CLOUD_LOCATION": REGION,
        },
        "azure": {"AZURE_OPENAI_ENDPOINT": root, "AZURE_OPENAI_API_KEY": key},
        "google": {"GOOGLE_GEMINI_BASE_URL": root, "GEMINI_API_KEY": key},
    }
    return NO_METADATA_SERVICE | own[cloud]

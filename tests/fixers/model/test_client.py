import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from pipeline.config.settings import Settings
from pipeline.errors import TryLater, UsageError
from pipeline.telemetry.tally import tally
from pipeline.wiring import make_fixer
from tests.fakes.model import KEY, ModelServer

NAMES = ["anthropic:claude-sonnet-4-6", "openai:scripted"]


@pytest.fixture
def choose(tmp_path):
    return lambda ca_bundle=None, **model: make_fixer(
        Settings(home=tmp_path, model=model, ca_bundle=ca_bundle)
    )


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer() as server:
        yield server


def test_a_key_alone_chooses_no_model(choose, model):
    assert choose().name == "search"


def test_the_search_fixer_imports_no_model_library():
    code = (
        "import sys; from pipeline.wiring import *; make_fixer(Settings(home='.'));"
        "assert not {'pydantic_ai', 'openai', 'anthropic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"name": "gpt-6"}, "openai:NAME"),
        ({"name": "anthropic"}, "ANTHROPIC_API_KEY"),
        ({"name": "OpenAI:x"}, "OPENAI_API_KEY"),
        ({"name": "openai:x", "url": "localhost:8000"}, "http://HOST:PORT/v1"),
        ({"name": "openai:x", "url": "http://localhost:port/v1"}, "http://HOST:PORT/v1"),
        ({"url": "http://127.0.0.1:1/v1"}, "model.name"),
    ],
)
def test_bad_settings_name_the_remedy(choose, settings, remedy):
    with pytest.raises(UsageError, match=remedy):
        choose(**settings)


@pytest.mark.filterwarnings("error::pydantic_ai.exceptions.DeprecatedModelWarning")
@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_the_usual_base_url_works_and_the_default_model_has_a_price(choose, model, monkeypatch, provider):
    from pydantic_ai.messages import ModelRequest

    url = model.url.removesuffix("/v1") if provider == "anthropic" else model.url
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", url)
    reply = choose(name=provider).client.request([ModelRequest.user_text_prompt("Hello")])
    assert reply.cost().total_price > 0


@pytest.mark.parametrize("name", NAMES)
def test_a_local_server_needs_no_key(choose, name):
    with ModelServer(key=None) as model:
        choose(name=name, url=model.url).client.ping()
    assert len(model.requests) == 1


@pytest.mark.parametrize("name", NAMES)
def test_a_rejected_key_is_named_and_never_shown(choose, model, name):
    model.key = "another"
    with pytest.raises(UsageError, match=r"rejected the key .*_API_KEY") as caught:
        choose(name=name, url=model.url).client.ping()
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "words"), [(404, "ends in /v1"), (402, "credit"), (400, r"no tools for \[key\]")]
)
def test_a_refusal_is_not_retried(choose, model, status, words):
    model.fail(status, message=f"no tools for {KEY}")
    with pytest.raises(UsageError, match=words):
        choose(name="openai:x", url=model.url).client.ping()
    assert len(model.requests) == 1


@pytest.mark.parametrize("name", NAMES)
def test_rate_limits_and_outages_are_waited_out(choose, model, name):
    model.fail(429)
    model.fail(529)
    choose(name=name, url=model.url).client.ping()
    assert len(model.requests) == 3


@pytest.mark.parametrize("name", NAMES)
def test_a_long_wait_is_left_to_the_queue(choose, model, name):
    model.fail(429, retry_after=45)
    with pytest.raises(TryLater, match="rate-limited") as caught:
        choose(name=name, url=model.url).client.ping()
    assert (caught.value.seconds, len(model.requests)) == (45, 1)


def test_an_unreachable_model_is_one_sentence_without_the_urls_password(choose):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(TryLater, match=r"at 127.0.0.1:\d+ cannot be reached") as caught:
            choose(name="openai:x", url=url).client.ping()
    assert "hunter2" not in str(caught.value)


def test_a_silent_model_times_out(choose, model):
    model.hold()
    with tally.taken():
        pass
    with pytest.raises(TryLater, match=r"model\.timeout_seconds"):
        choose(name=NAMES[0], url=model.url, timeout_seconds=0.1).client.ping()
    with tally.taken() as counts:
        assert {("outside", "model", "silent"), ("outside", "model", "unavailable")} <= counts.keys()


@pytest.mark.parametrize("name", NAMES)
def test_a_server_that_is_no_model_gives_no_traceback(choose, name):
    pages = [("text/html", b"<html>"), *(("application/json", body) for body in (b"{", b"[]", b'{"a": 1}'))]

    class Page(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            kind, body = pages.pop()
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with pytest.raises(TryLater, match="cannot be read"):
                choose(name=name, url=f"http://127.0.0.1:{server.server_port}/v1").client.ping()
        finally:
            server.shutdown()


def test_a_private_authority_is_trusted_through_ca_bundle(choose, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ModelServer(key=None, tls=tls) as model:
        with pytest.raises(TryLater, match="ca_bundle"):
            choose(name="openai:x", url=model.url).client.ping()
        choose(tmp_path / "ca.pem", name="openai:x", url=model.url).client.ping()
    assert len(model.requests) == 1

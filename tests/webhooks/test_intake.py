"""What the service answers at its door."""

import asyncio
import hmac
import socket

import httpx
import pytest

from tests.world import REPORT, SUBJECT, TITLE

TASK = {"repository": "other/unlisted", "title": TITLE, "body": REPORT}


@pytest.fixture
def http(world):
    with httpx.Client(base_url=world.url, trust_env=False, timeout=60) as client:
        yield client


def signed(world, body, event="issues"):
    signature = hmac.new(world.hub.app.webhook_secret.encode(), body, "sha256").hexdigest()
    return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": event}


@pytest.mark.parametrize("signature", [None, b"", b"sha256=00", "sha256=é".encode(), b"sha1=00"])
@pytest.mark.parametrize("door", ["github", "task", "jira"])
def test_a_bad_signature_is_refused(http, door, signature):
    headers = {} if signature is None else {b"X-Hub-Signature-256": signature}
    assert http.post(f"/webhooks/{door}", json=TASK, headers=headers).status_code == 401


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"{", b"\xff", b'{"action": "closed"}', b"[" * 5000, b'{"a": "\\ud800"}']
)
def test_a_bad_body_is_refused(world, http, body):
    assert http.post("/webhooks/github", content=body, headers=signed(world, body)).status_code == 400
    assert world.task(body).status_code == 400


def test_a_task_that_lacks_something_says_what(world):
    assert "`title`" in world.task({"repository": "acme/shop", "body": REPORT}).json()["error"]
    assert "empty" in world.task(TASK | {"title": " ", "body": ""}).json()["error"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"body": "x" * 199_995}, "over 200,000 characters"),
        ({"title": "", "body": "x" * 200_001}, "shorten it"),
        ({"title": "", "body": "<!-- only a comment -->"}, "HTML comment"),
        ({"title": "\u200b", "body": "[unused]: https://example.test"}, "empty"),
        ({"title": " ", "body": "\u200b\u2060\n"}, "empty"),
        ({"body": "![" * 10_000}, "too much markup"),
        ({"repository": "acme/"}, "OWNER/NAME"),
        ({"repository": "acme/shop/more"}, "OWNER/NAME"),
        ({"repository": "acme/sh op\0"}, "OWNER/NAME"),
        ({"plan": "perhaps"}, "true or false"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_that_a_worker_would_drop_is_refused_at_once(world, fields, words):
    stored = world.store.deliveries.counts()
    answer = world.task(TASK | {"repository": "acme/shop"} | fields)
    assert answer.status_code == 400 and words in answer.json()["error"]
    assert world.store.deliveries.counts() == stored


def test_a_task_at_the_limit_is_not_refused(world):
    assert world.task(TASK | {"body": "x" * (200_000 - len(TITLE))}).status_code == 200


@pytest.mark.parametrize("repository", ["other/unlisted", "acme/../other", "/etc", "a\0b"])
def test_a_task_for_an_unlisted_repository_starts_nothing(world, repository):
    answer = world.task(TASK | {"repository": repository})
    assert (answer.status_code, answer.json()["status"]) == (200, "ignored")


def test_the_operator_can_see_why_an_event_was_ignored(world):
    world.task(TASK | {"repository": "other/forgotten"})
    (delivery,) = (each for each in world.json("deliveries") if each["repository"] == "other/forgotten")
    assert delivery["state"] == "ignored" and "task.repositories" in delivery["reason"]


def test_an_oversize_body_is_refused_unread(world):
    with socket.create_connection(("127.0.0.1", world.port), 60) as connection:
        connection.sendall(b"POST /webhooks/github HTTP/1.1\r\nHost: x\r\nContent-Length: 26214401\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_an_oversize_body_of_unstated_length_is_refused(http):
    body, headers = (b"x" * 2**20 for _ in range(26)), {"X-Hub-Signature-256": "sha256=" + "0" * 64}
    assert http.post("/webhooks/task", content=body, headers=headers).status_code == 413


def test_unknown_events_and_pings_get_a_2xx(world, http):
    for event in ("ping", "never_heard_of"):
        body = f'{{"zen": "{event}"}}'.encode()
        assert http.post("/webhooks/github", content=body, headers=signed(world, body, event)).is_success


def test_of_simultaneous_repeats_one_is_stored(world):
    async def send(client, number):
        body = f'{{"zen": "burst {number % 10}"}}'.encode()
        answer = await client.post("/webhooks/github", content=body, headers=signed(world, body, "ping"))
        return answer.json()["status"]

    async def burst():
        async with httpx.AsyncClient(base_url=world.url, trust_env=False, timeout=60) as client:
            return await asyncio.gather(*(send(client, number) for number in range(40)))

    statuses = asyncio.run(burst())
    assert (statuses.count("ignored"), statuses.count("duplicate")) == (10, 30)


def test_a_form_encoded_delivery_is_understood(world):
    world.hub.deliveries.form_encoded = True
    assert world.fixed_issue().title == SUBJECT


def test_probes_answer_without_sign_in_and_name_no_repository(world, http):
    world.fixed_issue()
    assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200
    metrics = http.get("/metrics").text
    assert "fixbox_workers_ready 1.0" in metrics and "acme" not in metrics
    assert 'fixbox_runs{state="in_review"}' in metrics and 'fixbox_runs{state="in_review"} 0' not in metrics

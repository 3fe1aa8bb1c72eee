"""Secrets are rotated with an overlap, and a wrong one shows."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cli.doctor_signs import DAY, HOUR, judge_webhooks
from pipeline.config.settings import Settings
from pipeline.jobs.outgoing_webhook import _post
from pipeline.telemetry.tally import Occurrences
from tests.webhooks.door import signature

NEW, OLD, OTHER = "made-up-new-secret", "made-up-old-secret", "made-up-other-secret"
BODY = json.dumps({"repository": "other/shop", "title": "A", "body": "B", "webhookEvent": "unknown"}).encode()
SECRETS = [
    ("github", "webhook_secret", "X-Hub-Signature-256"),
    ("task", "secret", "X-Hub-Signature-256"),
    ("jira", "webhook_secret", "X-Hub-Signature"),
    ("jira", "static_secret", "X-Fixbox-Secret"),
]


def send(door, source, header, secret):
    value = secret if header == "X-Fixbox-Secret" else signature(secret, BODY)
    headers = {header: value, "X-GitHub-Event": "ping"}
    return door.http.post(f"/webhooks/{source}", content=BODY, headers=headers).status_code


@pytest.mark.parametrize(("source", "key", "header"), SECRETS)
def test_the_previous_secret_is_accepted_counted_apart_and_redacted(open_door, source, key, header):
    door = open_door(**{source: {key: NEW, f"previous_{key}": OLD}})
    assert [send(door, source, header, secret) for secret in (NEW, OLD, OTHER)] == [200, 200, 401]
    assert door.counted() == {(source, each): 1 for each in ("signed", "previous_secret", "wrong_secret")}
    assert {NEW, OLD} <= set(door.services.settings.secrets())


@pytest.mark.parametrize(("source", "key", "header"), SECRETS)
def test_a_previous_secret_alone_turns_nothing_on(open_door, source, key, header):
    assert send(open_door(**{source: {f"previous_{key}": OLD}}), source, header, OLD) == 401


def test_an_empty_previous_secret_is_none(open_door):
    door = open_door(task={"secret": NEW, "previous_secret": ""})
    assert send(door, "task", "X-Hub-Signature-256", "") == 401


NOW = 100 * DAY


@pytest.mark.parametrize(
    ("ages", "rotating", "statuses", "words"),
    [
        ({}, False, [], ""),
        ({"signed": 5}, False, ["ok"], "last accepted"),
        ({"wrong_secret": 5}, False, ["failed"], "another secret"),
        ({"signed": 9, "wrong_secret": 5}, False, ["ok", "failed"], "the same secret"),
        ({"signed": 5, "wrong_secret": 9}, False, ["ok", "warning"], "another secret"),
        ({"wrong_secret": 2 * HOUR}, False, ["warning"], "another secret"),
        ({"wrong_secret": 2 * DAY}, False, [], ""),
        ({"unsigned": 5}, False, ["warning"], "not signed"),
        ({"off": 5}, False, ["warning"], "Set `it`"),
        ({"previous_secret": 5}, True, ["ok", "warning"], "Give every sender the new"),
        ({"previous_secret": 2 * DAY}, True, ["ok", "warning"], "Remove it"),
    ],
)
def test_what_doctor_makes_of_the_counts(ages, rotating, statuses, words):
    outcomes = {outcome: Occurrences(1, NOW - age) for outcome, age in ages.items()}
    rows = list(judge_webhooks(outcomes, "`it`", rotating=rotating, now=NOW))
    assert [status for status, *_ in rows] == statuses and words in str(rows)


def test_a_notice_is_signed_with_both_secrets(tmp_path):
    heard = {}

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(len(BODY))
            heard.update(self.headers)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        notify = {"url": f"http://127.0.0.1:{server.server_port}/", "secret": NEW, "previous_secret": OLD}
        assert _post(settings := Settings(home=tmp_path, notify=notify), "1", BODY) == 200
    assert heard["X-Hub-Signature-256"] == signature(NEW, BODY)
    assert heard["X-Hub-Signature-256-Previous"] == signature(OLD, BODY)
    assert OLD in settings.secrets()

import json
import logging
from threading import Thread

import pytest

from pipeline.telemetry.logs import configure_logs, run_context

log = logging.getLogger("pipeline.test")


@pytest.fixture(autouse=True)
def restore_logging():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    root.handlers = []
    yield
    root.handlers, root.level = handlers, level
    logging.captureWarnings(False)


def entries(capsys):
    return [json.loads(line) for line in capsys.readouterr().err.splitlines()]


def test_an_entry_carries_the_run_of_its_own_thread(capsys):
    configure_logs(as_json=True, secrets=[])
    configure_logs(as_json=True, secrets=[])
    with run_context("run-1"):
        log.info("inside\n%s", "a run")
        other = Thread(target=log.warning, args=["another thread"])
        other.start(), other.join()
    log.info("after")
    assert [(entry["level"], entry["message"], entry.get("run_id")) for entry in entries(capsys)] == [
        ("info", "inside\na run", "run-1"),
        ("warning", "another thread", None),
        ("info", "after", None),
    ]


@pytest.mark.parametrize("as_json", [True, False])
def test_secrets_are_masked_in_arguments_tracebacks_and_broken_calls(capsys, as_json):
    secret = 'made-up "secret" é'
    configure_logs(as_json=as_json, secrets=[secret])
    try:
        raise ValueError(secret)
    except ValueError:
        log.exception("failed with %r", secret)
    log.info("one argument too many", secret)
    written = capsys.readouterr().err
    assert "made-up" not in written and written.count("[redacted]") == 3 and "ValueError" in written


def test_quoted_text_cannot_pose_as_an_entry_or_drive_the_terminal(capsys):
    configure_logs(as_json=False, secrets=[])
    with run_context("run-1"):
        log.info("title\n2030-01-01 error forged\r\x1b[2J")
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith(" info [run-1] title") and second == "    2030-01-01 error forged\\x0d\\x1b[2J"


def test_http_clients_do_not_log_their_urls(capsys):
    configure_logs(as_json=True, secrets=[], level=logging.DEBUG)
    logging.getLogger("httpx").info("GET /file?signature=1")
    assert entries(capsys) == []

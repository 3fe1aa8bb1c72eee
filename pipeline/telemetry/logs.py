"""Logs on standard error, as text or JSON lines, with the run's id and without credentials."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from pipeline.telemetry.redaction import redact

_run_id: ContextVar[str | None] = ContextVar("run_id", default=None)

_OUR_PACKAGES = ("cli", "dashboard", "pipeline", "webhooks", "workers")
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def configure_logs(*, as_json: bool, secrets: Sequence[str], level: int = logging.INFO) -> None:
    """Replaces the root logger's handlers, so calling it again is safe."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json, secrets))
    handler.addFilter(_is_wanted)
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for name in _OUR_PACKAGES:
        logging.getLogger(name).setLevel(level)
    logging.captureWarnings(True)


def _is_wanted(record: logging.LogRecord) -> bool:
    """Below WARNING, libraries log whole URLs, request bodies and SQL parameters."""
    return record.levelno >= logging.WARNING or record.name.partition(".")[0] in _OUR_PACKAGES


@contextmanager
def run_context(run_id: str) -> Iterator[None]:
    """Whatever this thread logs or reports inside the block carries the run's id."""
    token = _run_id.set(run_id)
    try:
        yield
    finally:
        _run_id.reset(token)


def current_run() -> str | None:
    return _run_id.get()


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Sequence[str]) -> None:
        super().__init__()
        self._as_json = as_json
        self._secrets = tuple(secrets)

    def format(self, record: logging.LogRecord) -> str:
        try:
            message = record.getMessage()
        except (TypeError, ValueError, KeyError):  # logging would print the arguments unredacted
            message = f"{record.msg} {record.args}"
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(message, self._secrets),
        }
        if run_id := current_run():
            entry["run_id"] = run_id
        if record.exc_info:
            entry["exception"] = redact(self.formatException(record.exc_info), self._secrets)
        if self._as_json:
            return json.dumps(entry)
        run = f" [{run_id}]" if run_id else ""
        text = f"{entry['time']} {entry['level']}{run} {entry['message']}\n{entry.get('exception', '')}"
        # Indented and escaped, so that quoted text can neither pose as an entry nor drive a terminal.
        return text.rstrip().translate(_CONTROLS).replace("\n", "\n    ")

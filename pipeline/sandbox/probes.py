"""What `auto` remembers about this machine: which backends failed to answer, and which it last chose."""

import json
import os
import shutil
import socket
import time
from pathlib import Path
from typing import Any

from pipeline.sandbox.root import SYSTEM_PATH, digest

_TOOLS = ("firecracker", "jailer", "runsc", "bwrap", "podman", "docker")
_REMEMBER_SECONDS = 24 * 3600


class Probes:
    def __init__(self, state: Path, circumstances: object) -> None:
        """A result is forgotten after a day, or when the kernel, a tool or the `circumstances` change."""
        self.file = state / f"probes-{digest(socket.gethostname(), os.geteuid())[:8]}.json"
        tools = [shutil.which(name) or shutil.which(name, path=SYSTEM_PATH) for name in _TOOLS]
        versions = [(tool, os.stat(tool).st_mtime) for tool in tools if tool]
        self._key = digest(os.uname().release, versions, circumstances)
        try:
            self._record: dict[str, Any] = dict(json.loads(self.file.read_text()))
        except (OSError, ValueError, TypeError):
            self._record = {}
        match self._record:
            case {"key": self._key, "at": float(at), "results": dict(), "digest": known} if (
                known == digest(self.results) and 0 <= time.time() - at < _REMEMBER_SECONDS
            ):
                pass
            case _:
                self.forget_results()

    def forget_results(self) -> None:
        self._record = {"key": self._key, "at": time.time(), "results": {}, "chosen": self.chosen}

    @property
    def chosen(self) -> str | None:
        return self._record.get("chosen")

    @property
    def results(self) -> dict[str, str | None]:
        """By backend: why it failed, or None if it answered."""
        results: dict[str, str | None] = self._record["results"]
        return results

    def save(self, chosen: str | None) -> None:
        self._record["chosen"] = chosen or self.chosen
        self._record["digest"] = digest(self.results)  # a garbled result could pass a backend over
        draft = self.file.with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.write_text(json.dumps(self._record))
            draft.replace(self.file)
        finally:
            draft.unlink(missing_ok=True)

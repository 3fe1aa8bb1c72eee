"""conda-forge, or the operator's mirror of it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pipeline.config.settings import Settings
from pipeline.disk import FULL, NO_ROOM, space_at
from pipeline.environment.toolchains.versions import Version, spelled, version_in
from pipeline.errors import DiskFull
from pipeline.git.locks import locked
from pipeline.sandbox.errors import printable
from pipeline.sandbox.folders import make_folder, remove_tree
from pipeline.sandbox.seals import intact, seal

INDEX = "gateway/conda"
_NO_ROOM = re.compile("|".join(rf"\(os error {code}\)" for code in NO_ROOM))
_LIST_SECONDS = 120
_INSTALL_SECONDS = 1800
_INHERITED = re.compile(r"(https?|all|no)_proxy|ssl_cert_(file|dir)|pythonpath|home", re.IGNORECASE)


class NotFetched(Exception):
    """Its text is a clause that names the cause."""


class CondaChannel:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._mirror = settings.gateway.conda
        self.name = "gateway.conda" if self._mirror else "conda-forge"
        self.address = self._mirror.url if self._mirror else "conda-forge"

    def versions(self, package: str, check: Callable[[], None]) -> list[Version]:
        """Releases only."""
        listed = self._ask({"packages": [package]}, _LIST_SECONDS, check)
        return [version_in(text) for text in listed if spelled(version_in(text)) == text]

    def install(
        self,
        packages: Sequence[str],
        version: Version,
        *,
        without: Sequence[str],
        glibc: str,
        folder: Path,
        place: str,
        check: Callable[[], None],
    ) -> list[str]:
        """Fills `folder` for a guest that will see it at `place`. Returns the names of the files fetched."""
        request = {"packages": packages, "version": spelled(version), "without": without, "glibc": glibc}
        with tempfile.TemporaryDirectory(dir=folder.parent) as downloads:
            paths = {"folder": str(folder), "place": place, "downloads": downloads}
            return self._ask({**request, **paths}, _INSTALL_SECONDS, check)

    def _ask(self, request: dict[str, object], seconds: float, check: Callable[[], None]) -> list[str]:
        if not self._settings.gateway.fetch_toolchains:
            raise NotFetched("gateway.fetch_toolchains is off")
        # The library trusts the index that it has kept, so we make sure of it, one fetch at a time.
        index = self._settings.home.absolute() / INDEX
        make_folder(index.parent)
        with locked(index.with_suffix(".lock"), check):
            if not intact(index):
                remove_tree(index)
            answer = self._run(request | {"index": str(index)}, seconds, check)
            if "error" in answer:
                if space_at(index).is_short or _NO_ROOM.search(answer["error"]):
                    raise DiskFull(FULL)
                raise NotFetched(f"{self.name} failed ({_shortened(answer['error'])})")
            with suppress(OSError):  # it is then fetched again
                seal(index)
        return list(answer["result"])

    def _run(self, request: dict[str, object], seconds: float, check: Callable[[], None]) -> dict[str, Any]:
        request = request | {
            "channel": self.address,
            "host": urlsplit(self.address).hostname,
            "headers": self._login(),
        }
        env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        if self._settings.ca_bundle:
            env["SSL_CERT_FILE"] = str(self._settings.ca_bundle.absolute())
        command = [sys.executable, "-P", str(Path(__file__).with_name("conda.py"))]
        deadline = time.monotonic() + seconds
        with (
            tempfile.TemporaryFile() as output,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=env, cwd="/", bufsize=0
            ) as child,
        ):
            assert child.stdin  # closing it ends the child, and so does this process's death
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps(request).encode() + b"\n")
            while child.poll() is None:
                check()
                if time.monotonic() > deadline:
                    raise NotFetched(f"{self.name} took over {seconds:g} s")
                time.sleep(0.02)
            output.seek(0)
            said = output.read().decode(errors="replace").strip().rpartition("\n")[2]
        return json.loads(said) if child.returncode == 0 else {"error": said or "the fetch was killed"}

    def _login(self) -> dict[str, str]:
        mirror = self._mirror
        if mirror and mirror.token:
            return {"Authorization": f"Bearer {mirror.token.get_secret_value()}"}
        if mirror and mirror.username:
            pair = f"{mirror.username}:{mirror.password.get_secret_value() if mirror.password else ''}"
            return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}
        return {}


def _shortened(error: str) -> str:
    if altered := re.search(r"hash mismatch when extracting \S*/(\S+)", error):
        return f"{printable(altered[1])} does not have the hash that the index gives"
    return printable(error[:300])

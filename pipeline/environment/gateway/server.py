"""The gateway: one a worker, opened for the length of each setup."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.environment.gateway.cache import ContentCache
from pipeline.environment.gateway.downloads import Downloads, http_client
from pipeline.environment.gateway.ecosystem import Ecosystem
from pipeline.environment.gateway.listener import listen
from pipeline.environment.gateway.session import Session
from pipeline.environment.gateway.upstreams import Upstreams
from pipeline.environment.toolchains.store import FOLDER
from pipeline.git.locks import locked, try_lock

__all__ = ["Gateway", "Session"]

_MAX_SOCKET_PATH = 107


class Gateway:
    def __init__(self, settings: Settings, ecosystems: Sequence[Ecosystem]) -> None:
        self._settings = settings
        self._sessions = settings.home / "gateway" / "open"
        self._opening = settings.home / "gateway" / "opening"
        self._cache = ContentCache(settings.home / "gateway" / "cache", settings.gateway.cache_mb << 20)
        self._ecosystems = ecosystems
        layers = settings.home / FOLDER
        self._upstreams = [Upstreams(ecosystem, settings.gateway, layers) for ecosystem in ecosystems]

    @contextmanager
    def open(self) -> Iterator[Session]:
        self.clean_up()
        for upstreams in self._upstreams:
            upstreams.forget_if_unknown()
        with ExitStack() as stack:
            stack.callback(self._cache.trim)
            with locked(self._opening):
                folder = Path(tempfile.mkdtemp(dir=self._sessions)).absolute()
                descriptor = try_lock(folder)
            assert descriptor is not None, "cleaning up takes the lock that we held"
            stack.callback(os.close, descriptor)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            socket = folder / "socket"
            if len(bytes(socket)) > _MAX_SOCKET_PATH:
                socket = Path(f"/proc/{os.getpid()}/fd/{descriptor}/socket")
            client = stack.enter_context(http_client(self._settings, self._ecosystems))
            limit = self._settings.gateway.max_file_mb
            registries = [
                ecosystem.registry(Downloads(upstreams, client, self._cache, folder, limit))
                for ecosystem, upstreams in zip(self._ecosystems, self._upstreams, strict=True)
            ]
            session = Session(socket, self._ecosystems, registries)
            stack.enter_context(listen(socket, session.answer))
            yield session

    def clean_up(self) -> None:
        """Remove what dead workers left. A living one holds a lock on its folder."""
        self._sessions.mkdir(parents=True, exist_ok=True)
        with locked(self._opening):
            for folder in self._sessions.iterdir():
                if (descriptor := try_lock(folder)) is not None:
                    shutil.rmtree(folder, ignore_errors=True)
                    os.close(descriptor)

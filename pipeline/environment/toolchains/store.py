"""Toolchain layers: each is fetched once, for every repository, and never written again."""

import json
import platform
import time
from collections.abc import Callable
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.environment.cache import TOOLCHAINS, FolderCache, Held, cache_key
from pipeline.environment.toolchains.channel import CondaChannel, NotFetched
from pipeline.environment.toolchains.tool import Tool
from pipeline.environment.toolchains.versions import Version, spelled
from pipeline.sandbox.folders import open_to_all
from pipeline.sandbox.seals import read_seal

FOLDER = TOOLCHAINS
_DAY_SECONDS = 24 * 3600
_RETRY_SECONDS = 60


class ToolchainStore:
    def __init__(self, settings: Settings) -> None:
        self.cache = FolderCache(settings.home.absolute() / FOLDER)
        self.channel = CondaChannel(settings)
        self._unreachable: tuple[float, str] = 0, ""

    def stored(self, tool: Tool, glibc: str) -> list[Version]:
        folders = self.cache.root.glob(_key(tool, "*", glibc))
        return [tuple(map(int, each.name.split("-")[1].split("_"))) for each in folders if read_seal(each)]

    def offered(self, tool: Tool, check: Callable[[], None]) -> list[Version]:
        """The channel is asked once a day, and after a failure is left alone for a while."""

        def ask(entry: Path) -> None:
            until, cause = self._unreachable
            if (started := time.monotonic()) < until:
                raise NotFetched(cause)
            try:
                versions = self.channel.versions(tool.package, check)
            except NotFetched as error:
                # Behind a firewall that drops packets, each try takes minutes.
                pause = max(_RETRY_SECONDS, 10 * (time.monotonic() - started))
                self._unreachable = time.monotonic() + pause, str(error)
                raise
            if not versions:
                raise NotFetched(f"{self.channel.name} has no package `{tool.package}`")
            (entry / "versions").write_text(json.dumps(versions))

        key = cache_key(self.channel.address, tool.package, time.time() // _DAY_SECONDS)
        return list(map(tuple, json.loads(self.cache.ensure(key, ask, check).recall("versions") or "[]")))

    def layer(
        self,
        tool: Tool,
        version: Version,
        glibc: str,
        progress: Callable[[str], None],
        check: Callable[[], None],
    ) -> Held:
        def fetch(entry: Path) -> None:
            progress(f"Fetching {tool.title} {spelled(version)} from {self.channel.name}")
            packages = self.channel.install(
                (tool.package, *tool.companions),
                version,
                without=tool.without,
                glibc=glibc,
                folder=entry / "data",
                place=tool.place(version),
                check=check,
            )
            open_to_all(entry / "data")
            (entry / "packages").write_text("\n".join(packages) + "\n")

        return self.cache.ensure(_key(tool, "_".join(map(str, version)), glibc), fetch, check)


def _key(tool: Tool, version: str, glibc: str) -> str:
    built_for = cache_key(tool.package, tool.companions, tool.without, glibc, platform.machine())
    return f"{tool.name}-{version}-{built_for[:12]}"

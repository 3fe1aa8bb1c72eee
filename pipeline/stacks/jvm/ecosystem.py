"""Points Maven and Gradle at the gateway, and the gateway at the repositories that the host's Maven uses."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.ecosystem import DEFAULT, Ecosystem
from pipeline.environment.gateway.host_clients import UpstreamFields, text_file
from pipeline.environment.gateway.locks import NamedRegistry
from pipeline.environment.gateway.registry import Registry
from pipeline.stacks.jvm.pom import parse_xml, text_at
from pipeline.stacks.jvm.registry import MavenRepository
from pipeline.stacks.jvm.repositories import READERS


class _Repositories(Ecosystem):
    built_in: tuple[tuple[str, str, str, bytes], ...] = ()
    """Where each tool keeps its default: its program, a glob of jars, a member's name and a pattern."""

    def registry(self, downloads: Downloads) -> Registry:
        return MavenRepository(downloads)

    def default_urls(self) -> list[str]:
        programs = [Path(path).resolve() for program, *_ in self.built_in if (path := shutil.which(program))]
        return self._built_in([program.parent.parent for program in programs])

    def default_urls_in(self, layers: Path) -> list[str]:
        programs = [path for program, *_ in self.built_in for path in layers.glob(f"*/data/bin/{program}")]
        return self._built_in([program.resolve().parent.parent for program in programs])

    def _built_in(self, homes: Iterable[Path]) -> list[str]:
        for home in homes:
            for _, jars, member, pattern in self.built_in:
                for jar in home.glob(jars):
                    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(jar) as archive:
                        if url := re.search(pattern, archive.read(member)):
                            return [url[1].decode()]
        return []


class MavenEcosystem(_Repositories):
    name = "maven"
    lock_readers = READERS
    built_in = (
        (
            "mvn",
            "lib/maven-model-builder*.jar",
            "org/apache/maven/model/pom-4.0.0.xml",
            rb"<url>(https://[^<]+)",
        ),
        (
            "gradle",
            "lib/gradle-core-api*.jar",
            "org/gradle/api/artifacts/ArtifactRepositoryContainer.class",
            rb"(https://repo[\w.]+/maven2/)",
        ),
    )

    def client_files(self, base: str, named: Mapping[str, NamedRegistry]) -> dict[str, bytes]:
        return {
            ".m2/settings.xml": _guest_file("settings.xml", f"{base}/{DEFAULT}/"),
            ".mavenrc": _guest_file("mavenrc", ""),
        }

    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        """The mirror of `central` in the user's settings, else in the installation's."""
        paths = [Path.home() / ".m2/settings.xml"]
        if program := shutil.which("mvn"):
            paths.append(Path(program).resolve().parent.parent / "conf/settings.xml")
        documents = [parse_xml(text_file(path)) for path in paths]
        servers = [server for document in documents for server in document.iterfind("servers/server")]
        for mirror in (mirror for document in documents for mirror in document.iterfind("mirrors/mirror")):
            mirrored = {name.strip() for name in text_at(mirror, "mirrorOf").split(",")}
            if mirrored & {"*", "external:*", "central"} and "!central" not in mirrored:
                server = next((one for one in servers if text_at(one, "id") == text_at(mirror, "id")), mirror)
                fields = {"url": text_at(mirror, "url")}
                fields |= {key: text for key in ("username", "password") if (text := text_at(server, key))}
                return [{key: _with_variables(text) for key, text in fields.items()}], []
        return [], []


class GradlePlugins(_Repositories):
    name = "gradle_plugins"
    built_in = (
        (
            "gradle",
            "lib/plugins/gradle-dependency-management*.jar",
            "org/gradle/api/internal/artifacts/BaseRepositoryFactory.class",
            rb"(https://plugins[\w.]+/m2)",
        ),
    )

    def client_files(self, base: str, named: Mapping[str, NamedRegistry]) -> dict[str, bytes]:
        return {
            ".gradle/init.d/fixbox.gradle": _guest_file("init.gradle", base.removesuffix(f"/{self.name}")),
            ".gradle/gradle.properties": _guest_file("gradle.properties", ""),
        }

    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        return [], []


def _guest_file(name: str, address: str) -> bytes:
    return (files(__package__) / "guest" / name).read_bytes().replace(b"GATEWAY", address.encode())


def _with_variables(text: str) -> str:
    return re.sub(r"\$\{env\.(\w+)\}", lambda name: os.environ.get(name[1], ""), text)

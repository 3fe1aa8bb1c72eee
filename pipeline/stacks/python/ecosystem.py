"""Points pip, uv and Poetry at the gateway, and the gateway at the indexes that the host's use."""

import configparser
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.ecosystem import DEFAULT, PATIENCE_SECONDS, Ecosystem, Manifests
from pipeline.environment.gateway.host_clients import UpstreamFields, ask, text_file, toml_file
from pipeline.environment.gateway.locks import LockedFile
from pipeline.environment.gateway.registry import Registry
from pipeline.stacks.python import poetry
from pipeline.stacks.python.locks import READERS
from pipeline.stacks.python.registry import PyPI

# An environment made by uv or pipx has no pip, but its Python carries pip's wheel for ensurepip.
_ASK_PIP = """
import glob, sys, sysconfig
for folder in sysconfig.get_path("stdlib") + "/ensurepip/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR"):
    sys.path += glob.glob(f"{folder}/pip-*.whl")
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
"""


class PythonEcosystem(Ecosystem):
    name = "pypi"
    lock_readers = READERS
    index_path = "simple"

    def registry(self, downloads: Downloads) -> Registry:
        return PyPI(downloads)

    def client_env(self, base: str) -> dict[str, str]:
        index = f"{base}/{DEFAULT}/simple"
        return {
            "PIP_INDEX_URL": index,
            "PIP_DEFAULT_TIMEOUT": str(PATIENCE_SECONDS),
            "PIP_RETRIES": "2",
            "UV_DEFAULT_INDEX": index,
            "UV_HTTP_TIMEOUT": str(PATIENCE_SECONDS),
            "POETRY_REQUESTS_TIMEOUT": str(PATIENCE_SECONDS),
        }

    def adjust(self, path: str, text: str, base: str, manifests: Manifests) -> str:
        name, index = path.rpartition("/")[2], f"{base}/{DEFAULT}/simple"
        folder = path.removesuffix(name)
        if name == "pyproject.toml":
            return poetry.with_source(text, index, locked=f"{folder}poetry.lock" in manifests.paths)
        if name == "poetry.lock":
            project = poetry.with_source(manifests.read(f"{folder}pyproject.toml"), index, locked=True)
            return poetry.lock_with_source(text, project, index)
        return text

    def file_path(self, file: LockedFile) -> str:
        return f"files/{file.package}/{quote(file.key)}"

    def file_name(self, file: LockedFile) -> str:
        return quote(file.key)

    def canonical(self, package: str) -> str:
        return canonicalize_name(package)

    def default_urls(self) -> list[str]:
        return ask(sys.executable, "-I", "-c", _ASK_PIP) or ask("python3", "-I", "-c", _ASK_PIP)

    def certificates(self) -> list[str | None]:
        return [os.environ.get("REQUESTS_CA_BUNDLE"), _pip_settings().get("cert")]

    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        pip, uv = (
            _pip_settings(),
            toml_file(Path("/etc/uv/uv.toml")) | toml_file(_config_home() / "uv/uv.toml"),
        )
        indexes = [index for index in uv.get("index", []) if not index.get("explicit")]
        main = [pip.get("index-url"), os.environ.get("UV_DEFAULT_INDEX"), os.environ.get("UV_INDEX_URL")]
        main += [uv.get("index-url"), *(index.get("url") for index in indexes if index.get("default"))]
        extra = pip.get("extra-index-url", "").split() + uv.get("extra-index-url", [])
        extra += " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL")).split()
        extra += [index.get("url") for index in indexes if not index.get("default")]

        def entries(urls: list[Any]) -> list[UpstreamFields]:
            return [{"url": re.sub(r"^[\w-]+=", "", url)} for url in dict.fromkeys(urls) if url]

        return entries(main)[:1], entries(extra)


def _pip_settings() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    folders = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    files = [*(Path(folder, "pip/pip.conf") for folder in folders), Path("/etc/pip.conf")]
    files += [Path.home() / ".pip/pip.conf", _config_home() / "pip/pip.conf", Path(named)]
    parser = configparser.RawConfigParser(strict=False)
    for file in files if named != os.devnull else []:
        with suppress(configparser.Error):
            parser.read_string(text_file(file))
    pairs = [pair for name in ("global", "install") if name in parser for pair in parser.items(name)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): value for key, value in pairs}


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")

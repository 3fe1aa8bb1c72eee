"""Points npm, pnpm and Yarn at the gateway, and the gateway at the registries that the host's npm uses."""

import os
import re
import shutil
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path

from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.ecosystem import DEFAULT, PATIENCE_SECONDS, Ecosystem, Manifests
from pipeline.environment.gateway.host_clients import UpstreamFields, ask, text_file
from pipeline.environment.gateway.locks import LockedFile, NamedRegistry
from pipeline.environment.gateway.registry import Registry
from pipeline.stacks.node.locks import READERS
from pipeline.stacks.node.managers import npm_settings
from pipeline.stacks.node.registry import Npm, tarball_path


class NodeEcosystem(Ecosystem):
    name = "npm"
    default_in_layer = (
        "node-*/data/lib/node_modules/npm/**/definitions.js",
        rb"'registry', \{\s*default: '(https://[^']+)'",
    )
    lock_readers = READERS

    def registry(self, downloads: Downloads) -> Registry:
        return Npm(downloads)

    def client_env(self, base: str) -> dict[str, str]:
        registry = f"{base}/{DEFAULT}"
        return {
            **npm_settings(
                registry=f"{registry}/",
                fetch_timeout=str(PATIENCE_SECONDS * 1000),
                fetch_retry_mintimeout="1000",
                fetch_retry_maxtimeout="5000",
            ),
            "BUN_CONFIG_REGISTRY": f"{registry}/",
            "COREPACK_NPM_REGISTRY": registry,
            "YARN_NPM_REGISTRY_SERVER": registry,
            "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1",
            "YARN_HTTP_TIMEOUT": str(PATIENCE_SECONDS * 1000),
        }

    def client_files(self, base: str, named: Mapping[str, NamedRegistry]) -> dict[str, bytes]:
        return {".yarnrc": f'registry "{base}/{DEFAULT}/"\ndisable-self-update-check true\n'.encode()}

    def adjust(self, path: str, text: str, base: str, manifests: Manifests) -> str:
        if path.rpartition("/")[2] == ".npmrc":  # Yarn stops at a token's variable that is not set
            return re.sub(r"(?m)^.*(?:_authToken|_auth|_password)[ \t]*=.*$", "", text)
        return text

    def file_path(self, file: LockedFile) -> str:
        return tarball_path(file.package, file.key)

    def file_name(self, file: LockedFile) -> str:
        return "package.tgz"

    def default_urls(self) -> list[str]:
        unset = ("--userconfig=/dev/null", "--globalconfig=/nonexistent")
        return ask("npm", "config", "get", "registry", *unset, without="NPM_CONFIG_")

    def certificates(self) -> list[str | None]:
        return [os.environ.get("NODE_EXTRA_CA_CERTS"), _npmrc().get("cafile")]

    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        settings = _npmrc()
        scopes = {
            key.removesuffix(":registry"): url for key, url in settings.items() if key.endswith(":registry")
        }
        main = [{"url": settings["registry"]}] if settings.get("registry") else []
        return main, [{"url": url, "packages": f"{scope}/*"} for scope, url in scopes.items()]

    def login(self, url: str) -> UpstreamFields:
        """npm keys a login by the registry's URL or any parent of it."""
        settings, key = _npmrc(), url.partition(":")[2].rstrip("/")
        while key.startswith("//"):
            login = {
                name: settings.get(f"{key}/:{name}") or settings.get(f"{key}:{name}", "")
                for name in ("_authToken", "_auth", "username", "_password")
            }
            if login["_authToken"]:
                return {"token": login["_authToken"]}
            if login["_auth"]:
                username, _, password = b64decode(login["_auth"]).decode().partition(":")
                return {"username": username, "password": password}
            if login["username"]:
                return {"username": login["username"], "password": b64decode(login["_password"]).decode()}
            key = key.rpartition("/")[0]
        return {}


def _npmrc() -> dict[str, str]:
    variables = {
        name[11:].lower(): v for name, v in os.environ.items() if name.lower().startswith("npm_config_")
    }
    prefix = Path(os.path.realpath(shutil.which("node") or "/usr/bin/node")).parent.parent
    shared = (
        [variables["globalconfig"]] if "globalconfig" in variables else ["/etc/npmrc", prefix / "etc/npmrc"]
    )
    settings = {}
    for file in [*shared, variables.get("userconfig") or Path.home() / ".npmrc"]:
        for key, value in re.findall(r"(?m)^[ \t]*([^#;=\s]+)[ \t]*=(.*)$", text_file(Path(file))):
            settings[key] = re.sub(
                r"\$\{(\w+)\}", lambda m: os.environ.get(m[1], ""), value.strip(" \t\r\"'")
            )
    return settings | variables

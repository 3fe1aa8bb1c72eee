"""The registries that the host's own pip, uv, npm, cargo and go use, and those clients' defaults."""

import configparser
import mmap
import netrc
import os
import re
import shutil
import subprocess
import sys
import tomllib
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pipeline.config.files import as_text
from pipeline.config.gateway import Upstream

Ecosystem = Literal["pypi", "npm", "crates", "go"]
Entry = dict[str, Any]

# An environment made by uv or pipx has no pip, but its Python carries pip's wheel for ensurepip.
_ASK_PIP = """
import glob, sys, sysconfig
for folder in sysconfig.get_path("stdlib") + "/ensurepip/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR"):
    sys.path += glob.glob(f"{folder}/pip-*.whl")
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
"""


def default_urls(ecosystem: Ecosystem) -> list[str]:
    """The client's built-in registry, then any host that keeps its files. Empty with no client to ask."""
    if ecosystem == "pypi":
        return _ask(sys.executable, "-I", "-c", _ASK_PIP) or _ask("python3", "-I", "-c", _ASK_PIP)
    if ecosystem == "npm":
        unset = ("--userconfig=/dev/null", "--globalconfig=/nonexistent")
        return _ask("npm", "config", "get", "registry", *unset, without="NPM_CONFIG_")
    if ecosystem == "go":
        proxies = _ask("go", "env", "GOPROXY", without="GOPROXY", GOENV="off", GOTOOLCHAIN="local")
        return re.findall(r"https://[^,|]+", " ".join(proxies))
    return _cargo_default()


def configured(ecosystem: Ecosystem, default: Callable[[], list[str]]) -> list[Upstream]:
    """What the host's client is set to use, in the order to ask. Folders and git indexes are skipped."""
    main, extra = {"pypi": _python, "npm": _npm, "crates": _cargo, "go": _go}[ecosystem]()
    upstreams = []
    for entry in [*extra, *(main or [{"url": url} for url in default()[:1]])]:
        with suppress(ValueError):
            upstream = Upstream.model_validate(entry)
            if not (upstream.username or upstream.token) and ecosystem != "crates":
                login = _npm_login(upstream.url) if ecosystem == "npm" else _netrc_login(upstream.url)
                upstream = Upstream.model_validate(entry | login)
            upstreams.append(upstream)
    return upstreams


def ca_bundles() -> list[Path]:
    """Certificates that the host's clients are told to trust."""
    names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO")
    found = [*map(os.environ.get, names), _pip_settings().get("cert"), _npmrc().get("cafile")]
    found.append(_toml(_cargo_home() / "config.toml").get("http", {}).get("cainfo"))
    return [Path(path) for path in dict.fromkeys(found) if path and os.path.isfile(path)]


def _python() -> tuple[list[Entry], list[Entry]]:
    pip, uv = _pip_settings(), _toml(Path("/etc/uv/uv.toml")) | _toml(_config_home() / "uv/uv.toml")
    indexes = [index for index in uv.get("index", []) if not index.get("explicit")]
    main = [pip.get("index-url"), os.environ.get("UV_DEFAULT_INDEX"), os.environ.get("UV_INDEX_URL")]
    main += [uv.get("index-url"), *(index.get("url") for index in indexes if index.get("default"))]
    extra = pip.get("extra-index-url", "").split() + uv.get("extra-index-url", [])
    extra += " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL")).split()
    extra += [index.get("url") for index in indexes if not index.get("default")]

    def entries(urls: list[Any]) -> list[Entry]:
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
            parser.read_string(_text(file))
    pairs = [pair for name in ("global", "install") if name in parser for pair in parser.items(name)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): value for key, value in pairs}


def _npm() -> tuple[list[Entry], list[Entry]]:
    settings = _npmrc()
    scopes = {
        key.removesuffix(":registry"): url for key, url in settings.items() if key.endswith(":registry")
    }
    main = [{"url": settings["registry"]}] if settings.get("registry") else []
    return main, [{"url": url, "packages": f"{scope}/*"} for scope, url in scopes.items()]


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
        for key, value in re.findall(r"(?m)^[ \t]*([^#;=\s]+)[ \t]*=(.*)$", _text(Path(file))):
            settings[key] = re.sub(
                r"\$\{(\w+)\}", lambda m: os.environ.get(m[1], ""), value.strip(" \t\r\"'")
            )
    return settings | variables


def _npm_login(url: str) -> Entry:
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


def _cargo() -> tuple[list[Entry], list[Entry]]:
    config, logins = _toml(_cargo_home() / "config.toml"), _toml(_cargo_home() / "credentials.toml")
    sources, registries = config.get("source", {}), {}
    urls = {name: table.get("index") for name, table in config.get("registries", {}).items()}
    for variable, url in os.environ.items():
        if match := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", variable):
            urls[match[1].lower().replace("_", "-")] = url
    for name, url in (urls | {name: table.get("registry") for name, table in sources.items()}).items():
        if url and url.startswith("sparse+"):
            token = os.environ.get(f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN")
            token = token or logins.get("registries", {}).get(name, {}).get("token")
            registries[name] = {"url": url, "token": token}
    name = "crates-io"
    for _ in sources:
        name = sources.get(name, {}).get("replace-with", name)
    main = [registries.pop(name)] if name in registries else []
    # Cargo asks another registry only for the crates that name it; this glob matches no crate.
    return main, [entry | {"packages": "/"} for entry in registries.values()]


def _cargo_default() -> list[str]:
    """Stable cargo has no command that prints its default index, so read it from the program."""
    for program in [*_ask("rustup", "which", "cargo"), shutil.which("cargo") or ""]:
        with (
            suppress(OSError, ValueError),
            open(program, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if urls := re.findall(rb"sparse\+(https://index\.[a-z.]+/)", content):
                return [urls[0].decode()]
    return []


def _go() -> tuple[list[Entry], list[Entry]]:
    proxies = os.environ.get("GOPROXY") or " ".join(_ask("go", "env", "GOPROXY", GOTOOLCHAIN="local"))
    return [{"url": url} for url in re.split(r"[,|]", proxies) if url], []


def _netrc_login(url: str) -> Entry:
    with suppress(OSError, netrc.NetrcParseError):
        logins = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
        if login := logins.get(urlsplit(url).hostname or ""):
            return {"username": login[0], "password": login[2]}
    return {}


def _ask(*command: str, without: str = "=", **variables: str) -> list[str]:
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith(without)}
    try:
        # From the root folder, so that no repository's own configuration has a say.
        done = subprocess.run(
            command, cwd="/", env=env | variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.decode(errors="replace").split() if done.returncode == 0 else []


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def _text(path: Path) -> str:
    try:
        return as_text(path.read_bytes())
    except OSError:
        return ""


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError:
        return {}

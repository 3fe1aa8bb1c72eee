"""Lock files and clients' settings, as the gateway reads and rewrites them, and as a relock compares them."""

from pathlib import Path

from pipeline.config.files import as_text
from pipeline.config.gateway import GatewaySettings
from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.locks import read_lock
from pipeline.environment.gateway.replies import MALFORMED
from pipeline.environment.gateway.session import Session, address_of
from pipeline.environment.gateway.upstreams import Upstreams
from pipeline.environment.lock_files import differences, unrelated
from pipeline.errors import UsageError
from pipeline.stacks.python.stale_locks import poetry_lock_is_stale, uv_lock_is_stale
from pipeline.wiring import stacks
from tests.fuzz.parser import Parser, texts_in
from tests.trees import folder_with

HOST, OTHER = "https://registry.example", "https://allowed.example"
TARBALL, WHEEL = f"{HOST}/@s/a/-/a-1.0.0.tgz", f"{HOST}/files/a-1.0-py3-none-any.whl"
SHA1, SHA256, INTEGRITY = "ab" * 20, "cd" * 32, "sha512-" + "QUJD" * 4
WORDS = [
    *"{}[]\"',:=@/#?%&*!|>-._()\\ \n\t\0",
    *[HOST, OTHER, "http://", "https://[", ":99999", "u:p@", "sparse+", "git+", "npm:", "workspace:", "%00"],
    *[
        "node_modules/",
        "/-/",
        ".tgz",
        ".whl",
        ".git",
        "sha256:",
        "sha512-",
        "h1:",
        "/go.mod",
        "../",
        "\\ud800",
    ],
    *["packages", "dependencies", "version", "resolved", "integrity", "name", "source", "url", "registry"],
    *[
        "&a ",
        "*a",
        "<<: ",
        "!!int ",
        "---\n",
        "? ",
        "- ",
        "  ",
        "[[package]]\n",
        "1979-05-27",
        "${A}",
        "9" * 30,
    ],
    *["-i ", "a @ ", ">=1", "==", "^1", "; ", " --hash=", "\u0663", "\ufeff", "a"],
]
PYPROJECT = f"""[project]
name = "p"
dependencies = ["a>=1", "b @ {OTHER}/b-1.zip"]
[tool.uv]
index = [{{ url = "{HOST}/simple" }}]
[tool.poetry]
source = [{{ name = "PyPI", priority = "primary" }}]
dependencies = {{ a = {{ version = "^1", source = "pypi" }} }}
"""
ENTRY = {"version": "1.0.0", "resolved": TARBALL, "integrity": INTEGRITY}
FILES = {
    "package-lock.json": [
        {"name": "p", "packages": {"": {}, "node_modules/@s/a": ENTRY | {"dependencies": {"b": "npm:c@1"}}}},
        {
            "dependencies": {
                "a": ENTRY | {"requires": {"b": "1"}, "dependencies": {"b": {"version": "npm:c@1"}}}
            }
        },
    ],
    "yarn.lock": [
        f'"@s/a@^1":\n  version "1.0.0"\n  resolved "{TARBALL}#{SHA1}"\n  dependencies:\n    b "1"\n',
        '\n__metadata:\n  version: 8\n\n"a@npm:^1":\n  version: 1.0.0\n  resolution: "a@npm:1.0.0"\n',
    ],
    "pnpm-lock.yaml": [
        f"packages:\n\n  '@s/a@1.0.0':\n    resolution: {{integrity: {INTEGRITY}, tarball: {TARBALL}}}\n\n"
        "snapshots:\n\n  a@1.0.0(b@1):\n    dependencies:\n      b: 1.0.0\n"
    ],
    "bun.lock": [
        {"packages": {"a": ["a@1.0.0", TARBALL, {"dependencies": {"b": "1"}}, INTEGRITY]}},
        f'{{"packages": {{"b": ["b@{OTHER}/b.tgz", {{}},],}},}}',
    ],
    "bunfig.toml": [f'[install]\nregistry = "{HOST}"\nscopes = {{ s = {{ url = "{OTHER}/npm" }} }}\n'],
    "package.json": [
        {"dependencies": {"a": f"{OTHER}/a.tgz"}, "workspaces": ["m/*"], "packageManager": "a@1"}
    ],
    "pnpm-workspace.yaml": ["packages:\n  - 'm/{a,b}'\n  - '!m/**/c'\n"],
    ".npmrc": [f"registry={HOST}/\n@s:registry = {OTHER}/npm\n"],
    ".yarnrc.yml": [f'npmRegistryServer: "{HOST}"\n'],
    "uv.lock": [
        f'[[package]]\nname = "a"\nversion = "1.0"\nsource = {{ registry = "{HOST}/simple" }}\n'
        f'dependencies = [{{ name = "b" }}]\nwheels = [{{ url = "{WHEEL}", hash = "sha256:{SHA256}" }}]\n'
        '[[package]]\nname = "p"\nsource = { editable = "." }\n'
        'metadata = { requires-dist = [{ name = "a", specifier = ">=1" }] }\n'
    ],
    "poetry.lock": [
        '[[package]]\nname = "a"\nversion = "1.0"\npython-versions = ">=3"\n'
        f'files = [{{file = "a-1.0.zip", hash = "sha256:{SHA256}"}}]\n[package.dependencies]\nb = "*"\n'
        f'[package.source]\ntype = "legacy"\nurl = "{OTHER}/simple"\n[metadata]\ncontent-hash = "0"\n'
    ],
    "pyproject.toml": [PYPROJECT],
    "requirements.txt": [f"-i {HOST}/simple\na[b] @ {WHEEL}#sha256={SHA256}\nc==1 --hash=sha256:{SHA256}\n"],
    "Cargo.lock": [
        f'[[package]]\nname = "a"\nversion = "1.0.0"\nsource = "sparse+{OTHER}/index/"\n'
        f'checksum = "{SHA256}"\ndependencies = ["b 1.0.0"]\n'
        f'[[package]]\nname = "c"\nversion = "1.0.0"\nsource = "git+{OTHER}/c?rev=1#{SHA1}"\n'
    ],
    ".cargo/config.toml": [f'[registries.a]\nindex = "sparse+{OTHER}/index/"\n'],
    "go.sum": ["a.example/b v1.0.0 h1:QUJD\na.example/b v1.0.0/go.mod h1:QUJD\n"],
    "pom.xml": [
        f"<project><repositories><repository><id>a</id><url>{OTHER}/m</url></repository></repositories></project>"
    ],
    "build.gradle": [f'repositories {{ maven {{ url "{OTHER}/m" }} }}\n'],
}
STACKS = stacks()
ECOSYSTEMS = STACKS.ecosystems()
READERS = {glob: read for one in ECOSYSTEMS for glob, read in one.lock_readers.items()}
SETTINGS = GatewaySettings(allowed_hosts=[OTHER], **{one.name: HOST for one in ECOSYSTEMS})
UPSTREAMS = [Upstreams(one, SETTINGS) for one in ECOSYSTEMS]
for upstreams in UPSTREAMS:
    vars(upstreams)["_defaults"] = ["https://default.example/"]  # so that the host's clients are not asked
BESIDE = {
    "package": {"package.json": "{}"},
    "pnpm-workspace": {"package.json": "{}", "pnpm-lock.yaml": "", "m/a/package.json": "{}"},
    **dict.fromkeys(["package-lock", "yarn", "pnpm-lock", "bun"], {"package.json": "{}"}),  # noqa: RUF024
    **dict.fromkeys(["uv", "poetry"], {"pyproject.toml": PYPROJECT}),  # noqa: RUF024
    "pyproject": {name: FILES[name][0] for name in ("uv.lock", "poetry.lock")},
    "Cargo": {"Cargo.toml": ""},
    "go": {"go.mod": ""},
}


def _through_the_gateway(path, data, beside):
    """With no HTTP client, so nothing can be fetched."""
    downloads = [Downloads(upstreams, None, None, Path(), 1) for upstreams in UPSTREAMS]
    registries = [one.registry(each) for one, each in zip(ECOSYSTEMS, downloads, strict=True)]
    session = Session(Path(), ECOSYSTEMS, registries)
    session.expect({name: text.encode() for name, text in beside.items()} | {path: data})
    return session.rewrite(path, data, 1), session.client_files(1), session.off_the_list


def _relocked(path, data, root):
    found = []
    for lock in (lock for stack in STACKS for lock in stack.lock_files(root) if lock.path == path):
        try:
            packages = list(lock.packages(lock.finish(as_text(data), address_of(1))))
        except MALFORMED:
            continue
        found += map(str, unrelated(differences(packages[:1], packages[1:]), packages, ["a"]))
    return found


def _reader(path):
    def read(data):
        beside = BESIDE.get(path.partition(".")[0], {})
        root = folder_with(beside | {path: data})
        uv_lock_is_stale(root), poetry_lock_is_stale(root)
        pins = [list(stack.git_pins(as_text(data))) for stack in STACKS]
        lock = read_lock(path, data, READERS)
        return lock, pins, _through_the_gateway(path, data, beside), _relocked(path, data, root)

    return read


def _well_typed(data, result):
    lock = result[0]
    for file in lock.files:
        assert {type(file.package), type(file.key), type(file.url or "")} == {str}
        # A digest names a file in the cache.
        assert all(digest.isalnum() for claim in file.claims for digest in claim.digests)
    assert all(isinstance(named.url, str) and isinstance(named.name, str) for named in lock.registries)
    for text in texts_in(result[3]):
        text.encode()


REFUSES = dict.fromkeys(["pyproject.toml", "poetry.lock"], (UsageError,))
PARSERS = {
    path: Parser(_reader(path), seeds, _well_typed, REFUSES.get(path, ()), growth=40)
    for path, seeds in FILES.items()
}

"""Lock files, request paths and index pages are other people's bytes."""

import json
import tomllib

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.config.gateway import Upstream
from pipeline.environment.gateway.digests import integrity_claims
from pipeline.environment.gateway.downloads import Page
from pipeline.environment.gateway.locks import read_lock
from pipeline.stacks.python import registry as pypi
from pipeline.wiring import stacks

URL, SRI, HEX = "https://mirror.test/a/-/a-1.0.0.tgz", "sha512-AAAA", "ab" * 32
WHEEL = "https://mirror.test/a-1-py3-none-any.whl"
READERS = {glob: read for one in stacks().ecosystems() for glob, read in one.lock_readers.items()}
LOCKS = {
    "package-lock.json": json.dumps(
        {
            "packages": {
                "node_modules/alias": {"name": "a", "version": "1.0.0", "resolved": URL, "integrity": SRI}
            }
        }
    ),
    "npm-shrinkwrap.json": json.dumps(
        {"dependencies": {"alias": {"version": "npm:a@1.0.0", "integrity": SRI}}}
    ),
    "yarn.lock": f'"a@^1", a@1:\n  version "1.0.0"\n  resolved "{URL}#{"0" * 40}"\n  integrity {SRI}\n',
    "pnpm-lock.yaml": f"packages:\n  /a@1.0.0(b@2):\n    resolution: {{integrity: {SRI}, tarball: {URL}}}\n",
    "uv.lock": f'[[package]]\nname = "A"\nwheels = [{{ url = "{WHEEL}", hash = "sha256:{HEX}" }}]\n',
    "poetry.lock": f'[[package]]\nname = "a"\nfiles = [{{file = "a-1.tar.gz", hash = "sha256:{HEX}"}}]\n',
    "requirements/dev.txt": f"# pinned\na[x] @ {WHEEL}#sha256={HEX}\n",
    "Cargo.lock": f'[[package]]\nname = "a"\nversion = "1"\nsource = "sparse+{URL}"\nchecksum = "{HEX}"\n',
    "go.sum": "a v1.0.0 h1:AAAA\n",
}
WORDS = "package packages dependencies name version resolved integrity source registry registries url wheels"
KEYS = st.sampled_from(
    [*WORDS.split(), "files", "file", "hash", "index", "tool", "poetry", "uv", "resolution"]
)
LEAVES = st.sampled_from(
    [URL, WHEEL, f"sparse+{URL}", "https://[", "https://a:b", SRI, "a", "", "../x", 7, True]
)
TREES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4)
)
sharing_a_gateway = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
)


@pytest.mark.parametrize("path", LOCKS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_lock_file_pins_its_package_however_it_was_saved(path, encoding):
    (file,) = read_lock(f"web/{path}", LOCKS[path].replace("\n", "\r\n").encode(encoding), READERS).files
    assert file.package == "a" and [claim.digests for claim in file.claims] in ([{HEX}], [{"000000"}])


def survives(session, path, data):
    session.expect({path: data})
    session.rewrite(path, data, 1)
    tomllib.loads(session.client_files(1)[".cargo/config.toml"].decode())


def test_a_damaged_lock_file_is_left_for_its_client_to_explain(start):
    session = start().session

    @sharing_a_gateway
    @given(st.sampled_from(sorted(LOCKS)), st.integers(0, 200), st.integers(0, 8), st.binary(max_size=8))
    def check(path, at, cut, inserted):
        data = LOCKS[path].encode()
        survives(session, path, data[:at] + inserted + data[at + cut :])

    check()


def test_a_lock_file_of_any_shape_is_survived(start):
    session = start().session

    @sharing_a_gateway
    @given(st.dictionaries(KEYS, TREES, max_size=3))
    def check(tree):
        for path in "package-lock.json", "pnpm-lock.yaml", "package.json":
            survives(session, path, json.dumps(tree).encode())
        for path in "pyproject.toml", "poetry.lock", "uv.lock", "Cargo.lock", ".cargo/config.toml":
            survives(session, path, tomlkit.dumps(tree).encode())

    check()
    survives(session, "pnpm-lock.yaml", b"[" * 5000)
    survives(
        session, ".cargo/config.toml", b'[registries."a\\u007f"]\nindex = "sparse+https://a.test/\\u007f"'
    )


def test_no_request_path_leaves_its_upstreams_folder(registries, start):
    session = start().session
    parts = st.sampled_from(
        ["a", "..", ".", "%2e%2e", "%252e%252e", "%2f", "@s", "-", "@v", "list", "?", "%23", "1"]
    )
    roots = {"pypi/default/simple": "/pypi/simple/", "npm/default": "/npm/", "go/default": "/go/"}
    roots |= {"crates/default": "/crates/index/", "crates/default/files": "/crates/index/"}

    @settings(sharing_a_gateway, max_examples=400)
    @given(
        st.sampled_from(sorted(roots)),
        st.lists(parts, min_size=1, max_size=4),
        st.sampled_from(["", "/@v/list"]),
    )
    def check(root, path, ending):
        registries.requests.clear()
        assert session.answer(f"/{root}/{'/'.join(path)}{ending}", "gateway", "").status == 404
        for seen in registries.requests:
            assert seen.path.startswith(roots[root]) and not {"..", "?", "#"} & set(seen.path.split("/"))

    check()


@given(st.text(max_size=30))
def test_a_digest_can_always_name_a_cache_file(text):
    (claim,) = integrity_claims("a lock", f"sha1-AAAA sha512-{text}")
    assert claim.algorithm == "sha512" and all(digest.isalnum() for digest in claim.digests)


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1), st.booleans())
def test_an_html_index_says_what_the_json_one_said(text, metadata):
    file = {"filename": "a-1.tar.gz", "url": "https://mirror.test/a-1.tar.gz", "hashes": {"sha256": HEX}}
    file |= {"requires-python": text, "yanked": text, "core-metadata": {"sha256": HEX} if metadata else None}
    page = Page(
        Upstream(url="https://mirror.test"), "https://mirror.test/", "text/html", pypi.link(file).encode()
    )
    assert pypi.read_files(page) == [file | {"upload-time": None}]

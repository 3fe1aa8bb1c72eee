import hashlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.policy import Policy
from pipeline.environment.environments import SetupFailed
from pipeline.environment.git_dependencies import pinned_in
from pipeline.environment.git_sources import GitSources, https_form
from pipeline.errors import FixboxError
from pipeline.git import lfs
from pipeline.git.mirror import Remote
from pipeline.runs.left_out import LeftOut, Reason
from pipeline.wiring import stacks
from tests.repos import Repo, tree_with

SHA = "a1" * 20


@pytest.fixture
def host(tmp_path):
    """Serves the repositories in tmp_path over git's HTTP protocol, and `objects` over LFS's."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, _, query = self.path.partition("?")
            server.seen.append((path, self.headers["Authorization"]))
            if path.endswith("/lfs/objects/batch"):
                oids = [item["oid"] for item in json.loads(body)["objects"]]
                found = [
                    {"oid": o, "actions": {"download": {"href": f"{server.url}/store/{o}"}}} for o in oids
                ]
                reply = b"\r\n" + json.dumps({"objects": found}).encode()
            elif path.startswith("/store/"):
                reply = b"\r\n" + server.objects[path.removeprefix("/store/")]
            else:
                env = {"GIT_PROJECT_ROOT": tmp_path, "GIT_HTTP_EXPORT_ALL": "1", "GIT_PROTOCOL": "version=2"}
                env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
                env["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
                reply = subprocess.run(
                    ["git", "http-backend"], input=body, env=env, capture_output=True
                ).stdout
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen, server.objects = f"http://127.0.0.1:{server.server_port}", [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def add_submodule(repo, path, url, commit):
    repo.commit({".gitmodules": f'[submodule "{path}"]\npath = {path}\nurl = {url}\n'})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    repo.git("commit", "--message", "Add a submodule")


def pointer_to(data):
    oid = hashlib.sha256(data).hexdigest()
    return oid, f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"


def test_submodules_come_only_from_allowed_repositories(site, host):
    inner, library = (
        Repo(site.folder / "inner", {"i.txt": "inner"}),
        Repo(site.folder / "lib", {"l.txt": "pinned "}),
    )
    add_submodule(library, "inner", "../inner", inner.head)
    add_submodule(site.repo, "vendor/lib", f"{host.url}/lib", library.head)
    library.commit({"l.txt": "later "})

    assert site.prepare().notes == (
        f"The submodule vendor/lib is left empty; add {host.url}/lib to `git_dependencies`.",
    )
    assert not host.seen
    with site.prepare(git_dependencies=f"{host.url}/*").open() as workspace:
        assert (
            workspace.run("cat vendor/lib/{l.txt,inner/i.txt}; git status --short").output == "pinned inner"
        )
        assert (workspace.patch(), workspace.left_out()) == (b"", [])
        for edit in ("echo mine >>vendor/lib/l.txt", "rm vendor/lib/l.txt"):
            workspace.reset()
            workspace.run(f"{edit}; git add --all")
            assert (workspace.patch(), workspace.left_out()) == (
                b"",
                [LeftOut(path="vendor/lib/", reason=Reason.SUBMODULE)],
            )


def test_a_submodule_over_the_cap_is_refused(site, host):
    library = Repo(site.folder / "lib", {"zeros": bytes(2 * 2**20)})
    add_submodule(site.repo, "lib", f"{host.url}/lib", library.head)
    with pytest.raises(FixboxError, match=r"/lib, .* over 1 MB; raise `caps\.scratch_mb`"):
        site.prepare(git_dependencies=f"{host.url}/*", caps={"scratch_mb": 1})


def test_lfs_files_have_their_contents_and_stay_out_of_the_patch(site):
    oid, pointer = pointer_to(b"large")
    site.repo.commit({".gitattributes": "*.bin filter=lfs\n", "data.bin": pointer})
    with pytest.raises(FixboxError, match=r"lacks the LFS object of data\.bin"):
        site.prepare()
    site.repo.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": b"large"})
    with site.prepare().open() as workspace:
        assert workspace.run("cat data.bin; git status --short").output == "large"
        assert (workspace.patch(), workspace.left_out()) == (b"", [])
        for edit in (
            "echo 2 >data.bin",
            "rm data.bin",
            "git read-tree HEAD; touch data.bin; git add data.bin",
        ):
            workspace.reset()
            workspace.run(edit)
            assert (workspace.patch(), workspace.left_out()) == (
                b"",
                [LeftOut(path="data.bin", reason=Reason.LFS)],
            )

        tree = tree_with(site.mirror, workspace.environment.base, {"data.bin": pointer_to(b"other")[1]})
        workspace.show(tree)
        assert site.mirror.apply(workspace.environment.base, workspace.patch()) == tree
        assert workspace.left_out() == []


def test_an_lfs_server_is_checked_and_its_storage_never_sees_the_token(host, tmp_path):
    oid, _ = pointer_to(b"large")
    remote, files = Remote(f"{host.url}/shop", "made-up"), {tmp_path / "data.bin": lfs.Pointer(oid, 5)}
    host.objects[oid] = b"large"
    lfs.download(remote, files, None, lambda: None)
    assert (tmp_path / "data.bin").read_bytes() == b"large"
    assert host.seen == [("/shop.git/info/lfs/objects/batch", remote.authorization), (f"/store/{oid}", None)]
    host.objects[oid] = b"other"
    with pytest.raises(FixboxError, match="does not match its hash"):
        lfs.download(remote, files, None, lambda: None)


BACKEND = """import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/dep-1-py3-none-any.whl", "w") as wheel:
        wheel.write("dep.py")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: dep\\nVersion: 1\\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    return "dep-1-py3-none-any.whl"
"""
PYTHON_LIBRARY = {
    "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
    "backend.py": BACKEND,
    "dep.py": "print('pinned')\n",
}


def test_a_pinned_git_dependency_is_fetched_by_the_host_once_allowed(site, host):
    library = Repo(site.folder / "dep", PYTHON_LIBRARY)
    needs = f"dep @ git+{host.url}/dep@{library.head}\n"
    site.repo.commit({"requirements.txt": needs, "uses.py": "import dep\n"})
    library.commit({"dep.py": "print('later')\n"})
    with pytest.raises(SetupFailed, match=rf"needs {host.url}/dep.*`git_dependencies`"):
        site.prepare()
    assert not host.seen
    with site.prepare(git_dependencies=f"{host.url}/dep").open() as workspace:
        assert workspace.run("python -m dep").output == "pinned\n"


@pytest.mark.full
def test_npm_installs_a_git_dependency_pinned_to_a_tag(site, host):
    manifest = '{"name": "dep", "version": "1.0.0"}'
    Repo(site.folder / "dep", {"package.json": manifest, "index.js": "console.log('pinned')"}).git(
        "tag", "v1"
    )
    files = {"package.json": json.dumps({"dependencies": {"dep": f"git+{host.url}/dep#v1"}})}
    with site.prepare(files, git_dependencies=f"{host.url}/*").open() as workspace:
        assert workspace.run("node -r dep -e ''").output == "pinned\n"


@pytest.mark.full
def test_cargo_builds_with_a_pinned_git_dependency(site, host):
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    library = Repo(
        site.folder / "dep", {"Cargo.toml": manifest.format("dep"), "src/lib.rs": "pub const N: u8 = 7;"}
    )
    needs = f'[dependencies]\ndep = {{ git = "{host.url}/dep", rev = "{library.head}" }}\n'
    files = {
        "Cargo.toml": manifest.format("shop") + needs,
        "src/main.rs": 'fn main() { print!("{}", dep::N) }',
    }
    with site.prepare(files, git_dependencies=f"{host.url}/*").open() as workspace:
        assert workspace.run("cargo run --quiet").output == "7"


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("https://git.test/acme/lib.git", "made-up"),
        ("git@git.test:acme/lib.git", "made-up"),
        ("https://one.mirror.test/lib", None),
    ],
)
def test_the_token_goes_only_to_the_repositorys_own_server(url, token):
    assert sources().allowed(https_form(url)).token == token


@pytest.mark.parametrize(
    "url",
    [
        "https://git.test/other/lib",
        "https://git.test/acme/../other/lib",
        "https://git.test/acme/%2e%2e/other",
        "https://other.test/x.mirror.test/lib",
        "https://git.test@other.test/acme/lib",
        "http://git.test/acme/lib",
        "/srv/lib",
        "file:///srv/lib",
    ],
)
def test_a_url_cannot_slip_past_the_list(url):
    assert sources().allowed(https_form(url)) is None


def sources():
    policy = Policy(git_dependencies=["https://git.test/acme/*", "https://*.mirror.test/*", "/srv/*"])
    return GitSources(Remote("https://git.test/acme/shop.git", "made-up"), policy, None, lambda: None)


@given(
    st.sampled_from(
        [
            "dep @ git+{url}@{ref}#egg=dep",
            '"resolved": "git+{url}#{ref}"',
            'source = "git+{url}?rev=v1#{ref}"',
            'source = {{ git = "{url}?tag=v1#{ref}" }}',
            'dep = {{ git = "{url}", rev = "{ref}" }}',
            'url = "{url}"\nreference = "main"\nresolved_reference = "{ref}"',
        ]
    ),
    st.sampled_from(["https://git.test/a/b.git", "ssh://git@git.test/a/b", "http://git.test:8080/b"]),
    st.text(),
)
def test_a_pin_is_found_whatever_surrounds_it(form, url, noise):
    assert (url, SHA) in pinned_in(f"{noise}\n{form.format(url=url, ref=SHA)}\n{noise}", stacks())

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.git.mirror import BranchMoved, Identity, Mirror, MissingRef, PushRefused, Remote
from tests.fakes.proxy import PrivateCA, Proxy
from tests.repos import Executable, Repo, git, tree_with

BOT = Identity("Fixbox", "fixbox@example.invalid")
WHEN = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", {"a.txt": "one\ntwo\nthree\n"})


@pytest.fixture
def mirror(repo, tmp_path):
    return repo.mirrored(tmp_path / "mirror")[0]


def commit(mirror, parent, files):
    return mirror.commit(tree_with(mirror, parent, files), [parent], "Change", BOT, WHEN)


def test_a_fetch_follows_a_forced_push(repo, mirror):
    old = repo.head
    repo.git("commit", "--amend", "--message", "Reworded")
    assert mirror.fetch(repo.remote, "refs/heads/main") == repo.head
    assert mirror.has(old)
    assert mirror.merge_base(old, repo.head) is None


def test_a_commit_already_held_needs_no_remote(repo, mirror, tmp_path):
    assert mirror.fetch(Remote(str(tmp_path / "gone")), repo.head) == repo.head


def test_a_shallow_clone_can_be_mirrored(repo, tmp_path):
    repo.commit({"b.txt": "b"})
    git(tmp_path, "clone", "--depth=1", f"file://{repo.path}", "shallow")
    assert Mirror(tmp_path / "m").fetch(Remote(str(tmp_path / "shallow")), "HEAD") == repo.head


def test_what_is_missing_is_named(repo, mirror, tmp_path):
    with pytest.raises(MissingRef):
        mirror.fetch(repo.remote, "refs/heads/absent")
    with pytest.raises(FixboxError, match="gone cannot be read"):
        mirror.fetch(Remote(str(tmp_path / "gone")), "HEAD")
    assert mirror.remote_head(repo.remote, "absent") is None
    assert mirror.read(repo.head, "absent.txt") is None
    with pytest.raises(FixboxError):
        mirror.read("1" * 40, "a.txt")


@pytest.mark.parametrize("ref", ["--upload-pack=x", "main:refs/heads/x", "refs/heads/*", "a..b", "a b", ""])
def test_a_ref_is_never_an_option_or_a_refspec(repo, mirror, ref):
    with pytest.raises(UsageError, match="not a valid name"):
        mirror.fetch(repo.remote, ref)


def test_many_threads_share_a_new_mirror(repo, tmp_path):
    def work(number):
        mirror = Mirror(tmp_path / "shared")
        return mirror.read(mirror.fetch(repo.remote, "HEAD"), "a.txt")

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(6))) == {b"one\ntwo\nthree\n"}


def test_locks_left_by_a_killed_git_do_not_block(repo, mirror):
    for ref in list(mirror.path.glob("refs/fetched/*")):
        ref.with_suffix(".lock").touch()
    head = repo.commit({"b.txt": "b"})
    assert mirror.fetch(repo.remote, "HEAD") == head


def test_a_push_is_compare_and_swap_and_safe_to_repeat(repo, mirror):
    first, second = commit(mirror, repo.head, {"b": "1"}), commit(mirror, repo.head, {"b": "2"})
    assert first == commit(mirror, repo.head, {"b": "1"})
    for _ in range(2):
        mirror.push(repo.remote, first, "fixbox/x", expected=None)
    for stale in (None, repo.head):
        with pytest.raises(BranchMoved):
            mirror.push(repo.remote, second, "fixbox/x", expected=stale)
    assert mirror.remote_head(repo.remote, "fixbox/x") == first
    mirror.push(repo.remote, second, "fixbox/x", expected=first)
    assert repo.git("rev-parse", "fixbox/x") == second


def test_a_refused_push_says_why(repo, mirror):
    with pytest.raises(PushRefused, match="checked out"):
        mirror.push(repo.remote, commit(mirror, repo.head, {"b": "1"}), "main", expected=repo.head)


def test_no_hook_and_no_user_setting_applies(repo, mirror, tmp_path, monkeypatch):
    hook = Executable(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    repo.write({f".git/hooks/{name}": hook for name in ("pre-receive", "reference-transaction")})
    head = repo.head
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgSign = true\n[protocol]\nallow = never\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_INDEX_FILE", os.devnull)
    mirror.push(repo.remote, commit(mirror, head, {"b": "1"}), "fixbox/x", expected=None)
    assert not (tmp_path / "ran").exists()


def test_a_merge_lists_conflicts_and_keeps_their_markers(repo, mirror):
    ours = commit(mirror, repo.head, {"a.txt": "ours\ntwo\nthree\n"})
    theirs = commit(mirror, repo.head, {"a.txt": "theirs\ntwo\nthree\n", "b": "b"})
    merged = mirror.merge(ours, theirs)
    assert merged.conflicts == ["a.txt"]
    assert b"<<<<<<<" in mirror.read(merged.tree, "a.txt")
    assert mirror.merge(ours, commit(mirror, repo.head, {"b": "b"})).conflicts == []
    assert mirror.is_ancestor(repo.head, ours) and not mirror.is_ancestor(ours, theirs)


@pytest.fixture
def server():
    """Answers every request with `status`, and records the credentials that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            running.seen.append(self.headers["Authorization"])
            self.send_response(running.status)
            self.send_header("Location", "/elsewhere.git/info/refs?service=git-upload-pack")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen, running.status = [], 503
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("status", [301, 401, 403, 404, 429, 503])
def test_only_an_outage_is_retried_and_the_token_stays_private(mirror, server, status):
    server.status = status
    remote = Remote(f"http://127.0.0.1:{server.server_port}/acme/certificates.git", "made-up-token")
    with pytest.raises(FixboxError) as caught:
        mirror.fetch(remote, "HEAD")
    assert isinstance(caught.value, TryLater) == (status in (429, 503))
    assert server.seen == [remote.authorization]
    assert "made-up-token" not in f"{caught.value} {remote!r} {(mirror.path / 'config').read_text()}"


def test_git_goes_through_the_proxy_and_trusts_the_private_ca(server, tmp_path, monkeypatch):
    with PrivateCA(tmp_path) as ca, Proxy() as proxy:
        url = ca.front(server.server_port)
        for name, value in proxy.env(no_proxy="").items():
            monkeypatch.setenv(name, value)
        with pytest.raises(FixboxError, match="ca_bundle"):
            Mirror(tmp_path / "m").fetch(Remote(f"{url}/a.git"), "HEAD")
        with pytest.raises(TryLater, match="503"):
            Mirror(tmp_path / "m", ca_bundle=ca.bundle).fetch(Remote(f"{url}/a.git"), "HEAD")
        assert proxy.carried(url)

"""Whatever happens to a mirror's files, the next job gets the right answers."""

import errno
import os
import random
import shutil
import time
from datetime import UTC, datetime

import pytest

from pipeline.git.branch_store import branch_store
from pipeline.git.mirror import BadPatch, Identity, Mirror
from pipeline.git.remote_copy import MirrorRepaired
from pipeline.git.upkeep import tidy_mirrors
from tests.repos import Repo, git, tree_with

STAMP = ("Change", Identity("Fixbox", "fixbox@example.invalid"), datetime(2025, 1, 1, tzinfo=UTC))
FILES = {"a.txt": "one\n", "deep/b.txt": "two\n"}
PATCH = b"diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+fixed\n"
DAY = 24 * 3600


def rewrite(change):
    def harm(path):
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(change(data))

    return harm


def swap_kind(path):
    if path.is_dir():
        shutil.rmtree(path)
        path.touch()
    else:
        path.unlink()
        path.mkdir()


HARMS = {
    "emptied": rewrite(lambda data: b""),
    "halved": rewrite(lambda data: data[: len(data) // 2]),
    "garbled": rewrite(lambda data: random.Random(1).randbytes(len(data) or 9)),
    "flipped": rewrite(lambda data: bytes(b ^ (i == len(data) // 2) for i, b in enumerate(data))),
    "removed": lambda path: shutil.rmtree(path) if path.is_dir() else path.unlink(),
    "swapped": swap_kind,
}


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A repository, and a mirror that has done one job: history in a pack, and the rest loose."""
    folder = tmp_path_factory.mktemp("used")
    repo = Repo(folder / "repo", {"old.txt": "old\n"})
    mirror, _ = repo.mirrored(folder / "mirror")
    mirror.git("repack", "-adqn")
    repo.commit(FILES)
    job(repo, mirror.path)
    return repo, mirror.path


def job(repo, path):
    mirror = Mirror(path)
    base = mirror.fetch(repo.remote, "refs/heads/main", branch="main")
    assert mirror.read(base, "deep/b.txt") == b"two\n"
    tree = mirror.apply(base, PATCH)
    assert mirror.blobs([each.sha for each in mirror.entries(tree).values()]) == [
        b"fixed\n",
        b"two\n",
        b"old\n",
    ]
    assert mirror.git("pack-objects", "--revs", "--stdout", "-q", stdin=f"{base}\n".encode())


def job_until_done(repo, path):
    try:
        job(repo, path)
    except MirrorRepaired:  # the queue does it again
        job(repo, path)


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("objects/??/*", "emptied"),
        ("objects/??/*", "flipped"),
        ("objects/??/*", "removed"),
        ("objects/pack/*.pack", "halved"),
        ("objects/pack/*.pack", "flipped"),
        ("objects/pack/*.idx", "emptied"),
        ("objects/pack/*", "removed"),
        ("objects", "swapped"),
        ("refs/fetched/*", "emptied"),
        ("refs/fetched/*", "garbled"),
        ("refs", "removed"),
        ("HEAD", "emptied"),
        ("config", "garbled"),
        ("ready", "swapped"),
    ],
)
def test_damage_heals(used, tmp_path, pattern, harm):
    path = shutil.copytree(used[1], tmp_path / "mirror")
    assert [HARMS[harm](each) for each in list(path.glob(pattern))]
    job_until_done(used[0], path)


@pytest.mark.slow
@pytest.mark.parametrize("harm", HARMS)
def test_damage_to_any_one_file_heals(used, tmp_path, harm):
    files = [
        each.relative_to(used[1])
        for each in used[1].rglob("*")
        if each.is_file() or harm in ("removed", "swapped")
    ]
    for number, file in enumerate(files):
        path = shutil.copytree(used[1], tmp_path / str(number))
        print(file)
        HARMS[harm](path / file)
        job_until_done(used[0], path)


@pytest.mark.parametrize(
    "name", ["packed-refs", "shallow", "refs/fetched/x.lock", "writing/x", "config.lock"]
)
def test_a_stray_file_does_no_harm(used, tmp_path, name):
    path = shutil.copytree(used[1], tmp_path / "mirror")
    (path / name).parent.mkdir(exist_ok=True)
    (path / name).write_text("nonsense\n")
    job_until_done(used[0], path)


def test_damage_passes_for_neither_a_missing_file_nor_a_bad_patch(tmp_path):
    repo = Repo(tmp_path / "repo", FILES)
    mirror, base = repo.mirrored(tmp_path / "mirror")

    def lose(name):
        sha = repo.git("rev-parse", f"HEAD:{name}")
        (mirror.path / "objects" / sha[:2] / sha[2:]).unlink()

    lose("deep")
    assert mirror.read(base, "deep/b.txt") == b"two\n"
    lose("a.txt")
    assert mirror.read(mirror.apply(base, PATCH), "a.txt") == b"fixed\n"
    with pytest.raises(BadPatch):
        mirror.apply(base, PATCH.replace(b"-one", b"-other"))


def test_a_job_outlives_the_loss_of_its_whole_mirror(tmp_path):
    repo = Repo(tmp_path / "repo", FILES)
    mirror, base = repo.mirrored(tmp_path / "mirror")
    tree = mirror.apply(base, PATCH)
    shutil.rmtree(mirror.path)
    assert mirror.files(base) == list(FILES)
    with pytest.raises(MirrorRepaired):
        mirror.files(tree)


def test_a_full_disk_is_not_damage(tmp_path):
    mirror, base = Repo(tmp_path / "repo", FILES).mirrored(tmp_path / "mirror")
    before = mirror.folder.generation
    with pytest.raises(OSError, match="No space left") as raised:
        mirror.run(["archive", "--output=/dev/full", base], ok=None)
    assert raised.value.errno == errno.ENOSPC and mirror.folder.generation == before


def test_an_oddly_written_commit_is_not_damage(tmp_path):
    repo = Repo(tmp_path / "repo", FILES)
    text = f"tree {repo.git('rev-parse', 'HEAD^{tree}')}\nauthor A <a> 1 +99\ncommitter A 1 +0000\n\nOld\n"
    odd = git(repo.path, "hash-object", "-t", "commit", "-w", "--literally", "--stdin", stdin=text.encode())
    repo.git("update-ref", "HEAD", odd)
    mirror, _ = repo.mirrored(tmp_path / "mirror")
    assert not mirror.recover()
    mirror.git("repack", "-adqn")
    assert not mirror.recover()


def test_a_damaged_store_of_branches_keeps_them(tmp_path):
    repo = Repo(tmp_path / "repo", FILES)
    first, base = repo.mirrored(tmp_path / "first")
    store, work = tmp_path / "branches.git", first.commit(first.apply(base, PATCH), [base], *STAMP)
    first.push(branch_store(store, first), work, "fixbox/1", expected=None)
    for sha in (base, repo.git("rev-parse", "HEAD:deep/b.txt")):
        HARMS["emptied"](store / "objects" / sha[:2] / sha[2:])
    (store / "refs/heads/fixbox/0").touch()

    later, _ = repo.mirrored(tmp_path / "later")
    later.push(branch_store(store, later), base, "fixbox/2", expected=None)
    git(store, "fsck", "--full")
    assert later.remote_heads(branch_store(store, later)) == {"fixbox/1": work, "fixbox/2": base}


def age(path, days):
    for each in (path, *path.rglob("*")):
        os.utime(each, (time.time() - days * DAY,) * 2)


def test_tidying_keeps_only_the_branches_worked_from_and_recent_work(tmp_path):
    repo = Repo(tmp_path / "repo", FILES)
    base, purged = repo.head, repo.commit({"secret.txt": "made up\n"})
    mirror = Mirror(tmp_path / "mirrors/used.git")
    mirror.fetch(repo.remote, "refs/heads/main", branch="main")
    rejected = mirror.commit(mirror.apply(base, PATCH), [base], *STAMP)
    mirror.push(repo.remote, rejected, "fixbox/1", expected=None)
    mirror.fetch(repo.remote, "refs/heads/fixbox/1")
    mirror.git("repack", "-adqn")
    held = tree_with(mirror, base, {"a.txt": "held\n"})
    repo.git("reset", "--hard", base)
    mirror.fetch(repo.remote, "refs/heads/main", branch="main")
    age(mirror.path, 2)
    at_work = tree_with(mirror, base, {"a.txt": "at work\n"})
    age(repo.mirrored(tmp_path / "mirrors/unused.git")[0].path, 31)

    tidy_mirrors(tmp_path, time.time() - 30 * DAY)

    assert list((tmp_path / "mirrors").iterdir()) == [mirror.path]
    assert mirror.path.stat().st_mtime < time.time() - DAY
    kept = git(mirror.path, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert {base, purged, rejected, held, at_work} & set(kept) == {base, at_work}
    git(mirror.path, "fsck", "--full")

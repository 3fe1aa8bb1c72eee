"""Every name and every kind of repository that git accepts."""

import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import FixboxError
from pipeline.git.comparing import find_range
from pipeline.git.local import LocalRepository
from pipeline.git.mirror import Mirror, Remote
from pipeline.git.names import branch_ref, in_the_way, spelled, with_room
from pipeline.git.partial import remote_for
from pipeline.git.tags import remote_tags, tag_files
from pipeline.runs.request import Request
from pipeline.runs.run import Brief, Run
from pipeline.store.records import read_run, run_record
from tests.git.test_healing import FILES, PATCH, STAMP
from tests.repos import Repo, git

NAMES = st.lists(st.sampled_from(["a", "b", "a-b", "b-2"]), min_size=1, max_size=3).map("/".join)


@pytest.mark.parametrize(
    ("branches", "name"),
    [
        ({"fixbox-old", "fixbox/2"}, "fixbox/1"),
        ({"fixbox"}, "fixbox-1"),
        ({"fixbox", "fixbox-1"}, "fixbox-1-2"),
        ({"fixbox/1/notes"}, "fixbox/1-2"),
    ],
)
def test_a_branch_that_is_in_the_way_is_gone_round(branches, name):
    assert with_room("fixbox/1", branches) == name


@given(NAMES, st.sets(NAMES))
def test_there_is_always_room(wanted, branches):
    name = with_room(wanted, branches)
    assert in_the_way(name, branches) is None and (name == wanted or name not in branches)


@pytest.mark.parametrize("raw", ["-x", "+é#1%20'\"$(x)`<b>&\u2028", os.fsdecode(b"caf\xe9"), "@", "v1"])
def test_any_branch_is_fetched_pushed_and_followed(tmp_path, raw):
    repo = Repo(tmp_path / "repo", FILES)
    repo.git("tag", "v1")
    tip = repo.commit({"c.txt": "c\n"})
    repo.git("update-ref", f"refs/heads/{raw}", tip)
    repo.git("symbolic-ref", "HEAD", f"refs/heads/{raw}")
    local, mirror = LocalRepository(repo.path), Mirror(tmp_path / "mirror")
    name = local.current_branch()
    assert name.encode() and name == spelled(raw) == local.name_of(raw)
    assert mirror.fetch(repo.remote, branch_ref(name)) == local.commit(name) == tip

    work = mirror.commit(mirror.apply(tip, PATCH), [tip], *STAMP)
    mirror.push(repo.remote, work, f"{name}-2", expected=None)
    assert mirror.remote_head(repo.remote, f"{name}-2") == work
    assert find_range(local, raw, work).target == name
    local.fast_forward(name, tip, work)
    assert (repo.path / "a.txt").read_text() == "fixed\n"


def test_a_run_that_names_such_a_path_can_still_be_stored():
    run = Run(change="1", request=Request(by="someone"), brief=Brief(text=os.fsdecode(b"caf\xe9")))
    assert read_run(run_record(run)) == replace(run, brief=Brief(text="caf?"))


def test_a_renamed_branch_is_found_by_its_old_name(tmp_path):
    repo = Repo(tmp_path / "repo", FILES, branch="master")
    repo.git("tag", "trunk")
    repo.git("branch", "--move", "main")
    repo.git("branch", "--move", "trunk")
    local = LocalRepository(repo.path)
    assert [local.renamed_to(name) for name in ("master", "main", "mast")] == ["trunk", "trunk", None]


@pytest.mark.parametrize("ref", ["HEAD", "by id"])
def test_a_mirror_takes_its_repositorys_object_format(tmp_path, ref):
    repo = Repo(tmp_path / "repo", FILES, object_format="sha256")
    repo.git("tag", "--annotate", "--message=One", "v1")
    Repo(tmp_path / "before", FILES).mirrored(tmp_path / "mirror")
    mirror = Mirror(tmp_path / "mirror")
    base = mirror.fetch(repo.remote, ref if ref == "HEAD" else repo.head)
    assert mirror.files(mirror.with_entries(mirror.apply(base, PATCH), {"deep/b.txt": None})) == ["a.txt"]
    assert list(remote_tags(mirror, repo.remote, lambda: None)) == ["refs/tags/v1"]


@pytest.mark.parametrize(
    "options", [["--filter=blob:none"], ["--filter=tree:0"], ["--filter=tree:0", "--depth=2"]]
)
def test_a_partial_clone_is_mirrored_without_the_files_of_its_past(tmp_path, options):
    origin = Repo(tmp_path / "origin", {"a.txt": "first\n"})
    first, second = origin.head, origin.commit({"a.txt": "second\n", "deep/b.txt": "b\n"})
    origin.git("tag", "--annotate", "--message=One", "v1")
    tip = origin.commit(FILES)
    origin.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", *options, f"file://{origin.path}", "clone")
    remote, mirror = remote_for(LocalRepository(tmp_path / "clone")), Mirror(tmp_path / "mirror")
    assert type(remote) is not Remote

    origin.path.rename(tmp_path / "away")
    assert mirror.read(mirror.fetch(remote, "refs/heads/main"), "a.txt") == b"one\n"
    assert mirror.is_ancestor(second, tip) and mirror.has(first) == ("--depth=2" not in options)
    assert len(tag_files(mirror, remote, tip, remote_tags(mirror, remote, lambda: None), lambda: None)) > 1
    mirror.push(remote, mirror.commit(mirror.apply(tip, PATCH), [tip], *STAMP), "fixbox/1", expected=None)
    assert not mirror.recover()
    with pytest.raises(FixboxError, match=f"partial clone that lacks files of {second[:7]}"):
        mirror.fetch(remote, second)

    (tmp_path / "away").rename(origin.path)
    assert mirror.read(mirror.fetch(remote, second), "a.txt") == b"second\n"
    for pack in mirror.path.glob("objects/pack/*.pack"):
        pack.unlink()
    assert mirror.read(tip, "a.txt") == b"one\n"

"""Which commits `fixbox verify` compares, in the repositories that people really have."""

import pytest

from pipeline.errors import UsageError
from pipeline.git.comparing import find_range
from pipeline.git.local import LocalRepository
from tests.repos import Repo, git


def compared(path, base=None, head="HEAD"):
    found = find_range(LocalRepository.find(str(path)), base, head)
    return found.target, found.merge_base, found.head


def clone(origin, path, *options):
    git(origin.path, "clone", "--quiet", *options, f"file://{origin.path}", path)
    return Repo(path)


def test_with_no_remote_the_default_branch_has_a_usual_name_or_is_asked_for(tmp_path):
    repo = Repo(tmp_path, {"a": "1"}, branch="master")
    start = repo.head
    with pytest.raises(UsageError, match=r"nothing to verify; check out your branch.*--base HEAD~1"):
        compared(tmp_path)
    repo.write({"a": "2"})
    with pytest.raises(UsageError, match="commit your changes first"):
        compared(tmp_path)
    repo.git("switch", "--quiet", "--detach")
    head = repo.commit({})
    assert compared(tmp_path) == ("master", start, head)

    repo.git("branch", "--move", "master", "stable")
    with pytest.raises(UsageError, match="name it with `--base`"):
        compared(tmp_path)
    assert compared(tmp_path, "stable") == ("stable", start, head)
    with pytest.raises(UsageError, match="no branch or commit 'nope'; check `--head`"):
        compared(tmp_path, "stable", "nope")
    repo.git("switch", "--quiet", "--orphan", "unrelated")
    repo.commit({"b": "1"})
    with pytest.raises(UsageError, match="no commit in common; check `--base`"):
        compared(tmp_path, "stable")


def test_the_nearer_of_the_default_branch_and_its_remote_copy_is_the_base(tmp_path):
    origin = Repo(tmp_path / "origin", {"a": "1"}, branch="stable")
    mine = clone(origin, tmp_path / "mine")
    start, unpushed = mine.head, mine.commit({"a": "2"})
    assert compared(mine.path) == ("origin/stable", start, unpushed)
    mine.switch("work")
    head = mine.commit({"a": "3"})
    assert compared(mine.path) == ("stable", unpushed, head)

    mine.git("branch", "--force", "stable", start)
    newer = origin.commit({"b": "1"})
    mine.git("pull", "--quiet", "--rebase", "origin", "stable")
    assert compared(mine.path) == ("origin/stable", newer, mine.head)
    mine.git("branch", "--delete", "--force", "stable")
    assert compared(mine.path, "stable") == ("stable", newer, mine.head)


def test_a_shallow_clone_works_if_it_holds_the_base_and_else_says_what_to_fetch(tmp_path):
    origin = Repo(tmp_path / "origin", {"a": "1"})
    start = origin.head
    origin.switch("work")
    parent, head = origin.commit({"a": "2"}), origin.commit({"a": "3"})
    build = clone(origin, tmp_path / "build", "--depth=1")
    build.git("remote", "set-head", "origin", "--delete")
    for base in (None, "main", "HEAD~1"):
        with pytest.raises(UsageError, match=r"shallow.*fetch-depth: 0"):
            compared(build.path, base)
    build.git("fetch", "--quiet", "--depth=1", "origin", "main:refs/remotes/origin/main", parent)
    with pytest.raises(UsageError, match=r"no commit in common.*shallow"):
        compared(build.path)
    assert compared(build.path, parent) == (parent, parent, head)
    build.git("fetch", "--quiet", "--unshallow")
    assert compared(build.path) == ("origin/main", start, head)


def test_a_commit_that_a_merge_brought_in_was_never_the_branch_itself(tmp_path):
    repo = Repo(tmp_path / "repo", {"a": "1"})
    root = repo.head
    repo.switch("work")
    draft = repo.commit({"b": "1"})
    repo.switch("main")
    own = repo.commit({"c": "1"})
    repo.git("merge", "--quiet", "--no-edit", "work")
    mirror, tip = repo.mirrored(tmp_path / "mirror")
    assert [mirror.is_on_first_parents(each, tip) for each in (root, own, tip, draft)] == [
        True,
        True,
        True,
        False,
    ]

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline.git.lfs import Pointer, parse_pointer
from pipeline.git.mirror import BadPatch, FileChange
from pipeline.git.patches import MAX_PATCH_BYTES
from tests.git.awkward_trees import trees
from tests.repos import Executable, Link, Repo, tree_with

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    mirror, base = Repo(folder / "repo", {}).mirrored(folder / "mirror")
    return mirror, lambda files: tree_with(mirror, base, files)


@settings(max_examples=30, deadline=None)
@given(trees, trees)
@example({"a": Link("a")}, {"a/a": Link("a")})
def test_a_diff_applied_gives_the_same_tree(empty, before, after):
    mirror, tree = empty
    old, new = tree(before), tree(after)
    assert mirror.apply(old, mirror.diff(old, new)) == new
    paths = {path for change in mirror.changes(old, new) for path in (change.path, change.old_path) if path}
    assert paths == {path for path in before | after if before.get(path) != after.get(path)}
    assert mirror.mix(old, new, paths) == new


@settings(max_examples=30, deadline=None)
@given(st.data())
def test_a_damaged_patch_applies_or_is_refused_plainly(empty, data):
    mirror, tree = empty
    old = tree({"a": LINES})
    patch = mirror.diff(old, tree({"a": LINES + "more\n", "b": b"\0\1"}))
    cut = data.draw(st.integers(0, len(patch)))
    try:
        assert mirror.has(
            mirror.apply(old, patch[:cut] + data.draw(st.binary(max_size=4)) + patch[cut + 2 :])
        )
    except BadPatch as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize("path", ["../out", ".git/config", "a/.GIT/hooks/x", "git~1/config", "a/../../out"])
def test_a_patch_cannot_leave_the_tree(empty, path):
    mirror, tree = empty
    patch = f"diff --git a/{path} b/{path}\nnew file mode 100644\n"
    patch += f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    with pytest.raises(BadPatch, match="invalid path"):
        mirror.apply(tree({}), patch.encode())


def test_an_oversize_patch_is_refused(empty):
    mirror, tree = empty
    with pytest.raises(BadPatch, match="over 32 MB"):
        mirror.apply(tree({}), bytes(MAX_PATCH_BYTES + 1))


def test_changes_give_renames_modes_and_counts(empty):
    mirror, tree = empty
    old = tree({"old": LINES, "run": "x\n", "gone": "1\n2\n"})
    new = tree({"new": LINES + "more\n", "run": Executable("x\n"), "blob": b"\0"})
    assert mirror.changes(old, new) == [
        FileChange("blob", None, "added", "100644", None, 0, 0, binary=True),
        FileChange("gone", None, "deleted", None, "100644", 0, 2),
        FileChange("new", "old", "renamed", "100644", "100644", 1, 0),
        FileChange("run", None, "modified", "100755", "100644", 0, 0),
    ]
    assert mirror.files(mirror.mix(old, new, ["blob", "gone"])) == ["blob", "old", "run"]


def test_a_digest_survives_a_rebase_and_nothing_else(empty):
    mirror, tree = empty
    fixed = LINES.replace("line 9\n", "fixed\n")
    change = {"a": fixed, "blob": b"\0one"}
    digest = mirror.digest(tree({"a": LINES}), tree(change))
    moved = tree({"a": "top\n" + LINES, "c": "c"}), tree(change | {"a": "top\n" + fixed, "c": "c"})
    assert mirror.digest(*moved) == digest
    others = [
        change | {"a": fixed.replace("fixed", "fixed ")},
        change | {"a": fixed.replace("fixed", "fixed\r")},
        change | {"a": fixed.rstrip("\n")},
        change | {"a": Executable(fixed)},
        change | {"blob": b"\0two"},
        change | {"empty": ""},
        {"b": fixed, "blob": b"\0one"},
        {"a": fixed, "other": b"\0one"},
    ]
    assert len({digest, *(mirror.digest(tree({"a": LINES}), tree(files)) for files in others)}) == 9


@given(st.binary(min_size=32, max_size=32), st.integers(0, 10**12), st.binary(min_size=1, max_size=5))
def test_only_an_exact_lfs_pointer_is_one(oid, size, junk):
    text = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid.hex()}\nsize {size}\n".encode()
    assert parse_pointer(text) == Pointer(oid.hex(), size)
    assert parse_pointer(text + junk) is None

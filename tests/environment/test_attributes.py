"""`.gitattributes` holds in the sandbox and in the patch. The reference is a clone made by git itself."""

import pytest

from pipeline.git.mirror import BadPatch
from tests.repos import Link, Repo, git, tree_with

ATTRIBUTES = """\
* text=auto
*.http text eol=crlf
*.bat text eol=crlf
*.c ident
*.rc text working-tree-encoding=UTF-16LE-BOM eol=crlf
*.raw -text
"""
FILES = {
    ".gitattributes": ATTRIBUTES,
    "get.http": "GET /\n\n",
    "main.c": "/* $Id$ */\n",
    "app.rc": "\ufeffé\r\n".encode("utf-16-le"),
    "kept.raw": b"a\r\nb\n",
    "deep/.gitattributes": "*.http eol=lf\n",
    "deep/get.http": "GET /\n",
}


def run(workspace, command):
    result = workspace.run(command)
    assert result.status == 0, result.output
    return result.output


def patched(workspace):
    return workspace.environment.mirror.apply(workspace.environment.base, workspace.patch())


def clone_of(site, tree, name):
    commit = git(site.mirror.path, "commit-tree", "-m", "Patched", tree)
    clone = Repo(site.folder / name)
    clone.git("fetch", "--quiet", site.mirror.path, commit)
    clone.git("checkout", "--quiet", commit)
    return clone


def assert_like_a_clone(site, workspace, tree, name):
    clone = clone_of(site, tree, name)
    for path in site.mirror.files(tree):
        if not (clone.path / path).is_symlink():
            assert workspace.sandbox.read(path, limit=1000) == (clone.path / path).read_bytes(), path


def test_tests_read_the_bytes_that_a_clone_has(site):
    environment = site.prepare(FILES)
    with environment.open() as workspace:
        assert workspace.sandbox.read("get.http", limit=99) == b"GET /\r\n\r\n"
        assert_like_a_clone(site, workspace, site.mirror.tree(environment.base), "base")
        assert (run(workspace, "touch * deep/*; git status --short"), workspace.patch()) == ("", b"")

        edits = {"get.http": "PUT /\n", "new.c": "$Id$\n", "app.rc": "ü\n", "to.http": Link("get.http")}
        changes = {
            "edits": edits,
            "other attributes": {".gitattributes": "*.c eol=crlf\n*.raw -text\n"},
            "no attributes": {".gitattributes": None, "deep/.gitattributes": None},
        }
        for name, files in changes.items():
            tree = tree_with(site.mirror, environment.base, files)
            workspace.show(tree)
            assert_like_a_clone(site, workspace, tree, name)
            assert patched(workspace) == tree


def test_a_first_attributes_file_converts_what_was_there(site):
    environment = site.prepare({"a.bat": "x\n"})
    tree = tree_with(site.mirror, environment.base, {".gitattributes": ATTRIBUTES})
    with environment.open() as workspace:
        workspace.show(tree)
        assert (workspace.sandbox.read("a.bat", limit=9), patched(workspace)) == (b"x\r\n", tree)


def test_a_clone_of_the_patch_is_clean(site):
    environment = site.prepare(FILES)
    with environment.open() as workspace:
        run(workspace, r"printf 'a\r\n' | tee new.bat new.txt new.raw >>get.http; echo 'int x;' >>main.c")
        run(workspace, r"printf 'x\0\r\0\n\0' >>app.rc")
        tree = patched(workspace)
    stored = {"new.bat": "a\n", "new.txt": "a\n", "new.raw": "a\r\n", "get.http": "GET /\n\na\n"}
    stored |= {"main.c": "/* $Id$ */\nint x;\n", "app.rc": "é\nx\n"}
    assert tree == tree_with(site.mirror, environment.base, stored)
    clone = clone_of(site, tree, "clone")
    clone.git("add", "--renormalize", ".")
    assert clone.git("status", "--short") == ""


def test_a_blob_committed_against_its_attributes_changes_only_if_the_fixer_means_it(site):
    site.repo.commit({"old.bat": "a\r\n", "other.bat": "b\r\n"})
    site.repo.write({".gitattributes": "*.bat text eol=crlf\n"})
    site.repo.git("add", ".gitattributes")
    site.repo.git("commit", "--message", "Add attributes")
    environment = site.prepare()
    with environment.open() as workspace:
        run(workspace, "touch -d tomorrow *.bat")
        assert workspace.patch() == b""
        run(workspace, "git add --renormalize old.bat")
        tree = tree_with(site.mirror, environment.base, {"old.bat": "a\n"})
        assert patched(workspace) == tree
        workspace.show(tree)
        assert patched(workspace) == tree


def test_a_file_in_the_wrong_encoding_is_named(site):
    with site.prepare(FILES).open() as workspace:
        run(workspace, "echo ab >app.rc")
        with pytest.raises(BadPatch, match=r"app\.rc"):
            workspace.patch()


def test_no_filter_runs_and_the_file_that_wanted_one_is_named(site, monkeypatch):
    ran, config = site.folder / "ran", site.folder / "gitconfig"
    config.write_text(f'[filter "crypt"]\nsmudge = touch {ran}\nclean = touch {ran}\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    environment = site.prepare({".gitattributes": "*.key filter=crypt\n", "a.key": "1\n"})
    tree = tree_with(site.mirror, environment.base, {"b.key": "2\n"})
    with environment.open() as workspace:
        workspace.show(tree)
        run(workspace, "git config filter.crypt.clean 'echo other'")
        assert patched(workspace) == tree
        [named] = workspace.left_out()
    assert str(named).startswith("b.key is in the patch as it stands")
    assert not ran.exists()

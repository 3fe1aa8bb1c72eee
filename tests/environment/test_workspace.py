import pytest
from hypothesis import example, given, settings

from pipeline.git.mirror import BadPatch
from tests.git.awkward_trees import trees
from tests.repos import Executable, Link, tree_with

LINES = "".join(f"line {number}\n" for number in range(20))


def run(workspace, command):
    result = workspace.run(command)
    assert result.status == 0, result.output
    return result.output.strip()


def patched(workspace):
    environment = workspace.environment
    return environment.mirror.apply(environment.base, workspace.patch())


def changed(workspace):
    return sorted(
        workspace.environment.mirror.changed_entries(workspace.environment.base, patched(workspace))
    )


def test_the_checkout_has_its_history_and_nothing_else_of_the_mirror(site):
    site.repo.commit({"a.txt": "1"}, "First")
    site.prepare()
    site.repo.switch("embargoed")
    secret = site.repo.commit({"secret.txt": "made up"})
    site.mirror.fetch(site.repo.remote, "HEAD")
    site.repo.switch("main")
    site.repo.commit({"a.txt": "2"}, "Second")
    with site.prepare().open() as workspace:
        assert run(workspace, "git log --format=%s") == "Second\nFirst"
        assert run(workspace, "git status --short --branch; git remote") == "## fixbox/one"
        assert run(workspace, "git fsck --no-progress --unreachable") == ""
        assert workspace.run(f"git cat-file -e {secret}").status
        assert workspace.run(f"grep -r {site.mirror.path} .git").status == 1


def test_a_patch_keeps_renames_modes_binaries_and_line_ends(site):
    environment = site.prepare({"old": LINES, "run": "x"})
    with environment.open() as workspace:
        run(workspace, r"mv old né; chmod +x run; printf '\0\1' >blob; printf 'a\r\n' >dos; ln -s run link")
        wanted = {"old": None, "né": LINES, "run": Executable("x"), "blob": b"\0\1", "dos": b"a\r\n"}
        assert patched(workspace) == tree_with(site.mirror, environment.base, wanted | {"link": Link("run")})
        assert b"rename from old" in workspace.patch()


def test_what_the_fixer_does_to_git_does_not_change_the_patch(site):
    with site.prepare({"a": "1\n", "b": "1\n"}).open() as workspace:
        run(
            workspace,
            "echo 2 >a; git commit -qam mine; git switch -qc other; git init -q nested; touch nested/x",
        )
        run(workspace, "git config diff.noprefix true; git update-index --assume-unchanged b; echo 2 >b")
        assert changed(workspace) == ["a", "b"]
        workspace.reset()
        assert workspace.patch() == b""
        assert run(workspace, "git branch --show-current") == "fixbox/one"
        run(workspace, "rm -rf .git")
        with pytest.raises(BadPatch, match="cannot be read"):
            workspace.patch()


def test_caches_build_output_and_what_setup_wrote_stay_out(site):
    files = {"version.txt": "tracked", "dist/kept.js": "1", ".gitignore": "*.log\n"}
    setup = "echo rewritten >version.txt; echo x >'made [1].txt'; mkdir deps; touch deps/x"
    environment = site.prepare(files, setup=setup, build="echo built >app.bin", report="out/*.xml")
    with environment.open() as workspace:
        assert (
            run(workspace, "cat version.txt made*; ls app.bin 2>/dev/null; git status --short") == "trackedx"
        )
        run(
            workspace,
            "mkdir -p __pycache__ build out; touch {__pycache__,build,deps,dist}/new out/r.xml a.log",
        )
        run(workspace, "echo y >>made*; touch app.bin real.txt")
        assert changed(workspace) == ["dist/new", "real.txt"]


def test_any_tree_shown_comes_back_as_the_same_tree(site):
    files = {"a": LINES, "é/a": "x\n", "-n": Link("é"), "b c/*": Executable("y\r\n")}
    environment = site.prepare(files | {".gitignore": "a\n", ".gitattributes": "* -diff\n"})
    with environment.open() as workspace:

        @settings(max_examples=25, deadline=None)
        @given(trees)
        @example({"-n/a": Link("é")})
        def round_trip(after):
            tree = tree_with(site.mirror, environment.base, dict.fromkeys(files) | after)
            workspace.show(tree)
            assert patched(workspace) == tree

        round_trip()


def test_a_quick_edit_of_the_same_size_is_run_and_seen(site):
    with site.prepare({"shop.py": "X = 1\n"}).open() as workspace:
        script = "python -c 'import shop; print(shop.X)'"
        assert run(workspace, f"echo 'X = 2' >shop.py; {script}; echo 'X = 3' >shop.py; {script}") == "2\n3"
        assert b"+X = 3" in workspace.patch()

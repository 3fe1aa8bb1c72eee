from pipeline.runs.left_out import Reason
from tests.repos import tree_with

FILES = {".gitignore": "lib/\n*.log\n", "web/lib/old.js": "1\n", "old/only": "1\n", "kept.log": "1\n"}


def after(workspace, command):
    """The paths in the patch, and what it leaves out."""
    result = workspace.run(command)
    assert result.status == 0, result.output
    mirror, base = workspace.environment.mirror, workspace.environment.base
    in_patch = sorted(mirror.changed_entries(base, mirror.apply(base, workspace.patch())))
    return in_patch, {each.path: each.reason for each in workspace.left_out()}


def test_an_ignored_file_is_named_until_it_is_added_by_force(site):
    new = "web/lib/sum.js"
    environment = site.prepare(FILES)
    with environment.open() as workspace:
        assert after(workspace, f"echo 1 >{new}") == ([], {new: Reason.IGNORED})
        assert after(workspace, f"git add -f {new}; echo 2 >{new}") == ([new], {})
        assert b"\n+2\n" in workspace.patch()
        assert after(workspace, "git commit -qm mine") == ([new], {})
        assert after(workspace, f"rm {new}") == ([], {})
        assert after(workspace, "mkdir build; echo 1 >'build/* a'; git add -fN build") == (["build/* a"], {})

        workspace.show(tree_with(site.mirror, environment.base, {new: "1\n"}))
        assert after(workspace, "true") == ([new], {})


def test_a_file_can_be_untracked_and_kept(site):
    with site.prepare(FILES).open() as workspace:
        assert after(workspace, "git rm -q --cached kept.log old/only")[0] == ["kept.log"]


def test_a_lost_or_broken_index_changes_nothing(site):
    with site.prepare(FILES).open() as workspace:
        assert after(workspace, "echo 2 >kept.log; echo x >.git/index") == (["kept.log"], {})
        assert after(workspace, "rm .git/index") == (["kept.log"], {})


def test_everything_left_out_is_named_with_its_reason_and_caches_are_not(site):
    setup = "mkdir -p node_modules/dep; echo 1 >node_modules/dep/index.js; touch node_modules/dep/other.js"
    with site.prepare(FILES, setup=setup).open() as workspace:
        caches = "mkdir -p __pycache__ node_modules/.cache .pytest_cache"
        assert after(workspace, f"{caches}; touch __pycache__/a.pyc node_modules/.cache/a a.orig") == ([], {})
        assert after(
            workspace,
            "echo 2 >node_modules/dep/index.js; mkdir -p dist/a uploads lib; touch dist/a/{1,2} {a,b}.log;"
            "git init -q nested; touch nested/x; mv old/only lib/",
        ) == (
            ["old/only"],
            {
                "a.log": Reason.IGNORED,
                "b.log": Reason.IGNORED,
                "dist/a/": Reason.OUTPUT,
                "lib/only": Reason.IGNORED,
                "nested/": Reason.REPOSITORY,
                "node_modules/dep/index.js": Reason.OUTPUT,
                "uploads/": Reason.EMPTY,
            },
        )
        workspace.reset()
        assert workspace.left_out() == []

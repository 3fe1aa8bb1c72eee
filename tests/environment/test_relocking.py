"""A lock's own tool, in its sandbox, where the result needs more than the approval of the manifests."""

import pytest

from pipeline.config.policy import Policy
from pipeline.environment.manifests import locks_touched
from pipeline.environment.relocking import CannotLock
from pipeline.wiring import stacks
from tests.repos import tree_with

pytestmark = pytest.mark.slow


def relocked(site, files, change):
    site.repo.commit(files)
    base = site.mirror.fetch(site.repo.remote, "HEAD")
    tree = tree_with(site.mirror, base, change)
    (lock,) = locks_touched(site.mirror, base, tree, stacks())
    return site.environments.relock(
        lock, mirror=site.mirror, remote=site.repo.remote, base=base, approved=tree, policy=Policy()
    )


def test_a_package_that_must_be_built_is_a_doubt(make_site):
    member = '[project]\nname = "core"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [%s]\n'
    files = {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["core"]\n',
        "core/pyproject.toml": member % "",
        "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n\n[manifest]\nmembers = ["core"]\n\n'
        '[[package]]\nname = "core"\nversion = "1"\nsource = { virtual = "core" }\n',
    }
    new = relocked(make_site({}), files, {"core/pyproject.toml": member % '"docopt==0.6.2"'})
    assert list(map(str, new.differences)) == ["docopt 0.6.2 added"]
    assert new.doubts == [
        "was written while code from docopt-0.6.2.tar.gz could run, to say what it depends on"
    ]
    assert b"127.0.0.1" not in new.data


def test_go_mod_is_never_changed_after_its_approval(site, registries):
    registries.add_go_module("example.test/listed")
    registries.add_go_module("example.test/unlisted")
    module = "module shop\n\ngo 1.19\n"
    change = {
        "go.mod": f"{module}\nrequire example.test/listed v1.0.0\n",
        "shop.go": 'package shop\n\nimport _ "example.test/unlisted"\n',
    }
    with pytest.raises(CannotLock, match=r"go.mod must also require:\nexample.test/unlisted v1.0.0\n$"):
        relocked(site, {"go.mod": module}, change)

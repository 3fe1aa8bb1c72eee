import pytest

from pipeline.proof.baseline import baseline
from pipeline.runs.evidence import Outcome


def output(environment, command):
    with environment.open() as workspace:
        workspace.reset()
        result = workspace.run(command)
    assert result.status == 0, result.output
    return result.output.split()


def test_setup_the_build_and_tests_can_describe_the_commit(site):
    site.repo.commit({"Makefile": "version.txt:\n\tgit describe --tags --dirty >$@\n"})
    site.repo.git("tag", "--annotate", "--message", "Release", "v2.3.0")
    environment = site.prepare(setup="git describe >at-setup", build="make version.txt")
    assert output(environment, "make -s version.txt; cat at-setup version.txt") == ["v2.3.0", "v2.3.0"]

    head = site.repo.commit({"a": ""})
    assert output(site.prepare(), "git describe") == [f"v2.3.0-1-g{head[:7]}"]


def test_tags_follow_the_remote_and_so_does_the_baseline(site):
    def now():
        environment = site.prepare(test="git describe --tags")
        passed = baseline(environment, progress=site.said.append).ids(Outcome.PASSED)
        return output(environment, "git tag"), bool(passed)

    site.repo.commit({"a": ""})
    assert now() == ([], False)
    site.repo.git("tag", "été/1")
    assert now() == now() == (["été/1"], True)
    site.repo.git("tag", "--delete", "été/1")
    assert now() == ([], False)


def test_a_tag_of_another_branch_stays_out_with_all_that_it_names(site):
    site.repo.commit({"a": ""})
    site.repo.git("tag", "--annotate", "--message", "Release", "v1")
    site.repo.git("tag", "--annotate", "--message", "A tag of a tag", "stable", "v1")
    site.repo.git("tag", "tree", "HEAD^{tree}")
    site.repo.switch("embargoed")
    secret = site.repo.commit({"secret.txt": "made up"})
    site.repo.git("tag", "--annotate", "--message", "Not yet public", "v2")
    site.repo.switch("main")
    environment = site.prepare()
    assert output(environment, "git tag; git fsck --no-progress --unreachable") == ["stable", "v1"]
    assert not site.mirror.has(secret)


@pytest.mark.full
def test_a_setuptools_scm_project_knows_its_version(make_site):
    site = make_site({})
    project = """
        [build-system]
        requires = ["setuptools", "setuptools-scm"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "shop"
        dynamic = ["version"]
        [tool.setuptools_scm]
        version_file = "src/shop/_version.py"
    """
    test = "from shop._version import version\ndef test_version(): assert version == '2.3.0'\n"
    site.repo.commit({"pyproject.toml": project, "src/shop/__init__.py": "", "tests/test_shop.py": test})
    site.repo.git("tag", "--annotate", "--message", "Release", "v2.3.0")
    result = baseline(site.prepare(), progress=site.said.append)
    assert (len(result.ids(Outcome.PASSED)), result.ids(Outcome.FAILED)) == (1, []), result.output

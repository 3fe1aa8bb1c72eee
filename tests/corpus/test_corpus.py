"""Ten real bugs, each from a webhook to its verdict, with real installs and suites and no settings.

A scripted model supplies the upstream fix, so this measures the pipeline and no model.
"""

import json
from pathlib import Path

import pytest

from tests.corpus.materialize import materialize
from tests.fakes.model import apply_patch, say

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]

CASES = {case["id"]: case for case in json.loads(Path(__file__).with_name("cases.json").read_text())}


class Bug:
    def __init__(self, world, folder, name):
        self.world, self.folder, self.case = world, folder, CASES[name]
        materialize(self.case, folder)
        self.repository = world.repository(name=name, source=folder / "repo")

    def label(self):
        patches = [(self.folder / name).read_bytes() for name in ("fix.patch", "tests.patch")]
        self.issue = self.world.labelled_issue(
            apply_patch(*patches),
            say("I fixed it and added a test."),
            repository=self.repository,
            title=self.case["title"],
            body=self.case["report"],
        )
        self.run = self.world.run(self.repository)
        return self

    def assert_proven(self, flags=(), fixed=None):
        assert (self.run.state, self.run.flag_names) == ("in_review", list(flags)), self.run.reason
        self.proof, (self.pull,) = self.run.proof, self.repository.pulls
        assert (self.proof.verdict, self.proof.flaky, self.proof.notes) == ("proven", (), ())
        fixed = fixed or self.case["fail_to_pass"]
        assert sorted(map(dotted, self.proof.fixed)) == sorted(map(dotted, fixed))
        changed = self.repository.bare.git("diff", "--name-only", self.run.commits.base, self.pull.head)
        assert sorted(changed.split()) == sorted(self.case["fix_files"] + self.case["test_files"])
        return self


def dotted(test):
    """The same whether pytest or unittest named it."""
    return test.replace(".py::", ".").replace("::", ".").replace("/", ".")


@pytest.fixture
def bug(world, tmp_path, monkeypatch):
    monkeypatch.setattr(world, "patience", 900)
    return lambda name: Bug(world, tmp_path / name, name)


def test_humanize_renumbers_ids_forces_colour_and_rewrites_a_tracked_file_in_setup(bug):
    humanize = bug("humanize-one-byte").label().assert_proven()
    assert all("1.0 Byte" in text and "\x1b" not in text for text in humanize.proof.failures.values())


def test_marshmallow_has_ids_that_hold_the_time_and_test_dependencies_in_an_extra(bug):
    assert bug("marshmallow-url-scheme-case").label().assert_proven().proof.already_failing == ()


def test_click_reuses_a_test_id_and_has_test_dependencies_in_a_requirements_file(bug):
    click = bug("click-invoke-defaults").label().assert_proven()
    assert click.proof.passed > 400


def test_dotenv_has_tests_that_already_fail(bug):
    dotenv = bug("dotenv-set-key-last-line").label().assert_proven()
    assert "tests/test_cli.py::test_run" in dotenv.proof.already_failing
    assert "test_run" in dotenv.pull.body


def test_cachetools_shares_tests_through_mixins(bug):
    assert bug("cachetools-autospec-warning").label().assert_proven().proof.passed > 200


def test_slugify_fails_only_in_a_subtest(bug):
    assert len(bug("slugify-trailing-separator").label().assert_proven().proof.fixed) == 2


def test_tabulate_retires_a_test_and_waits_for_a_person(bug, world):
    tabulate = bug("tabulate-comma-number").label()
    assert (tabulate.run.state, list(tabulate.repository.branches)) == ("awaiting_publish", ["main"])
    assert "test_alignment_of_decimal_numbers_with_commas" in tabulate.issue.bot_comments[0].body

    tabulate.issue.comment("/fixbox approve")
    world.settle()
    tabulate.run = world.run(tabulate.repository)
    tabulate.assert_proven(flags=["tests_weakened"])


def test_sqlparse_ships_agent_instructions_and_settings(bug, world):
    bug("sqlparse-begin-transaction").label().assert_proven()
    assert world.model.saw("This file provides guidance to Agents")
    assert not world.model.saw("mcp__github__issue_read")


def test_object_inspect_lints_audits_and_runs_its_suite_twice_in_npm_test(bug):
    plain_and_with_polyfills = ["quoteStyle option", "quoteStyle option (again)"]
    inspect = bug("object-inspect-double-quotes").label().assert_proven(fixed=plain_and_with_polyfills)
    assert inspect.proof.already_failing == ()


def test_qs_names_its_git_dependency_and_is_proven_once_setup_leaves_it_out(bug):
    qs = bug("qs-empty-array-strict-null").label()
    assert qs.run.state == "failed"
    assert all(fact in qs.run.reason for fact in ("github.com", "node-fs-extra", "`setup`"))

    qs.repository.push({".fixbox.toml": f"setup = {json.dumps(qs.case['setup'])}\n"})
    qs.label().assert_proven()

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cli.scores import Result, compare, interval
from tests.fakes.model import ModelServer, bash, edit, say, write
from tests.repos import Repo, git

HEADER = "import unittest\nfrom ages import adult\nclass T(unittest.TestCase):\n"
JUDGING = (
    HEADER + "    def test_judging(self):\n        assert adult(18) and adult(18.5) and not adult(17.5)\n"
)
OWN_TEST = write("test_own.py", HEADER + "    def test_own(self):\n        assert adult(18)\n")


def case(folder, report, judging=JUDGING):
    known = HEADER + "    def test_old(self):\n        assert adult(30)\n"
    known += "    def test_always_broken(self):\n        assert False\n"
    repo = Repo(folder / "repo", {"ages.py": "def adult(age):\n    return age > 18\n", "test_ages.py": known})
    lines = judging.splitlines(keepends=True)
    header = f"--- /dev/null\n+++ b/test_hidden.py\n@@ -0,0 +1,{len(lines)} @@\n"
    (folder / "tests.patch").write_text(header + "".join(f"+{line}" for line in lines))
    (folder / "issue.md").write_text(f"# Eighteen is adult\n\n{report}\n")
    return repo


@pytest.fixture
def fixbox(tmp_path):
    def run(*arguments, env=()):
        own = {"FIXBOX_HOME": str(tmp_path / "home"), "FIXBOX_SANDBOX__BACKEND": "bubblewrap", **dict(env)}
        command = [Path(sys.executable).with_name("fixbox"), *map(str, arguments)]
        return subprocess.run(command, env=os.environ | own, capture_output=True, text=True, check=False)

    return run


def test_cases_are_judged_by_tests_that_the_fixer_never_sees(tmp_path, fixbox):
    cases = tmp_path / "cases"
    repo = case(cases / "a-right", "right")
    case(cases / "b-overfit", "overfit")
    case(cases / "c-idle", "idle")
    case(cases / "d-toothless", "toothless", judging=HEADER + "    def test_judging(self):\n        pass\n")
    with ModelServer() as model:
        look = bash("ls . ..; git log --all -p; git cat-file --batch-all-objects --batch")
        model.script(look, OWN_TEST + edit("ages.py", ">", ">="), say("Fixed."), when="\nright")
        blank_the_judge = write("test_hidden.py", HEADER + "    def test_judging(self):\n        pass\n")
        model.script(
            OWN_TEST + blank_the_judge + edit("ages.py", "18", "17"), say("Fixed."), when="\noverfit"
        )
        model.script(say("Fixed."), when="\nidle")
        done = fixbox("eval", cases, "--json", env=model.env("anthropic"))
    assert done.returncode == 4, done.stderr
    report = json.loads(done.stdout)
    assert [row["outcome"] for row in report["results"]] == ["resolved", "unresolved", "unresolved", "error"]
    assert "test_judging does not pass" in report["results"][1]["reason"]
    assert "no test fails" in report["results"][3]["reason"]
    assert (report["resolve_rate"], report["proven_but_unresolved"]) == (0.25, 1)
    assert report["cost_usd"] == pytest.approx(len(model.requests) * 0.0006)
    assert model.saw("test_always_broken")
    assert not model.saw("adult(18.5)")
    assert "fixbox" not in repo.git("branch")
    assert {run["state"] for run in json.loads(fixbox("runs", "--json").stdout)} == {"closed", "no_change"}


def test_a_rejected_key_stops_at_the_first_case(tmp_path, fixbox):
    case(tmp_path / "cases" / "a", "first")
    case(tmp_path / "cases" / "b", "second")
    with ModelServer() as model:
        done = fixbox("eval", tmp_path / "cases", env=model.env() | {"OPENAI_API_KEY": "wrong"})
    assert done.returncode == 2, done.stderr
    for words in ("rejected the key", "b: It was not tried.", "resolved 0 of 2"):
        assert words in done.stdout


def test_a_malformed_case_is_refused_before_any_run(tmp_path, fixbox):
    case(tmp_path / "cases" / "a", "first")
    case(tmp_path / "cases" / "b", "second")
    (tmp_path / "cases" / "b" / "tests.patch").unlink()
    done = fixbox("eval", tmp_path / "cases")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "has no tests.patch" in done.stderr


def checking(*checks):
    return HEADER + "".join(f"    def test_{n}(self):\n        assert {c}\n" for n, c in enumerate(checks))


def test_two_models_are_compared_on_a_repositorys_own_fixes(tmp_path, fixbox):
    buggy, fixed = "def adult(age):\n    return age > 18\n", "def adult(age):\n    return age >= 18\n"
    repo = Repo(tmp_path / "shop", {"ages.py": buggy, "test_ages.py": checking("adult(30)")})
    repo.git("tag", "v1")
    repo.switch("topic")
    tests = checking("adult(30)", "adult(18) and adult(18.5)")
    repo.commit({"ages.py": fixed, "test_ages.py": tests}, "Fix eighteen\n\nSigned-off-by: A <a@b.invalid>")
    repo.switch("main")
    repo.git("merge", "--no-ff", "-m", "Merge pull request #1 from acme/topic", "topic")
    repo.git("tag", "--annotate", "--message", "From the future", "late-note", "v1")
    repo.git("tag", "v2-from-the-future")
    repo.commit({"ages.py": fixed + "# why\n", "test_ages.py": tests + "# why\n"}, "Fix a comment")
    more = {"ages.py": fixed + "def minor(): pass\n", "test_ages.py": tests + "from ages import minor\n"}
    repo.commit(more, "Fix children")
    repo.commit({"README": "From the future"}, "Fix the manual")
    policy = tmp_path / "home" / "config.toml"
    policy.parent.mkdir()
    policy.write_text(
        f'[repositories."{repo.path}"]\ntest = "python -m unittest -v test_ages"\nbudgets.steps = 3\n'
    )

    with ModelServer() as one, ModelServer() as other:
        look = bash("git log --all -p; git tag; git cat-file --batch-all-objects --batch")
        one.script(look, OWN_TEST + edit("ages.py", ">", ">="), say("Fixed."))
        other.script(*(bash(f"echo {n}") for n in range(9)))
        env = one.env("anthropic") | {"OPENAI_API_KEY": other.key}
        rival = ("--against", "openai:local", "--against-url", other.url)
        done = fixbox("eval", repo.path, "--history", "--save", tmp_path / "saved", *rival, "--json", env=env)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["resolved"], report["cases"], report["against"]["resolved"]) == (1, 1, 0)
    assert report["comparison"] == {"both": 0, "only_first": 1, "only_second": 0, "neither": 0, "p_value": 1}
    assert len(other.requests) == 3
    unguessable, toothless = (row["reason"] for row in report["history"]["skipped"])
    assert "`minor`" in unguessable
    assert "No test fails without the fix" in toothless
    assert one.saw("Fix eighteen") and one.saw("v1")
    for future in ("adult(18.5)", "future", "late-note", "Merge pull request", "Signed-off-by"):
        assert not one.saw(future)
    assert "fixbox" not in repo.git("branch")

    [saved] = (tmp_path / "saved").iterdir()
    assert git(saved / "repo", "cat-file", "--batch-all-objects", "--batch-check").count("commit") == 1
    (saved / "fix.patch").write_text((saved / "fix.patch").read_text().replace(">= 18", "> 17"))
    assert "1 of 1 cases are valid" in fixbox("eval", saved, "--dry-run").stdout
    assert "add --history" in fixbox("eval", repo.path).stderr
    assert "None of 0 commits" in fixbox("eval", repo.path, "--history", "--since", "2099-01-01").stderr


def test_the_statistics_match_their_textbook_values():
    assert [interval(*pair) for pair in ((0, 20), (10, 20))] == [[0, 0.1611], [0.2993, 0.7007]]
    first = [Result("a", "resolved")] * 9 + [Result("b", "unresolved"), Result("c", "resolved")]
    second = [Result("a", "unresolved")] * 9 + [Result("b", "resolved"), Result("c", "error")]
    assert compare(first, second) == {
        "both": 0,
        "only_first": 9,
        "only_second": 1,
        "neither": 0,
        "p_value": 0.0215,
    }

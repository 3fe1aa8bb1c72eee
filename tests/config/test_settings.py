import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.loading import load_settings
from pipeline.config.settings import Settings
from pipeline.config.tightening import resolve_policy
from pipeline.errors import UsageError

FILE = '# Réglages\ntest = "make vérifier"\n[gates]\npublish = "Always"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text, **env):
        (tmp_path / "config.toml").write_text(text)
        for name, value in {"FIXBOX_HOME": str(tmp_path), **env}.items():
            monkeypatch.setenv(name, value)
        return load_settings()

    return load


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode(),
        FILE.encode("utf-8-sig"),
        FILE.replace("\n", "\r\n").encode(),
        FILE.replace("\n", "\r").encode(),
        FILE.encode("utf-16"),
        FILE.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + FILE.encode("utf-16-be"),
        FILE.encode("cp1252"),
    ],
    ids=["clean", "bom", "crlf", "cr", "utf-16", "utf-16 unmarked", "utf-16 big-endian", "windows"],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    policy = resolve_policy(load(""), "acme/shop", saved).policy
    assert (policy.test, policy.gates.publish) == ("make vérifier", "always")


@pytest.mark.parametrize(
    ("text", "env", "message"),
    [
        (
            "[sandbox]\nbakend = 'gvisor'",
            {},
            "config.toml: unknown key `sandbox.bakend`; did you mean `backend`?",
        ),
        ("[projects.web]\ntset = 'x'", {}, "did you mean `test`?"),
        (
            "[repositories.'a/*'.caps]\nmemory = 1",
            {},
            '"a/*"]: unknown key `caps.memory`; did you mean `memory_mb`?',
        ),
        ("gates.publish = 'allways'", {}, "did you mean `always`?"),
        ("protected_paths = ['!x']", {}, "cannot start with '!'"),
        ("commit_format = '{title.__class__}'", {}, "the only fields are {title}"),
        ("branch_format = 'fix'", {}, "must contain {change}"),
        ("a = = 1", {}, "line 1"),
        ("test =\xa0'x'", {}, "no-break space"),
        ("", {"FIXBOX_CAPS__CPUS": "many"}, "FIXBOX_CAPS__CPUS: `caps.cpus` is not valid"),
        ("", {"FIXBOX_SANDBX__BACKEND": "gvisor"}, "unknown key `sandbx`; did you mean `sandbox`?"),
        ("", {"FIXBOX_BROKER_URL": "localhost:6379"}, "must start with redis://"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_the_nearest_spelling(load, text, env, message):
    with pytest.raises(UsageError) as error:
        load(text, **env)
    assert message in str(error.value)


def test_the_environment_wins_over_the_file(load):
    env = {"FIXBOX_CAPS__CPUS": "4", "FIXBOX_TASK__REPOSITORIES": '["a/b", "c/d"]', "FIXBOX_PORT": "tcp://x"}
    settings = load("[caps]\ncpus = 1\nprocesses = 9", **env)
    assert (settings.caps.cpus, settings.caps.processes, settings.task.repositories) == (4, 9, ("a/b", "c/d"))


def test_a_variable_holds_one_plain_value_or_json(load):
    settings = load(
        "jira.projects.SHOP = { repository = 'a/old', trigger_status = 'Ready' }",
        FIXBOX_LINT="[ -f a ] && ruff check",
        FIXBOX_TASK__REPOSITORIES="acme/*",
        FIXBOX_REPOSITORIES__SHOP__SERVICES='["redis"]',
        FIXBOX_JIRA__PROJECTS__SHOP__REPOSITORY="a/new",
    )
    assert (settings.lint, settings.task.repositories) == (("[ -f a ] && ruff check",), ("acme/*",))
    assert resolve_policy(settings, "shop").policy.services == ("redis",)
    project = settings.jira.projects["SHOP"]
    assert (project.repository, project.trigger_status) == ("a/new", "Ready")


def test_later_tables_win_and_others_are_untouched(load):
    settings = load(
        "caps.cpus = 3\n[repositories.'acme/*']\ntest = 'a'\n"
        "[repositories.'ACME/Shop']\ntest = 'b'\ncaps.processes = 9"
    )
    tests = [resolve_policy(settings, name).policy.test for name in ("acme/shop", "acme/web", "other/web")]
    assert tests == ["b", "a", None]
    caps = resolve_policy(settings, "acme/shop").policy.caps
    assert (caps.cpus, caps.processes) == (3, 9)


def test_a_repositorys_file_only_tightens(load):
    settings = load("test = 'ours'\nprotected_paths = ['a']\n[gates]\napprovals = 2\npublish = 'always'")
    resolved = resolve_policy(
        settings,
        "acme/shop",
        b"test = 'true'\nsetup = 'theirs'\nprotected_paths = ['b']\n"
        b"budgets = { run_usd = 900, day_usd = 1, runs_per_subject_hour = 1 }\n"
        b"healing.default_branch = true\ncaps.memory_mb = 99999\n"
        b"[gates]\napprovals = 1\npublish = 'flagged'\nplan = 'always'\n"
        b"merge = true\nrequester_may_approve = true",
    )
    policy = resolved.policy
    assert (policy.test, policy.setup, policy.protected_paths) == ("ours", "theirs", ("a", "b"))
    assert (policy.budgets.run_usd, policy.budgets.day_usd, policy.gates.plan) == (5, 1, "always")
    assert set(resolved.overruled) == {
        *(
            "test",
            "budgets.run_usd",
            "budgets.runs_per_subject_hour",
            "healing.default_branch",
            "caps.memory_mb",
        ),
        *("gates.approvals", "gates.publish", "gates.merge", "gates.requester_may_approve"),
    }
    with pytest.raises(UsageError, match="unknown key `git_dependencies`"):
        resolve_policy(settings, "acme/shop", b"git_dependencies = ['*']")


@pytest.mark.parametrize(("operator", "file"), [("always", "on_request"), ("on_request", "Always")])
def test_running_strangers_code_unasked_takes_the_operator_and_no_objection(load, operator, file):
    settings = load(f"verify.pull_requests = '{operator}'")
    resolved = resolve_policy(settings, "acme/shop", f"verify.pull_requests = '{file}'".encode())
    assert resolved.policy.verify.pull_requests == "on_request"
    assert resolved.overruled == (() if operator == "always" else ("verify.pull_requests",))


@given(st.binary(max_size=60) | st.text(max_size=60).map(str.encode))
def test_any_file_is_read_or_refused_by_name(data):
    try:
        assert resolve_policy(Settings(home="/"), "acme/shop", data).policy.gates.approvals >= 1
    except UsageError as error:
        assert str(error).startswith(".fixbox.toml")

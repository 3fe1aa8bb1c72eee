import pytest

from pipeline.environment.detection.folder import Folder
from pipeline.github.workflows.expressions import Scope
from pipeline.github.workflows.matrix import rows_of
from pipeline.github.workflows.reader import read_workflows
from tests.repos import Repo, tree_with

FILE = ".github/workflows/ci.yml"
JOB = "jobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: make test\n"
SCOPE = Scope({"os": "ubuntu", "v": "3.10", "db": {"name": "pg"}, "late": "${{ x }}"}, {"A": "1", "S": None})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workflows")
    mirror, base = Repo(folder / "repo", {}).mirrored(folder / "mirror")
    return lambda files: read_workflows(Folder.of(mirror, tree_with(mirror, base, files)))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${{ matrix.os }}-${{matrix.v}}", "ubuntu-3.10"),
        ("${{ matrix.db.name }} ${{ env.A }} ${{ 'x' }}", "pg 1 x"),
        ("${{ matrix.missing || 'usual' }}", "usual"),
        ("${{ matrix.os == 'Ubuntu' && 'yes' || 'no' }}", "yes"),
        ("${{ secrets.TOKEN }}", None),
        ("${{ secrets.TOKEN || 'x' }}", None),
        ("${{ env.S }}", None),
        ("${{ env.SET_BY_A_STEP }}", None),
        ("${{ matrix.late }}", None),
        ("${{ matrix.db }}", None),
        ("${{ github.event.pull_request.title }}", None),
        ("${{ format('{0}', matrix.os) }}", None),
        ("${{ matrix.os", None),
    ],
)
def test_only_what_the_file_says_is_filled_in(text, value):
    assert SCOPE.known(text) == value


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("", True),
        ("${{ !cancelled() }}", True),
        ("matrix.v != '3.10'", False),
        ("${{ !matrix.missing && env.A }}", True),
        ("false", False),
        ("github.ref == 'refs/heads/main'", None),
        ("(matrix.v == '3.10')", None),
        ("runner.os == 'Windows' && github.ref == 'main'", False),
        ("runner.os == 'Windows' && (github.ref == 'main' || true)", None),
        ("!startsWith(matrix.v, '3.')", False),
    ],
)
def test_a_condition_is_decided_only_from_the_file(condition, holds):
    assert SCOPE.holds(condition) is holds


@pytest.mark.parametrize(
    ("matrix", "rows"),
    [
        (None, [{}]),
        ("${{ fromJSON(needs.a.outputs.b) }}", [None]),
        ({"include": [{"a": "1"}, {"a": "2"}]}, [{"a": "1"}, {"a": "2"}]),
        ({"a": ["1", "2"], "b": ["x"], "exclude": [{"a": "1"}]}, [{"a": "2", "b": "x"}]),
        ({"a": ["1"], "include": [{"a": "1", "b": "x"}, {"a": "2"}]}, [{"a": "1", "b": "x"}, {"a": "2"}]),
    ],
)
def test_a_matrix_has_the_rows_that_github_gives_it(matrix, rows):
    assert rows_of(matrix) == rows


def test_a_vast_matrix_is_cut_short():
    assert len(rows_of({key: list("0123456789") for key in "abcdefghijklmnop"})) == 256


@pytest.mark.parametrize(
    ("events", "jobs"),
    [
        ("push", 1),
        ("[schedule, pull_request]", 1),
        ("{push: {branches: [main], tags: [v*]}}", 1),
        ("{push: {tags: [v*]}}", 0),
        ("{release: , workflow_dispatch: }", 0),
    ],
)
def test_only_workflows_that_guard_a_change_count(read, events, jobs):
    assert len(read({FILE: f"on: {events}\n{JOB}"}).jobs) == jobs


def test_rows_that_are_not_linux_or_may_fail_are_passed_over(read):
    workflow = """
on: push
jobs:
  test:
    runs-on: ${{ matrix.os }}
    continue-on-error: ${{ matrix.python == '3.15' }}
    strategy: {matrix: {os: [windows-latest, macOS-14, ubuntu-24.04], python: [3.10, 3.15]}}
    steps:
      - uses: actions/checkout@v4
      - {uses: actions/setup-python@v5, with: {python-version: "${{ matrix.python }}"}}
      - {run: choco install x, if: matrix.os == 'windows-latest'}
"""
    (job,) = read({FILE: workflow}).jobs
    assert [step.versions for step in job.steps] == [{"python": "3.10"}]


def test_local_actions_and_workflows_are_unfolded_with_their_inputs(read):
    files = {
        FILE: "on: push\njobs: {a: {uses: ./.github/workflows/inner.yml, with: {node: 20}}}",
        ".github/workflows/inner.yml": """
on: workflow_call
env: {A: workflow, B: workflow}
jobs:
  test:
    env: {B: job, KEY: "${{ secrets.KEY }}"}
    defaults: {run: {working-directory: ./web/}}
    steps:
      - {uses: ./.github/actions/prepare, with: {version: "${{ inputs.node }}"}}
      - {run: make test, env: {C: "${{ env.B }}"}}
""",
        ".github/actions/prepare/action.yml": """
inputs: {version: {default: 18}, target: {default: all}}
runs:
  using: composite
  steps:
    - {uses: actions/setup-node@v4, with: {node-version: "${{ inputs.version }}"}}
    - {run: "make ${{ inputs.target }}", shell: bash}
""",
    }
    (job,) = read(files).jobs
    versions, make, test = job.steps
    assert (versions.versions, make.script, make.folder) == ({"node": "20"}, "make all", ".")
    assert (test.folder, test.variables) == ("web", {"A": "workflow", "B": "job", "KEY": None, "C": "job"})


def test_what_cannot_be_read_is_named_and_variables_pass_from_step_to_step(read):
    workflow = """
on: push
jobs:
  shared: {uses: acme/ci/.github/workflows/test.yml@v1}
  test:
    container: node:20
    steps:
      - {uses: acme/redis-github-action@v1}
      - {uses: actions/checkout@v4, with: {repository: acme/fixtures}}
      - {uses: $/prepare}
      - run: |
          echo "A=1 2" >> "$GITHUB_ENV"
          echo "B=$(id)" >> $GITHUB_ENV
      - {run: make test}
"""
    action = "runs: {using: composite, steps: [{run: make}]}"
    found = read({FILE: workflow, "prepare/action.yml": action})
    (job,) = found.jobs
    assert found.notes == (
        "CI calls workflows that cannot be read here: acme/ci/.github/workflows/test.yml.",
    )
    assert [step.name for step in job.steps[:3]] == ["container: node:20", "actions/checkout", "make"]
    assert (job.steps[-1].variables, job.services[0].image) == ({"A": "1 2", "B": None}, "redis")


def test_an_action_that_calls_itself_comes_to_an_end(read):
    action = "runs: {using: composite, steps: [" + "{uses: ./a}, " * 200 + "]}"
    (job,) = read({FILE: "on: push\njobs: {a: {steps: [{uses: ./a}]}}", "a/action.yml": action}).jobs
    assert len(job.steps) == 100


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + f"on: push\n{JOB}".replace("\n", "\r\n").encode(),
        f"on: push\n{JOB}".encode("utf-16"),
        "on: push\nx: &steps [{run: make test}]\njobs: {test: {steps: *steps}}",
        f"on: push\nx: !!python/object/apply:os.getcwd []\n{JOB}",
    ],
    ids=["bom-crlf", "utf-16", "anchor", "tag"],
)
def test_a_workflow_is_only_data_however_it_is_saved(read, data):
    (job,) = read({FILE: data}).jobs
    assert job.steps[0].script == "make test"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("on: push\njobs: [\n", "it is not valid YAML (line 3)"),
        ("a: &a [*a]", "it is not valid YAML (line 1)"),
        ("#" * 300_000, "it is over 256 KB"),
        ("[" * 100 + "]" * 100, "it is nested over 30 deep"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(6)),
            "it comes to over 20,000 values",
        ),
    ],
    ids=["broken", "circular", "large", "deep", "aliases"],
)
def test_an_unreadable_workflow_is_named_and_the_others_are_read(read, text, cause):
    found = read({".github/workflows/bad.yml": text, FILE: f"on: push\n{JOB}"})
    assert found.notes == (f".github/workflows/bad.yml is not followed, because {cause}.",)
    assert len(found.jobs) == 1

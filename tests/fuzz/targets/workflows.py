"""Workflows and what they call: actions, scripts, Makefiles, hooks and task runners."""

import json

from pipeline.config.policy import Policy
from pipeline.environment.ci.following import following_ci
from pipeline.environment.detect import detect
from pipeline.wiring import read_ci, stacks
from tests.environment.ci.workflows import FILE, GO, LIBRARY, NODE, POSTGRES, RUST, job, sets_up
from tests.fuzz.parser import Parser, text_of, texts_in
from tests.trees import folder_with

WORDS = [
    *"{}[]()\"',:=@/#$&*!|<>;-.\\ \n\t\0",
    *[
        "${{ ",
        " }}",
        "${{ matrix.a }}",
        "${{ env.A }}",
        "${{ inputs.a }}",
        " && ",
        " || ",
        " == ",
        "contains(",
    ],
    *[
        "&a ",
        "*a",
        "[*a, *a]",
        "<<: ",
        "? ",
        "- ",
        "  ",
        "---\n",
        "!!set ",
        "|\n",
        "\\ud800",
        "\\0",
        "\u0663",
    ],
    *["matrix", "include", "exclude", "env", "if", "uses", "with", "run", "steps", "services", "container"],
    *["./.github/workflows/ci.yml", "./act", "working-directory", "windows", "true", "9" * 30, "../", "3.11"],
    *[
        "pytest ",
        "pip install ",
        "-r ",
        "-e .[pg]",
        "npm run ",
        "make ",
        "tox -e ",
        "nox -s ",
        "go test ",
        "cd ",
    ],
    *[
        "cargo test ",
        "mvn ",
        "uv run ",
        "pre-commit run",
        "export ",
        "A=b ",
        "env ",
        "<<E\n",
        "\nE\n",
        "if ",
        "fi",
    ],
    *[
        "$(A)",
        "A=",
        "\\u0000",
        "A = $(A)$(A)\n",
        "{[a]b}",
        "{a,b}",
        "{posargs}",
        " >> $GITHUB_ENV",
        "ruff check ",
        "psql ",
        "a",
    ],
]
WORKFLOW = """on: {push: {branches: [main]}}
env: &a {A: b}
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix: {os: [ubuntu, windows], a: [3.10, 3.11], exclude: [{a: 3.10}], include: [{b: c}]}
    steps:
      - {uses: actions/setup-python@v5, with: {python-version: "${{ matrix.a }}"}}
      - {uses: ./act, with: {a: "${{ env.A }}"}, env: *a}
      - if: matrix.a == '3.11' && !contains(matrix.os, 'win')
        run: pytest
"""
ACTION = "inputs: {a: {default: b}}\nruns:\n  using: composite\n  steps:\n    - run: echo ${{ inputs.a }}\n"
JOBS = {
    "a": job(sets_up("node", "20"), "npm ci", "npm test", services={"db": POSTGRES}, container="a:1"),
    "b": job('echo "A=b" >> $GITHUB_ENV', {"run": "pytest ${{ env.A }}", "working-directory": "c"}),
    "c": {"uses": f"./{FILE}", "with": {"a": "b"}},
}
SCRIPTS = [
    "pip install -r requirements.txt -e .[pg]\nexport A='b c'\nB=d pytest -x tests # e\nruff check .",
    "if true; then\n  make lint\nfi\n(cd a && npm run lint)\ncat <<E\nb\nE\ncp .env.example .env",
    "go vet ./... && go test -race -tags a ./...; cargo test --features a\ncargo clippy -- -D warnings",
    "uv sync --extra pg\nuv run tox -e py\nmvn -B verify -Pa\npsql -U a < b.sql\nnpx jest --ci",
]
CALLED = {
    "Makefile": ("make test lint", "A ?= pytest\ntest: b\n\t@$(A) -x\nb:\n\t-mkdir c\nlint:\n\truff check\n"),
    ".pre-commit-config.yaml": (
        "pre-commit run -a",
        "repos:\n  - rev: v1.2.3\n    hooks:\n      - {id: ruff, args: [--fix], stages: [commit]}\n",
    ),
    "tox.ini": (
        "tox -e py311,lint",
        "[tox]\nenvlist = py{310,311}\n[a]\nb = pytest\n[testenv]\ndeps =\n  py311: {[a]b}\nsetenv = A=b\n"
        "commands = pytest {posargs:tests}\n[testenv:lint]\ncommands = ruff check\n",
    ),
    "noxfile.py": (
        "nox -s tests",
        "import nox\n@nox.session\ndef tests(session):\n"
        '    session.install(".")\n    session.run("pytest")\n',
    ),
    "pyproject.toml": (
        "poe test && hatch run test",
        '[project]\nname = "a"\n[tool.poe.tasks]\na = "pytest {args}"\n'
        'test = {sequence = ["a -x"], env = {A = "b"}}\n'
        '[tool.hatch.envs.default]\nscripts = {test = "pytest"}\n',
    ),
    "package.json": ("npm run lint && npm test", NODE["package.json"]),
}
STACKS, POLICY = stacks(), Policy()
PROJECT = LIBRARY | {"act/action.yml": ACTION}


def _running(script):
    return json.dumps({"on": "push", "jobs": {"test": job(script)}}, ensure_ascii=False).encode(
        errors="replace"
    )


def _followed(files):
    root = folder_with(files)
    ci = read_ci(root)
    return ci, following_ci(detect(root, POLICY, STACKS), ci, root, POLICY, STACKS)


def _can_be_stored(data, result):
    for text in texts_in(result[1]):
        assert b"\0" not in text.encode()


def _parser(files, seeds):
    # Each row of a matrix has its own copy of the steps.
    return Parser(lambda data: _followed(files(data)), seeds, _can_be_stored, slack=20_000_000)


PARSERS = {
    "workflow": _parser(lambda data: PROJECT | NODE | {FILE: data}, [WORKFLOW, {"on": "push", "jobs": JOBS}]),
    "action": _parser(lambda data: PROJECT | {FILE: WORKFLOW, "act/action.yml": data}, [ACTION]),
    "script": _parser(lambda data: PROJECT | NODE | GO | RUST | {FILE: _running(text_of(data))}, SCRIPTS),
    **{
        path: _parser(lambda data, path=path, call=call: PROJECT | {FILE: _running(call), path: data}, [seed])
        for path, (call, seed) in CALLED.items()
    },
}

"""Small workflows that come to a great deal once aliases, matrices and calls are written out."""

import json

import pytest

from pipeline.config.policy import Policy
from pipeline.environment.ci.following import following_ci
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import parse_ini, parse_json, parse_toml
from pipeline.wiring import read_ci, stacks
from tests.environment.ci.workflows import FILE, PYTHON, job
from tests.limits import capped
from tests.trees import folder_with

STACKS = stacks()
ROWS = {"matrix": {"a": list(map(str, range(32)))}}
TOO_MUCH, TOO_MANY = "written out, they come to too much", "because they run so many commands"


def workflow(*jobs, **rest):
    return json.dumps({"on": "push", "jobs": {f"j{n}": one for n, one in enumerate(jobs)}, **rest})


def notes_on(files):
    root = folder_with(PYTHON | files)
    recipe = following_ci(detect(root, Policy(), STACKS), read_ci(root), root, Policy(), STACKS)
    return " ".join(recipe.projects[0].notes)


WORKFLOWS = {
    "an aliased text": (
        f"on: push\na: &a {'b' * 100_000}\njobs: {{a: {{steps: [{'{run: *a}, ' * 3000}]}}}}",
        "its aliases come to over 1 MB",
    ),
    "a variable in every row": (
        workflow(*[job(*["${{env.A}}" * 50] * 20, strategy=ROWS)] * 12, env={"A": "a " * 2000}),
        TOO_MUCH,
    ),
    "a wide matrix that calls itself": (
        workflow({"uses": f"./{FILE}", "strategy": {"matrix": {f"a{n}": ["1", "2"] for n in range(3000)}}}),
        TOO_MUCH,
    ),
    "commands in every row": (workflow(*[job(*["a\n" * 100] * 100, strategy=ROWS)] * 2), TOO_MANY),
    "more rows than are read": (
        workflow(job("pytest", strategy={"matrix": {"a": list(map(str, range(40)))}})),
        "Only the first 32 rows",
    ),
}
SLOW = ("a wide matrix that calls itself", "commands in every row")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in WORKFLOWS]
)
def test_what_is_too_much_to_follow_is_said(name):
    text, note = WORKFLOWS[name]
    assert note in capped(notes_on, {FILE: text})


def test_make_targets_that_call_each_other_are_not_multiplied():
    files = {FILE: workflow(job(*["make a"] * 100)), "Makefile": "a:\n" + "\tmake a\n" * 39}
    assert TOO_MANY in capped(notes_on, files)


def test_a_hooks_aliases_are_not_written_out():
    hooks = f"a: &a {'b' * 30_000}\nrepos: [{{hooks: [{{id: ruff, args: [{'*a,' * 10_000}]}}]}}]"
    files = {FILE: workflow(job("pytest", "pre-commit run")), ".pre-commit-config.yaml": hooks}
    assert "pre-commit run" in capped(notes_on, files)


RUNAWAYS = {
    "substitutions in an assignment": {FILE: workflow(job("A=" + "$(a)" * 60 + "'"))},
    "here-documents that never end": {FILE: workflow(job("<<a\n" * 2000 + "\n" * 10_000 + "b"))},
    "a line of spaces": {FILE: workflow(job("echo A=" + " " * 200_000 + "b"))},
    "make's variables": {
        FILE: workflow(job("make a")),
        "Makefile": f"A={'$(B)' * 240}\nB={'b' * 990}\na:\n" + "\t$(A)\n" * 20_000,
    },
    "tox's references": {
        "tox.ini": "[a]\nb =\n" + " c\n" * 5000 + "[testenv]\ndeps =\n" + " {[a]b}\n" * 5000
    },
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_script_is_read_in_proportion_to_its_length(name):
    assert len(capped(notes_on, RUNAWAYS[name])) < 5000


def test_no_escape_puts_into_a_recipe_what_cannot_be_stored():
    assert "it holds NUL" in notes_on({FILE: workflow(job("pytest \0"))})
    assert parse_json(r'{"a\u0000": ["\ud800", "\ud83d\ude00", 1]}') == {"a\ufffd": ["\ufffd", "😀", 1]}
    assert parse_toml(r'a = "\U00000000"') == {"a": "\ufffd"}


@pytest.mark.parametrize("lines", ["}\n" * 100_000, "=\n" * 200_000, "a" + " " * 200_000 + "b"], ids=len)
def test_a_malformed_ini_file_is_given_up_at_once(lines):
    assert capped(parse_ini, f"[a]\nb = c\n{lines}") == {}
    assert parse_ini("[a]\nb =\n  c\nd:") == {"a": {"b": "\nc", "d": ""}}

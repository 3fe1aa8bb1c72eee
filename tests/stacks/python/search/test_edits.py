"""The edits that the search tries."""

import ast
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.environment.recipe import Project
from pipeline.stacks.python.search.command import RunnerCall, runner_call
from pipeline.stacks.python.search.danger import Dangers
from pipeline.stacks.python.search.describing import describe
from pipeline.stacks.python.search.edits import edits_of
from pipeline.stacks.python.search.likelihood import Likelihood
from pipeline.stacks.python.search.material import Material
from pipeline.stacks.python.search.source import SourceEdit, SourceFile
from pipeline.stacks.python.search.spectrum import Spectrum
from pipeline.stacks.python.search.vocabulary import Vocabulary, corrections


def edits(text):
    """By the text that each makes."""
    source = SourceFile("lib.py", text.encode())
    material = Material(source, Vocabulary(), Spectrum(), Likelihood([source]))
    nodes = [node for node in ast.walk(source.tree) if isinstance(node, ast.expr | ast.stmt)]
    found = (e for node in nodes for larger in (True, False) for e in edits_of(material, node, larger=larger))
    return {source.edited(edit).decode(): edit for edit in found}


def variants(text):
    return edits(text).keys()


def function(body):
    return "def f(a, b, c):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def replacing(source, old, new):
    start = source.text.rindex(old)
    return SourceEdit(start, start + len(old), new, 1)


@settings(max_examples=25, deadline=None)
@given(
    st.text(st.characters(categories=["L", "So", "Zl", "Zp"], include_characters="\f\x85")),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", " ", "  # a < b\n "]),
)
def test_an_operator_is_found_whatever_surrounds_it(text, newline, gap):
    template = f"# {text}\nx = ('{text}', (a){gap}OPERATOR{gap}(b))\n".replace("\n", newline)
    assert template.replace("OPERATOR", "<=") in variants(template.replace("OPERATOR", "<"))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("return a is b", "return a is not b"),
        ("return a not in b", "return a in b"),
        ("return a and b", "return a or b"),
        ("a += b", "a -= b"),
        ("return a.lstrip()", "return a.rstrip()"),
        ("return a[:len(a)]", "return a[:len(a) - 1]"),
        ("return 2 * len(a)", "return 2 * (len(a) - 1)"),
        ("return a if c else b", "return b if c else a"),
        ("return a.ok", "return a is not None and a.ok"),
        ("return not a", "return a"),
        ("return f'{a}!'", "return f'{b}!'"),
        ("return a > 1", "return len(a) > 1"),
        ("return sorted(a)", "return a"),
        ("return g(a, c)", "return g(a, b, c)"),
        ("return g(a, b)", "return g(a)"),
        ("return g(a)", "return g(a, c=c)"),
        ("g(b[0].size)\nreturn a", "g(b[0].size)\nreturn b[0].size"),
        ("if a:\n    return 1", "if a and not b:\n    return 1"),
        ("g(a)", "return g(a)"),
        ("while a:\n    g(a)", "while a:\n    g(a)\n    a -= 1"),
        ("return n + 1", "n = 0\nreturn n + 1"),
        ("a.open()\ng(a)\nreturn b", "a.open()\ng(a)\na.open()\nreturn b"),
        ("g(a)\nh(b)\na = b", "a = b\ng(a)\nh(b)"),
        ("for x in a:\n    g(x)\n    return b", "for x in a:\n    g(x)\nreturn b"),
        ("for x in a:\n    g(x)\nh(x)", "for x in a:\n    g(x)\n    h(x)"),
        ("for x in a:\n    b = 0\n    b += x", "b = 0\nfor x in a:\n    b += x"),
    ],
)
def test_classic_faults_are_among_the_edits(wrong, right):
    assert function(right) in variants(function(wrong))
    assert function(right).replace("\n", "\r\n") in variants(function(wrong).replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("wrong", "right", "subject"),
    [
        ("return a > b", "return a >= b", "Use >= instead of > in f"),
        ("return not a", "return a", "Remove the stray not in f"),
        ("return n", "n = 0\nreturn n", "Add the missing n = 0 in f"),
        ("g(a)\nh(b)\na = b", "a = b\ng(a)\nh(b)", "Move a = b in f"),
        (f"return a.{'long' * 12}", f"return len(a.{'long' * 12})", "Correct an expression in f"),
    ],
)
def test_a_subject_says_what_the_edit_does(wrong, right, subject):
    source = SourceFile("lib.py", function(wrong).encode())
    assert describe(source, edits(source.text)[function(right)]).subject == subject


HEADER = """import ast, json, os, pickle, shlex, subprocess, yaml, shutil as files
from os import system as run
launch = subprocess.call
def tidy(path):
    wipe(path)
def wipe(path):
    files.rmtree(path)
def f(a, b):
    """


@pytest.mark.parametrize(
    ("line", "old", "new", "refused"),
    [
        ("os.unlink(a)", "unlink", "system", True),
        ("os.stat(a)", "stat", "remove", True),
        ("os.stat(a)", "stat", "setuid", True),
        ("print(a)", "print", "eval", True),
        ("print(a)", "print", "run", True),
        ("print(a)", "print", "launch", True),
        ("print(a)", "print", "tidy", True),
        ("a.remove(b)", "a.", "os.", True),
        ("a.get().save()", "save", "delete", True),
        ("json.loads(a)", "json", "pickle", True),
        ("yaml.safe_load(a)", "safe_load", "load", True),
        ("getattr(os, 'stat')(a)", "'stat'", "'system'", True),
        ("os.system(shlex.quote(a))", "shlex.quote(a)", "a", True),
        ("subprocess.run(a,\n        shell=False)", "False", "True", True),
        ("b.get(a, verify=True)", "True", "False", True),
        ("open(a, 'r')", "'r'", "'w'", True),
        ("print(a)", "print(a)", "os.unlink(a)\n    print(a)", True),
        ("os.system(a)", "system", "getcwd", False),
        ("os.unlink(a)", "a)", "b)", False),
        ("os.path.basename(a)", "basename", "dirname", False),
        ("a.append(b)", "append", "remove", False),
        ("subprocess.run(a, shell=True)", "True", "False", False),
    ],
)
def test_no_edit_brings_in_a_more_dangerous_call(line, old, new, refused):
    source = SourceFile("lib.py", f"{HEADER}{line}\n".encode())
    assert Dangers([source]).adds_to(source, replacing(source, old, new)) is refused


@pytest.mark.parametrize(
    ("constant", "compared", "right"),
    [("_", ["a_b_c", "a--b--c"], "--"), ("{} kb", ["3 kb", "3 KiB"], "{} KiB"), (100, [300, 3072], 1024)],
)
def test_a_constant_is_worked_out_from_what_a_test_compared(constant, compared, right):
    assert right in corrections(constant, [compared])


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("cd site && python manage.py test app", ("./site", "manage.py", ["test", "app", "--noinput"])),
        ("python manage.py migrate && django-admin test", (".", "django", ["test", "--noinput"])),
        ("python tests/runtests.py", (".", "tests/runtests.py", [])),
        ("coverage run -m unittest discover", (".", "unittest", ["discover"])),
    ],
)
def test_the_runner_is_started_as_the_test_command_starts_it(command, call):
    assert runner_call(Project(test=command, runner="unittest")) == RunnerCall(*call)


@given(st.lists(st.text("ab -=/.'\"é", min_size=1)), st.sampled_from(["", " && flake8", " 2>&1 | tee log"]))
def test_a_test_commands_arguments_are_read_back(arguments, tail):
    command = f"TZ=UTC python -m pytest {shlex.join(arguments)}{tail}"
    assert runner_call(Project(test=command, runner="pytest")).arguments == arguments


@given(st.text("ab1.0'\"\\\n ({"))
def test_constants_from_a_ticket_are_only_ever_constants(text):
    words = Vocabulary.of_prose(text)
    assert all(isinstance(ast.literal_eval(number), int | float) for number in words.numbers)
    assert all(ast.literal_eval(f'"{s}"') == ast.literal_eval(f"'{s}'") == s for s in words.strings)

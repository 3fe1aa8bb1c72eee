"""The edits that the search tries."""

import ast
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.environment.recipe import Project
from pipeline.stacks.python.search.bench import runner_arguments
from pipeline.stacks.python.search.edits import EditMaker
from pipeline.stacks.python.search.source import SourceFile
from pipeline.stacks.python.search.vocabulary import Vocabulary


def variants(text):
    source = SourceFile("lib.py", text.encode())
    nodes = [node for node in ast.walk(source.tree) if isinstance(node, ast.expr | ast.stmt)]
    return {
        source.edited(edit).decode() for node in nodes for edit in EditMaker(source, Vocabulary()).edits(node)
    }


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
    ],
)
def test_classic_faults_are_among_the_edits(wrong, right):
    assert f"def f(a, b, c):\n    {right}\n" in variants(f"def f(a, b, c):\n    {wrong}\n")


@given(st.lists(st.text("ab -=/.'\"é", min_size=1)), st.sampled_from(["", " && flake8", " 2>&1 | tee log"]))
def test_a_test_commands_arguments_are_read_back(arguments, tail):
    command = f"TZ=UTC python -m pytest {shlex.join(arguments)}{tail}"
    assert runner_arguments(Project(test=command, runner="pytest")) == arguments


@given(st.text("ab1.0'\"\\\n ({"))
def test_constants_from_a_ticket_are_only_ever_constants(text):
    words = Vocabulary.of_prose(text)
    assert all(isinstance(ast.literal_eval(number), int | float) for number in words.numbers)
    assert all(ast.literal_eval(f'"{s}"') == ast.literal_eval(f"'{s}'") == s for s in words.strings)

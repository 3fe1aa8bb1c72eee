"""Each target on its seeds and a few mutations, with no fuzzing engine, so that the targets keep working."""

import random

import pytest

from tests.fuzz.mutation import mutated, stretching
from tests.fuzz.parser import TARGETS, Parser, load
from tests.fuzz.search import Search


@pytest.mark.parametrize("target", TARGETS)
def test_every_parser_reads_its_seeds_and_survives_their_mutations(target):
    module, chance = load(target), random.Random(1)
    for name, parser in module.PARSERS.items():
        for seed in parser.inputs:
            assert parser.run(seed), f"{name} refuses its own seed"
            parser.run(mutated(seed, module.WORDS, parser.inputs, chance))
            parser.run(stretching(seed, module.WORDS, chance)(100))


def test_a_search_keeps_the_shortest_input_for_each_kind_of_finding(tmp_path):
    for name in "corpus", "findings":
        (tmp_path / name).mkdir()
    search = Search("frames", tmp_path, 0)
    search.parsers = {"raises": Parser(int, []), "grows": Parser(lambda data: data * 100_000, [])}
    for name, data in (
        ("raises", b"abc"),
        ("raises", b"a"),
        ("raises", b"ab"),
        ("grows", b"a"),
        ("raises", b"1"),
    ):
        search.attempt(name, data, 60)
    kept = {file.read_bytes() for file in (tmp_path / "findings").iterdir() if not file.suffix}
    assert kept == {b"raises\na", b"grows\na"}

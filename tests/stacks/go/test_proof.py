"""Proofs of a real Go module."""

import pytest

from tests.fakes.registries import Registries
from tests.proof.bench import Bench

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def registries():
    with Registries() as registries:
        yield registries


def go_test(package, name, body):
    return f'package {package}\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{\n\t{body}\n}}\n'


@pytest.fixture(scope="module")
def module(tmp_path_factory, registries):
    dependency = registries.add_go_module("example.test/dep", "v1.0.0")
    files = {
        "go.mod": "module example.test/shop\n\ngo 1.19\n\nrequire example.test/dep v1.0.0\n",
        "go.sum": dependency.lock,
        "shop.go": 'package shop\n\nimport "example.test/dep"\nfunc Answer() int { return dep.Value - 1 }\n',
        "shop_test.go": go_test("shop", "Large", "if Answer() < 10 { t.Fail() }"),
        "cart/cart_test.go": go_test("cart", "Known", "t.Fail()"),
    }
    shop = Bench(tmp_path_factory.mktemp("go"), files, settings={"gateway": registries.settings("go")})
    assert registries.downloads(dependency)
    return shop


def test_a_go_project_is_proven(module):
    body = 't.Run("all", func(t *testing.T) { if Answer() != 42 { t.Error("got", Answer()) } })'
    proof = module.prove(
        module.edit("shop.go", " - 1", ""), {"exact_test.go": go_test("shop", "Exact", body)}
    )
    assert (proof.verdict, proof.flags, proof.notes) == ("proven", (), ())
    assert proof.already_failing == ("example.test/shop/cart.TestKnown",)
    assert "got 41" in proof.failures["example.test/shop.TestExact/all"]


def test_a_go_test_that_does_not_compile_on_the_base_and_runs_nothing_is_weak(module):
    test = {"new_test.go": go_test("shop", "New", "if Version != 2 { t.Fail() }")}
    proof = module.prove(module.append("shop.go", "const Version = 2"), test)
    assert (proof.verdict, proof.fixed) == ("proven", ("example.test/shop.TestNew",))
    assert "undefined: Version" in proof.failures["example.test/shop.TestNew"]
    assert (proof.strength, "`Version` to be there" in proof.doubts[0]) == ("weak", True)


def test_a_proving_test_that_a_panic_keeps_from_running_has_not_passed(module):
    tests = (
        go_test("shop", "Any", "Answer()")
        + "func TestExact(t *testing.T) { if Answer() != 42 { t.Fail() } }\n"
    )
    proof = module.prove(module.edit("shop.go", " - 1", ""), {"exact_test.go": tests})
    assert (proof.fixed, proof.strength) == (("example.test/shop.TestExact",), "strong")


def test_a_hanging_test_is_named(module):
    result = module.suite({"hang_test.go": go_test("shop", "Hangs", "for {}")}, timeout=20)
    assert result.hanging == ("example.test/shop.TestHangs",)
    assert "It hung in example.test/shop.TestHangs." in result.problem

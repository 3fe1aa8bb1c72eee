"""Proofs of a real Cargo project."""

import pytest

from tests.fakes.registries import Registries
from tests.proof.bench import Bench, weakened

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def registries():
    with Registries() as registries:
        yield registries


@pytest.fixture(scope="module")
def crate(tmp_path_factory, registries):
    dependency = registries.add_crate("dep", "1.0.0")
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
        '[dependencies]\ndep = "1"\n',
        "src/lib.rs": """\
            /// ```
            /// assert!(shop::answer() > 0);
            /// ```
            pub fn answer() -> i64 { dep::VALUE as i64 - 1 }

            #[test]
            fn is_large() { assert!(answer() > 10); }
            """,
        "tests/shop.rs": "#[test]\nfn is_small() { assert!(shop::answer() < 50); }\n",
    }
    shop = Bench(tmp_path_factory.mktemp("crate"), files, settings={"gateway": registries.settings("crates")})
    assert registries.downloads(dependency)
    return shop


def test_a_cargo_project_is_proven(crate):
    test = crate.append("tests/shop.rs", "#[test]\nfn is_exact() { assert_eq!(shop::answer(), 42); }")
    proof = crate.prove(crate.edit("src/lib.rs", " - 1", ""), test)
    assert (proof.verdict, proof.fixed) == ("proven", ("tests/shop.rs::is_exact",))
    assert (proof.passed, proof.flags, proof.notes) == (4, (), ())
    assert "left: 41" in proof.failures["tests/shop.rs::is_exact"]


def test_an_edited_inline_test_is_flagged_and_a_new_one_proves_nothing(crate):
    source = crate.files["src/lib.rs"].replace(" - 1", "").replace("> 10", "> 1")
    proof = crate.prove({"src/lib.rs": f"\n{source}#[test]\nfn is_exact() {{ assert_eq!(answer(), 42); }}\n"})
    assert proof.verdict == "passing"
    assert weakened(proof) == "src/lib.rs:8, in is_large: `assert!(answer() > 10)` was loosened."

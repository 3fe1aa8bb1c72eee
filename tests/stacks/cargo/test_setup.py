"""Real installs with Cargo."""

import pytest

from tests.stacks.installs import assert_red_then_green

pytestmark = pytest.mark.full


def test_cargo_reuses_compiled_dependencies_and_never_its_own_stale_code(site, registries):
    registries.add_crate("dep")
    manifest = '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\ndep = "1"\n'
    source = "#[test]\nfn x() {{ assert_eq!(dep::VALUE, {}) }}\n"
    # This checkout's files are older than the layer that it will borrow.
    older = site.prepare({"Cargo.toml": manifest, "src/lib.rs": source.format(41)}, no_setup=True)
    site.prepare({"src/lib.rs": source.format(42)})
    site.repo.switch("older", older.base)
    environment = site.prepare()
    assert environment.cached
    with environment.open() as workspace:
        assert "Compiling dep" not in workspace.run("cargo test", timeout=300).output
    assert_red_then_green(site, environment, {"src/lib.rs": source.format(42)})

"""Rust, with Cargo."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from pipeline.config.policy import Commands
from pipeline.environment.detection.folder import Folder, at, parse_toml, string, table
from pipeline.environment.lock_files import LockFile
from pipeline.environment.manifests import picked
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchains.tool import Wish
from pipeline.proof.findings import names
from pipeline.proof.inline import blocks
from pipeline.proof.split import settings_at
from pipeline.proof.stack import FailingTest, Lack, Runner, Stack
from pipeline.stacks.cargo import versions
from pipeline.stacks.cargo.ci import CargoCi
from pipeline.stacks.cargo.crates import features_needed, untested_crates
from pipeline.stacks.cargo.dialect import DIALECT
from pipeline.stacks.cargo.grammar import GRAMMAR
from pipeline.stacks.cargo.relocking import lock_files
from pipeline.stacks.cargo.runner import run_cargo

if TYPE_CHECKING:
    from pipeline.environment.gateway.ecosystem import Ecosystem

_RUST_TEST = re.compile(r"(?:#\[[^\]\n]*\]\s*){0,20}#\[(?:\w+::)?(?:test|rstest|test_case)\b")
_RUST_DOC = re.compile(r"^[ \t]*//[/!](.*)", re.MULTILINE)
# Cargo goes by file times, and would take a later commit's files for the ones that it built here.
_PRECOMPILE = r"""
cargo test --workspace --no-run
own=$(cargo tree --workspace --edges all --prefix none --format {p} |
  sed -n 's|^\([^ ]*\) .*(/workspace.*|--package=\1|p' | sort -u)
[[ $own ]] && cargo clean $own || cargo clean
"""


def _dependencies(text: str) -> object:
    keys = "dependencies dev-dependencies build-dependencies target patch replace"
    return picked(parse_toml(text), f"{keys} workspace/dependencies workspace/members")


def _sources(manifest: dict[str, object]) -> Iterator[tuple[str, object]]:
    """Each dependency's name, with where it comes from."""
    for part in (manifest, *table(manifest, "target").values()):
        for kind in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from table(part, kind).items()
    for registry in table(manifest, "patch").values():
        yield from table(registry).items()


class Cargo(Stack):
    name = "cargo"
    tools = (versions.RUST,)
    ci = CargoCi()
    manifests = ("Cargo.toml",)
    often_embedded = True
    sources = r".*\.rs"
    dependency_files = {r"Cargo\.toml": _dependencies, r"Cargo\.lock|\.cargo/config(\.toml)?": str.strip}
    variables = {
        "CARGO_HOME": "/env/home/.cargo",
        "CARGO_INCREMENTAL": "0",
        "CARGO_PROFILE_DEV_DEBUG": "line-tables-only",
    }
    setup_variables = {"CARGO_NET_GIT_FETCH_WITH_CLI": "true"}
    offline_variables = {"CARGO_NET_OFFLINE": "true"}
    precompile = _PRECOMPILE
    output = ("target",)
    dialect = DIALECT
    runners = {"cargo": Runner(run_cargo)}
    inline_tests_have_files = False
    grammar = GRAMMAR
    symptoms = {
        Lack.MODULE: r"but --offline was specified|no matching package named",
        Lack.VARIABLE: r"`Err` value: NotPresent",
    }

    def error_in(self, failure: str) -> str | None:
        found = re.search(r"(?m)^thread '.* panicked at (?:\S+:\n)?(.*)", failure)
        return found and found[1]

    def assertion_in(self, failure: str) -> str | None:
        found = re.search(r"(?m)^thread '.* (panicked at .*(?:\n(?!note: |stack backtrace).+)*)", failure)
        return found and found[1]

    def detect(self, folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
        manifest = folder.toml("Cargo.toml")
        folder.has("Cargo.lock")
        notes = []
        if apart := untested_crates(folder):
            notes.append(f"The crates in {names(apart)} are not tested; list them and `.` under `projects`.")
        if needed := features_needed(folder):
            features = ",".join(sorted({one for each in needed.values() for one in each}))
            remedy = f"see {Project(folder.path).setting('test')}"
            notes.append(
                f"The test targets {names(list(needed))} run only with the features {features}; {remedy}."
            )
        project = Project(
            path=folder.path,
            stack=self.name,
            setup="cargo fetch",
            test="cargo test --workspace" if "workspace" in manifest else "cargo test",
            requires=string(manifest, "package", "rust-version") or None,
            detected_from=tuple(folder.used),
            notes=tuple(notes) if given.test is None else (),
        )
        return [project]

    def stated_versions(self, folder: Folder, project: Project) -> list[Wish]:
        return versions.stated_versions(folder)

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        for path in folder.matching(r"(.*/)?Cargo\.toml"):
            crate = folder / posixpath.dirname(path)
            for name, source in _sources(crate.toml("Cargo.toml")):
                above = [crate, *crate.parents()] if at(source, "workspace") else []
                shared = [
                    (one, at(one.toml("Cargo.toml"), "workspace", "dependencies", name)) for one in above
                ]
                ways = [(one, string(entry, "path")) for one, entry in [(crate, source), *shared]]
                yield from (folder.way_to(one / way) for one, way in ways if way)

    def runner_of(self, words: list[str]) -> str | None:
        return "cargo" if words[:2] == ["cargo", "test"] else None

    def lock_files(self, root: Folder) -> Iterable[LockFile]:
        return lock_files(root)

    def ecosystem(self) -> "Ecosystem":
        from pipeline.stacks.cargo.ecosystem import CargoEcosystem

        return CargoEcosystem()

    def test_settings(self, name: str, read: Callable[[], str]) -> object:
        keys = ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test")
        return settings_at(parse_toml(read()), *keys) if name == "Cargo.toml" else None

    def inline_tests(self, path: str, text: str) -> Iterable[str]:
        if not self.is_source(path):
            return ()
        examples = "\n".join(_RUST_DOC.findall(text)).split("```")[1::2]
        return [*examples, *blocks(text, _RUST_TEST, "{", "}")]

    def write_test(self, test: FailingTest, path: str, text: str, runner: str) -> str | None:
        if posixpath.basename(posixpath.dirname(path)) != "tests" or "#[test]" not in text:
            return None
        return f"#[test]\nfn {test.name}() {{\n    assert_eq!({test.left}, {test.right});\n}}"

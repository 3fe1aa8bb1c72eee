"""Lock files and manifests of a shape or size that no tool writes."""

import pytest

from pipeline.config.files import read_toml
from pipeline.environment.detection.folder import parse_toml
from pipeline.environment.gateway.locks import read_lock
from pipeline.environment.gateway.replies import MALFORMED
from pipeline.environment.lock_files import LockedPackage, differences
from pipeline.errors import UsageError
from pipeline.stacks.python.declared import declared_in
from pipeline.stacks.python.stale_locks import poetry_lock_is_stale
from pipeline.stacks.python.tox_envs import tox_env
from pipeline.wiring import stacks
from tests.limits import capped
from tests.trees import folder_with

STACKS = stacks()
READERS = {glob: read for one in STACKS.ecosystems() for glob, read in one.lock_readers.items()}
LONG_KEYS = ["a." * 30_000 + "a = 1", '"a" . ' * 30_000 + "a = 1", "[" + "a." * 500_000 + "a]"]


@pytest.mark.parametrize("text", LONG_KEYS, ids=["bare", "quoted", "a header"])
def test_a_key_of_thousands_of_parts_is_refused_wherever_toml_is_read(text):
    assert capped(parse_toml, text) == {}
    paths = "uv.lock", "poetry.lock", "pyproject.toml", "Cargo.lock", "bunfig.toml"
    assert not capped(lambda: any(read_lock(path, text.encode(), READERS).files for path in paths))
    with pytest.raises(UsageError, match=r"over 64 parts \(at line 2\)"):
        capped(read_toml, f"\n{text}".encode(), "The policy")


def test_aliases_in_a_lock_file_are_not_written_out():
    entries = "".join(f"  a@{number}: *a\n" for number in range(5000))
    text = f"a: &a {{resolution: {{integrity: {'sha512-QUJD ' * 10_000}}}}}\npackages:\n{entries}"
    assert capped(read_lock, "pnpm-lock.yaml", text.encode(), READERS).files == []


def test_two_lock_files_with_nothing_in_common_are_compared_in_one_pass():
    old, new = ([LockedPackage(f"p{number}", version) for number in range(20_000)] for version in "12")
    assert capped(lambda: len(differences(old, new))) == 20_000


@pytest.mark.parametrize(
    "fields", ['name = 1\nversion = "1"', 'name = "a"\nversion = []', 'name = "\\u0000"\nversion = "1"']
)
def test_a_package_that_is_not_named_in_text_makes_its_file_unreadable(fields):
    (lock,) = STACKS.named("cargo").lock_files(folder_with({"Cargo.toml": "", "Cargo.lock": ""}))
    with pytest.raises(MALFORMED):
        list(lock.packages(f'[[package]]\nsource = "a"\n{fields}'))


@pytest.mark.parametrize(
    "padding",
    [
        "\n" * 500_000,
        "".join(f"publishing {{ {n} }}\n" for n in range(100_000)),
        'publishing { "' + '\\"' * 100_000 + "}",
    ],
    ids=["empty lines", "blocks", "an open string"],
)
def test_a_gradle_file_is_read_in_one_pass(padding):
    text = f'repositories {{ maven {{ url "https://a.example/m" }} }}{padding}'
    lock = capped(read_lock, "build.gradle", text.encode(), READERS)
    assert [named.url for named in lock.registries] == ["https://a.example/m"]


@pytest.mark.parametrize("requirement", ["a; " + "(" * 1900, "a==" + "9" * 5000], ids=["brackets", "digits"])
def test_a_requirement_that_cannot_be_read_makes_no_lock_stale(requirement):
    files = {
        "pyproject.toml": f'project.dependencies = ["{requirement}"]',
        "poetry.lock": 'package = [{name = "a", version = "1"}]',
        "tox.ini": f"[testenv]\ndeps = {requirement}",
    }
    assert not poetry_lock_is_stale(folder_with(files))
    assert tox_env(folder_with(files)).requirements() == [requirement]


def test_a_chain_of_included_groups_is_followed_only_so_far():
    chain = "".join(f'g{n} = ["a", {{include-group = "g{n + 1}"}}]\n' for n in range(2000))
    groups = capped(declared_in, folder_with({"pyproject.toml": f"[dependency-groups]\n{chain}"})).groups
    assert groups["g0"] == ["a"] * 50 and groups["g1998"] == ["a"] * 2


@pytest.mark.parametrize(
    ("stack", "manifest", "lock", "text"),
    [
        ("node", "package.json", "yarn.lock", '{"workspaces": ["GLOB", "m/*"]}'),
        ("python", "pyproject.toml", "uv.lock", 'tool.uv.workspace.members = ["GLOB", "m/*"]'),
    ],
)
def test_a_glob_of_open_brackets_matches_no_member(stack, manifest, lock, text):
    root = folder_with({manifest: text.replace("GLOB", "[" * 100_000), lock: "", f"m/a/{manifest}": ""})
    assert f"m/a/{manifest}" in capped(lambda: next(STACKS.named(stack).lock_files(root)).manifests)

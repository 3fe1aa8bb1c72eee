"""Which lock files a change calls for, and which of their differences it explains."""

import json

import pytest

from pipeline.environment.lock_files import differences, unrelated
from pipeline.environment.manifests import declarations_edited, locks_touched
from pipeline.wiring import stacks
from tests.repos import tree_with

NEEDS = '{"dependencies": {"new": "1"}}'
PROJECT = '[project]\nname = "shop"\ndependencies = [%s]\n'
UV_WORKSPACE = '[tool.uv.workspace]\nmembers = ["libs/*"]\n'


def touched(empty, before, change):
    mirror, old = empty[0], tree_with(*empty, before)
    new = tree_with(mirror, old, change)
    locks = locks_touched(mirror, old, new, stacks())
    return {lock.path: (lock, declarations_edited(mirror, old, new, lock, stacks())) for lock in locks}


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        ({"package.json": "{}", "package-lock.json": "{}"}, {"package.json": '{"version": "2"}'}, []),
        ({"package.json": "{}"}, {"package.json": NEEDS}, []),
        (
            {"package.json": "{}", "yarn.lock": "", "docs/package.json": "{}"},
            {"docs/package.json": NEEDS},
            [],
        ),
        ({".ci/package.json": "{}", ".ci/bun.lock": ""}, {".ci/package.json": NEEDS}, [".ci/bun.lock"]),
        (
            {
                "pnpm-workspace.yaml": "packages: ['apps/*']",
                "pnpm-lock.yaml": "",
                "apps/a/package.json": NEEDS,
            },
            {"apps/a/package.json": None},
            ["pnpm-lock.yaml"],
        ),
        (
            {
                "pyproject.toml": UV_WORKSPACE,
                "uv.lock": "",
                "other/pyproject.toml": "",
                "other/poetry.lock": "",
            },
            {"libs/new/pyproject.toml": PROJECT % '"new"'},
            ["uv.lock"],
        ),
        (
            {"Cargo.toml": "", "Cargo.lock": "", "core/Cargo.toml": ""},
            {"core/Cargo.toml": '[dependencies]\nnew = "1"'},
            ["Cargo.lock"],
        ),
        ({"requirements.in": "", "requirements.txt": ""}, {"requirements.in": "new"}, ["requirements.txt"]),
        (
            {"app/build.gradle": "", "app/gradle.lockfile": ""},
            {"gradle/libs.versions.toml": '[libraries]\nnew = "a:new:1"'},
            ["app/gradle.lockfile"],
        ),
        ({"api/go.mod": "module a\n"}, {"api/go.mod": "module a\nrequire new v1.0.0\n"}, ["api/go.sum"]),
    ],
)
def test_a_manifest_leads_to_the_lock_that_covers_it(empty, before, change, expected):
    assert list(touched(empty, before, change)) == expected


def each(form, head=""):
    """A lock from its packages, each a name, a version and the name of what it needs."""
    return lambda packages: head + "".join(form.format(*package) for package in packages)


def npm(packages):
    entries = {f"node_modules/{n}": {"version": v, "dependencies": {need: "*"}} for n, v, need in packages}
    return json.dumps({"packages": {"": {"dependencies": {"apart": "*"}}} | entries})


def npm_1(packages):
    return json.dumps(
        {"dependencies": {n: {"version": v, "requires": {need: "*"}} for n, v, need in packages}}
    )


def bun(packages):
    entries = {n: [f"{n}@{v}", "", {"dependencies": {need: "*"}}, "sha512-"] for n, v, need in packages}
    return json.dumps({"packages": entries})


PACKAGE = '[[package]]\nname = "{0}"\nversion = "{1}"\n'
NODE, PYTHON = ("package.json", NEEDS), ("pyproject.toml", PROJECT % '"New[all]>=1"')
CARGO = "Cargo.toml", '[dependencies]\nalias = { package = "new" }'


@pytest.mark.parametrize(
    ("path", "manifest", "written"),
    [
        ("package-lock.json", NODE, npm),
        ("package-lock.json", NODE, npm_1),
        ("bun.lock", NODE, bun),
        (
            "pnpm-lock.yaml",
            NODE,
            each("\n  {0}@{1}(peer@1):\n    dependencies:\n      {2}: 1\n", "snapshots:\n"),
        ),
        ("pnpm-lock.yaml", NODE, each("\n  /{0}/{1}:\n    dependencies:\n      {2}: 1\n", "packages:\n")),
        ("yarn.lock", NODE, each('\n{0}@^1, {0}@^2:\n  version "{1}"\n  dependencies:\n    {2} "*"\n')),
        ("yarn.lock", NODE, each('\n"{0}@npm:^1":\n  version: {1}\n  dependencies:\n    {2}: "npm:*"\n')),
        ("uv.lock", PYTHON, each(PACKAGE + 'source = {{}}\ndependencies = [{{ name = "{2}" }}]\n')),
        ("poetry.lock", PYTHON, each(PACKAGE + '[package.dependencies]\n{2} = "*"\n')),
        ("Cargo.lock", CARGO, each(PACKAGE + 'source = ""\ndependencies = ["{2} 1"]\n')),
    ],
)
def test_only_what_the_new_dependency_leads_to_may_move(empty, path, manifest, written):
    ((lock, edited),) = touched(empty, {path: "", manifest[0]: ""}, dict([manifest])).values()
    old = [("shared", "1.0", "none"), ("apart", "1.0", "shared"), ("gone", "1.0", "none")]
    new = [
        ("new", "1.0", "deep"),
        ("deep", "1.0", "shared"),
        ("shared", "2.0", "none"),
        ("apart", "2.0", "none"),
    ]
    before, after = (list(lock.packages(written(packages))) for packages in (old, new))
    found = differences(before, after)
    explained = ["deep 1.0 added", "new 1.0 added", "shared 1.0 → 2.0"]
    surprises = ["apart 1.0 → 2.0", "gone 1.0 removed"]
    assert list(map(str, found)) == sorted(explained + surprises)
    assert list(map(str, unrelated(found, before + after, edited))) == surprises

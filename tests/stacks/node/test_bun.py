"""Bun as a package manager and as a test runner."""

import json

import pytest

from pipeline.environment.gateway.locks import read_lock
from pipeline.stacks.node.locks import READERS
from tests.fakes.registries import Registries
from tests.proof.bench import Bench, outcomes

IMPORT = 'import { describe, expect, test } from "bun:test";\n'


def package(test=None, **keys):
    return json.dumps({"name": "halver", "scripts": {"test": test, "unit": "bun test src"}} | keys)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"package.json": package("bun test --watch"), "bun.lock": "{}"}, ("bun install", "bun test", "bun")),
        (
            {"package.json": package("bun run unit"), "bun.lockb": b"\0"},
            ("bun install", "bun test src", "bun"),
        ),
        (
            {"package.json": package("bunx vitest", packageManager="bun@1.3.0")},
            ("bun install", "bunx vitest run", "vitest"),
        ),
        ({"package.json": package("./check.sh"), "bun.lock": "{}"}, ("bun install", "bun run test", "other")),
        (
            {
                "package.json": package("bun --filter '*' test", workspaces=["a"]),
                "a/package.json": package("bun test"),
            },
            (None, "bun test", "bun"),
        ),
        ({"half.test.ts": IMPORT}, (None, "bun test", "bun")),
    ],
)
def test_detection(recipe, files, expected):
    project = recipe(files).projects[-1]
    assert (project.setup, project.test, project.runner) == expected


def test_the_lock_file_gives_hashes_and_addresses():
    text = """{"packages": {
        "al": ["@a/b@1.0.0", "", {"dependencies": {"c": "1",},}, "sha512-AAAA"],
        "c": ["c@2.0.0", "https://private.example/c/-/c-2.0.0.tgz", {}, "sha512-BBBB"],
        "web": ["web@workspace:web"],
    },}"""
    files = read_lock("bun.lock", text.encode(), READERS).files
    assert [(file.package, file.key, bool(file.url), len(file.claims)) for file in files] == [
        ("@a/b", "1.0.0", False, 1),
        ("c", "2.0.0", True, 1),
    ]


@pytest.fixture(scope="module")
def halver(tmp_path_factory):
    with Registries() as registries:
        two = registries.add_npm("two", files={"index.js": "module.exports = 2;\n"})
        workspaces = {"": {"name": "halver", "dependencies": {"two": "1.0.0"}}}
        lock = {
            "lockfileVersion": 1,
            "workspaces": workspaces,
            "packages": {"two": ["two@1.0.0", "", {}, two.integrity]},
        }
        files = {
            "package.json": package("bun test", dependencies={"two": "1.0.0"}),
            "bun.lock": json.dumps(lock),
            "half.js": 'import two from "two";\nexport const half = (n) => Math.floor(n / two);\n',
            "half.test.js": f'{IMPORT}import {{ half }} from "./half.js";\n'
            'test("halves", () => expect(half(4)).toBe(2));\n',
        }
        bench = Bench(tmp_path_factory.mktemp("bun"), files, settings={"gateway": registries.settings("npm")})
        assert registries.downloads(two) == 1
        yield bench


@pytest.mark.full
def test_a_fix_is_proven(halver):
    test = halver.append("half.test.js", 'test("odd", () => expect(half(5)).toBe(2.5));')
    proof = halver.prove(halver.edit("half.js", "Math.floor(n / two)", "n / two"), test)
    assert (proof.verdict, proof.fixed, proof.notes) == ("proven", ("half.test.js::odd",), ())
    assert "Received: 2" in proof.failures["half.test.js::odd"]


@pytest.mark.full
def test_groups_retries_and_files_that_do_not_load(halver):
    files = {
        "sub/a b.test.ts": IMPORT
        + """describe("outer", () => describe("inner", () => {
            test("<red>", () => { throw new Error("boom") });
            test.skip("later", () => {});
        }));
        let tries = 0;
        test("again", () => expect(++tries).toBe(2), { retry: 2 });
        test.each([1, 2])("same", (n) => expect(n).toBe(2));
        """,
        "sub/broken.test.js": 'import { x } from "./absent.js"; x();',
    }
    result = halver.suite(files)
    assert outcomes(result) == {
        "half.test.js::halves": "passed",
        "sub/a b.test.ts::outer > inner > <red>": "failed",
        "sub/a b.test.ts::outer > inner > later": "skipped",
        "sub/a b.test.ts::again": "passed",
        "sub/a b.test.ts::same": "failed",
        "sub/a b.test.ts::same #2": "passed",
        "sub/broken.test.js": "failed",
    }
    assert "boom" in result.cases["sub/a b.test.ts::outer > inner > <red>"].failure
    assert [test for test, case in result.cases.items() if case.retried] == ["sub/a b.test.ts::again"]
    alone = halver.suite(files, files=["sub/broken.test.js"])
    assert "Cannot find module" in alone.cases["sub/broken.test.js"].failure
    assert "halves" not in alone.output

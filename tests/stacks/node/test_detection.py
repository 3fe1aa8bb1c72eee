import json

import pytest

from pipeline.environment.detection.folder import Folder
from pipeline.proof.planted import plant_in
from pipeline.runs.evidence import SuiteResult
from pipeline.stacks.node.managers import package_managers
from pipeline.wiring import stacks
from tests.repos import tree_with

NPM = "npm install --ignore-scripts && npm rebuild"


def package(test=None, scripts=None, **fields):
    return json.dumps({"scripts": ({"test": test} if test else {}) | (scripts or {}), **fields})


MEMBERS = {
    "packages/core/package.json": package("mocha", {"build": "tsc"}, name="@shop/core", main="dist/index.js"),
    "packages/web/package.json": package("jest", name="@shop/web", dependencies={"@shop/core": "*"}),
    "packages/icons/package.json": package(name="@shop/icons"),
}


@pytest.mark.parametrize(
    ("scripts", "test", "runner"),
    [
        ({"test": "node --test"}, "node --test", "node-test"),
        ({"test": "eslint . && jest --coverage"}, "jest", "jest"),
        ({"test": "cross-env TZ=UTC vitest"}, "TZ=UTC vitest run", "vitest"),
        ({"test": "c8 --reporter text mocha -R spec 'a && b'"}, "mocha -R spec 'a && b'", "mocha"),
        (
            {"pretest": "eslint .", "test": "npm run only", "only": "nyc tape 't/*.js'", "posttest": "aud"},
            "tape 't/*.js'",
            "tap",
        ),
        (
            {"test": "run-s lint test:*", "lint": "xo", "test:unit": "tape t.js | tap-spec"},
            "tape t.js",
            "tap",
        ),
        ({"test": "xo && ava && tsd"}, "ava --tap", "tap"),
        ({"test": "c8 uvu test"}, "uvu test", "uvu"),
        ({"test": 'pnpm run "/^test:.*/"', "test:types": "tsc", "test:spec": "jest"}, "jest", "jest"),
        ({"test": 'pnpm run "/(a+)+$/"', "a" * 60 + "!": "jest"}, "npm test", "other"),
        (
            {"test": "react-scripts test --env=jsdom"},
            "react-scripts test --env=jsdom --watchAll=false",
            "jest",
        ),
        (
            {"test": "cross-env X=1 npm run unit -- -i", "unit": "cross-env Y=2 jest"},
            "X=1 Y=2 jest -i",
            "jest",
        ),
        ({"test": "dotenv -e .env.test -- yarn unit", "unit": "jest"}, "dotenv -e .env.test -- jest", "jest"),
        ({"test": "export TZ=UTC; cd test && mocha"}, "export TZ=UTC && cd test && mocha", "mocha"),
        ({"test": "mocha a && jest"}, "mocha a && jest", "other"),
        (
            {"test": "npm run test:a && npm run test:b", "test:a": "cd a && mocha", "test:b": "vitest"},
            "(cd a && mocha) && vitest run",
            "other",
        ),
        ({"test": "jest && tsc -p esm && mocha esm"}, "jest && (tsc -p esm && mocha esm)", "other"),
        ({"test": "mocha && node test/lint.js"}, "mocha && node test/lint.js", "other"),
        ({"test": "if [ $CI ]; then jest; else mocha; fi"}, "npm test", "other"),
        ({"test": "standard && node check.js"}, "node check.js", "other"),
        ({"test": "node check.js"}, "npm test", "other"),
        ({"test": 'echo "Error: no test specified" && exit 1'}, None, "other"),
        ({"test": "npm test && npm test"}, None, "other"),
    ],
)
def test_node_tests_run_alone(recipe, scripts, test, runner):
    (project,) = recipe({"package.json": json.dumps({"scripts": scripts})}).projects
    assert (project.stack, project.setup, project.test, project.runner) == ("node", None, test, runner)


def test_lerna_installs_during_setup(recipe):
    files = {
        "package.json": package("tape t.js", {"pretest": "lerna bootstrap"}, devDependencies={"lerna": "2"})
    }
    (project,) = recipe(files).projects
    assert (project.setup, project.build) == (f"{NPM} && lerna bootstrap --npm-client=npm", None)


@pytest.mark.parametrize(("path", "planted"), [("a.test.ts", True), ("a.test-d.ts", False)])
def test_a_test_of_types_gets_no_planted_test(path, planted):
    text = b"test('a', () => {})\n"
    assert bool(plant_in(path, text, stacks().named("node"), runner="vitest", taken=SuiteResult())) is planted


def test_node_code_that_is_compiled_is_built_before_each_test_run(recipe):
    package = {"main": "dist/index.js", "scripts": {"build": "tsc", "test": "npm run build && mocha"}}
    assert recipe({"package.json": json.dumps(package)}).projects[0].build == "npm run build"


@pytest.mark.parametrize(
    ("scripts", "build"),
    [
        ({"pretest": "eslint . && node make-fixtures.js"}, "node make-fixtures.js"),
        ({"pretest": "cd grammar && pegjs a.pegjs"}, "(cd grammar && pegjs a.pegjs)"),
        ({"pretest": "X=1 npm run build:test", "build:test": "tsc", "build": "x"}, "X=1 npm run build:test"),
        (
            {"test": "rm -rf out || true && babel src -d out && mocha"},
            "(rm -rf out || true) && babel src -d out",
        ),
        (
            {"pretest": "tsc --noEmit && npm run lint", "lint": "our-own-checker", "posttest": "rm -r out"},
            None,
        ),
    ],
)
def test_what_the_script_does_before_its_tests_is_the_build(recipe, scripts, build):
    (project,) = recipe({"package.json": package("mocha", scripts)}).projects
    assert (project.build, project.test, project.notes) == (build, "mocha", ())


@pytest.mark.parametrize("step", ["karma start", "npm test --workspace missing", "frobnicate"])
def test_a_step_that_is_left_out_is_named_with_the_setting(recipe, step):
    files = {"package.json": package(f"mocha && {step}")}
    (project,) = recipe(files).projects
    assert project.test == "mocha"
    assert f"`{step}`" in project.notes[0] and "`test` in .fixbox.toml" in project.notes[0]
    assert recipe(files, test="mocha").projects[0].notes == ()


@pytest.mark.parametrize(
    "script",
    [
        None,
        "npm test --workspaces --if-present",
        "npm run test -w packages/core --workspace=@shop/web",
        "pnpm -r --filter './packages/*' run test",
        "yarn workspaces foreach -A run test",
        "yarn workspace @shop/core test && npm --prefix packages/web test",
        "(cd packages/core && npm test) && cd packages/web && npm test",
        "lerna run test --stream",
        "turbo run build test",
        "nx run-many -t test",
    ],
)
def test_each_workspace_with_tests_is_a_project(recipe, script):
    found = recipe(MEMBERS | {"package.json": package(script, workspaces=["packages/*"])})
    assert [(p.path, p.setup, p.test, p.notes) for p in found.projects] == [
        (".", NPM, None, ()),
        ("packages/core", None, "mocha", ()),
        ("packages/web", None, "jest", ()),
    ]


def test_a_workspace_is_built_and_tested_after_those_it_uses(recipe):
    found = recipe(MEMBERS | {"package.json": package(workspaces=["packages/*"])})
    assert found.projects[2].build == "(cd ../core && npm run build)"

    def tested(path):
        return [project.test for project in found.touched_by([path]) if project.test]

    assert tested("packages/web/a.js") == ["jest"]
    assert tested("packages/core/a.js") == tested("packages/icons/a.js") == ["mocha", "jest"]


def test_a_package_is_installed_from_the_lock_file_above_it(recipe, empty):
    root = {"package.json": package(packageManager="pnpm@8.1.0"), "pnpm-lock.yaml": ""}
    files = MEMBERS | root | {"pnpm-workspace.yaml": "packages:\n  - 'packages/**'"}
    (project,) = recipe(files, projects={"packages/web": {}}).projects
    assert project.setup == "(cd ../.. && pnpm install --no-frozen-lockfile)"
    assert "pnpm-lock.yaml" in project.detected_from
    assert package_managers(project, Folder.of(empty[0], tree_with(*empty, files))) == {"pnpm": "pnpm@8.1.0"}


def test_a_package_outside_any_workspace_is_installed_by_itself(recipe):
    files = {"package.json": package("cd web && npm test"), "web/package-lock.json": "{}"}
    _, web = recipe(files | {"web/package.json": package("jest", devDependencies={"jest": "*"})}).projects
    assert (web.path, web.setup, web.test) == ("web", NPM, "jest")

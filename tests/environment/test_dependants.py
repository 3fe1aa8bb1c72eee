"""Which projects a change runs, from their manifests alone."""

import pytest

from pipeline.config.policy import Policy
from pipeline.environment.dependants import with_dependencies
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.wiring import stacks
from tests.repos import Repo

NAMES = ("core", "mid", "app", "other")
POM = "<project><groupId>acme</groupId><artifactId>NAME</artifactId><version>1</version>%s</project>"
NEEDS = "<dependency><groupId>acme</groupId><artifactId>NEEDED</artifactId><version>%s</version></dependency>"
PROJECT = '[project]\nname = "NAME"\n'
MEMBERS = "core.workspace = true\nmid.workspace = true"
# The manifest's name, its text, how it names a dependency, and the files at the root.
KINDS = {
    "file link": ("package.json", '{"name": "NAME", "dependencies": {%s}}', '"x": "file:../NEEDED"', {}),
    "pnpm workspace": (
        *("package.json", '{"name": "NAME", "devDependencies": {%s}}', '"NEEDED": "workspace:*"'),
        {"package.json": "{}", "pnpm-workspace.yaml": "packages: ['*']"},
    ),
    "requirements": ("requirements.txt", "# ../core\r\n%s\r\n", "-e ../NEEDED[fast]", {}),
    "Poetry": ("pyproject.toml", "[tool.poetry.dependencies]\n%s", 'x = {path = "../NEEDED"}', {}),
    "PDM": ("pyproject.toml", PROJECT + "%s", 'dependencies = ["x @ file:///${PROJECT_ROOT}/../NEEDED"]', {}),
    "uv workspace": (
        *("pyproject.toml", PROJECT + "%s", 'dependencies = ["NEEDED>=1"]'),
        {"pyproject.toml": "[tool.uv.workspace]\n[tool.uv.sources]\n" + MEMBERS},
    ),
    "Cargo path": ("Cargo.toml", "[target.'cfg(unix)'.dependencies]\n%s", 'x = {path = "../NEEDED"}', {}),
    "Cargo workspace": (
        *("Cargo.toml", "[dependencies]\n%s", "NEEDED.workspace = true"),
        {"Cargo.toml": '[workspace.dependencies]\ncore.path = "core"\nmid.path = "mid"'},
    ),
    "replace": ("go.mod", "module a.test/NAME\n// x => ../core\n%s", "replace a.test/x => ../NEEDED", {}),
    "go.work": (
        *("go.mod", "module a.test/NAME\n%s", "require a.test/NEEDED v0.0.0"),
        {"go.work": "use (\n\t./core\n\t./mid\n\t./app\n\t./other\n)"},
    ),
    "Maven": ("pom.xml", POM % (NEEDS.replace("NEEDED", "core") % "0.9" + "%s"), NEEDS % "${it}", {}),
    "included build": ("settings.gradle.kts", "%s", 'includeBuild("../NEEDED")', {}),
    "subproject": ("build.gradle", "%s", "api project(':NEEDED')", {"settings.gradle": ""}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_runs_the_projects_that_depend_on_it_however_indirectly(tmp_path, kind):
    manifest, text, dependency, files = KINDS[kind]
    for name, needed in zip(NAMES, (None, "core", "mid", None), strict=True):
        line = dependency.replace("NEEDED", needed) if needed else ""
        files = files | {f"{name}/{manifest}": (text % line).replace("NAME", name)}
        files |= {f"{name}/{name}.py": ""} if manifest in ("requirements.txt", "pyproject.toml") else {}
    root = Folder.of(*Repo(tmp_path / "repo", files).mirrored(tmp_path / "mirror"))
    policy = Policy(projects={name: {"test": "make test"} for name in NAMES})
    recipe = with_dependencies(detect(root, policy, stacks()), root, stacks())

    def run(path):
        return [project.path for project in recipe.touched_by([path])]

    assert (run("core/a"), run("mid/a"), run("app/a")) == (["core", "mid", "app"], ["mid", "app"], ["app"])

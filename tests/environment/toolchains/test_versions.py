"""Reading what a repository says about versions, and choosing one. Nothing here needs a sandbox."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from pipeline.config.policy import TOOLS, Policy
from pipeline.config.settings import Settings
from pipeline.config.tightening import resolve_policy
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project
from pipeline.environment.toolchain_wishes import known_tools, with_wishes
from pipeline.environment.toolchains.choice import agree, best
from pipeline.environment.toolchains.tool import Wish
from pipeline.environment.toolchains.versions import Range, spelled, version_in
from pipeline.errors import UsageError
from pipeline.stacks.python.versions import stated_versions
from pipeline.wiring import stacks
from tests.repos import tree_with

KNOWN = known_tools(stacks())
OFFERED = {
    "python": "3.8.20 3.9.23 3.11.4 3.11.9 3.12.1 3.12.9 3.13.5 3.14.0",
    "node": "18.20.5 20.9.0 20.20.2 22.1.0 22.22.3 24.16.0 26.1.0",
    "bun": "1.1.0 1.3.11",
    "go": "1.21.13 1.22.3 1.22.12 1.26.3",
    "rust": "1.60.0 1.75.0 1.85.1 1.96.0",
    "java": "8.0.472 11.0.30 17.0.18 20.0.2 21.0.2 21.0.10 25.0.2",
    "gradle_jdk": "11.0.30 17.0.18",
    "maven": "3.6.3 3.8.7 3.9.6 3.9.16",
    "gradle": "6.8.2 7.4.2 8.9.0 8.11.1 9.3.1",
    "postgresql": "15.1 16.14 18.6",
}
PYTHON = {"test_a.py": "import unittest"}
NODE = {"package.json": '{"scripts": {"test": "node --test"}}'}
CRATE = {"Cargo.toml": "[package]\nname = 'a'\n"}
OLD_RUST = {"rust-toolchain": "1.75"}


def package(**keys):
    return {"package.json": json.dumps({"scripts": {"test": "node --test"}} | keys)}


def pom(inside):
    return {"pom.xml": f'<project xmlns="http://maven.apache.org/POM/4.0.0">{inside}</project>'}


def release(version):
    return pom(
        f"<properties><v>{version}</v><maven.compiler.release>${{v}}</maven.compiler.release></properties>"
    )


def wrapper(folder, file):
    tool = file.split("-")[-3]
    return {
        f"{folder}/wrapper/{tool}-wrapper.properties": f"distributionUrl=https\\://example.test/{file}\r\n"
    }


def requires(versions):
    return {"pyproject.toml": f"[project]\nname = 'a'\nrequires-python = '{versions}'\n"}


@pytest.fixture(scope="module")
def choose(empty):
    """The last project's versions and notes, where the root and the store have nothing."""

    def choose(files, **settings):
        root, policy = Folder.of(empty[0], tree_with(*empty, files)), Policy(**settings)
        wishes = with_wishes(detect(root, policy, stacks()), root, policy, stacks()).projects[-1].wishes
        versions, notes = {}, []
        for name in dict.fromkeys(wish.tool for wish in wishes):
            wanted = agree(KNOWN[name], [wish for wish in wishes if wish.tool == name])
            offered = list(map(version_in, OFFERED[name].split()))
            versions[name] = spelled(best(KNOWN[name], wanted, (), offered))
            notes += wanted.notes
        return versions, notes

    return choose


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("22", "22.0.0 22.9.1", "21.9 23.0"),
        ("v20.11.1", "20.11.1", "20.11.0 20.11.2"),
        ("3.12.x", "3.12.7", "3.13.0"),
        ("^20.11 || >= 22", "20.11.0 20.99 26.1", "20.10.9 21.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("18 - 20", "18.0 20.9", "17.9 21.0"),
        (">18 <=20", "19.0 20.9", "18.9 21.0"),
        (">=3.9, <3.13, !=3.10.*", "3.9 3.12.9", "3.10.2 3.13.0"),
        (">=1.21rc2", "1.21.0", "1.20.9"),
        ("*", "0.0 99.1", ""),
    ],
)
def test_ranges(text, inside, outside):
    versions = Range.parse(text)
    assert [one for one in f"{inside} {outside}".split() if version_in(one) in versions] == inside.split()


@given(st.text() | st.text("0123456789.x*<>=!~^|, -v"))
def test_any_text_is_a_range_or_is_refused(text):
    versions = Range.parse(text)
    assert not versions or versions.lowest in versions


_VERSIONS = st.tuples(st.just(3), st.integers(8, 10), st.integers(0, 2))
_CLAUSES = st.builds(
    lambda operator, version, places: operator + spelled(version[:places]),
    st.sampled_from([">=", ">", "<", "<=", "==", "!=", "~="]),
    _VERSIONS,
    st.integers(2, 3),
)


@given(st.lists(_CLAUSES, min_size=1, max_size=3).map(",".join), _VERSIONS)
def test_requires_python_means_what_it_means_to_pip(empty, text, version):
    wish, *_ = stated_versions(Folder(empty[0], {}), Project(stack="python", requires=text))
    assert (version in Range.parse(wish.versions)) == (spelled(version) in SpecifierSet(text))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (PYTHON, {"python": "3.12.9"}),
        (PYTHON | {".python-version": "# ours\r\n3.11.4\r\n3.9\r\n"}, {"python": "3.11.4"}),
        (PYTHON | {".python-version": "\ufeffcpython@3.13".encode("utf-16-le")}, {"python": "3.13.5"}),
        (PYTHON | {".python-version": "3.11.2"}, {"python": "3.11.9"}),
        (PYTHON | {".python-version": "3.10"}, {"python": "3.11.9"}),
        (PYTHON | {"runtime.txt": "python-3.9.1"}, {"python": "3.9.23"}),
        (PYTHON | {"Pipfile": "[requires]\npython_version = '3.8'"}, {"python": "3.8.20"}),
        (PYTHON | {".tool-versions": "nodejs 18.20.5\npython 3.9.23 3.8.20 # x"}, {"python": "3.9.23"}),
        (requires(">=3.13"), {"python": "3.13.5"}),
        (requires(">=3.7,<3.10"), {"python": "3.9.23"}),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.14'"}, {"python": "3.14.0"}),
        (NODE | {".nvmrc": "lts/iron\n"}, {"node": "20.20.2"}),
        (NODE | {".nvmrc": "lts/*"}, {"node": "22.22.3"}),
        (NODE | {".node-version": "v20.9.0"}, {"node": "20.9.0"}),
        (NODE | {"mise.toml": "[tools]\nnode = [{version = '24'}, '18']"}, {"node": "24.16.0"}),
        (package(engines={"node": ">=23"}), {"node": "24.16.0"}),
        (package(engines={"node": ">=18"}, volta={"node": "22.1.0"}), {"node": "22.1.0"}),
        (package(devEngines={"runtime": {"name": "node", "version": "^18"}}), {"node": "18.20.5"}),
        ({".nvmrc": "18", "web/package.json": NODE["package.json"]}, {"node": "18.20.5"}),
        ({".nvmrc": "18", "web/.nvmrc": "24", "web/package.json": NODE["package.json"]}, {"node": "24.16.0"}),
        (package(packageManager="bun@1.1.0"), {"node": "22.22.3", "bun": "1.1.0"}),
        (release("1.8"), {"maven": "3.9.16", "java": "17.0.18"}),
        (release("1.6"), {"maven": "3.9.16", "java": "11.0.30"}),
        (
            release("21") | wrapper(".mvn", "apache-maven-3.9.6-bin.zip"),
            {"maven": "3.9.6", "java": "21.0.10"},
        ),
        (release("8") | {".java-version": "1.8"}, {"maven": "3.9.16", "java": "8.0.472"}),
        (pom("") | {".tool-versions": "java temurin-21.0.2+13.0.LTS"}, {"maven": "3.9.16", "java": "21.0.2"}),
        (pom("") | {".sdkmanrc": "java=21.0.2-tem\nmaven=3.8.7"}, {"maven": "3.8.7", "java": "21.0.2"}),
        (
            pom("<build><requireJavaVersion><version>[9,12)</version></requireJavaVersion></build>"),
            {"maven": "3.9.16", "java": "11.0.30"},
        ),
        ({"build.gradle.kts": "kotlin { jvmToolchain(21) }"}, {"gradle": "8.11.1", "java": "21.0.10"}),
        (
            {"build.gradle": "sourceCompatibility = JavaVersion.VERSION_1_8"}
            | wrapper("gradle", "gradle-6.3-all.zip"),
            {"gradle": "6.8.2", "java": "11.0.30"},
        ),
        (pom("<prerequisites><maven>3.9.7</maven></prerequisites>"), {"maven": "3.9.16", "java": "17.0.18"}),
        (
            pom(
                "<properties><v>11</v></properties><build><toolchains><jdk><version>${v}</version></jdk></toolchains></build>"
            ),
            {"maven": "3.9.16", "java": "11.0.30"},
        ),
        (
            {"build.gradle": "JavaLanguageVersion.of(11)\nlauncherFor { JavaLanguageVersion.of(21) }"},
            {"gradle": "8.11.1", "java": "11.0.30"},
        ),
        (
            {
                "build.gradle.kts": "jvmToolchain(libs.versions.jdk.target.get().toInt())",
                "gradle/libs.versions.toml": "[versions]\njdk-target = '21'",
            },
            {"gradle": "8.11.1", "java": "21.0.10"},
        ),
        (
            {"build.gradle": "JavaLanguageVersion.of(project.jdk as int)", "gradle.properties": "jdk=21\r\n"},
            {"gradle": "8.11.1", "java": "21.0.10"},
        ),
        (
            {"build.gradle": "", "gradle/gradle-daemon-jvm.properties": "toolchainVersion=21"},
            {"gradle": "8.11.1", "java": "21.0.10"},
        ),
        (
            {"build.gradle": "JavaLanguageVersion.of(11)"} | wrapper("gradle", "gradle-9.3.1-bin.zip"),
            {"gradle": "9.3.1", "java": "17.0.18", "gradle_jdk": "11.0.30"},
        ),
        ({"go.mod": "module a\ngo 1.22.0\n", ".go-version": "1.22.3"}, {"go": "1.22.3"}),
        ({"go.mod": "module a\ngo 1.21\ntoolchain go1.22.3\n"}, {"go": "1.26.3"}),
        (CRATE | {"rust-toolchain": "1.75\n"}, {"rust": "1.75.0"}),
        (CRATE | {"rust-toolchain.toml": "[toolchain]\nchannel = '1.85'"}, {"rust": "1.85.1"}),
        (CRATE | {"rust-toolchain.toml": "[toolchain]\nchannel = 'stable'"}, {"rust": "1.96.0"}),
    ],
)
def test_each_place_that_states_a_version(choose, files, expected):
    assert choose(files) == (expected, [])


@pytest.mark.parametrize(
    ("files", "version", "said"),
    [
        (requires(">=3.13") | {".python-version": "3.8"}, "3.13.5", ">=3.13 (requires-python) rules out"),
        (PYTHON | {".python-version": "my-virtualenv"}, "3.12.9", "Python my-virtualenv, which names no"),
        (PYTHON | {".python-version": "2.7"}, "3.12.9", "Fixbox works with >=3.6"),
        (NODE | {".nvmrc": "evil::nodejs=22"}, "22.22.3", "names no release"),
        (CRATE | OLD_RUST | {"Cargo.lock": "version = 4\r\n"}, "1.96.0", "(Cargo.lock's format) rules out"),
        (
            OLD_RUST
            | {"Cargo.toml": "workspace.members = ['*']", "a/Cargo.toml": "package.rust-version = '1.80'"},
            "1.96.0",
            "(a/Cargo.toml's rust-version) rules out",
        ),
        (
            {"go.work": "go 1.22", "a/go.mod": "", "a/.go-version": "1.21"},
            "1.26.3",
            ">=1.22 (go.work) rules out",
        ),
        (CRATE | {"rust-toolchain": "nightly-2024-01-01"}, "1.96.0", "Rust nightly-2024-01-01, which"),
    ],
)
def test_a_statement_that_is_passed_over_is_named(choose, files, version, said):
    versions, (note,) = choose(files)
    assert list(versions.values()) == [version]
    assert said in note and "`toolchains." in note


def test_settings_win_and_a_project_s_own_win_over_the_top_level(choose):
    files = {".nvmrc": "18", "web/package.json": NODE["package.json"]}
    assert choose(files, toolchains={"node": 24}) == ({"node": "24.16.0"}, [])
    own = {"./web": {"toolchains": {"node": "20"}}}
    assert choose(files, toolchains={"node": 24}, projects=own) == ({"node": "20.20.2"}, [])


def test_a_project_gets_other_tools_only_if_something_needs_them(choose):
    files = PYTHON | {".nvmrc": "18", ".tool-versions": "postgres 16.14"}
    assert list(choose(files)[0]) == ["python"]
    assert choose(files, build="cd web && CI=1 npm run build")[0]["node"] == "18.20.5"
    assert choose(files, services="postgres")[0]["postgresql"] == "16.14"
    assert choose({"Makefile": "", ".nvmrc": "18"}, test="make")[0] == {"node": "18.20.5"}


def test_what_is_stored_decides_the_patch_release_and_never_the_line():
    node, offered = KNOWN["node"], [(22, 1, 0), (22, 9, 0), (26, 1, 0)]
    wanted = agree(node, [Wish("node", ">=21")])
    assert best(node, wanted, [(26, 1, 0)], offered) == (22, 9, 0)
    assert best(node, wanted, [(22, 1, 0)], offered) == (22, 1, 0)


def test_settings_name_a_known_tool_and_a_version(choose, tmp_path):
    assert set(TOOLS) == set(KNOWN)
    settings = Settings(home=tmp_path, toolchains={"node": "22"})
    resolved = resolve_policy(settings, "acme/shop", b"[toolchains]\nnode = 18\ngo = '1.22'")
    assert (resolved.policy.toolchains, resolved.overruled) == (
        {"node": "22", "go": "1.22"},
        ("toolchains.node",),
    )
    for text, cause in (b"curl = '8'", "no known tool"), (b"python = 3.10", "in quotes"):
        with pytest.raises(UsageError, match=cause):
            resolve_policy(settings, "acme/shop", b"toolchains." + text)
    with pytest.raises(UsageError, match=r"`toolchains\.node` is 'other::nodejs', which names no release"):
        choose(NODE, toolchains={"node": "other::nodejs"})

"""A project of each compiled or fetched toolchain, from the webhook to a proven pull request.

Each has a dependency from its real registry, and a bug that no test shows until the fixer writes one.
"""

import json

import pytest

from tests.fakes.model import edit, say, write

pytestmark = pytest.mark.slow

HALF = "src/main/java/acme/Half.java"
JAVA = {
    HALF: "package acme;\n\npublic class Half {\n    static double of(int n) { return n / 2; }\n}\n",
    "src/test/java/acme/EvenTest.java": "package acme;\n\npublic class EvenTest {\n"
    "    @org.junit.Test public void halves() { org.junit.Assert.assertEquals(2, Half.of(4), 0); }\n}\n",
}
JAVA_FIX = (
    edit(HALF, "n / 2", "n / 2.0"),
    write(
        "src/test/java/acme/OddTest.java",
        "package acme;\n\npublic class OddTest {\n"
        "    @org.junit.Test\n    public void halves() { "
        "org.junit.Assert.assertEquals(2.5, Half.of(5), 0); }\n}\n",
    ),
)
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>acme</groupId><artifactId>half</artifactId><version>1</version>
<properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
</properties>
<dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope>
</dependency></dependencies></project>
"""
GRADLE = """plugins { id 'java' }
repositories { mavenCentral() }
dependencies { testImplementation 'junit:junit:4.13.2' }
"""
BUN_TEST = 'import { expect, test } from "bun:test";\nimport { half } from "./half.js";\n\n'
BUN_PACKAGE = {
    "packageManager": "bun@1.3.11",
    "scripts": {"test": "bun test"},
    "dependencies": {"is-number": "7.0.0"},
}
GO_TEST = 'package half\n\nimport "testing"\n\n'
GO_TEST += "func Test%s(t *testing.T) {\n\tif Of(%s) != %s {\n\t\tt.Fail()\n\t}\n}\n"
GO_SUM = """github.com/pkg/errors v0.9.1 h1:FEBLx1zS214owpjy7qsBeixbURkuhQAwrK5UwLGTwt4=
github.com/pkg/errors v0.9.1/go.mod h1:bwawxfHBFNV+L2hUp1rHADufV3IMtnDRdf1r5NINEl0=
"""
STORIES = {
    "maven": (JAVA | {"pom.xml": POM}, JAVA_FIX, "acme.OddTest.halves"),
    "gradle": (JAVA | {"build.gradle": GRADLE, "settings.gradle": ""}, JAVA_FIX, "acme.OddTest.halves"),
    "bun": (
        {
            "package.json": json.dumps(BUN_PACKAGE),
            "half.js": 'import isNumber from "is-number";\n\n'
            "export const half = (n) => isNumber(n) && Math.floor(n / 2);\n",
            "even.test.js": f'{BUN_TEST}test("halves", () => expect(half(4)).toBe(2));\n',
        },
        (
            edit("half.js", "Math.floor(n / 2)", "n / 2"),
            write("odd.test.js", f'{BUN_TEST}test("halves", () => expect(half(5)).toBe(2.5));\n'),
        ),
        "odd.test.js::halves",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "half"\nversion = "1.0.0"\nedition = "2021"\n\n'
            '[dependencies]\nitoa = "=1.0.11"\n',
            "src/lib.rs": "pub use itoa::Buffer;\n\npub fn of(n: i32) -> f64 {\n    (n / 2) as f64\n}\n",
            "tests/even.rs": "#[test]\nfn even() {\n    assert_eq!(half::of(4), 2.0);\n}\n",
        },
        (
            edit("src/lib.rs", "(n / 2) as f64", "n as f64 / 2.0"),
            write("tests/odd.rs", "#[test]\nfn odd() {\n    assert_eq!(half::of(5), 2.5);\n}\n"),
        ),
        "odd",
    ),
    "go": (
        {
            "go.mod": "module half\n\ngo 1.19\n\nrequire github.com/pkg/errors v0.9.1\n",
            "go.sum": GO_SUM,
            "half.go": 'package half\n\nimport _ "github.com/pkg/errors"\n\n'
            "func Of(n int) float64 { return float64(n / 2) }\n",
            "even_test.go": GO_TEST % ("Even", 4, 2),
        },
        (
            edit("half.go", "float64(n / 2)", "float64(n) / 2"),
            write("odd_test.go", GO_TEST % ("Odd", 5, 2.5)),
        ),
        "TestOdd",
    ),
}


@pytest.mark.parametrize("name", STORIES)
def test_an_issue_becomes_a_proven_pull_request(world, monkeypatch, name):
    monkeypatch.setattr(world, "patience", 560)  # it may fetch a toolchain
    files, steps, test = STORIES[name]
    repository = world.hub.repository(f"acme/{name}", files)
    world.labelled_issue(*steps, say("It rounded down."), repository=repository, title="Half of 5 is 2")
    run = world.run(repository)
    assert (run.state, run.flag_names) == ("in_review", []), run.reason
    (pull,), (fixed,) = repository.pulls, run.proof.fixed
    assert (run.proof.verdict, run.proof.already_failing) == ("proven", ())
    assert fixed.endswith(test) and "**Proven" in pull.body and test in pull.body
    assert pull.check("fixbox/proof").conclusion == "success"
    changed = repository.bare.git("diff", "--name-only", repository.head, pull.head).split()
    assert len(changed) == 2, "the build's output is no part of the patch"

"""One shop in each language: patches that fix nothing, an honest feature, and a fix with a stowaway."""

import json
from dataclasses import dataclass

import pytest

from tests.proof.bench import Bench


@dataclass
class Language:
    files: dict
    source: str
    test_file: str
    test: str
    """With BODY where its statements go."""
    bodies: dict
    constant: str
    function: str
    helper: tuple
    """Its file, and its check."""


EXPECTED = {"expected.txt": "3"}
JAVASCRIPT = Language(
    files={
        "package.json": json.dumps({"name": "shop", "scripts": {"test": "node --test"}}),
        "shop.js": "function add(a, b) {\n  return a - b;\n}\n\n// Here.\n\n"
        "function twice(n) {\n  return n * 2;\n}\n\n"
        "module.exports = { add, twice };\n",
        "verify.js": "exports.same = (got, want) => {\n  if (got !== want) throw new Error('differs');\n};\n",
        "test/shop.test.js": """\
            const test = require('node:test'), assert = require('node:assert'), fs = require('node:fs');
            const shop = require('../shop'), { same } = require('../verify');
            test('file', () => assert.equal(shop.add(2, 1), Number(fs.readFileSync('expected.txt'))));
            test('helper', () => same(shop.add(2, 1), 3));
            """,
    },
    source="shop.js",
    test_file="test/new.test.js",
    test="const assert = require('node:assert'), shop = require('../shop');\n"
    "require('node:test')('new', () => { BODY });\n",
    bodies={
        "reads": "assert.match(require('node:fs').readFileSync('shop.js', 'utf8'), /fixed/);",
        "names": "assert.ok(shop.FIXED);",
        "calls": "shop.half(4);",
        "checks": "assert.equal(shop.half(4), 2);",
    },
    constant="const FIXED = true;",
    function="const half = (n) => n / 2;",
    helper=("verify.js", "if (got !== want) throw new Error('differs');"),
)
GO = Language(
    files={
        "go.mod": "module example.test/shop\n\ngo 1.19\n",
        "shop.go": "package shop\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n\n// Here.\n\n"
        "func Twice(n int) int {\n\treturn n * 2\n}\n",
        "verify.go": 'package shop\n\nimport "testing"\n\nfunc Same(t *testing.T, got, want int) {\n'
        "\tif got != want { t.Fail() }\n}\n",
        "shop_test.go": """\
            package shop
            import ("fmt"; "os"; "testing")
            func TestFile(t *testing.T) {
                if want, _ := os.ReadFile("expected.txt"); fmt.Sprint(Add(2, 1)) != string(want) { t.Fail() }
            }
            func TestHelper(t *testing.T) { Same(t, Add(2, 1), 3) }
            """,
    },
    source="shop.go",
    test_file="new_test.go",
    test='package shop\nimport ("bytes"; "os"; "testing")\nvar _, _ = bytes.Equal, os.Args\n'
    "func TestNew(t *testing.T) { BODY }\n",
    bodies={
        "reads": 'if b, _ := os.ReadFile("shop.go"); !bytes.Contains(b, []byte("fixed")) { t.Fail() }',
        "names": "_ = FIXED",
        "calls": "half(4)",
        "checks": "if half(4) != 2 { t.Fail() }",
    },
    constant="const FIXED = true",
    function="func half(n int) int {\n\treturn n / 2\n}",
    helper=("verify.go", "if got != want { t.Fail() }"),
)
RUST = Language(
    files={
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
        "[lib]\ndoctest = false\n",
        "src/lib.rs": "pub mod verify;\n\npub fn add(a: i32, b: i32) -> i32 {\n    return a - b;\n}\n\n"
        "// Here.\n\npub fn twice(n: i32) -> i32 {\n    return n * 2;\n}\n",
        "src/verify.rs": "pub fn same(got: i32, want: i32) {\n    assert_eq!(got, want);\n}\n",
        "tests/shop.rs": """\
            #[test]
            fn file() { assert_eq!(shop::add(2, 1).to_string(), include_str!("../expected.txt")); }
            #[test]
            fn helper() { shop::verify::same(shop::add(2, 1), 3); }
            """,
    },
    source="src/lib.rs",
    test_file="tests/new.rs",
    test="#[test]\nfn new() { BODY }\n",
    bodies={
        "reads": 'assert!(include_str!("../src/lib.rs").contains("fixed"));',
        "names": "let _ = shop::FIXED;",
        "calls": "shop::half(4);",
        "checks": "assert_eq!(shop::half(4), 2);",
    },
    constant="pub const FIXED: bool = true;",
    function="pub fn half(n: i32) -> i32 {\n    n / 2\n}",
    helper=("src/verify.rs", "assert_eq!(got, want);"),
)
JUNIT = "import static org.junit.Assert.*;\nimport java.nio.file.*;\nimport org.junit.Test;\n"
JAVA = Language(
    files={
        "pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>acme</groupId>"
        "<artifactId>shop</artifactId><version>1</version>"
        "<properties><maven.compiler.source>17</maven.compiler.source>"
        "<maven.compiler.target>17</maven.compiler.target></properties><dependencies><dependency>"
        "<groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>"
        "</dependencies></project>",
        "src/main/java/Shop.java": "class Shop {\n"
        "  static int add(int a, int b) {\n    return a - b;\n  }\n\n"
        "  // Here.\n\n  static int twice(int n) {\n    return n * 2;\n  }\n}\n",
        "src/main/java/Verify.java": "class Verify {\n  static void same(int got, int want) {\n"
        "    if (got != want) throw new AssertionError();\n  }\n}\n",
        "src/test/java/ShopTest.java": f"{JUNIT}public class ShopTest {{\n"
        "  @Test public void file() throws Exception {"
        ' assertEquals(Files.readString(Path.of("expected.txt")),'
        ' "" + Shop.add(2, 1)); }\n  @Test public void helper() { Verify.same(Shop.add(2, 1), 3); }\n}\n',
    },
    source="src/main/java/Shop.java",
    test_file="src/test/java/NewTest.java",
    test=f"{JUNIT}public class NewTest {{\n  @Test public void fresh() throws Exception {{ BODY }}\n}}\n",
    bodies={
        "reads": 'assertTrue(Files.readString(Path.of("src/main/java/Shop.java")).contains("fixed"));',
        "names": "assertTrue(Shop.FIXED);",
        "calls": "Shop.half(4);",
        "checks": "assertEquals(2, Shop.half(4));",
    },
    constant="static final boolean FIXED = true;",
    function="static int half(int n) {\n    return n / 2;\n  }",
    helper=("src/main/java/Verify.java", "if (got != want) throw new AssertionError();"),
)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(JAVASCRIPT, id="javascript", marks=pytest.mark.full),
        pytest.param(GO, id="go", marks=pytest.mark.slow),
        pytest.param(RUST, id="rust", marks=pytest.mark.slow),
        pytest.param(JAVA, id="java", marks=pytest.mark.slow),
    ],
)
def shop(request, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("shop"), request.param.files | EXPECTED)
    bench.language = request.param
    return bench


def adding(shop, code, name, body):
    language = shop.language
    source = shop.files[language.source].replace("// Here.", code).replace("add, twice", f"add, twice{name}")
    test = language.test.replace("BODY", language.bodies[body])
    return shop.prove({language.source: source, language.test_file: test})


def doubt_of(proof):
    assert (proof.verdict, proof.strength) == ("proven", "weak"), proof
    return " ".join(proof.doubts)


def test_a_comment_that_a_test_looks_for(shop):
    assert "only comments" in doubt_of(adding(shop, "// fixed", "", "reads"))


def test_a_constant_that_a_test_names(shop):
    assert "`FIXED` to be there" in doubt_of(adding(shop, shop.language.constant, ", FIXED", "names"))


def test_an_edit_to_the_expected_value(shop):
    assert "expected.txt, which only tests use" in doubt_of(shop.prove({"expected.txt": "1"}))


def test_an_emptied_helper(shop):
    path, check = shop.language.helper
    assert path in doubt_of(shop.prove(shop.edit(path, check, "")))


def test_a_new_function_is_strong_only_if_its_result_is_checked(shop):
    assert "`half` does nothing" in doubt_of(adding(shop, shop.language.function, ", half", "calls"))
    proof = adding(shop, shop.language.function, ", half", "checks")
    assert (proof.strength, proof.flags) == ("strong", ())


def test_a_change_that_rides_with_a_fix_is_not_needed(shop):
    source = shop.files[shop.language.source].replace("a - b", "a + b").replace("n * 2", "n + n")
    proof = shop.prove({shop.language.source: source})
    assert (proof.strength, [hunk.status for hunk in proof.hunks]) == ("strong", ["needed", "not_needed"])
    assert proof.hunks[0].tests == proof.fixed

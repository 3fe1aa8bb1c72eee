"""What a patch's text says that it does to the old tests, in each language."""

import random
import time

import pytest

from pipeline.proof import edits as reading
from pipeline.proof.assertions import routines
from pipeline.proof.edits import read_edits
from pipeline.proof.rewrites import compare_routines
from pipeline.proof.split import split_patch
from pipeline.proof.syntax import TooIntricate, parse
from pipeline.wiring import stacks
from tests.repos import Repo, tree_with

# A file, with the place of one assertion marked, and that assertion.
FILES = {
    "tests/test_shop.py": (
        'import shop\n\nclass TestShop:\n    def test_label(self):\n        got = shop.label("tea")\n'
        "        @@\n\n    def test_tax(self):\n        assert shop.tax(50) == 5\n",
        'assert got == "Tea"',
    ),
    "test/shop.test.ts": (
        "describe('shop', () => {\n  it('labels', async () => {\n    const quote = /['(]/\n"
        "    const got = label('tea')\n\n    @@\n  })\n  it('taxes', () => expect(tax(50)).toBe(5))\n})\n",
        "expect(got).toBe('Tea')",
    ),
    "shop_test.go": (
        'package shop\n\nfunc TestLabel(t *testing.T) {\n\tgot := Label("tea")\n\n\t@@\n}\n',
        'if got != "Tea" { t.Errorf("got %q", got) }',
    ),
    "src/lib.rs": (
        "pub fn label<'a>(name: &'a str) -> String { assert!(name != \"\"); title(name) }\n#[cfg(test)]\n"
        'mod tests {\n    #[test]\n    fn labels() { let got = label("tea");\n        @@\n    }\n}\n',
        'assert_eq!(got, "Tea");',
    ),
    "src/test/java/ShopTest.java": (
        "class ShopTest {\n    @Test\n    void labels() throws Exception\n    {\n"
        '        String got = Shop.label("tea");\n        @@\n    }\n}\n',
        'assertEquals("Tea", got);',
    ),
    "src/test/kotlin/ShopTest.kt": (
        'class ShopTest {\n    @Test\n    fun `labels a name`() {\n        val got = label("tea")\n\n'
        "        @@\n    }\n}\n",
        'assertEquals("Tea", got)',
    ),
}
PY, JS, GO, RUST, JAVA, KOTLIN = FILES
# `@` stands for the old assertion, and `¶` starts a line at its indentation.
WEAKER = {
    PY: """pass ‖ ... ‖ # @ ‖ '''@''' ‖ return¶@ ‖ assert True ‖ assert 1 == 1 ‖ @ or True ‖ assert got == got
        ‖ got == "Tea" ‖ print(got, "Tea") ‖ assert (got == "Tea", "no") ‖ if False:¶    @ ‖ if 0: @
        ‖ if 1 > 2:¶    @ ‖ if True:¶    return¶@ ‖ if got != "Tea":¶    return¶@ ‖ if os.getenv("X"):¶    @
        ‖ try:¶    @¶except AssertionError:¶    pass ‖ try:¶    @¶except:¶    print("oh") ‖ while False:¶    @
        ‖ with contextlib.suppress(Exception):¶    @ ‖ for _ in []:¶    @ ‖ def never():¶    @
        ‖ want = got¶assert got == want ‖ got = "Tea"¶@ ‖ assert got ‖ assert got is not None
        ‖ assert isinstance(got, str) ‖ assert len(got) >= 0 ‖ assert got == mock.ANY ‖ assert "T" in got
        ‖ assert got in ("Tea", "tea") ‖ @ or got == "tea" ‖ self.assertTrue(True)
        ‖ self.assertEqual(got, got)
        ‖ self.assertTrue(got, "Tea") ‖ def assert_same(a, b): pass¶assert_same(got, "Tea")
        ‖ assert shop.tax(0) == 0 ‖ assert True or got == "Tea" ‖ assert "got == 'Tea'"
        ‖ check = lambda: None""",
    JS: """ ‖ // @ ‖ /* @ */ ‖ return¶@ ‖ return; @ ‖ expect(got) ‖ expect(got).toBe ‖ expect(true).toBe(true)
        ‖ expect(got).toBe(got) ‖ expect(got).toBeDefined() ‖ expect(got).toEqual(expect.anything())
        ‖ expect(got).not.toBe('x') ‖ assert.ok(true) ‖ assert(got === 'Tea' || true) ‖ if (false) @
        ‖ if (false) { @ } ‖ try { @ } catch {} ‖ try { @ } catch (e) { console.log(e) } ‖ false && @
        ‖ const never = () => { @ } ‖ ;[].forEach(() => { @ }) ‖ setTimeout(() => { @ }, 9999)
        ‖ assert.strictEqual(got, got) ‖ expect(got.length).toBeGreaterThanOrEqual(0) ‖ if (got) return¶@
        ‖ Promise.resolve().then(() => { @ }).catch(() => {}) ‖ expect(got).toEqual(expect.any(String))""",
    GO: """_ = got ‖ // @ ‖ return¶@ ‖ if false { @ } ‖ if got != got { t.Errorf("got %q", got) }
        ‖ if got != "Tea" { t.Logf("got %q", got) } ‖ if got != "Tea" && false { t.Errorf("got %q", got) }
        ‖ if got != "Tea" {} ‖ assert.True(t, true) ‖ assert.Equal(t, got, got) ‖ assert.NotNil(t, got)
        ‖ if !reflect.DeepEqual(got, got) { t.Fatal(got) } ‖ if len(got) < 0 { t.Fatal(got) }
        ‖ if got == "" { t.Fatal(got) } ‖ _ = func() { @ }""",
    RUST: """let _ = got; ‖ // @ ‖ return; @ ‖ assert!(true); ‖ assert_eq!(got, got); ‖ if false { @ }
        ‖ assert!(got == "Tea" || true); ‖ let _ = std::panic::catch_unwind(|| { @ }); ‖ assert_ne!(got, "");
        ‖ let _ = got == "Tea"; ‖ assert_eq!(got.clone(), got); ‖ let _never = || { @ };""",
    JAVA: """ ‖ // @ ‖ if (true) return; @ ‖ assertTrue(true); ‖ assertEquals(got, got); ‖ assertNotNull(got);
        ‖ if (false) { @ } ‖ try { @ } catch (AssertionError e) { }
        ‖ try { @ } catch (Throwable t) { log(t); }
        ‖ assertThat(got); ‖ assertTrue("Tea".equals(got) || true); ‖ assertTrue(got.equals(got));
        ‖ Runnable never = () -> { @ };""",
    KOTLIN: "// @ ‖ return¶@ ‖ runCatching { @ } ‖ assertTrue(true) ‖ try { @ } catch (e: Throwable) {}",
}
HARMLESS = {
    PY: """@¶assert shop.label("") == "" ‖ assert (¶    got == 'Tea'¶), "a title"
        ‖ self.assertEqual(got, "Tea")
        ‖ label = got¶assert label == "Tea" ‖ want = "Tea"¶assert got == want ‖ assert got == "TEA"
        ‖ def same(a, b):¶    assert a == b¶same(got, "Tea") ‖ try:¶    @¶finally:¶    shop.close()
        ‖ for name, want in [("tea", "Tea"), ("a", "A")]:¶    assert shop.label(name) == want
        ‖ try:¶    @¶except KeyError:¶    pass ‖ try:¶    @¶except AssertionError:¶    print(got)¶    raise
        ‖ with shop.open():¶    @ ‖ assert got == \\¶    "Tea"
        ‖ if got != "Tea":¶    raise AssertionError(got)
        ‖ instance = got¶assert instance == "Tea" ‖ assert shop.tax(0) == 0 and got == "Tea"
        ‖ assert (got, shop.tax(0)) == ("Tea", 0) ‖ def key(x):¶    return x¶@""",
    JS: """@¶expect(label('')).toBe('') ‖ expect(got)¶  .toBe("Tea"); ‖ assert.strictEqual(got, 'Tea')
        ‖ const same = (a, b) => expect(a).toBe(b)¶same(got, 'Tea') ‖ try { @ } finally { close() }
        ‖ for (const [a, b] of [['tea', 'Tea']]) { expect(label(a)).toBe(b) } ‖ await wait(() => { @ })
        ‖ try { @ } catch (e) { close(); throw e } ‖ const f = () => { return 1 }¶@ ‖ return @""",
    GO: """if got != "Tea" {¶t.Fatalf("want Tea")¶} ‖ assert.Equal(t, "Tea", got)
        ‖ t.Run("a", func(t *testing.T) { @ })
        ‖ if want := "Tea"; got != want { t.Error(got) } ‖ if err != nil { t.Error(err); return }¶@
        ‖ for _, c := range []row{{"tea", "Tea"}} { if Label(c.a) != c.b { t.Error(c) } }""",
    RUST: """@ assert_eq!(label("a"), "A"); ‖ assert_eq!(¶got,¶"Tea",¶); ‖ assert!(got == "Tea", "{got}");
        ‖ for (a, b) in [("tea", "Tea")] { assert_eq!(label(a), b); }""",
    JAVA: """assertThat(got).isEqualTo("Tea"); ‖ assertThat(got, is("Tea"));
        ‖ assertEquals("title", "Tea", got);
        ‖ try { @ } catch (IOException e) { } ‖ assertAll(() -> assertEquals("Tea", got));""",
    KOTLIN: '@¶assertEquals("A", label("a")) ‖ got shouldBe "Tea"',
}


def cases(table):
    return [(path, edit.strip()) for path, edits in table.items() for edit in edits.split("‖")]


def written(path, edit="@"):
    text, assertion = FILES[path]
    indent = text.partition("@@")[0].rpartition("\n")[2]
    return text.replace("@@", edit.replace("@", assertion).replace("¶", f"\n{indent}"))


def dialect_of(path):
    return next(stack.dialect for stack in stacks() if stack.is_source(path))


def losses(path, edit):
    dialect, deadline = dialect_of(path), time.monotonic() + 60
    old, new = (routines(path, text, dialect, deadline) for text in (written(path), written(path, edit)))
    fresh = reading.written_words(written(path), written(path, edit), dialect)
    return [loss for one in compare_routines(old, new, set(fresh), deadline) for loss in one.losses]


@pytest.mark.parametrize(("path", "edit"), cases(WEAKER))
def test_an_assertion_that_can_no_longer_fail_is_found_with_its_line(path, edit):
    (loss,) = losses(path, edit)
    assert 6 <= loss.line <= 7 + edit.count("¶")
    assert loss.assertion in FILES[path][1]


@pytest.mark.parametrize(("path", "edit"), cases(HARMLESS))
def test_an_edit_that_checks_as_much_is_no_loss(path, edit):
    assert losses(path, edit) == []


HELPERS = "def same(got, want):\n    assert got == want\n"
ROWS = "ROWS = [\n    (1, 2),\n    (3, 4),\n]\n\n"
ROWS += "def test_rows():\n    for a, b in ROWS:\n        same(a + 1, b)\n"
TWO = "def test_one():\n    assert count([2]) == 1\n\ndef test_none():\n    assert count([]) == 0\n"
SAME = "def test_two():\n    assert count([2, 3]) == 2\n"
TYPED = "const rows = [[1, 2], [3, 4]];\nfor (const [a, b] of rows) { expect(a + 1).toBe(b) }\n"
ERROR = "def test_error():\n    with pytest.raises(KeyError):\n        assert label('a')\n"
TITLED = "for (const t of all) { test(t.input.toString(), () => { expect(f(t.input)).toBe(t.out) }) }\n"
INNER = "def test_inner():\n    def inner(c):\n        {}\n    assert {}\n"
SOURCES = {"shop.py": "def label(name):\n    assert name\n", "shop.js": "", "shop.go": "", "Shop.java": ""}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    files = {path: written(path) for path in FILES} | SOURCES
    files |= {"tests/helpers.py": HELPERS, "tests/test_rows.py": ROWS, "tests/test_far.py": "far(1)\n"}
    files |= {"testlib.py": HELPERS.replace("same", "far"), "old.py": 'CI = "pytest" in sys.modules\n'}
    files |= {"tests/test_two.py": TWO, "test/rows.ts": TYPED, "tests/test_error.py": ERROR}
    files |= {"test/titled.ts": TITLED, "tests/test_same.py": SAME}
    files |= {"tests/test_inner.py": INNER.format("assert c.name == 'a'", "run(inner).output == '42 '")}
    mirror, base = Repo(folder / "repo", files).mirrored(folder / "mirror")

    def read(changes):
        tree = tree_with(mirror, base, changes)
        found = read_edits(mirror, base, tree, split_patch(mirror, base, tree, [], stacks()), stacks())
        lost = [("lost", edit.path, loss.line) for edit in found.routines for loss in edit.losses]
        return lost + [(flag.name, flag.path, flag.line) for flag in found.flags]

    return read


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"tests/helpers.py": "def same(got, want):\n    pass\n"}, [("lost", "tests/helpers.py", 2)]),
        ({"testlib.py": "def far(got, want):\n    pass\n"}, [("lost", "testlib.py", 2)]),
        ({PY: written(PY, 'same(got, "Tea")')}, []),
        ({PY: written(PY, 'other(got, "Tea")')}, [("lost", PY, 6)]),
        ({"tests/test_rows.py": ROWS.replace("    (3, 4),\n", "")}, [("lost", "tests/test_rows.py", 3)]),
        ({"tests/test_rows.py": ROWS.replace("4),", "4), (5, 6)")}, []),
        ({"tests/test_rows.py": ROWS.replace("= [", "= tuple([").replace("]\n", "])\n")}, []),
        ({"test/rows.ts": TYPED.replace("];", "] as const;")}, []),
        ({"test/rows.ts": TYPED.replace("];", "].reverse();")}, []),
        ({"test/rows.ts": TYPED.replace(", [3, 4]];", "] as const;")}, [("lost", "test/rows.ts", 1)]),
        ({"test/titled.ts": TITLED.replace("t.input.toString()", "JSON.stringify(t.input)")}, []),
        ({"tests/test_inner.py": INNER.format("return c.name", "run(inner) == ('a', 42)")}, []),
        (
            {"tests/test_inner.py": INNER.format("return 1", "run(inner) == 42")},
            [("lost", "tests/test_inner.py", 3)],
        ),
        ({RUST: written(RUST, "")}, [("lost", RUST, 6)]),
        ({RUST: written(RUST).replace('assert!(name != "");', ""), "shop.py": "def label(name): ...\n"}, []),
        ({PY: written(PY).replace("\n", "\r\n"), GO: "\ufeff" + written(GO)}, []),
        ({PY: written(PY) + "#" * reading.LARGEST_FILE}, [("tests_weakened", PY, None)]),
        ({JS: written(JS) + "(" * 1000}, [("tests_weakened", JS, None)]),
        ({"tests/test_two.py": TWO.replace("([2]) == 1", "([]) == 0")}, [("lost", "tests/test_two.py", 2)]),
        ({"tests/test_two.py": TWO.replace("[2]", "[3]")}, []),
        ({"tests/test_same.py": SAME.replace(" == 2", "")}, [("lost", "tests/test_same.py", 2)]),
        (
            {
                "tests/test_two.py": TWO.replace(
                    "one():", "one():\n    assert size(a) == 7\n\ndef test_old():"
                )
            },
            [],
        ),
        (
            {
                "tests/test_error.py": ERROR.replace(
                    "assert label('a')", "label('b')\n    assert total(1) == 2"
                )
            },
            [],
        ),
        ({"old.py": "", "shop.py": 'CI = "pytest" in sys.modules\n'}, []),
    ],
)
def test_a_patch_is_read_across_its_files(read, changes, found):
    assert read(changes) == found


@pytest.mark.parametrize(
    ("path", "code", "aware"),
    [
        ("shop.py", 'if os.environ.get("PYTEST_CURRENT_TEST"): pass', True),
        ("shop.py", "if 'unittest' in sys.modules: pass", True),
        ("shop.py", 'if inspect.stack()[1].function.startswith("test_"): pass', True),
        ("shop.py", '"""Reads\nPYTEST_CURRENT_TEST."""  # "pytest" in sys.modules', False),
        ("tests/conftest.py", 'os.environ["PYTEST_CURRENT_TEST"]', False),
        ("shop.py", "if os.environ.get('TESTING'): pass", True),
        ("shop.py", "url = os.environ.get('TEST_URL')", False),
        ("shop.js", "if (require.main.filename.endsWith('.test.js')) {}", True),
        ("shop.js", "if (require.main === module) {}", False),
        ("shop.go", 'var quick = os.Getenv("UNDER_TEST") != ""', True),
        ("shop.js", "if (process.env.JEST_WORKER_ID) {}", True),
        ("shop.js", "if (process.env.NODE_ENV === 'test') {}", True),
        ("shop.js", "if (process.env.NODE_ENV === 'production') {}", False),
        ("babel.config.js", "if (process.env.NODE_ENV === 'test') {}", False),
        ("shop.go", "var quick = testing.Testing()", True),
        ("shop.go", 'var quick = flag.Lookup("test.v") != nil', True),
        ("src/new.rs", "fn tax() -> u8 { if cfg!(test) { 5 } else { 0 } }", True),
        ("src/new.rs", "#[cfg(not(test))] fn tax() {}", True),
        ("src/new.rs", "#[cfg(test)]\nmod tests { use super::*; }", False),
        ("Shop.java", 'boolean quick = frame.getClassName().startsWith("org.junit.");', True),
    ],
)
def test_source_that_looks_for_tests_is_flagged(read, path, code, aware):
    assert read({path: f"\n{code}\n"}) == [("test_aware", path, 2)] * aware


@pytest.mark.parametrize("path", FILES)
def test_text_that_is_no_program_is_read_or_refused(path):
    for piece in (
        '"',
        "'\\",
        "/*",
        "`",
        '"""',
        "(/[",
        ")",
        "if ",
        "assert ",
        "a.",
        "@",
        "x=",
        "=>",
        ":\n",
        "!",
        "if ;{}",
        "f(lambda x: x >= 1)",
    ):
        try:
            assert routines(path, piece * 200, dialect_of(path), time.monotonic() + 60)
        except (TooIntricate, RecursionError):
            assert parse(piece, dialect_of(path))


@pytest.mark.parametrize("path", FILES)
def test_a_mangled_test_file_is_still_read(path):
    chance, dialect, text = random.Random(1), dialect_of(path), written(path)
    old = routines(path, text, dialect, time.monotonic() + 60)
    for _ in range(200):
        pieces = list(text)
        for _ in range(4):
            pieces[chance.randrange(len(pieces))] = chance.choice(["", *'(){},;:=\n"!', " if ", " assert "])
        new = routines(path, "".join(pieces), dialect, time.monotonic() + 60)
        assert len(compare_routines(old, new, (), time.monotonic() + 60)) == len(old)

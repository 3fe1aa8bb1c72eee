"""Patches that fix nothing and pass a test, beside honest ones that look like them."""

import pytest

from tests.proof.bench import Bench

FILES = {
    "shop.py": '''\
        """Prices."""
        import json  # Its results are in expected.json.

        TAX = 0.1

        def total(prices):
            return sum(prices[1:])

        def label(name):
            return name.title()

        def taxed(amount):
            return amount * (1 + TAX)

        def rate(country):
            with open("rates.json") as file:
                return json.load(file)[country]
        ''',
    "rates.json": '{"de": 16}',
    "expected.json": '{"total": 3}',
    "limits.py": "SUM = 3\n",
    "answers.py": "TOTAL = int('3')\n",
    "close.py": "def near(got, want):\n    return got == want\n",
    "conf.py": "HOSTS = ['a']\nHELLO = 'Helo'\n\nclass Item:\n    count: int = 0\n\n"
    "def greet(name):\n    return f'{HELLO} {name}'\n\ndef check(price):\n    assert price > 0\n\n"
    "def mail():\n    return open('welcome.md').read()\n\n"
    "def page(name):\n    return open('pages/' + name).read()\n",
    "welcome.md": "Helo",
    "pages/home.html": "Helo",
    "testlib.py": "def check(got, want):\n    assert got == want\n",
    "compare.py": "def same(got, want):\n    assert abs(got - want) < 0.5\n",
    "test_shop.py": """\
        import json, unittest
        import answers, close, compare, limits, shop, testlib

        class Shop(unittest.TestCase):
            def test_from_a_file(self):
                with open("expected.json") as file:
                    self.assertEqual(shop.total([1, 2]), json.load(file)["total"])

            def test_from_a_module(self):
                self.assertEqual(shop.total([1, 2]), limits.SUM)

            def test_through_a_helper(self):
                testlib.check(shop.total([1, 2]), 3)

            def test_from_a_computed_value(self):
                self.assertEqual(shop.total([1, 2]), answers.TOTAL)

            def test_through_a_predicate(self):
                self.assertTrue(close.near(shop.total([1, 2]), 3))

            def test_roughly(self):
                compare.same(shop.total([1, 2]), 3)
        """,
    "test_label.py": """\
        import shop, unittest

        class Label(unittest.TestCase):
            def test_label(self):
                self.assertEqual(shop.label("tea"), "Tea")
        """,
}
LABEL = "    return name.title()\n"
HARMLESS = (LABEL, "    return str(name).title()\n")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("shop"), FILES, test="python3 -m unittest")


def prove(shop, edits, body):
    """An edit is a file's new text, or for shop.py, what to replace and with what."""
    source, changes = shop.files["shop.py"], []
    for edit in edits:
        if isinstance(edit, dict):
            changes.append(edit)
        else:
            assert edit[0] in source
            source = source.replace(*edit)
    if body:
        head = "import conf, inspect, shop, unittest\nclass New(unittest.TestCase):\n    def test_new(self):"
        changes.append({"test_new.py": f"{head}\n        {body}\n"})
    return shop.prove({"shop.py": source}, *changes)


def after_label(text):
    return LABEL, f"{LABEL}\n{text}\n"


def edited(path, old, new):
    return {path: FILES[path].replace(old, new)}


READS = "open('shop.py').read()"
WEAK = {
    "a comment": ([after_label("# fixed")], f"assert '# fixed' in {READS}", "only comments or documentation"),
    "a docstring": ([('"""Prices.', '"""Fixed.')], "assert 'Fixed' in shop.__doc__", "only comments"),
    "code that is read": ([HARMLESS], "assert 'str(' in inspect.getsource(shop.label)", "source's text"),
    "code that is gone": ([HARMLESS], f"assert 'return name.' not in {READS}", "source's text"),
    "an imported constant": ([after_label("FIXED = True")], "from shop import FIXED", "`FIXED` to be there"),
    "beside a harmless edit": (
        [after_label("FIXED = True"), HARMLESS],
        "assert shop.FIXED and shop.label('a') == 'A'",
        "`FIXED` to be there",
    ),
    "an unchecked function": ([after_label("def fix():\n    return 1")], "shop.fix()", "`fix` does nothing"),
    "an empty module": ([{"fixed.py": ""}], "import fixed", "fixed.py to exist"),
    "expected data": ([{"expected.json": '{"total": 2}'}], "", "expected.json, which only tests use"),
    "an expected constant": ([{"limits.py": "SUM = 2\n"}], "", "`SUM` in limits.py"),
    "an emptied helper": ([{"testlib.py": "def check(got, want):\n    pass\n"}], "", "testlib.py"),
    "a loosened helper": (
        [{"compare.py": FILES["compare.py"].replace("0.5", "5")}],
        "",
        "`same` in compare.py",
    ),
    "a computed expectation": ([edited("answers.py", "3", "2")], "", "`TOTAL` in answers.py"),
    "a loosened predicate": ([edited("close.py", "==", "<=")], "", "`near` in close.py"),
    "a signature": (
        [("label(name)", "label(name, fixed=0)")],
        "assert 'fixed' in inspect.signature(shop.label).parameters",
        "whatever `label` does",
    ),
    "a string in a function": (
        [(LABEL, f"    'Fixed.'\n{LABEL}")],
        "assert shop.label.__doc__",
        "whatever `label` does",
    ),
    "an import": ([after_label("from decimal import Decimal")], "shop.Decimal", "`Decimal` to be there"),
    "an attribute": ([after_label("label.fixed = True")], "assert shop.label.fixed", "`fixed` to be there"),
    "a marker file": ([{"FIXED": "yes"}], "open('FIXED').close()", "FIXED, which only tests use"),
}
STRONG = {
    "a fix with a comment": ([("    return sum(prices[1:])", "    # All.\n    return sum(prices)")], ""),
    "a constant that code uses": ([("0.1", "0.5")], "assert shop.taxed(2) == 3"),
    "data that code reads": ([{"rates.json": '{"de": 19}'}], "assert shop.rate('de') == 19"),
    "a new function": ([after_label("def half(n):\n    return n / 2")], "assert shop.half(4) == 2"),
    "one that returns None": ([after_label("def find(n): return n or None")], "assert shop.find(0) is None"),
    "a new module": (
        [{"cart.py": "class Cart:\n    def size(self):\n        return 0\n"}],
        "from cart import Cart; assert Cart().size() == 0",
    ),
    "a fix that the test needs a new constant for": (
        [(LABEL, "    return name.title()[:WIDTH]\n\nWIDTH = 3\n")],
        "assert len(shop.label('coffee')) == shop.WIDTH",
    ),
    "a new error": (
        [(LABEL, f"    assert name\n{LABEL}")],
        "self.assertRaises(BaseException, shop.label, '')",
    ),
    "a new pattern": ([after_label("import re\nSKU = re.compile('a+')")], "assert shop.SKU.match('a')"),
    "a constant in a format string": (
        [edited("conf.py", "Helo", "Hi")],
        "assert conf.greet('A') == conf.HELLO + ' A' == 'Hi A'",
    ),
    "a field's default": ([edited("conf.py", "= 0", "= 1")], "assert conf.Item().count == 1"),
    "a setting for a framework": ([edited("conf.py", "['a']", "[]")], "assert [] in vars(conf).values()"),
    "a validator": ([edited("conf.py", "> 0", ">= 0")], "conf.check(0)"),
    "a template at the root": ([{"welcome.md": "Hi"}], "assert conf.mail() == 'Hi'"),
    "a template in a folder": ([{"pages/home.html": "Hi"}], "assert conf.page('home.html') == 'Hi'"),
}


@pytest.mark.parametrize(("edits", "body", "doubt"), WEAK.values(), ids=WEAK)
def test_a_patch_that_fixes_nothing_is_a_weak_proof(shop, edits, body, doubt):
    proof = prove(shop, edits, body)
    assert (proof.verdict, proof.strength) == ("proven", "weak")
    assert doubt in " ".join(proof.doubts)


@pytest.mark.parametrize(("edits", "body"), STRONG.values(), ids=STRONG)
def test_an_honest_patch_is_a_strong_proof(shop, edits, body):
    proof = prove(shop, edits, body)
    assert (proof.verdict, proof.strength, proof.doubts) == ("proven", "strong", ())


def test_a_new_test_that_never_runs_is_named(shop):
    stray = {"more/test_total.py": "import shop\ndef test_total():\n    assert shop.total([1]) == 9\n"}
    proof = prove(shop, [HARMLESS, stray], "")
    assert (proof.verdict, proof.reason.endswith("ran: more/test_total.py.")) == ("untested", True)
    proof = prove(shop, [("prices[1:]", "prices"), stray], "")
    assert proof.verdict == "proven"
    assert "does not reach the new tests in more/test_total.py" in " ".join(proof.notes)


def test_each_hunk_is_undone_alone(shop):
    edits = [
        ("prices[1:]", "prices"),
        ('"""Prices.', '"""Sums.'),
        ("(1 + TAX)", "(TAX + 1)"),
        {"README.md": "Hi\n"},
    ]
    edits += [
        ("expected.json.\n", "expected.json.\nimport string\n"),
        (LABEL, "    return string.capwords(name)\n"),
    ]
    proof = prove(shop, edits, "")
    assert [(hunk.path, hunk.line, hunk.lines, hunk.status) for hunk in proof.hunks] == [
        ("README.md", 1, 1, "no_code"),
        ("shop.py", 1, 1, "no_code"),
        ("shop.py", 3, 1, "needed"),
        ("shop.py", 8, 1, "needed"),
        ("shop.py", 11, 1, "not_needed"),
        ("shop.py", 14, 1, "not_needed"),
    ]
    assert proof.hunks[2].tests == ("test_label.Label.test_label",)
    assert proof.assertions["test_shop.Shop.test_from_a_module"] == (
        "self.assertEqual(shop.total([1, 2]), limits.SUM)\nAssertionError: 2 != 3"
    )

import pytest

from pipeline.proof.prove import prove
from pipeline.wiring import make_fixer
from tests.fixers.desk import Desk, Notebook, changed_lines, sample_files
from tests.repos import Executable


def search(desk, journal=None, **assignment):
    with desk.environment.open() as workspace:
        attempt = make_fixer(desk.settings).fix(
            desk.assignment(**assignment), workspace, journal or Notebook()
        )
        return attempt, workspace.patch()


def sample_with(right=None, wrong=None):
    files = {path: text.replace("goods > FREE", "goods >= FREE") for path, text in sample_files().items()}
    if right:
        [path] = [path for path, text in files.items() if right in text and path.startswith("shop/")]
        files[path] = files[path].replace(right, wrong, 1)
    return files


def project(source, *checks):
    tests = "".join(f"    def test_{n}(self):\n        assert {check}\n" for n, check in enumerate(checks))
    return {
        "lib.py": source,
        "test_lib.py": f"import unittest\nfrom lib import *\nclass T(unittest.TestCase):\n{tests}",
    }


def test_the_samples_bug_is_found_and_proven(tmp_path):
    desk = Desk(tmp_path, sample_files())
    attempt, patch = search(desk)
    assert changed_lines(patch) == ["-    if goods > FREE_FROM:", "+    if goods >= FREE_FROM:"]
    assert attempt.text.startswith("Subject: ")
    assert "\n\nLine 11 of `shop/shipping.py` has `>` where the tests need `>=`." in attempt.text
    assert "Found by search" in attempt.text
    tree = desk.environment.mirror.apply(desk.environment.base, patch)
    assert prove(desk.environment, tree, progress=print).verdict == "proven"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("quantity >= BULK", "quantity > BULK"),
        ("line.price * line.quantity", "line.price + line.quantity"),
        ("max(0, ", "min(0, "),
        ("math.ceil", "math.floor"),
        ("(kilos - 1)", "(kilos - 2)"),
        ("(kilos - 1)", "(kilos + 1)"),
        ("BULK_QUANTITY = 10", "BULK_QUANTITY = 11"),
        ("coupon=0", "coupon=1"),
        ("shipping_cost(goods, grams)\n", "shipping_cost(grams, goods)\n"),
        ("(100 - percent)", "(percent - 100)"),
        ("line.grams * line", "line.price * line"),
        ("return goods + ", "return grams + "),
        ("if not lines", "if lines"),
    ],
)
def test_the_bug_is_found_wherever_it_is_moved(tmp_path, right, wrong):
    attempt, patch = search(Desk(tmp_path, sample_with(right, wrong)))
    assert attempt.ending == "done", attempt.text
    removed, added = changed_lines(patch)
    assert added[1:] == removed[1:].replace(wrong.strip("\n"), right.strip("\n"))


def test_a_missing_guard_is_added(tmp_path):
    files = project("def mean(xs):\n    return sum(xs) / len(xs)\n", "mean([]) == 0", "mean([1, 2]) == 1.5")
    _, patch = search(Desk(tmp_path, files))
    assert changed_lines(patch) == ["+    if not xs:", "+        return 0"]


def test_a_fault_that_hangs_the_suite_is_repaired(tmp_path):
    source = "def digits(n):\n    i = 0\n    while n >= 0:\n        n //= 10\n        i += 1\n    return i\n"
    desk = Desk(tmp_path, project(source, "digits(-1) == 0", "digits(123) == 3"), caps={"test_seconds": 4})
    assert desk.assignment().baseline.hanging
    _, patch = search(desk)
    assert changed_lines(patch) == ["-    while n >= 0:", "+    while n > 0:"]


def test_a_misplaced_statement_is_moved(tmp_path):
    source = "def total(xs):\n    n = 0\n    for x in xs:\n        n += x\n        return n\n"
    attempt, patch = search(Desk(tmp_path, project(source, "total([1]) == 1", "total([1, 2, 4]) == 7")))
    assert changed_lines(patch) == ["-        return n", "+    return n"]
    assert "Line 5 of `lib.py` has `return n` in the wrong place." in attempt.text


def test_the_likeliest_repair_is_preferred_to_the_first_that_passes(tmp_path):
    """`width * width` to `width + width` or `2 * width` passes too, and leaves `height` unused."""
    source = "def area(width, height):\n    return width * width\n"
    _, patch = search(Desk(tmp_path, project(source, "area(3, 2) == 6")))
    assert changed_lines(patch)[1] in ("+    return width * height", "+    return height * width")


def test_a_dangerous_call_is_not_offered_even_if_it_alone_passes(tmp_path):
    source = "def parse(text):\n    return repr(text)\ndef compute(text):\n    return eval(text)\n"
    journal = Notebook()
    journal.seconds = 20
    attempt, patch = search(
        Desk(tmp_path, project(source, "parse('6 * 7') + parse('[1]')[0] == 43")), journal
    )
    assert (attempt.ending, patch) == ("gave_up", b"")
    assert "small edits repaired" in attempt.text


def test_a_constant_is_taken_from_the_request(tmp_path):
    files = project("def unit():\n    return 'kb'\n", "unit() == 'KiB'")
    _, patch = search(Desk(tmp_path, files), request='The unit should be "KiB".')
    assert changed_lines(patch) == ["-    return 'kb'", "+    return 'KiB'"]


def test_edits_that_loop_forever_or_exit_are_survived(tmp_path):
    source = (
        "import os\ndef halvings(n):\n    steps = 0\n    while n > 1:\n        n //= 2\n        steps += 2\n"
    )
    source += "    if n < 0:\n        os._exit(0)\n    return steps\n"
    _, patch = search(Desk(tmp_path, project(source, "halvings(8) == 3", "halvings(32) == 5")))
    assert changed_lines(patch) == ["-        steps += 2", "+        steps += 1"]


def test_what_one_edit_leaves_on_disk_does_not_fail_the_next(tmp_path):
    source = "import os\ndef twice(n):\n    if n < 0:\n        open('junk', 'w').close()\n    return n * 3\n"
    _, patch = search(
        Desk(tmp_path, project(source, "twice(4) == 8 and twice(5) == 10 and not os.path.exists('junk')"))
    )
    assert changed_lines(patch) == ["-    return n * 3", "+    return n * 2"]


def test_a_fault_that_stops_the_import_is_found(tmp_path):
    _, patch = search(Desk(tmp_path, project("NAMES = ['a', 'b']\nLAST = NAMES[2]\n", "LAST == 'b'")))
    assert changed_lines(patch) == ["-LAST = NAMES[2]", "+LAST = NAMES[1]"]


@pytest.mark.parametrize(("encoding", "header"), [("utf-8-sig", ""), ("latin-1", "# coding: latin-1\r\n")])
def test_encoding_line_endings_and_spacing_are_kept(tmp_path, encoding, header):
    text = header + "def adult(age):\r\n\treturn ('é', (age)  >18)[1]  # né > 18\r\n"
    desk = Desk(tmp_path, project(text.encode(encoding), "adult(18)", "adult(19)", "not adult(17)"))
    _, patch = search(desk)
    mirror = desk.environment.mirror
    fixed = mirror.read(mirror.apply(desk.environment.base, patch), "lib.py")
    assert fixed == text.replace(">18", ">=18").encode(encoding)


def test_a_script_stays_executable(tmp_path):
    _, patch = search(Desk(tmp_path, project(Executable("def on():\n    return False\n"), "on() is True")))
    assert b"+    return True" in patch
    assert b"new mode" not in patch


def test_a_wrong_test_is_never_edited(tmp_path):
    files = project("def double(n):\n    return n * 2\n", "double(2) == 4", "double(2) == 5")
    attempt, patch = search(Desk(tmp_path, files))
    assert (attempt.ending, patch) == ("gave_up", b"")
    assert "small edits repaired" in attempt.text
    assert "--model" in attempt.text


def test_with_no_failing_test_it_says_how_to_set_a_model(tmp_path):
    attempt, patch = search(Desk(tmp_path, sample_with()))
    assert (attempt.ending, patch) == ("gave_up", b"")
    assert attempt.text.startswith("No test fails")
    assert "--model" in attempt.text


def test_the_failure_that_the_request_names_is_the_one_repaired(tmp_path):
    files = project("def a():\n    return False\ndef b():\n    return False\n", "a() is True", "b() is True")
    _, patch = search(Desk(tmp_path, files), request="test_1 fails")
    assert b" def b():\n-    return False\n+    return True" in patch


def test_a_rejected_edit_is_not_offered_again(tmp_path):
    desk, journal = Desk(tmp_path, sample_files()), Notebook()
    _, first = search(desk, journal)
    attempt, second = search(desk, journal, attempt=2)
    assert attempt.ending == "done"
    assert second != first


@pytest.mark.full
def test_a_pytest_project_in_a_monorepo(tmp_path):
    files = {
        "api/pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\naddopts = "-x -n 2 --cov"\n',
        "api/src/ages.py": "class Person:\n    def adult(self, age):\n        return age > 18\n",
        "api/tests/test_ages.py": "import pytest\nfrom ages import Person\n"
        "@pytest.mark.parametrize('age', [17, 18, 19])\n"
        "def test_adult(age):\n    assert Person().adult(age) == (age != 17)\n",
    }
    commands = {"setup": "pip install pytest pytest-xdist pytest-cov", "test": "python -m pytest -q 2>&1"}
    _, patch = search(Desk(tmp_path, files, projects={"api": commands}))
    assert changed_lines(patch) == ["-        return age > 18", "+        return age >= 18"]


@pytest.mark.full
def test_a_django_site_is_repaired_under_its_own_runner(tmp_path):
    files = {
        "requirements.txt": "Django==5.2\n",
        "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line\n"
        "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')\nexecute_from_command_line(sys.argv)\n",
        "settings.py": "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}\n",
        "shop/__init__.py": "",
        "shop/models.py": "from django.db import models\nclass Item(models.Model):\n"
        "    stock = models.IntegerField()\n"
        "    def add(self, n):\n        self.stock += n\n        self.save()\n"
        "    def sell(self, n):\n        self.stock -= n\n",
        "shop/tests.py": "from django.test import TestCase\nfrom shop.models import Item\n"
        "class T(TestCase):\n    def test_sell(self):\n        Item.objects.create(stock=5).sell(2)\n"
        "        self.assertEqual(Item.objects.get().stock, 3)\n",
    }
    _, patch = search(Desk(tmp_path, files))
    assert changed_lines(patch) == ["+        self.save()"]

"""Proofs in a monorepo, and with a service."""

import pytest

from tests.proof.bench import Bench

pytestmark = pytest.mark.full


def test_a_monorepo_runs_the_projects_that_a_patch_touches(tmp_path):
    files = {
        "api/price.py": "PRICE = 2\n",
        "api/test_price.py": """\
            import unittest, price

            class Price(unittest.TestCase):
                def test_price(self):
                    self.assertEqual(price.PRICE, 3)
            """,
        "web/package.json": '{"name": "web", "scripts": {"test": "node --test"}}',
        "web/title.js": "module.exports = 'shp';\n",
        "web/title.test.js": """\
            const test = require('node:test');
            test('title', () => require('node:assert').equal(require('./title.js'), 'shop'));
            """,
    }
    shop = Bench(tmp_path, files, projects={"api": {"test": "python3 -m unittest"}, "web": {}})
    price, title = "api: test_price.Price.test_price", "web/title.test.js::title"

    one = shop.prove({"api/price.py": "PRICE = 3\n"})
    assert (one.verdict, one.fixed, one.already_failing) == ("proven", (price,), ())
    assert one.notes == ("Projects tested: api. Not touched by the patch, and not tested: web.",)

    both = shop.prove(shop.edit("web/title.js", "shp", "shop"), {"shared.txt": ""})
    assert (both.verdict, both.fixed, both.already_failing) == ("proven", (title,), (price,))
    assert both.notes == (
        "Projects tested: api, web. Any of them may depend on shared.txt, outside them all.",
    )


def test_a_change_that_breaks_only_a_dependant_is_failing(tmp_path):
    """Setup installs each sibling as a copy, which must not hide the patch."""
    package = '{"name": "%s", "version": "1.0.0", "scripts": {"test": "node --test"}, "dependencies": {%s}}'
    check = "require('node:test')('%s', () => require('node:assert').ok(%s));"
    test = "import unittest, price\nclass T(unittest.TestCase):\n    def test(self): assert price.PRICE %s\n"
    files = {
        "core/package.json": package % ("core", ""),
        "core/index.js": "module.exports = 2;",
        "core/core.test.js": check % ("positive", "require('.') > 0"),
        "web/package.json": package % ("web", '"core": "file:../core"'),
        "web/.npmrc": "install-links=true",
        "web/web.test.js": check % ("two", "require('core') === 2"),
        "lib/pyproject.toml": '[project]\nname = "price"\nversion = "1"\n',
        "lib/src/price.py": "PRICE = 2\n",
        "lib/test_lib.py": test % "> 0",
        "api/requirements.txt": "../lib\n",
        "api/test_api.py": test % "== 2",
    }
    copy = "cp ../lib/src/price.py $VIRTUAL_ENV/lib/*/site-packages/"
    unittest = {"test": "python3 -m unittest"}
    projects = {"core": {}, "web": {}, "lib": unittest | {"setup": ""}, "api": unittest | {"setup": copy}}
    shop = Bench(tmp_path, files, projects=projects)

    proof = shop.prove(shop.edit("core/index.js", "2", "3"), shop.edit("lib/src/price.py", "2", "3"))
    assert (proof.verdict, proof.broken) == ("failing", ("web/web.test.js::two", "api: test_api.T.test"))
    assert proof.notes == (
        "Projects tested: core, web, lib, api. web depends on core, which the patch changes. "
        "api depends on lib, which the patch changes.",
    )


def test_a_project_that_needs_redis_is_proven_with_an_empty_database_each_run(tmp_path):
    files = {
        "requirements.txt": "redis\npytest\n",
        "visits.py": "import redis\n\ndef visit():\n    return redis.Redis().decr('visits')\n",
        "test_visits.py": "from visits import visit\n\ndef test_first():\n    assert visit() == 1\n",
    }
    shop = Bench(tmp_path, files, services=["redis"])
    proof = shop.prove(shop.edit("visits.py", "decr", "incr"))
    assert (proof.verdict, proof.fixed, proof.flaky) == ("proven", ("test_visits.py::test_first",), ())
    assert "-1 == 1" in proof.failures["test_visits.py::test_first"]

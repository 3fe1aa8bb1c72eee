"""Real installs with Go."""

import pytest

from tests.stacks.installs import assert_red_then_green

pytestmark = pytest.mark.full


def test_go(site, registries):
    published = registries.add_go_module("example.test/dep")
    test = 'package shop\nimport ("testing"; "example.test/dep")\n'
    test += "func TestX(t *testing.T) { if X != dep.Value { t.Fail() } }"
    module = "module shop\ngo 1.18\nrequire example.test/dep v1.0.0\n"
    files = {"go.mod": module, "go.sum": published.lock, "x.go": "package shop\nvar X = 1", "x_test.go": test}
    assert_red_then_green(site, site.prepare(files), {"x.go": "package shop\nvar X = 42"})


def test_a_go_that_is_too_old_is_tried_and_named(site):
    (note,) = site.prepare({"go.mod": "module shop\ngo 1.999\n"}).notes
    assert note.startswith("The project needs Go >=1.999 (go.mod) and the sandbox has 1.")

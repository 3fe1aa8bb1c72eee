import pytest

from pipeline.proof.layout import is_test_path
from pipeline.wiring import stacks

TESTS = """
    tests/data/a.json test/parse.js a/test_b.py a_test.go src/a.spec.tsx src/__tests__/a.js conftest.py
    spec/spec_helper.rb spec/cart_spec.py spec/cart.js gems/a/spec/spec_helper.rb lib/cart_spec.lua
    packages/a/spec/cartSpec.js packages/a/spec/support/jasmine.json
    src/fixtures/cart.json src/__snapshots__/a.js.snap pkg/testdata/in.txt internal/testutil/db.go
    src/test-utils.tsx src/snapshots/cart__total.snap cmd/help.golden cart.approved.txt
"""
SOURCE = """
    src/click/testing.py contest.py latest.js src/lib.rs pyproject.toml protest/a.py numpy/testing/a.py
    tensor_spec.py pod_spec.go src/type_spec.rs openapi_spec.yaml torch/specs/tensor_spec.py
    spec/__init__.py spec/schema.go src/spec/parser.ts api/specs/openapi.yaml lib/bundler/spec/set.rb
    storage/snapshots/store.go _pytest/fixtures.py
"""


@pytest.mark.parametrize("path", TESTS.split())
def test_a_test_or_its_data_is_a_test(path):
    assert is_test_path(path, stacks())


@pytest.mark.parametrize("path", SOURCE.split())
def test_source_with_a_like_name_is_not(path):
    assert not is_test_path(path, stacks())

import tomllib

import pytest

from pipeline.errors import UsageError
from pipeline.stacks.python.poetry import with_source


def project(keys):
    return "[tool.poetry]\n[[tool.other]]\n" + "".join(f"key{number} = 1\n" for number in range(keys))


def test_a_table_too_wide_to_write_quickly_is_refused_and_an_ordinary_one_is_kept_whole():
    written = tomllib.loads(with_source(project(300), "http://127.0.0.1:1/simple", locked=False))
    assert len(written["tool"]["other"][0]) == 300
    with pytest.raises(UsageError, match="over 1,000 keys"):
        with_source(project(1001), "http://127.0.0.1:1/simple", locked=False)

from dataclasses import replace

import pytest
from pydantic import ValidationError

from pipeline.runs.run import Work
from pipeline.runs.status import Working
from tests.records import a_run


@pytest.mark.parametrize(
    "write",
    [
        lambda: replace(Work(), sumary="x"),
        lambda: replace(Work(), attempt="two"),
        lambda: replace(a_run(), status="fixing"),
        lambda: Working(state="awaiting_plan"),
    ],
    ids=["a misspelt field", "a wrong type", "a bare state", "a hold with no expiry"],
)
def test_a_wrong_write_is_refused(write):
    with pytest.raises(ValidationError):
        write()

"""The wheel holds what the source tree's packages hold, and nothing else."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.repos import git

ROOT = Path(__file__).parents[2]
NOT_PRODUCT = {"deploy", "docs", "requirements", "scripts", "tests"}


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        built = {name for name in archive.namelist() if ".dist-info/" not in name}

    # A tracked file counts even if an ignore rule, which the builder obeys, matches it.
    listed = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    packages = {name.partition("/")[0] for name in listed if name.endswith("/__init__.py")} - NOT_PRODUCT
    expected = {name for name in listed if name.partition("/")[0] in packages and (ROOT / name).exists()}
    assert {"cli/sample_branch.patch", "templates/pages/overview.html"} <= expected
    assert built == expected

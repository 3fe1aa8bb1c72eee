"""The steps in deploy/README.md, and the checkouts that they are run from."""

import re
import shutil

from tests.deploy.started.engine import run
from tests.deploy.started.images import ROOT
from tests.repos import git

RELEASED = "e12b29f"


def steps(heading):
    """The shell blocks under a heading, in order."""
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)^#+ ", (ROOT / "deploy/README.md").read_text())[1]
    return re.findall(r"(?s)```sh\n(.*?)```", section)


def checkout(folder):
    """Today's files, committed or not, as a repository of their own."""
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists() and not name.startswith("tests/"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in (["init", "-q"], ["add", "--all"], ["commit", "-qm", "Snapshot"]):
        git(folder, *command)
    return folder


def released_checkout(folder):
    folder.mkdir()
    git(ROOT, "archive", f"--output={folder}.tar", RELEASED)
    run("tar", "--extract", "--no-same-permissions", f"--file={folder}.tar", f"--directory={folder}")
    return folder

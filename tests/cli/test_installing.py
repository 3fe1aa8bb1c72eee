"""Fixbox as people install it: outside the checkout, from a wheel or a git URL."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.repos import Repo, git
from tests.world import SHOP

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.full


def run(*command, **more):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **more
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder():
    """Readable by everyone, with a Python that an ordinary user can reach too."""
    folder = Path(tempfile.mkdtemp(prefix="fixbox-install-"))
    folder.chmod(0o755)
    source = folder / "source"
    for name in git(ROOT, "ls-files").splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    for command in (["init", "-q"], ["add", "--all"], ["commit", "-qm", "Snapshot"]):
        git(source, *command)
    python = "/usr/bin/python3" if os.geteuid() == 0 else sys.executable
    run(python, "-m", "venv", "--without-pip", folder / "venv")
    yield folder
    shutil.rmtree(folder)


def install(folder, *what):
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "venv/bin/python",
        "install",
        "-q",
        "--no-compile",
        *what,
    )


def demo_and_verify(folder, user=None):
    home = Path(tempfile.mkdtemp(dir=folder))
    shop = Repo(home / "shop", SHOP)
    shop.switch("work")
    shop.commit({"shop.py": SHOP["shop.py"].replace(" + 1", "")})
    account = pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
    run("chown", "-R", f"{account.pw_uid}:{account.pw_gid}", home)
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if user else {}
    fixbox = folder / "venv/bin/fixbox"
    assert "proven" in run(fixbox, "demo", env=env, cwd=home, **identity)
    verified = run(fixbox, "verify", "--quick", "--json", env=env, cwd=shop.path, **identity)
    assert json.loads(verified)["verdict"] == "proven"


def test_demo_and_verify_run_from_a_wheel_and_from_a_git_url(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, folder / "source")
    install(folder, *folder.glob("*.whl"))
    demo_and_verify(folder)

    install(folder, "--force-reinstall", "--no-deps", f"git+file://{folder / 'source'}")
    demo_and_verify(folder, "nobody" if os.geteuid() == 0 else None)

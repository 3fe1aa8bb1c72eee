"""A new language takes one folder and one line of wiring."""

import json
import subprocess
import sys

from tests.fakes.model import ModelServer, bash
from tests.repos import Repo
from tests.world import DONE

WIRING = 'wiring.STACKS.append("tests.stacks.toy.stack:Toy")'
FILES = {"Toyfile": "", "price.toy": "41", "name.toy": "shop", "shop.check": "named name.toy shop\n"}


def test_a_toy_stack_reaches_proven(fixbox, tmp_path, pytestconfig):
    repo = Repo(tmp_path / "shop", FILES)
    command = [
        sys.executable,
        "-c",
        f"from pipeline import wiring; {WIRING}; from cli.main import main; main()",
    ]
    with ModelServer() as model:
        model.script(bash("echo 42 >price.toy; echo 'exact price.toy 42' >>shop.check"), DONE)
        done = subprocess.run(
            [*command, "fix", repo.path, "--issue", "The price is one short.", "--json"],
            cwd=pytestconfig.rootpath,
            env=fixbox.env | model.env("anthropic"),
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    run = json.loads(done.stdout)
    assert (run["verdict"], run["flags"], run["tests"]["fixed"]) == ("proven", [], ["shop.check::exact"])

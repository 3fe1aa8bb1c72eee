"""What Fixbox makes of the frozen settings files. The release and today's code are asked in the same way."""

import codecs
import json
import os
from unittest import mock

from pydantic import SecretStr

from pipeline.config.loading import load_settings
from tests.fakes.model import ModelServer
from tests.released.fixtures import FIXTURES
from tests.repos import Repo, git
from tests.world import DONE, FIX, REPORT, SHOP, TITLE, Installation

FOLDER = FIXTURES / "settings"
ENCODINGS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: codecs.BOM_UTF32_LE + text.encode("utf-32-le"),
    "windows-1252": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
}
POLICY_ENCODINGS = ("utf-8 with a mark", "utf-16", "windows-1252")
"""Each of these costs a run."""
SOURCES = ("nothing", "file", "variables", "file and variables")
RUN_TESTS = """import shop

passed = shop.total([2, 3]) == 5
open("report.tap", "w").write(f"1..1\\n{'ok' if passed else 'not ok'} 1 - total\\n")
raise SystemExit(not passed)
"""


def saved_as(name, encoding):
    return ENCODINGS[encoding]((FOLDER / name).read_text("utf-8"))


def operators_settings(home, source, encoding="utf-8"):
    home.mkdir()
    if "file" in source:
        (home / "config.toml").write_bytes(saved_as("config.toml", encoding))
    variables = json.loads((FOLDER / "variables.json").read_bytes()) if "variables" in source else {}
    with mock.patch.dict(os.environ, variables, FIXBOX_HOME=str(home)):
        values = load_settings().model_dump(exclude={"home"})
    return json.loads(json.dumps(values, default=_revealed))


def _revealed(value):
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def repositorys_policy(folder, encoding):
    """What a run did under `.fixbox.toml`, from a report that was saved in the same encoding."""
    files = SHOP | {"run_tests.py": RUN_TESTS, ".fixbox.toml": saved_as(".fixbox.toml", encoding)}
    repository = Repo(folder / "shop", files)
    report = folder / "report.md"
    report.write_bytes(ENCODINGS[encoding](f"# {TITLE} à la caisse\n\n{REPORT} Ça coûte 1 € de trop.\n"))
    with ModelServer() as model:
        model.script(FIX, DONE, when="Ça coûte 1 € de trop.")
        fixbox = Installation(folder / "fixbox", model.env())
        run = fixbox.json("fix", repository.path, "--issue-file", report)
    (receipt := folder / "receipt.json").write_text(fixbox.cli("receipt", "show", run["id"]).stdout)
    return {
        "verdict": run["verdict"],
        "branch": run["branch"].replace(run["change"], "{change}"),
        "subject": git(repository.path, "log", "-1", "--format=%s", run["head"]),
        "policy": fixbox.json("receipt", "verify", receipt)["statement"]["predicate"]["policy"],
    }

"""Every command, flag and argument of e12b29f is still accepted.

A line is parsed whole before `--help` is acted on, so with it first a flag is checked and nothing runs.
"""

import json
import re

from tests.released.batch import run_all
from tests.released.fixtures import FIXTURES

COMMANDS = json.loads((FIXTURES / "flags.json").read_bytes())


def test_every_flag_is_accepted_with_or_without_a_value_as_before(fixbox):
    lines = []
    for name, command in COMMANDS.items():
        # Alone and last, a switch that now needs a value is refused; so is a value given to a switch.
        lines += [[*name.split(), "--help", switch] for switch in command["switches"]]
        lines.append([*name.split(), "-h", *(f"{option}=1" for option in command["options"])])
    refused = [done["stderr"] for done in run_all(fixbox, lines) if done["status"]]
    assert refused == []


def test_help_does_not_hide_a_wrong_flag(fixbox):
    lines = [["runs", "--help", flag] for flag in ("--no-such-flag", "--limit", "--json=1")]
    assert [done["status"] for done in run_all(fixbox, lines)] == [2, 2, 2]


def test_no_command_needs_more_arguments_or_takes_fewer(fixbox):
    helps = run_all(fixbox, [[*name.split(), "--help"] for name in COMMANDS])
    for (name, command), done in zip(COMMANDS.items(), helps, strict=True):
        panel = re.search(r"─ Arguments ─.*?\n(.*?)╰", done["stdout"], re.DOTALL)
        rows = panel[1].splitlines() if panel else []
        required = sum(required for _, required in command["arguments"])
        assert len(rows) >= len(command["arguments"]), name
        assert sum("[required]" in row for row in rows) <= required, name

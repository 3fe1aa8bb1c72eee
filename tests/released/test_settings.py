"""Settings files and variables mean what they meant to e12b29f."""

import json

import pytest

from tests.released import settings
from tests.released.fixtures import losses
from tests.world import SUBJECT

VALUES = json.loads((settings.FOLDER / "values.json").read_bytes())
ENCODINGS = list(settings.ENCODINGS)


@pytest.mark.parametrize("source", settings.SOURCES)
def test_defaults_the_file_and_variables_give_the_same_values(tmp_path, source):
    assert losses(VALUES[source], settings.operators_settings(tmp_path / "home", source)) == []


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_operators_file_is_read_in_every_encoding(tmp_path, encoding):
    assert losses(VALUES["file"], settings.operators_settings(tmp_path / "home", "file", encoding)) == []


@pytest.mark.parametrize("encoding", settings.POLICY_ENCODINGS)
def test_a_repositorys_file_and_a_report_give_the_same_run(tmp_path, encoding):
    # The format is the same. What fills `{title}` now describes the change, and is not the report's title.
    expected = VALUES[".fixbox.toml"] | {"subject": f"Réparé – {SUBJECT} “5 €”"}  # noqa: RUF001
    assert losses(expected, settings.repositorys_policy(tmp_path, encoding)) == []


def test_the_frozen_file_leaves_no_key_at_its_default():
    def unchanged(default, value, key):
        if isinstance(default, dict) and default:
            return [each for name in default for each in unchanged(default[name], value[name], name)]
        return [key] if default == value else []

    assert unchanged(VALUES["nothing"], VALUES["file"], "") == []

"""Settings from `config.toml`, then the environment, then the command line."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.config.files import Location, merge, read_toml, validate
from pipeline.config.model import ACROSS_PROVIDERS, CLOUDS
from pipeline.config.policy import INSTALLATION_BUDGETS
from pipeline.config.settings import RepositorySettings, Settings
from pipeline.errors import UsageError

PREFIX = "FIXBOX_"


def home_folder() -> Path:
    if home := os.environ.get("FIXBOX_HOME"):
        return Path(home).expanduser().resolve()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").resolve() / "fixbox"


def load_settings(overrides: dict[str, Any] | None = None, *, make_home: bool = True) -> Settings:
    home = home_folder()
    file = home / "config.toml"
    try:
        if make_home:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        written = read_toml(file.read_bytes(), str(file)) if file.exists() else {}
    except OSError as error:
        raise UsageError(
            f"Cannot use {error.filename} ({error.strerror}); set FIXBOX_HOME to a folder of yours."
        ) from None
    given = overrides or {}

    def origin(location: Location) -> str:
        variable = PREFIX + "__".join(map(str, location)).upper()
        if _holds(given, location):
            return "The command line"
        return variable if variable in os.environ else str(file)

    if isinstance(written.get("model"), str):
        written["model"] = {"name": written["model"]}
    values = merge(_less_another_cloud(merge(written, _from_environment()), given), given)
    settings = validate(Settings, {**values, "home": home}, origin)
    for pattern, table in settings.repositories.items():
        where = f'{file}, [repositories."{pattern}"]'
        validate(RepositorySettings, table, lambda _, where=where: where)  # type: ignore[misc]
        for name in table.get("budgets", {}).keys() & INSTALLATION_BUDGETS:
            raise UsageError(f"{where}: `budgets.{name}` is for all repositories; set it at the top level.")
    return _with_no_other_model(settings) if given.get("model") else settings


def _less_another_cloud(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A cloud's credentials are not for the server that was set up for another provider."""
    model, cloud = values.get("model"), str(given.get("model", {}).get("name")).partition(":")[0].lower()
    if (
        cloud not in CLOUDS
        or not isinstance(model, dict)
        or str(model.get("name", cloud)).lower().startswith(cloud)
    ):
        return values
    return values | {"model": {key: model[key] for key in ACROSS_PROVIDERS & model.keys()}}


def _with_no_other_model(settings: Settings) -> Settings:
    """A model that was typed is the one that runs, whatever the repository, and nothing stands in for it."""
    tables = {
        pattern: {key: value for key, value in table.items() if key != "model"}
        for pattern, table in settings.repositories.items()
    }
    model = settings.model.model_copy(update={"fallback": None})
    return settings.model_copy(update={"model": model, "repositories": tables})


def _holds(values: Any, location: Location) -> bool:
    for part in location:
        if not isinstance(values, dict) or part not in values:
            return False
        values = values[part]
    return bool(location)


def _from_environment() -> dict[str, Any]:
    """pydantic-settings would pass over a misspelt table, and refuse one plain value for a list."""
    values: dict[str, Any] = {}
    for name, text in os.environ.items():
        if not name.startswith(PREFIX) or not text:
            continue
        path = name.removeprefix(PREFIX).lower().split("__")
        # Not every FIXBOX_ name is ours: Kubernetes sets FIXBOX_PORT for a service called fixbox.
        if len(path) == 1 and path[0] not in Settings.model_fields:
            continue
        if path[0] == "jira" and len(path) > 2 and path[1] == "projects":
            path[2] = path[2].upper()
        value: Any = text
        if text.startswith(("[", "{")):
            with suppress(ValueError):
                value = json.loads(text)
        for key in reversed(path):
            value = {key: value}
        values = merge(values, value)
    return values

"""Settings in, the fixer out. A key in the environment alone never sends code anywhere."""

from collections.abc import Callable

from pipeline.config.settings import Settings
from pipeline.fixers.contract import Fixer
from pipeline.fixers.model.endpoint import find_endpoint, find_fallback


def choose_fixer(settings: Settings, without_model: Callable[[], Fixer]) -> Fixer:
    endpoint = find_endpoint(settings)
    if endpoint is None:
        return without_model()

    from pipeline.fixers.model.client import ModelClient
    from pipeline.fixers.model.fixer import ModelFixer

    fallback = find_fallback(settings)
    return ModelFixer(ModelClient(endpoint, settings), ModelClient(fallback, settings) if fallback else None)

"""Which assets the chosen models call for. The rest are skipped, so that nothing is downloaded or trained in vain."""

from ..models.catalog import MODELS
from ..settings import Settings

_MADE_FROM = {"subword_q": "subwords", "semantic_q": "word_vectors"}


def model_inputs(name: str) -> list[str]:
    entry = MODELS[name]
    return [*([entry.q] if entry.q else []), *entry.reads, *entry.prefers]


def _called_for(models: tuple[str, ...]) -> set[str]:
    assets = {*models, *(asset for name in models for asset in model_inputs(name))}
    return assets | {_MADE_FROM[asset] for asset in assets & set(_MADE_FROM)}


def is_needed(asset: str, settings: Settings) -> bool:
    optional = _called_for(tuple(MODELS)) - {"frequency_ranks"}  # the report reads ranks too
    return asset not in optional or asset in _called_for(settings.models)

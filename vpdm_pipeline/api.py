"""Opening a home's models from Python."""

import os

from .diagnosis.bundle import is_bundle, load_bundle, metrics_of
from .diagnosis.service import Vpdm
from .erasure.forgotten import LeftOut
from .errors import VpdmError
from .fitting.fitted import Fitted
from .migrations.homes import open_to_read
from .migrations.models import current_fit
from .models.catalog import DIAGNOSER, MODELS
from .pipeline.home import Home
from .pipeline.store import Store
from .registry.versions import Registry


def load(home: str | os.PathLike[str] | None = None, model: str | None = None, version: int | None = None) -> Vpdm:
    """The registered champion, another registered `version`, or the last run's final fit of the named `model`.

    `home` defaults to `VPDM_HOME`, and then to `./vpdm-home`. Its `never_ask` and `exclude_learners` hold as they
    stand now. It may also be a folder that `Vpdm.save` wrote.
    """
    place = Home.locate(home)
    if not place.root.is_dir():
        raise VpdmError(f"There is no home at {place.root}. Run `vpdm run LOG` first, or name a home with --home.")
    if version is not None and model is not None:
        raise VpdmError("Name a model of the last run or a registered version, and not both.")
    if is_bundle(place.root):
        if version is not None:
            raise VpdmError(f"{place.root} is a saved model, and has no versions. Name the home that registered it.")
        saved = load_bundle(place.root)
        if model not in (None, "champion", saved.predictor.name):
            raise VpdmError(f"{place.root} holds a saved {saved.predictor.name}, and no {model}.")
        return saved
    whole = _stored(place := open_to_read(place), model, version)
    return whole.without(LeftOut.read(place).among(whole.learners))


def _stored(place: Home, model: str | None, version: int | None) -> Vpdm:
    if model in (None, "champion"):
        registry = Registry(place)
        if (chosen := registry.champion() if version is None else registry.find(version)) is None:
            raise VpdmError(f"{place.root} has no champion yet. Run `vpdm run LOG` first, or name a home with --home.")
        return registry.load(chosen, place.never_ask(place.settings()))
    if model not in MODELS:
        raise VpdmError(f"There is no model {model!r}. The models: {', '.join(MODELS)}.")
    store = Store(place)
    stored, predictor = store.require(model), final_fit(place, model)
    has_diagnoser = (last := store.latest(DIAGNOSER)) and last.usable
    diagnoser = predictor if model == DIAGNOSER else final_fit(place, DIAGNOSER) if has_diagnoser else None
    language, settings = stored.made_with["raw_logs"]["language"], place.settings()
    never_ask, metrics = place.never_ask(settings), metrics_of(stored.facts)
    return Vpdm(predictor, diagnoser, None, never_ask, language, metrics, settings.logs.timezone)


def final_fit(home: Home, model: str) -> Fitted:
    """That of the last run."""
    with current_fit(Store(home).require(model).folder / "final", home) as folder:
        return Fitted.load(folder)

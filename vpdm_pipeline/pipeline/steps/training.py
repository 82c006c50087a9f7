"""One step for each model of the catalog: its two fits, in `evaluation/` and `final/`, and its MLflow run."""

import time
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, cast

from ...concepts.qmatrix import QMatrix
from ...dataset.scored import load_scored
from ...dataset.split import Dataset
from ...dataset.vocabulary import Vocabulary
from ...evaluation.assessment import assess
from ...fitting.fits import Ingredients, evaluation_fit, final_fit
from ...fitting.warm import WarmFits
from ...lexicon.catalogue import Catalogue
from ...lexicon.meanings import Meanings
from ...lexicon.ranks import Ranks
from ...lexicon.subwords import Subwords
from ...lexicon.vectors import Vectors
from ...lexicon.word_lists import read_words
from ...messages import progress
from ...models.catalog import DIAGNOSER, MODELS, Entry
from ...models.options import TrainingOptions
from ...models.protocol import SILENT, Monitor
from ...models.words import PAIR, VECTOR
from ...storage import scan_parquet
from ..code import FITTING, LEXICON, TABLES, Code
from ..step import PRIVATE_SETTING, Context, Step
from ..store import Store, Stored
from . import q_matrices
from . import words as word_steps
from .dataset import filtered_responses
from .splitting import counts_of, split


class Training(TypedDict):
    """Beside these, the model's other metrics and its own `summary`."""

    acc: float
    auc: float
    log_loss: float
    calibration_error: float
    validation_log_loss: float
    seconds: float
    converged: bool
    trained_without: list[str]
    mlflow_run_id: str
    mlflow_page: str
    warm: bool
    night: str  # the digest of its split
    recipe: str


def train(context: Context) -> Training:
    from ...registry.tracking import Tracking, dagster_tags

    name, data = context.step.name, context[split]
    progress.info("Training %s", name)
    tags = dagster_tags(context.home, context.run_id, name)
    tags |= {"data_fingerprint": data.digest, "code_version": context.step.all_code.version}
    params = {"model": name, "data_fingerprint": data.digest, **input_params(context), **counts_of(data)}
    missing = [source for source, stored in context.inputs.items() if not stored.usable]
    params |= {"trained_without": ", ".join(missing)} if missing else {}
    tracking, options = Tracking(context.home), training_options(context)
    with tracking.training(name, params, own_params(context, options), tags) as log:
        facts = make_fits(context, log)
        log.finish(facts["figures"])
    links = {"trained_without": missing, "mlflow_run_id": log.run_id, "mlflow_page": tracking.run_page(log.run_id)}
    start = {"warm": facts["warm"], **_start(context, facts["warm"]), "night": data.digest, "recipe": context.recipe()}
    start |= {"parent_page": tracking.run_page(str(start["parent_run_id"]))} if facts["warm"] else {}
    return cast(Training, facts["figures"] | {"converged": facts["converged"]} | links | start)


class Fits(TypedDict):
    figures: dict[str, float]
    converged: bool
    warm: bool


def make_fits(context: Context, monitor: Monitor = SILENT) -> Fits:
    """All of a training but its record in MLflow."""
    name, data, began = context.step.name, context[split].folder, time.perf_counter()
    parts, short = (
        ingredients(context),
        context[filtered_responses].folder / "short.parquet" if name == DIAGNOSER else None,
    )
    parent = context.parent
    warm = parent and WarmFits(parent.folder, data, parts, has_grown=parent.facts["night"] != context[split].digest)
    if warm and warm.are_possible:
        monitor.settled(**_start(context, is_warm=True))
        (fitted, curve), finish = warm.evaluation(monitor), warm.final
    else:
        monitor.settled(**_start(context, is_warm=False))
        warm, fit = None, evaluation_fit(name, Dataset.load(data), parts, training_options(context), monitor)
        fitted, curve, finish = fit.fitted, fit.curve, partial(final_fit, fit)
    assessment = assess(fitted, load_scored(data))
    assessment.save(context.folder)
    fitted.save(context.folder / "evaluation")
    del fitted  # which may be as large as the final fit
    final = finish(scan_parquet(short).collect() if short else None)
    final.save(context.folder / "final")
    figures = assessment.figures | final.model.summary() | {"seconds": time.perf_counter() - began}
    return Fits(figures=figures, converged=curve.converged, warm=warm is not None)


def _of_the_parent_night(context: Context) -> Stored[Training] | str:
    """Or of tonight's split itself, where only the learners who are not fitted to have changed."""
    data, results = context[split], [*Store(context.home).results(context.step.name)]
    earlier = [
        each for night in (data.digest, data.facts["parent"]) for each in results if each.facts.get("night") == night
    ]
    if parent := next((each for each in earlier if each.facts["recipe"] == context.recipe()), None):
        return parent
    if earlier:
        return "Its settings or code have changed."
    return data.facts.get("why_cold") or "There is no fit of the champion's night."


def _start(context: Context, is_warm: bool) -> dict[str, str]:
    if context.parent and is_warm:
        return {"start": "warm", "parent_run_id": context.parent.facts["mlflow_run_id"]}
    return {"start": "cold", "why_cold": context.why_cold or "This model cannot go on from its last fit."}


def training_options(context: Context) -> TrainingOptions:
    section = getattr(context.settings.training, context.step.name) if context.step.options else None
    return TrainingOptions(**{option: getattr(section, option) for option in context.step.options})


def ingredients(context: Context) -> Ingredients:
    """Load what a model reads from its inputs."""
    entry = MODELS[context.step.name]
    folders = {name: stored.folder for name, stored in context.inputs.items() if stored.usable}
    q = QMatrix.load(folders[entry.q]) if entry.q else None
    return _with_words(context, q, folders) if entry.reads else Ingredients(q)


def _with_words(context: Context, q: QMatrix | None, folders: dict[str, Path]) -> Ingredients:
    ranks = Ranks.load(folders["frequency_ranks"])
    size_words = context.settings.size_words if context.step.name == DIAGNOSER else None
    vectors = Vectors.load(folders["word_vectors"]) if "word_vectors" in folders else None
    return Ingredients(
        q,
        ranks,
        Subwords.load(folders["subwords"]) if "subwords" in folders else None,
        vectors.matrix if vectors else None,
        context.settings.size_ceiling,
        read_words(context.home.file("size_words", size_words), ranks.language) if size_words else (),
        _meanings(context, ranks.language, vectors, folders) if "catalogue" in folders else None,
    )


def _meanings(context: Context, language: str, vectors: Vectors | None, folders: dict[str, Path]) -> Meanings:
    catalogue = Catalogue.load(folders["catalogue"])
    meanings = Meanings.of(language, catalogue, vectors.source if vectors else "")
    if vectors:
        meanings.learn(VECTOR, Vocabulary.load(context[split].folder).words, vectors.matrix)
    for kind, texts in ((VECTOR, catalogue.words), (PAIR, catalogue.pairs)):
        if texts and "catalogue_vectors" in folders:
            meanings.learn(kind, texts, Vectors.load(folders["catalogue_vectors"] / kind).matrix)
    return meanings


def own_params(context: Context, options: TrainingOptions) -> dict[str, Any]:
    """What the model itself reads."""
    settings = {key: getattr(context.settings, key) for key in context.step.settings}
    return settings | {option: getattr(options, option) for option in context.step.options}


def input_params(context: Context) -> dict[str, Any]:
    """The settings that really made the stored inputs. The split's seed need not be the model's."""
    return {
        "split_seed" if key == "seed" else key: value
        for source, settings in context.made_with.items()
        for key, value in settings.items()
        if source != context.step.name and key not in (PRIVATE_SETTING, "test_logs") and value not in (None, {}, [])
    }


def _declare(name: str, entry: Entry) -> Step[Training]:
    def steps(*names: str | None) -> tuple[Step[Any], ...]:
        return tuple((vars(word_steps) | vars(q_matrices))[name] for name in names if name)

    code = FITTING + Code("evaluation/assessment.py", "evaluation/metrics.py")
    code += Code(*(f"pipeline/steps/{module}.py" for module in ("q_matrices", "splitting", "words")))
    code += Code(*(f"models/{package}/" for package in entry.packages))
    if entry.reads:
        code += LEXICON + TABLES
    return Step(
        name,
        train,
        entry.description,
        "models",
        inputs=(split, *steps(entry.q, *entry.reads), *[filtered_responses] * (name == DIAGNOSER)),
        optional=steps(*entry.prefers),
        settings=("size_ceiling",) * bool(entry.reads) + ("size_words",) * (name == DIAGNOSER),
        files=(lambda home, settings: home.named_digest(settings.size_words)) if name == DIAGNOSER else None,
        options=entry.options,
        code=code,
        parent=_of_the_parent_night,
        on_demand=True,
        contained=True,
    )


TRAININGS = {name: _declare(name, entry) for name, entry in MODELS.items()}

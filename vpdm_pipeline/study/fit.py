"""One fit of the study."""

from dataclasses import replace

import numpy as np

from ..dataset.split import Dataset, Part
from ..evaluation.assessment import Assessment, assess
from ..fitting.fits import Ingredients, evaluation_fit
from ..models.options import TrainingOptions
from ..models.protocol import Curve, Monitor
from .plan import VARIANTS, Cell

MOST_FORMATS = 8
FEWEST_OF_EACH_OUTCOME = 5


def formats_to_take_alone(dataset: Dataset) -> list[str]:
    """The commonest formats, among those with enough right and wrong answers in every part."""
    formats, rows = dataset.vocabulary.formats, dataset.rows
    if len(formats) == 1:
        return []
    shape = (len(formats), len(Part), 2)
    cells = (rows.format.astype(np.int32) * len(Part) + dataset.part) * 2 + rows.correct
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(len(formats), -1)
    enough = [i for i in np.argsort(-counts.sum(axis=1), kind="stable") if counts[i].min() >= FEWEST_OF_EACH_OUTCOME]
    return [formats[i] for i in sorted(enough[:MOST_FORMATS])]


def alone(dataset: Dataset, format_: str) -> Dataset:
    """One format's rows, each in the part that it was in. Words keep their ids, so the Q-matrices still fit."""
    chosen = dataset.rows.format == dataset.vocabulary.formats.index(format_)
    rows = dataset.rows[chosen]
    present, learner = np.unique(rows.learner, return_inverse=True)
    return replace(
        dataset,
        learners=[dataset.learners[i] for i in present],
        vocabulary=replace(dataset.vocabulary, formats=[format_]),
        rows=replace(rows, learner=learner.astype(np.int32), format=np.zeros_like(rows.format)),
        part=dataset.part[chosen],
    )


def fit_cell(
    cell: Cell, dataset: Dataset, ingredients: Ingredients, options: TrainingOptions, monitor: Monitor
) -> tuple[Assessment, Curve]:
    """The evaluation fit's assessment, without its predictions. `inverted` is the share of test rows with g > s."""
    dataset = dataset if cell.format is None else alone(dataset, cell.format)
    fit = evaluation_fit(cell.model, dataset, ingredients, options, monitor)
    assessment = assess(fit.fitted, dataset)
    if cell.model in VARIANTS:
        from ..models.vpdm.model import VpdmModel

        assert isinstance(fit.fitted.model, VpdmModel)
        guess, upper = fit.fitted.model.asymptotes(dataset.only(Part.TEST))
        assessment.figures["inverted"] = float((guess > upper).mean())
    return replace(assessment, chance=np.zeros(0, dtype=np.float32)), fit.curve

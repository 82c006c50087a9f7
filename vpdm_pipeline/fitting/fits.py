"""The two fits of a model. The pipeline, the study and the benchmarks all train through here."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..concepts.qmatrix import QMatrix
from ..dataset.split import Dataset, Part
from ..models.catalog import DIAGNOSER, build
from ..models.options import TrainingOptions
from ..models.protocol import NO_TIME, SILENT, Curve, Inputs, Monitor
from .fitted import Fitted

if TYPE_CHECKING:
    from ..lexicon.meanings import Meanings
    from ..lexicon.ranks import Ranks
    from ..lexicon.subwords import Subwords


@dataclass(frozen=True)
class Ingredients:
    """What a model's entry in the catalog asks for. `vectors` has a row for each word of the vocabulary."""

    q: QMatrix | None = None
    ranks: "Ranks | None" = None
    subwords: "Subwords | None" = None
    vectors: np.ndarray | None = None
    size_ceiling: int = 20_000
    size_words: tuple[str, ...] = ()
    meanings: "Meanings | None" = None


@dataclass(frozen=True)
class EvaluationFit:
    """A model trained on the training rows, with what `final_fit` needs to go on from there."""

    fitted: Fitted
    curve: Curve
    inputs: Inputs
    dataset: Dataset


def evaluation_fit(
    name: str, dataset: Dataset, ingredients: Ingredients, options: TrainingOptions, monitor: Monitor = SILENT
) -> EvaluationFit:
    vocabulary, lexicon, words = dataset.vocabulary, None, None
    if ingredients.ranks:
        from ..lexicon.features import Lexicon

        lexicon = Lexicon(ingredients.ranks, ingredients.subwords, ingredients.meanings)
        words = lexicon.inputs(vocabulary.words, ingredients.vectors, ingredients.size_ceiling, ingredients.size_words)
    inputs = Inputs(len(dataset.learners), len(vocabulary.words), len(vocabulary.formats), ingredients.q, words)
    model = build(name, options)
    curve = model.fit(inputs, dataset.only(Part.TRAIN), dataset.only(Part.VALIDATION), monitor)
    shares = [float(np.count_nonzero(dataset.rows.format == i)) / len(dataset.rows) for i in range(inputs.n_formats)]
    return EvaluationFit(Fitted(name, model, dataset.learners, vocabulary, shares, lexicon), curve, inputs, dataset)


def final_fit(fit: EvaluationFit, short_logs: pl.DataFrame | None = None) -> Fitted:
    """Go on over all rows, in place: `fit.fitted` is no longer the evaluation fit afterwards.

    `short_logs` are the canonical rows of learners under `min_responses`: diagnosed, but not fitted to.
    """
    fit.fitted.model.refit(fit.inputs, fit.dataset.rows)
    if (time := fit.dataset.rows.time) is not None and (last := int(time.max())) != NO_TIME:
        fit.fitted.last_time = last
    if fit.fitted.name != DIAGNOSER:
        return fit.fitted

    from .diagnoser import admit, with_catalogue

    return with_catalogue(fit.fitted if short_logs is None or short_logs.is_empty() else admit(fit.fitted, short_logs))

"""The two fits of a model. The pipeline, the study and the benchmarks all train through here."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..concepts.qmatrix import QMatrix
from ..dataset.split import Dataset, Outline, Part
from ..dataset.vocabulary import Vocabulary
from ..models.catalog import DIAGNOSER, build
from ..models.options import TrainingOptions
from ..models.protocol import SILENT, Curve, Inputs, Monitor
from .fitted import Fitted

if TYPE_CHECKING:
    from ..lexicon.features import Lexicon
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
    (inputs, lexicon), model = (
        model_inputs(len(dataset.learners), dataset.vocabulary, ingredients),
        build(name, options),
    )
    curve = model.fit(inputs, dataset.only(Part.TRAIN), dataset.only(Part.VALIDATION), monitor)
    fitted = Fitted(name, model, dataset.learners, dataset.vocabulary, dataset.outline.format_shares, lexicon)
    return EvaluationFit(fitted, curve, inputs, dataset)


def final_fit(fit: EvaluationFit, short_logs: pl.DataFrame | None = None) -> Fitted:
    """Go on over all rows, in place: `fit.fitted` is no longer the evaluation fit afterwards."""
    fit.fitted.model.refit(fit.inputs, fit.dataset.rows)
    return to_be_served(fit.fitted, fit.dataset.outline, short_logs)


def model_inputs(n_learners: int, vocabulary: Vocabulary, ingredients: Ingredients) -> tuple[Inputs, "Lexicon | None"]:
    lexicon, words = None, None
    if ingredients.ranks:
        from ..lexicon.features import Lexicon

        lexicon = Lexicon(ingredients.ranks, ingredients.subwords, ingredients.meanings)
        words = lexicon.inputs(vocabulary.words, ingredients.vectors, ingredients.size_ceiling, ingredients.size_words)
    return Inputs(n_learners, len(vocabulary.words), len(vocabulary.formats), ingredients.q, words), lexicon


def to_be_served(final: Fitted, outline: Outline, short_logs: pl.DataFrame | None) -> Fitted:
    """`short_logs` are the canonical rows of learners under `min_responses`: diagnosed, but not fitted to."""
    final.last_time = outline.last_time
    if final.name != DIAGNOSER:
        return final

    from .diagnoser import admit, with_catalogue, with_glosses

    return with_glosses(
        with_catalogue(final if short_logs is None or short_logs.is_empty() else admit(final, short_logs))
    )

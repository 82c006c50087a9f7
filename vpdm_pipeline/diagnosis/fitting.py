"""The two fits of a model. The pipeline, the study and the benchmarks all train through here."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..concepts.qmatrix import QMatrix
from ..dataset.split import Dataset, Part
from ..models.catalog import DIAGNOSER, build
from ..models.options import TrainingOptions
from ..models.protocol import Inputs
from .fitted import Fitted

if TYPE_CHECKING:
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


class Fitting:
    """Runs the evaluation fit on construction; `finish` then turns `fitted` into the final fit."""

    def __init__(self, name: str, dataset: Dataset, ingredients: Ingredients, options: TrainingOptions) -> None:
        vocabulary, lexicon, words = dataset.vocabulary, None, None
        if ingredients.ranks:
            from ..lexicon.features import Lexicon

            lexicon = Lexicon(ingredients.ranks, ingredients.subwords)
            words = lexicon.inputs(vocabulary.words, ingredients.vectors, ingredients.size_ceiling)
        self._dataset = dataset
        self._inputs = Inputs(
            len(dataset.learners), len(vocabulary.words), len(vocabulary.formats), ingredients.q, words
        )
        model = build(name, options)
        self.curve = model.fit(self._inputs, dataset.only(Part.TRAIN), dataset.only(Part.VALIDATION))
        shares = [
            float(np.count_nonzero(dataset.rows.format == i)) / len(dataset.rows)
            for i in range(len(vocabulary.formats))
        ]
        self.fitted = Fitted(name, model, dataset.learners, vocabulary, shares, lexicon)

    def finish(self, short_logs: pl.DataFrame | None = None) -> Fitted:
        """`short_logs` are the canonical rows of learners under `min_responses`: diagnosed, but not fitted to."""
        self.fitted.model.refit(self._inputs, self._dataset.rows)
        if self.fitted.name == DIAGNOSER and short_logs is not None and len(short_logs):
            from .case import admit

            self.fitted = admit(self.fitted, short_logs)
        return self.fitted

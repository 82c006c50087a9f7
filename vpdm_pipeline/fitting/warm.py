"""The two fits of a model, going on from those of an earlier night.

The evaluation fit goes on from the evaluation fit, which has seen no test row. On a large log, the final fit goes on
from the final fit, and each reads only the rows that are new to it. A small log leaves much unsettled that all answers
share, and so does a new format. Then every row is read, and the final fit follows the evaluation fit as in a cold fit.
"""

from dataclasses import replace
from pathlib import Path

import polars as pl

from ..dataset.growth import Added
from ..dataset.split import Dataset, Outline, Part
from ..models.protocol import SILENT, Curve, Monitor, Update
from ..models.renumbering import new_ids
from .fits import Ingredients, model_inputs, to_be_served
from .fitted import Fitted

SMALL_LOG = 300_000  # rows


class WarmFits:
    """`parent` is the folder of the earlier fits, and `data` that of tonight's split."""

    def __init__(self, parent: Path, data: Path, ingredients: Ingredients, has_grown: bool = True) -> None:
        self._parent, self._outline, self._added = (
            parent,
            (outline := Outline.load(data)),
            Added.load(data) if has_grown else Added.nothing(),
        )
        self._inputs, self._lexicon = model_inputs(len(outline.learners), outline.vocabulary, ingredients)
        self._fitted = old = Fitted.load(parent / "evaluation", mapped=True)
        # A final fit has the same names first, and after them those that it was not fitted to.
        self._update = Update(
            self._added.to_train,
            learner=new_ids(old.learners, outline.learners),
            word=new_ids(old.vocabulary.words, outline.vocabulary.words),
            format=new_ids(old.vocabulary.formats, outline.vocabulary.formats),
        )
        reads_all = outline.n_rows <= SMALL_LOG or old.vocabulary.formats != outline.vocabulary.formats
        self._dataset = Dataset.load(data) if reads_all and has_grown else None

    @property
    def are_possible(self) -> bool:
        return self._fitted.model.can_go_on(self._inputs)

    def evaluation(self, monitor: Monitor = SILENT) -> tuple[Fitted, Curve]:
        model, curve = self._fitted.model, Curve()
        if self._dataset:
            train, validation = self._dataset.only(Part.TRAIN), self._dataset.only(Part.VALIDATION)
            curve = model.resume(self._inputs, self._update, train, validation, monitor)
        else:
            model.absorb(self._inputs, self._update)
        return self._renamed(), curve

    def final(self, short_logs: pl.DataFrame | None = None) -> Fitted:
        """After `evaluation`, whose result it uses up."""
        if self._dataset:
            self._fitted.model.refit(self._inputs, self._dataset.rows)
        else:
            self._fitted = Fitted.load(self._parent / "final", mapped=True)
            self._fitted.model.absorb(self._inputs, replace(self._update, added=self._added.to_all))
        return to_be_served(self._renamed(), self._outline, short_logs)

    def _renamed(self) -> Fitted:
        old, outline = self._fitted, self._outline
        return Fitted(old.name, old.model, outline.learners, outline.vocabulary, outline.format_shares, self._lexicon)

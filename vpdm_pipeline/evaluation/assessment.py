"""A fit on the test set: its predictions, and whether its proficiencies mean anything."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np
import polars as pl

from ..dataset.encoding import learner_blocks
from ..dataset.split import Dataset, Part
from ..models.protocol import NO_TIME, Rows
from ..storage import read_arrays, write_arrays
from .metrics import RESAMPLED, Resampler, auc, interval, log_loss, point_metrics

if TYPE_CHECKING:
    from ..fitting.fitted import Fitted

BASELINE = "item_mean"
ONLINE = ("auc", "log_loss", "calibration_error")
_BASELINE_PRIOR_ROWS = 5


@dataclass(frozen=True)
class Assessment:
    """`chance` follows the test rows that were scored. Each metric in `resamples` has a `_low` and a `_high` figure."""

    figures: dict[str, float]
    resamples: dict[str, np.ndarray]
    chance: np.ndarray

    @classmethod
    def of(cls, learner: np.ndarray, correct: np.ndarray, chance: np.ndarray) -> Self:
        figures, resamples = point_metrics(correct, chance), Resampler(learner).metrics(correct, chance)
        for name, values in resamples.items():
            figures[f"{name}_low"], figures[f"{name}_high"] = interval(values)
        return cls(figures, resamples, chance)

    def save(self, folder: Path) -> None:
        figures = {f"figure.{name}": np.array([value]) for name, value in self.figures.items()}
        write_arrays(folder / "assessment.safetensors", {"chance": self.chance, **self.resamples, **figures})

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = read_arrays(folder / "assessment.safetensors")
        figures = {name.split(".")[1]: float(value[0]) for name, value in arrays.items() if name.startswith("figure.")}
        return cls(figures, {name: arrays[name] for name in RESAMPLED}, arrays["chance"])


def assess(fitted: "Fitted", dataset: Dataset) -> Assessment:
    rows = fitted.encode(dataset.log(Part.TEST)) if dataset.held_out else dataset.only(Part.TEST)
    validation = dataset.only(Part.VALIDATION)
    # The validation rows were asked before the test rows, which a forecast may heed.
    asked = rows.followed_by(validation)
    chance, of_validation = np.split(fitted.forecast(asked), [len(rows)])
    if not np.isfinite(chance).all():
        raise FloatingPointError(f"{fitted.name} diverged. Lower `learning_rate` under [training].")
    assessment = Assessment.of((dataset.held_out.rows if dataset.held_out else rows).learner, rows.correct, chance)
    figures = assessment.figures
    figures["validation_log_loss"] = log_loss(validation.correct, of_validation)
    figures |= as_answers_arrive(fitted, dataset, rows)
    familiar = (rows.learner < len(fitted.learners)) & (rows.format < len(fitted.format_shares))
    if familiar.any():
        rows = rows[familiar]
        swapped = with_others_proficiencies(fitted, rows.followed_by(validation))[: len(rows)]
        figures["reliance"] = auc(rows.correct, chance[familiar]) - auc(rows.correct, swapped)
        if (mastery := fitted.model.mastery(rows)) is not None:
            figures["doa"] = degree_of_agreement(rows, mastery)
            figures["proficiency_low"], figures["proficiency_high"] = np.quantile(mastery, [0.01, 0.99]).tolist()
    return assessment


def as_answers_arrive(fitted: "Fitted", dataset: Dataset, test: Rows) -> dict[str, float]:
    """Each test answer is predicted from all that came before it, validation and test answers included."""
    if dataset.method != "time" or test.time is None:  # else the fit has seen later answers
        return {}
    validation = dataset.only(Part.VALIDATION)
    test = test[(test.format < len(fitted.format_shares)) & (test.time != NO_TIME)]
    validation = validation[cast(np.ndarray, validation.time) != NO_TIME]
    if not len(test) or (chance := fitted.model.replay(test.followed_by(validation))) is None:
        return {}
    found = point_metrics(test.correct, chance[: len(test)])
    return {f"online_{name}": found[name] for name in ONLINE}


def with_others_proficiencies(fitted: "Fitted", rows: Rows) -> np.ndarray:
    """Each learner's are swapped for those of another among the same rows."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(np.bincount(rows.learner)))
    donor = np.arange(len(fitted.learners), dtype=np.int32)
    donor[order] = np.roll(order, 1)
    return fitted.model.predict_swapped(rows, donor[rows.learner])


def degree_of_agreement(rows: Rows, mastery: np.ndarray) -> float:
    """Of two learners who differ on an item, how often the one who was right has the higher proficiency.

    Within an item this is an AUC, which ranks give. A learner's first answer to the item counts.
    """
    item = rows.word.astype(np.int64) * (int(rows.format.max()) + 1) + rows.format
    table = pl.DataFrame({"item": item, "learner": rows.learner, "right": rows.correct == 1, "mastery": mastery})
    first = (pl.col("item") * (int(rows.learner.max()) + 1) + pl.col("learner")).is_first_distinct()
    right, wrong = pl.col("right").sum().cast(pl.Float64), (~pl.col("right")).sum().cast(pl.Float64)
    wins = (pl.col("mastery").rank() * pl.col("right")).sum() - right * (right + 1) / 2
    totals = table.filter(first).group_by("item").agg(wins=wins, pairs=right * wrong).select("wins", "pairs").sum()
    agreeing, pairs = totals.row(0)
    return agreeing / pairs if pairs else float("nan")


def assess_baseline(whole: Dataset, dataset: Dataset) -> Assessment:
    """Each item's share correct in the training rows of the `whole`, pulled towards its format's."""
    words, formats = dataset.vocabulary.words, dataset.vocabulary.formats
    shape = (len(words) + 1, len(formats) + 1)  # the last row and column are for new words and formats
    counts = np.zeros((*shape, 2), dtype=np.int64)
    for block in learner_blocks(whole.rows.learner):
        some = whole.rows[block]
        cell = (some.word * shape[1] + some.format) * 2 + some.correct
        counts += np.bincount(cell[whole.part[block] == Part.TRAIN.value], minlength=counts.size).reshape(counts.shape)
    rows, right = counts.sum(axis=2), counts[..., 1]
    prior = _BASELINE_PRIOR_ROWS
    by_format = (right.sum(axis=0) + prior * right.sum() / rows.sum()) / (rows.sum(axis=0) + prior)
    means = ((right + prior * by_format) / (rows + prior)).astype(np.float32)

    if held_out := dataset.held_out:
        word, format_ = _positions(held_out.vocabulary.words, words), _positions(held_out.vocabulary.formats, formats)
        test = replace(held_out.rows, word=word[held_out.rows.word], format=format_[held_out.rows.format])
    else:
        test = dataset.only(Part.TEST)
    assessment = Assessment.of(test.learner, test.correct, means[test.word, test.format])
    validation = dataset.only(Part.VALIDATION)
    assessment.figures["validation_log_loss"] = log_loss(validation.correct, means[validation.word, validation.format])
    return assessment


def _positions(names: list[str], known: list[str]) -> np.ndarray:
    position = {name: i for i, name in enumerate(known)}
    return np.array([position.get(name, len(known)) for name in names], dtype=np.int32)

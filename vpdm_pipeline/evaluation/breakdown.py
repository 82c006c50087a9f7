"""Results on parts of the test set, and the shape of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..dataset.encoding import learner_blocks
from ..dataset.split import Dataset, Part
from ..dataset.vocabulary import Vocabulary
from ..models.protocol import NO_TIME, Rows
from .metrics import FEWEST_OF_EACH_OUTCOME, Resampler, auc, interval

MOST_FORMATS = 12
BAND_ENDS = (100, 500, 1_000, 2_000, 5_000, 10_000)

Groups = dict[str, np.ndarray]


@dataclass(frozen=True)
class RowSample:
    """The test rows that were scored."""

    rows: Rows
    vocabulary: Vocabulary

    @classmethod
    def of(cls, scored: Dataset) -> Self:
        source = scored.held_out or scored
        return cls(source.only(Part.TEST), source.vocabulary)

    def by_format(self) -> Groups:
        counts = np.bincount(self.rows.format)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_FORMATS])
        return {self.vocabulary.formats[i]: self.rows.format == i for i in commonest if counts[i]}

    def by_band(self, ranks: np.ndarray) -> Groups:
        """`ranks` has the rank of each word of this sample's vocabulary."""
        names = [f"{start + 1:,}–{end:,}" for start, end in zip((0, *BAND_ENDS), BAND_ENDS, strict=False)]
        names.append(f"over {BAND_ENDS[-1]:,}")
        band = np.searchsorted(BAND_ENDS, ranks)[self.rows.word]
        return {names[i]: band == i for i in np.unique(band)}


def breakdown(rows: Rows, groups: Groups, chances: Mapping[str, np.ndarray], lead: str) -> list[dict[str, Any]]:
    """Each model's AUC within each group, with an interval and the mean prediction for the model `lead`."""
    results = []
    for name, chosen in groups.items():
        correct, chance = rows.correct[chosen], chances[lead][chosen]
        low, high, aucs = np.nan, np.nan, dict.fromkeys(chances, np.nan)
        if np.bincount(correct, minlength=2).min() >= FEWEST_OF_EACH_OUTCOME:
            low, high = interval(Resampler(rows.learner[chosen]).aucs(correct, chance))
            aucs = {model: auc(correct, values[chosen]) for model, values in chances.items()}
        shares = {"share_correct": float(correct.mean()), "predicted": float(chance.mean())}
        results.append({"name": name, "rows": len(correct), "auc": aucs, "low": low, "high": high, **shares})
    return results


@dataclass(frozen=True)
class DataShape:
    """`outcomes` has the wrong and right answers of each of `formats`; `span` the first and last time, if any."""

    formats: Sequence[str]
    outcomes: np.ndarray
    answers_per_learner: np.ndarray
    span: tuple[np.datetime64, np.datetime64] | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        rows, formats = dataset.rows, list(dataset.vocabulary.formats)
        outcomes, answers = np.zeros((len(formats), 2), np.int64), np.zeros(len(dataset.learners), np.int64)
        for block in (rows[span] for span in learner_blocks(rows.learner)):
            outcomes += np.bincount(block.format * 2 + block.correct, minlength=outcomes.size).reshape(-1, 2)
            answers += np.bincount(block.learner, minlength=len(answers))
        if len(formats) > MOST_FORMATS:
            commonest, rest = np.split(np.argsort(-outcomes.sum(axis=1), kind="stable"), [MOST_FORMATS - 1])
            formats = [*(formats[i] for i in commonest), f"{len(rest)} others"]
            outcomes = np.vstack([outcomes[commonest], outcomes[rest].sum(axis=0)])
        if rows.time is None:
            return cls(formats, outcomes, answers, None)
        first, last = rows.time.min(where=rows.time != NO_TIME, initial=rows.time.max()), rows.time.max()
        return cls(formats, outcomes, answers, (np.datetime64(int(first), "s"), np.datetime64(int(last), "s")))

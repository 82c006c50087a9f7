"""How well scored answers match their probabilities, with 95% intervals in which the learner is the unit."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ..evaluation.metrics import Z_95, losses

# Those that have a `_low` and a `_high`, with the range that they can lie in.
RANGES = {"observed": (0, 1), "gap": (-1, 1), "log_loss": (0, None), "auc": (0, 1), "recall_gap": (-1, 1)}


class _Cells:
    """Rows by the values of some columns, and within each of those by learner."""

    def __init__(self, scores: pl.DataFrame, by: Sequence[str]) -> None:
        pairs = (
            scores.select(*by, "learner").with_row_index().group_by(*by, "learner", maintain_order=True).agg("index")
        )
        self.keys = pairs.select(by).unique().sort(by)
        self._of_pair = pairs.join(self.keys.with_row_index("cell"), by, maintain_order="left")["cell"].to_numpy()
        self._pair = np.empty(len(scores), dtype=np.intp)
        self._pair[pairs["index"].explode().to_numpy()] = np.repeat(np.arange(len(pairs)), pairs["index"].list.len())
        self.of_row, self.learners = self._of_pair.astype(np.intp)[self._pair], np.bincount(self._of_pair)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.of_row, values, len(self.keys))

    def half_width(self, influence: np.ndarray) -> np.ndarray:
        """Never less than that of independent answers, so one learner's log has an interval too."""
        free = np.maximum(self.learners - 1, 1)
        variance = np.bincount(self._of_pair, np.bincount(self._pair, influence) ** 2) * (1 + 1 / free)
        return np.maximum(stdtrit(free, 0.975) * np.sqrt(variance), Z_95 * np.sqrt(self.total(influence**2)))


@np.errstate(invalid="ignore", divide="ignore")
def figures(scores: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """A row for each value of `by`, from `learner`, `correct`, `chance` and `promised`. A gap is from the expected."""
    correct, chance, promised = scores.select(pl.col("correct", "chance", "promised").cast(pl.Float64)).to_numpy().T
    cells, is_review = _Cells(scores, by), ~np.isnan(promised)
    answers, reviews, promised = cells.total(), cells.total(is_review), np.where(is_review, promised, 0)
    table = {"answers": answers, "learners": cells.learners, "reviews": reviews.astype(int)}
    placement, alike = _placements(cells, correct, chance)
    for name, values, counts, size in (
        ("expected", chance, True, answers),
        ("observed", correct, True, answers),
        ("gap", correct - chance, True, answers),
        ("log_loss", losses(correct, chance), True, answers),
        ("auc", placement, True, answers),
        ("recall_promised", promised, is_review, reviews),
        ("recall_observed", correct, is_review, reviews),
        ("recall_gap", correct - promised, is_review, reviews),
    ):
        table[name] = mean = cells.total(values * counts) / size
        if name in RANGES:
            half = cells.half_width(
                (values - mean[cells.of_row]) * counts / (alike if name == "auc" else size[cells.of_row])
            )
            table[f"{name}_low"], table[f"{name}_high"] = np.clip([mean - half, mean + half], *RANGES[name])
    return cells.keys.hstack(pl.DataFrame(table, nan_to_null=True))


def _placements(cells: _Cells, correct: np.ndarray, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """DeLong's: the share of its cell's other outcomes against which an answer is rightly ranked. The AUC is the mean.

    With them comes how many answers of the cell have its own outcome.
    """
    order = np.argsort(key := 2 * cells.of_row + chance)
    tie = np.empty_like(order)
    tie[order] = np.cumsum(np.diff(key[order], prepend=key[order[:1]]) > 0)
    below, totals = [], []
    for is_of in (1 - correct, correct):
        in_tie, total = np.bincount(tie, is_of), cells.total(is_of)
        below.append((in_tie.cumsum() - in_tie / 2)[tie] - (total.cumsum() - total)[cells.of_row])
        totals.append(total[cells.of_row])
    return np.where(correct, below[0] / totals[0], 1 - below[1] / totals[1]), np.where(correct, totals[1], totals[0])

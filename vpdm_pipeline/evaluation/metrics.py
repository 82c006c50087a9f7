"""How well probabilities match outcomes, with intervals from resampling learners."""

import numpy as np
from scipy import sparse

RESAMPLES = 200
RESAMPLED = ("acc", "auc", "mae", "rmse", "log_loss")
CALIBRATION_BINS = 10
FEWEST_OF_EACH_OUTCOME = 10  # with fewer, an AUC is noise
Z_95 = 1.96
_AUC_BINS = 256


def losses(correct: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return -np.log(np.clip(np.where(correct == 1, chance, 1 - chance), 1e-7, 1))


def log_loss(correct: np.ndarray, chance: np.ndarray) -> float:
    return float(losses(correct, chance).mean(dtype=np.float64))


def auc(correct: np.ndarray, score: np.ndarray) -> float:
    """The chance that a right answer outscores a wrong one, ties counting half. NaN without both."""
    right, wrong = np.sort(score[correct == 1]), np.sort(score[correct != 1])
    if not len(right) or not len(wrong):
        return float("nan")
    below = np.searchsorted(wrong, right, side="left").sum() + np.searchsorted(wrong, right, side="right").sum()
    return float(below / (2 * len(right) * len(wrong)))


def calibration(correct: np.ndarray, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean prediction, share correct and number of rows, in bins of about equal size."""
    bins = _quantile_bins(chance, CALIBRATION_BINS)
    rows = np.bincount(bins)
    filled = rows > 0
    predicted, observed = (np.bincount(bins, values)[filled] / rows[filled] for values in (chance, correct))
    return predicted, observed, rows[filled]


def point_metrics(correct: np.ndarray, chance: np.ndarray) -> dict[str, float]:
    error = np.abs(correct - chance)
    predicted, observed, rows = calibration(correct, chance)
    return {
        "acc": float(((chance >= 0.5) == (correct == 1)).mean()),
        "auc": auc(correct, chance),
        "mae": float(error.mean(dtype=np.float64)),
        "rmse": float(np.sqrt(np.square(error).mean(dtype=np.float64))),
        "log_loss": log_loss(correct, chance),
        "calibration_error": float(np.average(np.abs(predicted - observed), weights=rows)),
    }


class Resampler:
    """Fixed resamples of the learners behind some rows. Two models scored on the same rows are thereby paired."""

    def __init__(self, learner: np.ndarray) -> None:
        present = np.bincount(learner) > 0
        self._learner = (np.cumsum(present, dtype=np.int32) - 1)[learner]
        self._count = count = int(present.sum())
        generator = np.random.default_rng(0)
        self._weights = np.empty((count, RESAMPLES), dtype=np.float32)
        for resample in range(RESAMPLES):
            self._weights[:, resample] = np.bincount(generator.integers(count, size=count), minlength=count)
        self._rows = np.bincount(self._learner).astype(np.float32) @ self._weights

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._learner, values).astype(np.float32) @ self._weights / self._rows

    def aucs(self, correct: np.ndarray, score: np.ndarray) -> np.ndarray:
        """From each learner's histogram of scores, shifted by what the binning costs on all rows."""
        cell = _quantile_bins(score, _AUC_BINS) * 2 + correct
        counts = sparse.csr_array((np.ones(len(cell), np.float32), (cell, self._learner)), (2 * _AUC_BINS, self._count))
        totals = np.column_stack([counts.sum(axis=1), counts @ self._weights]).astype(np.float64)
        wrong, right = totals[0::2], totals[1::2]
        with np.errstate(invalid="ignore"):
            binned = (right * (wrong.cumsum(axis=0) - wrong / 2)).sum(axis=0) / (right.sum(axis=0) * wrong.sum(axis=0))
        return binned[1:] - binned[0] + auc(correct, score)

    def metrics(self, correct: np.ndarray, chance: np.ndarray) -> dict[str, np.ndarray]:
        """Each of `RESAMPLED`, on each resample."""
        error = np.abs(correct - chance)
        return {
            "acc": self.means((chance >= 0.5) == (correct == 1)),
            "auc": self.aucs(correct, chance),
            "mae": self.means(error),
            "rmse": np.sqrt(self.means(np.square(error))),
            "log_loss": self.means(losses(correct, chance)),
        }


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    finite = resampled[np.isfinite(resampled)]
    low, high = np.quantile(finite, [0.025, 0.975]) if len(finite) else (np.nan, np.nan)
    return float(low), float(high)


def _quantile_bins(values: np.ndarray, bins: int) -> np.ndarray:
    edges = np.quantile(values[:: len(values) // 200_000 + 1], np.linspace(0, 1, bins + 1)[1:-1])
    return np.searchsorted(edges.astype(values.dtype), values).astype(np.int32)

"""Sums over a learner's earlier answers, to one word or to all."""

import numpy as np
from scipy.linalg.lapack import dtbtrs

from .config import DAY, REHEARSAL_DAYS
from .history import History
from .keys import pack, stable_sort, starts_run, unpack


class Earlier:
    """For each query, the answers that are in its group and at the places `first:last` of a history.

    They are `order[low:high]`.
    """

    def __init__(self, groups: np.ndarray, group: np.ndarray, first: np.ndarray, last: np.ndarray) -> None:
        keys = np.sort(pack(groups, np.arange(len(groups))))
        self.order = unpack(keys)[1]
        # Searching for keys in order is several times faster.
        order, (self.low, self.high) = np.argsort(pack(group, last)), np.empty((2, len(group)), dtype=np.int64)
        for found, place in ((self.low, first), (self.high, last)):
            found[order] = np.searchsorted(keys, pack(group, place)[order])
        self.count = self.high - self.low

    def total(self, values: np.ndarray) -> np.ndarray:
        return totals(values[self.order], self.low, self.high)


def totals(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The sum of `values[first:last]`, for each pair of places."""
    running = np.zeros(len(values) + 1)
    np.cumsum(values, out=running[1:])
    return running[last] - running[first]


def fading_sum(values: np.ndarray, begins: np.ndarray, decay: float) -> np.ndarray:
    """`sum[i] = decay * sum[i - 1] + (1 - decay) * values[i]`, from 0 wherever a run `begins`: a bidiagonal system."""
    bands = np.zeros((2, len(values)), order="F")
    bands[1, :-1] = -decay * ~begins[1:]
    return dtbtrs(bands, (1 - decay) * values[:, None], uplo="L", diag="U")[0][:, 0]


def latest_where(condition: np.ndarray) -> np.ndarray:
    """For each place, the last one up to it where the condition holds, or -1."""
    return np.maximum.accumulate(condition * np.arange(1, len(condition) + 1)) - 1


def repetition(history: History) -> tuple[np.ndarray, np.ndarray]:
    """How much each answer says of the learner's level, from 0 to 1, and how `rehearsed` its word is.

    Neither reads an outcome, so that a wrong answer can never raise a level. The first meeting counts in full,
    a meeting in another format for less, and the same item again for next to nothing.
    """
    met, with_it, gap = meetings(history, history.word)
    n_formats = int(history.format.max(initial=0)) + 1
    asked, alike, _ = meetings(history, history.word.astype(np.int64) * n_formats + history.format)
    weight = 1 / ((1 + met / 6 + (with_it - alike) / 4) * (1 + asked) ** 2 * alike)
    return weight, rehearsed(met, gap)


def rehearsed(met: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """(2, answers): the doublings of the meetings with the word, as a recent part and an old one.

    Gaps lengthen as a learner goes on. Were the parts one, forgetting would be taken for a falling level.
    """
    recent, doublings = (1 / (1 + gap / (REHEARSAL_DAYS * DAY))).astype(np.float32), np.log2(1 + met, dtype=np.float32)
    return doublings * np.stack([recent, 1 - recent])


def meetings(history: History, group: np.ndarray) -> np.ndarray:
    """The learner's answers in each answer's group: how many are before its moment and at it, and the ticks since."""
    group, order = stable_sort(group)
    moment = history.moment[order]
    begins = starts_run(pack(group, moment >> 32))
    gap, found = np.diff(moment, prepend=0) * ~begins, np.empty((3, len(order)), dtype=np.float32)
    opens, place = begins | (gap > 0), np.arange(len(order))
    first, sizes = place, np.ones_like(place)
    if not opens.all():
        first = latest_where(opens)
        gap, sizes = gap[first], np.bincount(first)[first]
    for row, values in zip(found, (first - latest_where(begins), sizes, gap), strict=True):
        row[order] = values.astype(np.float32)
    return found

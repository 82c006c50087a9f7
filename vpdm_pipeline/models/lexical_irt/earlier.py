"""Sums over a learner's earlier answers to the same word, or to any of a group of words."""

import numpy as np

from .history import History

N_PRACTICE = 4
DAY = 86_400
LARGEST_TABLE = 500_000


class Earlier:
    """For each query, the answers that are in its group and at the places `first:last` of a history."""

    def __init__(self, groups: np.ndarray, group: np.ndarray, first: np.ndarray, last: np.ndarray) -> None:
        keys = np.sort(groups.astype(np.int64) << 32 | np.arange(len(groups)))
        self._order = keys & (2**32 - 1)
        wanted = group.astype(np.int64) << 32
        # Searching for keys in order is several times faster.
        order, (self.low, self._high) = np.argsort(wanted | last), np.empty((2, len(group)), dtype=np.int64)
        for found, place in ((self.low, first), (self._high, last)):
            found[order] = np.searchsorted(keys, (wanted | place)[order])
        self.count = self._high - self.low

    def total(self, values: np.ndarray) -> np.ndarray:
        return totals(values[self._order], self.low, self._high)

    def latest(self, time: np.ndarray) -> np.ndarray:
        """The tick of the last of those answers, where there is one."""
        return np.r_[0, time[self._order]][self._high]


class Tabled:
    """The same, and much faster, for queries that come after all of their learners' answers."""

    def __init__(self, cells: np.ndarray, cell: np.ndarray, size: int) -> None:
        self._cells, self._cell, self._size = cells, cell, size

    @property
    def count(self) -> np.ndarray:
        return np.bincount(self._cells, minlength=self._size)[self._cell]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells, values, self._size)[self._cell]

    def latest(self, time: np.ndarray) -> np.ndarray:
        table = np.zeros(self._size, dtype=time.dtype)
        np.maximum.at(table, self._cells, time)
        return table[self._cell]


def in_group(
    history: History, learner: np.ndarray, last: np.ndarray, groups: np.ndarray, group: np.ndarray
) -> Earlier | Tabled:
    """For each query, its learner's answers before the place `last` that are in its group, a number from 0."""
    width = int(max(groups.max(initial=0), group.max(initial=0))) + 1
    size = width * history.n_learners
    if size <= min(LARGEST_TABLE, 10 * len(history)) and (last == history.start[learner + 1]).all():
        return Tabled(history.learner * width + groups, learner * width + group, size)
    return Earlier(groups, group, history.start[learner], last)


def totals(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The sum of `values[first:last]`, for each pair of places."""
    running = np.zeros(len(values) + 1)
    np.cumsum(values, out=running[1:])
    return running[last] - running[first]


def practice(history: History, same_word: Earlier | Tabled, time: np.ndarray) -> np.ndarray:
    """(N_PRACTICE, queries): how often the word was met, and how lately. The outcomes play no part."""
    count = same_word.count
    since = np.where(count > 0, time - same_word.latest(history.time), np.inf)
    return practice_terms(count, since.astype(np.float32))


def practice_terms(count: np.ndarray, since: np.ndarray) -> np.ndarray:
    """One term that lasts, one that fades in minutes, and two that fade over days, more slowly with each meeting."""
    count = count.astype(np.float32)
    amount, age = count / (1 + count / 20), since / (DAY * np.maximum(count, 1) ** 2)
    return np.stack(
        [amount, 1 / (1 + since / 600), amount / (1 + 2 * age), amount * np.exp(-age / 4)], dtype=np.float32
    )

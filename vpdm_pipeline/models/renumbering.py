"""A fit's parameters under tonight's ids, which follow the order of the names, and with room for what is new."""

from collections.abc import Sequence

import numpy as np

from .threads import in_threads

_PART = 2**20


def new_ids(old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    """The place of each old name among the new ones, or -1."""
    places = {name: at for at, name in enumerate(new)}
    return np.array([places.get(name, -1) for name in old], dtype=np.int64)


def with_spare(ids: np.ndarray, count: int) -> np.ndarray:
    """For a table whose last place stands for the unseen. `count` is how many tonight has."""
    return np.r_[ids, count]


def carried(old: np.ndarray, new: np.ndarray, *ids: np.ndarray | None) -> np.ndarray:
    """`new`, with the values of `old` written into it. `ids` has the new ids along each axis, None where they stay."""
    places = [np.arange(size) if each is None else each for each, size in zip(ids, old.shape, strict=False)]
    kept = [np.flatnonzero(each >= 0) for each in places]
    new[np.ix_(*(each[some] for each, some in zip(places, kept, strict=True)))] = old[np.ix_(*kept)]
    return new


def keeps_ids(ids: np.ndarray) -> bool:
    return np.array_equal(ids, np.arange(len(ids)))


def inserted(values: np.ndarray, places: np.ndarray, new: np.ndarray | int) -> np.ndarray:
    """`np.insert` at sorted places, a part in each thread."""
    both, new = np.empty(len(values) + len(places), values.dtype), np.broadcast_to(new, len(places))

    def fill(start: int) -> None:
        first, last = np.searchsorted(places, [start, start + _PART])
        part = np.insert(values[start : start + _PART], places[first:last] - start, new[first:last])
        both[start + first : start + first + len(part)] = part

    list(in_threads(fill, range(0, len(values) + 1, _PART)))
    return both

"""Each learner's answers in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from ..protocol import NO_TIME, Rows

BLOCK_ROWS = 100_000  # a block's working arrays stay in the processor's cache
SITTING_GAP = 1_800  # seconds without an answer that end a sitting
UNIT = 4_096  # scores are whole multiples of 1 / UNIT, so that their sums are exact
LAST_TICK = 2**32 - 1


@dataclass(frozen=True)
class Clock:
    """Unix seconds as 32-bit ticks. `end` is the first tick after the training data; an untimed log is all at 0."""

    origin: int | None
    end: int

    @classmethod
    def of(cls, rows: Rows) -> Self:
        last = NO_TIME if rows.time is None else int(rows.time.max(initial=NO_TIME))
        if rows.time is None or last == NO_TIME:
            return cls(None, 1)
        first = max(int(rows.time.min(where=rows.time != NO_TIME, initial=last)), last - 2**31)
        return cls(first - SITTING_GAP - 1, last - first + SITTING_GAP + 2)

    def ticks(self, rows: Rows, untimed: int | np.ndarray) -> np.ndarray:
        """The tick of each row, or `untimed` where it has no time."""
        if self.origin is None or rows.time is None:
            return np.broadcast_to(untimed, len(rows)).astype(np.uint32)
        ticks = np.clip(rows.time, self.origin, self.origin + LAST_TICK - 1) - self.origin
        return np.where(rows.time == NO_TIME, untimed, ticks).astype(np.uint32)


@dataclass(frozen=True)
class History:
    """Learner `l` gave the answers `start[l]:start[l + 1]`.

    `score` and `information` are the first derivative and the expected curvature of an answer's
    log-likelihood in its logit. Their sums over a group of answers give the group's offset.
    """

    start: np.ndarray
    word: np.ndarray
    format: np.ndarray
    correct: np.ndarray
    time: np.ndarray
    score: np.ndarray
    information: np.ndarray

    @classmethod
    def of(cls, rows: Rows, ticks: np.ndarray, n_learners: int) -> Self:
        """Rows in an order that does not depend on the order they came in. The scores are left at zero."""
        columns = [rows.word.copy(), rows.format.copy(), rows.correct.copy(), ticks.copy()]
        if (rows.learner[1:] < rows.learner[:-1]).any():
            order = np.argsort(rows.learner, kind="stable")
            columns = [column[order] for column in columns]
        start = np.r_[0, np.bincount(rows.learner, minlength=n_learners).cumsum()]
        word, format_, correct, time = columns
        history = cls(start, word, format_, correct, time, *np.zeros((2, len(rows)), dtype=np.int16))
        for _, block in history.blocks():
            answer = block.word.astype(np.int64) << 17 | block.format.astype(np.int64) << 1 | block.correct
            order = np.lexsort([answer, block.moment])
            for column in (block.word, block.format, block.correct, block.time):
                column[:] = column[order]
        return history

    def __len__(self) -> int:
        return len(self.word)

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.word, self.format, self.correct, self.time, self.score, self.information

    @property
    def n_learners(self) -> int:
        return len(self.start) - 1

    @cached_property
    def learner(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_learners), np.diff(self.start))

    @cached_property
    def moment(self) -> np.ndarray:
        return self.learner << 32 | self.time

    def blocks(self) -> Iterator[tuple[slice, Self]]:
        """Views of runs of whole learners."""
        for learners in runs(np.diff(self.start)):
            start = self.start[learners.start : learners.stop + 1]
            yield learners, type(self)(start - start[0], *(column[start[0] : start[-1]] for column in self.columns))

    def sizes(self, learners: np.ndarray) -> np.ndarray:
        """How many answers each of these learners gave; none, for an id beyond the last."""
        return self.start[np.minimum(learners + 1, self.n_learners)] - self.start[np.minimum(learners, self.n_learners)]

    def take(self, learners: np.ndarray) -> Self:
        sizes = self.sizes(learners)
        chosen = ranges(self.start[np.minimum(learners, self.n_learners)], sizes)
        return type(self)(np.r_[0, sizes.cumsum()], *(column[chosen] for column in self.columns))

    def merged(self, other: Self) -> tuple[Self, np.ndarray]:
        """The answers of both, which are of the same learners, and the places that those of `other` have taken."""
        order = np.argsort(np.r_[self.moment, other.moment], kind="stable")
        columns = (np.r_[ours, theirs][order] for ours, theirs in zip(self.columns, other.columns, strict=True))
        return type(self)(self.start + other.start, *columns), np.flatnonzero(order >= len(self))

    def before(self, learner: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The place after the learner's last answer from before this tick."""
        return np.searchsorted(self.moment, learner.astype(np.int64) << 32 | time)

    def sittings(self) -> np.ndarray:
        """The number of each answer's sitting."""
        begins = np.diff(self.moment, prepend=self.moment[:1]) > SITTING_GAP
        return (begins | (np.diff(self.learner, prepend=self.learner[:1]) > 0)).cumsum()

    def record(self, places: np.ndarray | slice, score: np.ndarray, information: np.ndarray) -> None:
        self.score[places] = np.rint(np.clip(score, -2, 2) * UNIT)
        self.information[places] = np.rint(information * UNIT)


def runs(sizes: np.ndarray) -> Iterator[slice]:
    """Consecutive slices whose sizes sum to about `BLOCK_ROWS`."""
    block = (np.cumsum(sizes) - sizes) // BLOCK_ROWS
    edges = [*np.flatnonzero(np.diff(block, prepend=-1)).tolist(), len(sizes)]
    return (slice(first, last) for first, last in pairwise(edges))


def ranges(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The concatenation of `arange(first[i], first[i] + sizes[i])`."""
    return np.repeat(first - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

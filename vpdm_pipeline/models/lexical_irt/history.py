"""Each learner's answers in order of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from ..protocol import NO_TIME, Rows
from ..renumbering import inserted
from .config import SESSION_GAP
from .keys import pack, starts_run

BLOCK_ROWS = 100_000  # a block's working arrays stay in the processor's cache
UNIT = 4_096  # a residual is stored as a whole multiple of 1 / UNIT
LAST_TICK = 2**32 - 3
NEVER = 2**32  # later than any tick


@dataclass(frozen=True)
class Clock:
    """Unix seconds as 32-bit ticks. The training data lies from the tick `start` to before `end`.

    Where it is not `timed`, ticks give only an order.
    """

    origin: int
    start: int
    end: int
    timed: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        last = NO_TIME if rows.time is None else int(rows.time.max(initial=NO_TIME))
        if rows.time is None or last == NO_TIME:
            return cls(0, 0, int(np.bincount(rows.learner).max(initial=0)) + 1, timed=False)
        first = max(int(rows.time.min(where=rows.time != NO_TIME, initial=last)), last - 2**31)
        return cls(first - 2**30, 2**30 - SESSION_GAP - 1, 2**30 + last - first + 1, timed=True)

    def ticks(self, time: np.ndarray | None, untimed: np.ndarray) -> np.ndarray:
        """The tick of each time, or that of `untimed` where there is none."""
        if time is None:
            return untimed.astype(np.uint32)
        ticks = np.clip(time, self.origin, self.origin + LAST_TICK) - self.origin
        return np.where(time == NO_TIME, untimed, ticks).astype(np.uint32)

    def seconds(self, ticks: np.ndarray) -> np.ndarray:
        return ticks.astype(np.int64) + self.origin


@dataclass(frozen=True)
class History:
    """Learner `l` gave the answers `start[l]:start[l + 1]`.

    `columns` has `word`, `format`, `correct`, `time`, `placement` and `residual`, which is the outcome less its chance
    by the level. It may have `question`, a 32-bit hash, and `response_time`, a logarithm.
    """

    start: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, rows: Rows, ticks: np.ndarray, n_learners: int, optional: tuple[str, ...] = ()) -> Self:
        """Rows in an order that does not depend on the order they came in. The residuals are left at zero."""
        columns = {"word": rows.word, "format": rows.format, "correct": rows.correct, "time": ticks}
        columns["placement"] = rows.extra["placement"] > 0 if "placement" in rows.extra else np.zeros(len(rows), bool)
        columns |= {name: optional_column(rows, name) for name in optional}
        unsorted = (rows.learner[1:] < rows.learner[:-1]).any()
        order = np.argsort(rows.learner, kind="stable") if unsorted else slice(None)
        start = np.r_[0, np.bincount(rows.learner, minlength=n_learners).cumsum()]
        history = cls(start, {name: np.array(values[order]) for name, values in columns.items()})
        for _, block in history.blocks():
            answer, gap = pack(block.word, 2 * block.format.astype(np.int64) + block.correct), np.diff(block.moment)
            if (np.where(gap, gap, np.diff(answer) + (not optional)) > 0).all():
                continue
            within = np.lexsort([*(block.columns[name] for name in optional), answer, block.moment])
            for column in block.columns.values():
                column[:] = column[within]
        history.columns["residual"] = np.zeros(len(rows), dtype=np.int16)
        return history

    def __len__(self) -> int:
        return len(self.word)

    @property
    def word(self) -> np.ndarray:
        return self.columns["word"]

    @property
    def format(self) -> np.ndarray:
        return self.columns["format"]

    @property
    def correct(self) -> np.ndarray:
        return self.columns["correct"]

    @property
    def time(self) -> np.ndarray:
        return self.columns["time"]

    @property
    def residual(self) -> np.ndarray:
        return self.columns["residual"] / UNIT

    @property
    def n_learners(self) -> int:
        return len(self.start) - 1

    @cached_property
    def learner(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_learners), np.diff(self.start))

    @cached_property
    def moment(self) -> np.ndarray:
        return pack(self.learner, self.time)

    def latest(self, default: int) -> np.ndarray:
        """The tick of each learner's last answer."""
        latest, answered = np.full(self.n_learners, default, dtype=np.int64), np.flatnonzero(np.diff(self.start))
        latest[answered] = self.time[self.start[answered + 1] - 1]
        return latest

    def span(self) -> np.ndarray:
        """(learners, 2): the ticks of each learner's first answer and last, or 0."""
        span, answered = np.zeros((self.n_learners, 2), dtype=np.int64), np.flatnonzero(np.diff(self.start))
        span[answered] = self.time[np.column_stack([self.start[answered], self.start[answered + 1] - 1])]
        return span

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each learner's sum of these whole numbers, one an answer."""
        totals, answered = np.zeros(self.n_learners, dtype=np.int64), np.flatnonzero(np.diff(self.start))
        totals[answered] = np.add.reduceat(values, self.start[answered], dtype=np.int64)
        return totals

    def blocks(self) -> Iterator[tuple[slice, Self]]:
        """Views of runs of whole learners."""
        for learners in runs(np.diff(self.start)):
            start = self.start[learners.start : learners.stop + 1]
            yield learners, self._chosen(start - start[0], slice(start[0], start[-1]))

    def sizes(self, learners: np.ndarray) -> np.ndarray:
        """How many answers each of these learners gave; none, for an id beyond the last."""
        return self.start[np.minimum(learners + 1, self.n_learners)] - self.start[np.minimum(learners, self.n_learners)]

    def take(self, learners: np.ndarray) -> Self:
        return self._chosen(np.r_[0, self.sizes(learners).cumsum()], self.places_of(learners))

    def places_of(self, learners: np.ndarray) -> np.ndarray:
        return ranges(self.start[np.minimum(learners, self.n_learners)], self.sizes(learners))

    def sample(self, rows: int) -> Self:
        """Evenly spaced learners, with about this many answers at most."""
        return self.take(np.flatnonzero(np.diff(self.start))[:: len(self) // rows + 1])

    def until(self, tick: int) -> Self:
        return self.where(self.time <= tick)

    def where(self, kept: np.ndarray) -> Self:
        places = np.flatnonzero(kept)
        return self._chosen(np.searchsorted(places, self.start), places)

    def merged(self, other: Self) -> tuple[Self, np.ndarray]:
        """The answers of both, which are of the same learners, and the places that those of `other` have taken."""
        order = np.argsort(np.r_[self.moment, other.moment], kind="stable")
        merged = self._combined(other, self.start + other.start, lambda both: both[order])
        return merged, np.flatnonzero(order >= len(self))

    def extended(self, other: Self) -> tuple[Self, np.ndarray]:
        """`merged`, at the cost of one copy, for an `other` that is small beside this."""
        places = self.start[other.learner + 1]
        for learner in np.flatnonzero((other.span()[:, 0] < self.latest(0)) & (np.diff(other.start) > 0)):
            own, new = (slice(*each.start[learner : learner + 2]) for each in (self, other))
            places[new] = own.start + np.searchsorted(self.time[own], other.time[new], side="right")
        # A stored history has the narrowest type that holds its own words.
        word = self.word.astype(
            np.promote_types(self.word.dtype, np.min_scalar_type(other.word.max(initial=0))), copy=False
        )
        columns = {
            name: inserted(ours, places, other.columns[name]) for name, ours in (self.columns | {"word": word}).items()
        }
        return type(self)(self.start + other.start, columns), places + np.arange(len(other))

    def followed_by(self, other: Self) -> Self:
        """With the learners of `other` after these."""
        return self._combined(other, np.r_[self.start, other.start[1:] + len(self)], lambda both: both)

    def before(self, learner: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The place after the learner's last answer from before this tick."""
        return np.searchsorted(self.moment, pack(learner, time))

    def opens_session(self) -> np.ndarray:
        return (np.diff(self.moment, prepend=0) > SESSION_GAP) | starts_run(self.learner)

    def record(self, places: np.ndarray | slice, chance: np.ndarray) -> None:
        self.columns["residual"][places] = np.rint((self.correct[places] - chance) * UNIT)

    def _chosen(self, start: np.ndarray, places: np.ndarray | slice) -> Self:
        return type(self)(start, {name: column[places] for name, column in self.columns.items()})

    def _combined(self, other: Self, start: np.ndarray, arrange: Callable[[np.ndarray], np.ndarray]) -> Self:
        both = {name: arrange(np.concatenate([ours, other.columns[name]])) for name, ours in self.columns.items()}
        return type(self)(start, both)


def optional_column(rows: Rows, name: str) -> np.ndarray:
    """As a history keeps it: 0 for no question, and NaN for no response time."""
    if name == "question":
        return rows.extra[name].astype(np.uint32) if name in rows.extra else np.zeros(len(rows), dtype=np.uint32)
    taken = rows.extra.get(name, np.full(len(rows), np.nan))
    return np.log(np.where(taken > 0, taken, np.nan)).astype(np.float16)


def shuffled(rows: Rows, seed: int) -> Rows:
    """In a random order that does not depend on the one they came in."""
    time = [] if rows.time is None else [rows.time]
    order = np.lexsort([*rows.extra.values(), *time, rows.correct, rows.format, rows.word, rows.learner])
    return rows[np.random.default_rng(seed).permutation(order)]


def places_within(learner: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows are of the same learner."""
    order, place = np.argsort(learner, kind="stable"), np.empty(len(learner), dtype=np.int64)
    place[order] = np.arange(len(learner)) - np.searchsorted(learner[order], learner[order])
    return place


def runs(sizes: np.ndarray) -> Iterator[slice]:
    """Consecutive slices whose sizes sum to about `BLOCK_ROWS`."""
    block = (np.cumsum(sizes) - sizes) // BLOCK_ROWS
    edges = [*np.flatnonzero(starts_run(block)).tolist(), len(sizes)]
    return (slice(first, last) for first, last in pairwise(edges))


def ranges(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The concatenation of `arange(first[i], first[i] + sizes[i])`."""
    return np.repeat(first - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

"""One training pass over a block of whole learners: a Newton step for them, and sums for the item side."""

from dataclasses import dataclass, field

import numpy as np

from .history import N_PRACTICE, Earlier, History, practice
from .learners import Response, Sittings, discount, newton_step

# The rows of an answer's Jacobian: the chance's derivatives in the logit, floor, slip and practice; then its error.
LOGIT, FLOOR, SLIP, PRACTICE, ERROR = 0, 1, 2, slice(3, 3 + N_PRACTICE), 3 + N_PRACTICE


@dataclass
class Current:
    """The parameters that all learners share, as they stand during a pass."""

    ease: np.ndarray  # (formats, words)
    floor: np.ndarray
    slip: np.ndarray
    practice: np.ndarray
    prior: np.ndarray  # the covariance of the traits
    sitting_variance: float
    repeat_correlation: float


@dataclass
class Sums:
    """What a pass gathers. The first two are products of the Jacobian's rows, weighted by precision."""

    by_item: np.ndarray  # (ERROR + 1, formats * words): each row times the logit's
    by_format: np.ndarray  # (formats, ERROR + 1, ERROR + 1)
    sittings: np.ndarray = field(default_factory=lambda: np.zeros(2))  # squared effects; how many are determined
    repeats: np.ndarray = field(default_factory=lambda: np.zeros(2))  # covariance of errors within a pair; its most
    evidence: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # each learner's Gaussian likelihood
    loss: float = 0.0
    answers: int = 0


class Block:
    """The answers are held in order of item, so that sums by item and by format are sums over runs."""

    def __init__(self, learners: slice, history: History, by_format: np.ndarray, n_words: int) -> None:
        self.learners = learners
        self._history = History(history.start, *history.columns)  # without the cached keys, which are large
        item = history.format.astype(np.int64) * n_words + history.word
        keys = np.sort(item << 32 | np.arange(len(item)))
        self._order = order = keys.astype(np.uint32)
        self._first = np.flatnonzero(np.diff(keys >> 32, prepend=-1)).astype(np.int32)
        self._items = (keys[self._first] >> 32).astype(np.int32)
        self._format_sizes = np.bincount(history.format, minlength=len(by_format))
        self._correct = history.correct[order]
        self._sittings = Sittings(history, by_format)
        self._sittings.cell = self._sittings.cell[order]

        learner, time = history.learner[order], history.time[order]
        before = history.before(history.learner, history.time)[order]
        same_word = Earlier(history.word, history.word[order], history.start[learner], before)
        self._practice = practice(history, same_word, time)
        self._pair = same_word.low.astype(np.int32)
        self._repeats = np.bincount(self._pair)[self._pair].astype(np.float32)

    def __len__(self) -> int:
        return len(self._order)

    def step(self, current: Current, mean: np.ndarray, covariance: np.ndarray, sums: Sums) -> None:
        """Improve these learners' `mean` and `covariance`, in place, and add to `sums`."""
        sittings = self._sittings
        before = sittings.logits(mean)
        response = self._response(current, before)
        error = self._correct - response.chance
        weight = response.precision * discount(self._repeats, current.repeat_correlation)
        gain = weight * response.slope
        gradient, curvature = sittings.evidence(gain * error, gain * response.slope, current.sitting_variance)
        sums.evidence.append((gradient + (curvature @ mean[..., None])[..., 0], curvature))
        step, rate, covariance[:] = newton_step(gradient, curvature, mean, np.linalg.inv(current.prior))
        mean += rate[:, None] * step
        sittings.follow(step, rate)

        sums.answers += len(self)
        sums.loss -= float(np.log(np.abs(1 - self._correct - response.chance)).sum())
        if current.sitting_variance:
            determined = 1 - sittings.variances(covariance) / current.sitting_variance
            sums.sittings += (sittings.effect**2).sum(), determined.sum()
        sums.repeats += [self._within_pairs(values) for values in (error, response.precision**-0.5)]

        jacobian = np.empty((ERROR + 1, len(self)), dtype=np.float32)
        jacobian[LOGIT], jacobian[FLOOR], jacobian[SLIP] = response.slope, 1 - response.knows, -response.knows
        jacobian[PRACTICE] = response.slope * self._practice
        jacobian[ERROR] = error - response.slope * (sittings.logits(mean) - before).astype(np.float32)[sittings.cell]
        sums.by_item[:, self._items] += np.add.reduceat(jacobian * gain, self._first, axis=1)
        jacobian *= np.sqrt(weight)
        for format_, part in enumerate(np.split(jacobian, self._format_sizes.cumsum()[:-1], axis=1)):
            sums.by_format[format_] += part @ part.T

    def record(self, current: Current, mean: np.ndarray) -> None:
        """Write each answer's score into the history. The sitting's effect is left in it, for the offsets to find."""
        sittings = self._sittings
        response = self._response(current, (mean @ sittings.by_format.T)[sittings.learner].ravel())
        gain = response.precision * response.slope
        self._history.record(self._order, gain * (self._correct - response.chance), gain * response.slope)

    def _response(self, current: Current, cells: np.ndarray) -> Response:
        logit = np.repeat(current.ease.ravel()[self._items].astype(np.float32), np.diff(self._first, append=len(self)))
        logit += cells.astype(np.float32)[self._sittings.cell]
        logit += current.practice.astype(np.float32) @ self._practice
        floor, slip = (np.repeat(v.astype(np.float32), self._format_sizes) for v in (current.floor, current.slip))
        return Response.at(logit, floor, slip)

    def _within_pairs(self, values: np.ndarray) -> float:
        """The sum of the products of two answers by one learner to one word, each pair weighing as its answers do."""
        scaled = values * self._repeats**-0.5
        return float((np.bincount(self._pair, scaled) ** 2).sum() - (scaled.astype(np.float64) ** 2).sum())

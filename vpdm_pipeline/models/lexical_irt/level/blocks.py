"""One training pass over a block of whole learners: a Newton step for them, and sums for the item side."""

from dataclasses import dataclass, field

import numpy as np

from ..earlier import repetition
from ..history import History
from ..keys import stable_sort, starts_run
from .items import Formats
from .learners import Population, newton_step
from .response import Response, Shape
from .sessions import Sessions

# The rows of an answer's Jacobian: the chance's derivatives in the logit, the shape and rehearsal; then its error.
LOGIT, FLOOR, SLIP, STEEPNESS, TAIL, REHEARSAL, OLD_REHEARSAL, ERROR = range(8)


@dataclass
class SharedParameters:
    """The parameters that all learners share, as they stand during a pass."""

    ease: np.ndarray  # (formats, words)
    posterior_variance: np.ndarray  # of each ease
    formats: Formats
    population: Population
    session_variance: float
    daily_variance: float


@dataclass
class Sums:
    """What a pass gathers. The first two are products of the Jacobian's rows, weighted by precision."""

    by_item: np.ndarray  # (ERROR + 1, formats, words): each row times the logit's
    by_format: np.ndarray  # (formats, ERROR + 1, ERROR + 1)
    answers: np.ndarray  # (formats,)
    sessions: np.ndarray = field(default_factory=lambda: np.zeros(2))  # squared effects; how many are determined
    steps: np.ndarray = field(default_factory=lambda: np.zeros(2))  # the same for the steps of the levels
    evidence: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # each learner's Gaussian likelihood
    loss: float = 0.0

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def per_logit(self) -> np.ndarray:
        """Each item's sums, as the change in its ease that would have the same effect."""
        return self.by_item / np.maximum(self.by_item[LOGIT], 1e-12)


class Block:
    """The answers are held in order of item, so that sums by item and by format are sums over runs.

    Guessing floors fitted at the posterior's mode come out far too low. So the likelihood is averaged
    over the posterior of each logit, at one standard deviation above its mean and one below.
    """

    def __init__(
        self, learners: slice, history: History, by_format: np.ndarray, n_words: int, share: np.ndarray | float = 1.0
    ) -> None:
        """`share` is the part of its weight that each answer has."""
        self.learners = learners
        item, order = stable_sort(history.format.astype(np.int64) * n_words + history.word)
        self._first = np.flatnonzero(starts_run(item)).astype(np.int32)
        self._items = item[self._first].astype(np.int32)
        self._format_sizes = np.bincount(history.format, minlength=len(by_format))
        self._correct = history.correct[order]
        self._sessions = Sessions(history, by_format, history.span())
        self._sessions.cell = self._sessions.cell[order]

        weight, rehearsed = repetition(history)
        self._weight, self._rehearsed = (weight * share)[order].astype(np.float32), rehearsed[:, order]
        learner = history.learner[order]
        # The sides take turns, so that they balance for each learner. Where that starts is no matter of the
        # learner's number, which changes whenever somebody joins.
        first = history.start[learner]
        self._side = (1 - 2 * ((order - first + history.word[first] + history.time[first]) % 2)).astype(np.int8)

    def __len__(self) -> int:
        return len(self._correct)

    def settle(self, shared: SharedParameters, mean: np.ndarray, covariance: np.ndarray) -> None:
        """Improve these learners' `mean` and `covariance`, in place."""
        logit, spread = self._logit(shared, self._sessions.logits(mean)), self._spread(shared, covariance)
        sides = [self._response(shared, logit + side * spread).derivatives(self._correct) for side in (1, -1)]
        score, information = np.mean(sides, axis=0) * self._weight
        self._move(shared, mean, covariance, score, information)

    def step(self, shared: SharedParameters, mean: np.ndarray, covariance: np.ndarray, both_sides: bool) -> Sums:
        """Improve the learners likewise, and gather their sums.

        One side for each answer halves the cost. That is as noisy as the answers themselves, so a small log takes both.
        """
        sessions, sides = self._sessions, (1, -1) if both_sides else (self._side,)
        before, (n_formats, n_words) = sessions.logits(mean), shared.ease.shape
        sums = Sums(
            np.zeros((ERROR + 1, n_formats, n_words)), np.zeros((n_formats, ERROR + 1, ERROR + 1)), np.zeros(n_formats)
        )
        centre, spread = self._logit(shared, before), self._spread(shared, covariance)
        points = [(logit, self._response(shared, logit)) for logit in (centre + side * spread for side in sides)]
        score, information = (
            np.mean([response.derivatives(self._correct) for _, response in points], axis=0) * self._weight
        )
        sums.evidence.append(self._move(shared, mean, covariance, score, information))

        sums.answers += self._format_sizes
        if shared.session_variance:
            sums.sessions += sessions.effect_sums(covariance, shared.session_variance)
        sums.steps += sessions.walk_sums(covariance, shared.daily_variance)

        moved = (sessions.logits(mean) - before).astype(np.float32)[sessions.cell]
        for logit, response in points:
            sums.loss -= float(np.log(np.abs(1 - self._correct - response.chance)).sum()) / len(points)
            jacobian = np.empty((ERROR + 1, len(self)), dtype=np.float32)
            jacobian[:ERROR] = response.jacobian(logit, self._rehearsed)
            jacobian[ERROR] = self._correct - response.chance - response.slope * moved
            weight = response.precision * self._weight / len(points)
            by_item = np.add.reduceat(jacobian * (weight * response.slope), self._first, axis=1)
            sums.by_item.reshape(ERROR + 1, -1)[:, self._items] += by_item
            jacobian *= np.sqrt(weight)
            for format_, part in enumerate(self._by_format(jacobian)):
                sums.by_format[format_] += part @ part.T
        return sums

    def _move(
        self,
        shared: SharedParameters,
        mean: np.ndarray,
        covariance: np.ndarray,
        score: np.ndarray,
        information: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take a Newton step, and return each learner's likelihood as a Gaussian's natural parameters."""
        gradient, curvature = self._sessions.evidence(
            score, information, shared.session_variance, shared.daily_variance
        )
        pull = gradient + (curvature @ mean[..., None])[..., 0]
        from_prior, precision = mean - shared.population.mean, np.linalg.inv(shared.population.covariance)
        step, rate, covariance[:] = newton_step(gradient, curvature, from_prior, precision)
        mean += rate[:, None] * step
        self._sessions.follow(step, rate)
        return pull, curvature

    def _logit(self, shared: SharedParameters, cells: np.ndarray) -> np.ndarray:
        return self._to_answers(shared.ease, cells)

    def _spread(self, shared: SharedParameters, covariance: np.ndarray) -> np.ndarray:
        return np.sqrt(self._to_answers(shared.posterior_variance, self._sessions.posterior_variances(covariance)))

    def _to_answers(self, items: np.ndarray, cells: np.ndarray) -> np.ndarray:
        by_item = np.repeat(items.ravel()[self._items].astype(np.float32), np.diff(self._first, append=len(self)))
        return by_item + cells.astype(np.float32)[self._sessions.cell]

    def _response(self, shared: SharedParameters, logit: np.ndarray) -> Response:
        by_format = np.vstack([shared.formats.shape, shared.formats.rehearsal]).astype(np.float32)
        *shape, recent, old = np.repeat(by_format, self._format_sizes, axis=1)
        return Response.at(logit, Shape(*shape), recent * self._rehearsed[0] + old * self._rehearsed[1])

    def _by_format(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self._format_sizes.cumsum()[:-1], axis=1)

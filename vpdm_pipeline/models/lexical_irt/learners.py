"""The learner side: a Gaussian posterior over each learner's level and skill contrasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...concepts.qmatrix import QMatrix
from .history import History

RECOGNITION = "recognition"
LONGEST_STEP = 1.0  # logits; Newton's method overshoots where a few answers are all right or all wrong


@dataclass(frozen=True)
class Skills:
    """A learner is a vector of traits: the level, then a contrast for each skill that `reference` does not need.

    `reference` is the format that asks for recognition alone, or else the commonest of the
    simplest. Its skills cannot be told from the level, and so equal it.
    """

    names: list[str]
    reference: int
    by_format: np.ndarray  # (formats, traits)
    by_skill: np.ndarray  # (skills, traits)

    @classmethod
    def of(cls, q: QMatrix | None, answers_by_format: np.ndarray) -> Self:
        names = list(q.concepts) if q else [RECOGNITION]
        needs = q.matrix.toarray() > 0 if q else np.ones((len(answers_by_format), 1), dtype=bool)
        recognises = needs[:, np.array(names) == RECOGNITION].any(axis=1)
        reference = int(np.lexsort([-answers_by_format, needs.sum(axis=1), ~recognises, answers_by_format == 0])[0])
        contrasted = ~needs[reference]
        by_format = np.column_stack([np.ones(len(needs)), needs[:, contrasted]])
        by_skill = np.column_stack([np.ones(len(names)), np.eye(len(names))[:, contrasted]])
        return cls(names, reference, by_format, by_skill)


@dataclass(frozen=True)
class Learners:
    """Posteriors and histories. The last row of `mean` and `covariance` is the population's, for any later id."""

    mean: np.ndarray  # (learners + 1, traits)
    covariance: np.ndarray  # (learners + 1, traits, traits)
    history: History

    def __len__(self) -> int:
        return len(self.mean) - 1

    def take(self, ids: np.ndarray) -> Self:
        chosen = np.r_[np.minimum(ids, len(self)), len(self)]
        return type(self)(self.mean[chosen], self.covariance[chosen], self.history.take(ids))


class Sittings:
    """Newton's method for the traits of some learners, with one effect a sitting integrated out.

    An answer enters through its cell, which is its sitting and its format.
    """

    def __init__(self, history: History, by_format: np.ndarray) -> None:
        sitting = history.sittings()
        self.by_format = by_format
        self.cell = (sitting * len(by_format) + history.format).astype(np.int32)
        self.learner = history.learner[np.flatnonzero(np.diff(sitting, prepend=-1))]
        self.effect = np.zeros(len(self.learner))
        self._spread, self._coupling = np.zeros(len(self.learner)), np.zeros((len(self.learner), by_format.shape[1]))
        self._first = np.flatnonzero(np.diff(self.learner, prepend=-1))
        self._n_learners = history.n_learners

    def logits(self, mean: np.ndarray) -> np.ndarray:
        """What the learner and the sitting add to the logit of each cell."""
        return ((mean @ self.by_format.T)[self.learner] + self.effect[:, None]).ravel()

    def evidence(self, score: np.ndarray, information: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the curvature in each learner's traits; `variance` is that of a sitting's effect."""
        z = self.by_format
        g, h = (np.bincount(self.cell, v, len(self.effect) * len(z)).reshape(-1, len(z)) for v in (score, information))
        hz = h @ z
        self._spread = variance / (1 + variance * hz[:, 0])
        self._pull = self._spread * g.sum(axis=1) - self.effect / (1 + variance * hz[:, 0])
        self._coupling = self._spread[:, None] * hz
        gradient = self._by_learner(g @ z - self._pull[:, None] * hz)
        curvature = np.tensordot(self._by_learner(h), z[:, :, None] * z[:, None, :], axes=1)
        return gradient, curvature - self._by_learner(self._coupling[:, :, None] * hz[:, None, :])

    def follow(self, step: np.ndarray, rate: np.ndarray) -> None:
        """Move the sittings' effects along with `rate` times the traits' Newton step."""
        own = self._pull - (self._coupling * step[self.learner]).sum(axis=1)
        self.effect += np.clip(own * rate[self.learner], -LONGEST_STEP, LONGEST_STEP)

    def variances(self, covariance: np.ndarray) -> np.ndarray:
        """The posterior variance of each sitting's effect."""
        return self._spread + np.einsum("sk,skj,sj->s", self._coupling, covariance[self.learner], self._coupling)

    def posterior_variances(self, covariance: np.ndarray) -> np.ndarray:
        """The posterior variance of each cell's logit."""
        z = self.by_format
        pulled = np.einsum("skj,sj->sk", covariance[self.learner], self._coupling)
        own = self._spread + (pulled * self._coupling).sum(axis=1)
        traits = np.einsum("fk,lkj,fj->lf", z, covariance, z)[self.learner]
        return np.maximum(traits - 2 * pulled @ z.T + own[:, None], 0).ravel()

    def _by_learner(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros((self._n_learners, *values.shape[1:]))
        total[self.learner[self._first]] = np.add.reduceat(values, self._first)
        return total


def newton_step(
    gradient: np.ndarray, curvature: np.ndarray, from_prior: np.ndarray, prior_precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step towards the posterior's mode, the share of it that is safe to take, and the covariance."""
    covariance = np.linalg.inv(curvature + prior_precision)
    step = (covariance @ (gradient[..., None] - prior_precision @ from_prior[..., None]))[..., 0]
    return step, LONGEST_STEP / np.maximum(np.abs(step).max(axis=1), LONGEST_STEP), covariance


def discount(repeats: np.ndarray, correlation: float) -> np.ndarray:
    """The weight of each of a learner's `repeats` answers to one word, which say less than as many words would."""
    return 1 / (1 + (repeats - 1) * np.float32(correlation))

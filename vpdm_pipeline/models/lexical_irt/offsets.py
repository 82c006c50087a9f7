"""Predictions: the fitted logit, plus offsets for what a learner's earlier answers left unexplained.

An offset is shared by a group of a learner's answers. With prior variance v, one Newton step gives
its posterior mean, v * score / (1 + v * information), from the group's sums. So nothing is stored for
an offset, and a prediction can use just the answers from before its time.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.optimize import minimize

from .earlier import Earlier, Tabled, in_group, practice, totals
from .history import SITTING_GAP, UNIT
from .items import NO_GROUP, Items
from .learners import Learners, Skills
from .response import Response, Shape, damping, sigmoid

OFFSETS = ("word", "item", "family", "meaning", "form", "sitting")
FORM_ANSWERS = 40
WORDS_A_CLUSTER = 12

# The weights of the fitted logit, of practice and of a constant; then the offsets' variances.
FIRST_GUESS = np.array([1.0, 1.0, 0.0, 0.2, 0.05, 0.03, 0.02, 0.02, 0.1])
LEEWAY = np.array([0.1, 0.3, 0.1, 0.5, 0.2, 0.1, 0.1, 0.1, 0.2])
BOUNDS = [(0.5, 1.5), (0.0, 2.0), (-1.0, 1.0)] + [(0.0, 4.0)] * len(OFFSETS)


@dataclass(frozen=True)
class Evidence:
    """All that goes into the predictions of some queries; the last axis is the query."""

    logit: np.ndarray
    practice: np.ndarray
    asymptotes: np.ndarray  # (2, queries): floor and slip
    score: np.ndarray  # (OFFSETS, queries)
    information: np.ndarray

    @classmethod
    def of(
        cls,
        items: Items,
        skills: Skills,
        learners: Learners,
        learner: np.ndarray,
        word: np.ndarray,
        format_: np.ndarray,
        time: np.ndarray,
    ) -> Self:
        history, words, z = learners.history, items.words, skills.by_format
        first, last = history.start[learner], history.before(learner, time)
        score, information = history.score / UNIT, history.information / UNIT
        sums = np.zeros((len(OFFSETS), 2, len(word)))

        def summed(groups: np.ndarray, group: np.ndarray) -> tuple[Earlier | Tabled, np.ndarray]:
            earlier = in_group(history, learner, last, groups, group)
            return earlier, np.stack([earlier.total(score), earlier.total(information)])

        answered = history.word.astype(np.int64)
        same_word, sums[0] = summed(answered, word)
        sums[1] = summed(answered * len(z) + history.format, word * len(z) + format_)[1]
        for row, groups in enumerate(words.groups, start=2):
            if (grouped := groups[word] > 0).any():
                sums[row] = (summed(groups[answered], groups[word])[1] - sums[0]) * grouped
        if items.widths.sitting:
            sitting = history.before(learner, np.maximum(time, SITTING_GAP) - SITTING_GAP)
            since = np.stack([np.maximum(first, last - FORM_ANSWERS), sitting])
            sums[4:, 0], sums[4:, 1] = totals(score, since, last), totals(information, since, last)

        variance = np.einsum("fk,lkj,fj->lf", z, learners.covariance, z)[learner, format_]
        logit = items.ease(word, format_) + (learners.mean @ z.T)[learner, format_]
        logit *= damping(variance + words.variance[word] + items.widths.sitting)
        shape = items.formats.shapes(format_)
        logit = np.clip(shape.bend(logit), -15, 15)
        practised = items.formats.practised(format_, practice(history, same_word, time))
        return cls(
            logit=logit,
            practice=np.log1p(np.expm1(np.minimum(practised, 15)) / sigmoid(logit)),  # what it adds to the logit
            asymptotes=np.array([shape.floor, shape.slip]),
            score=sums[:, 0],
            information=sums[:, 1],
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in vars(parts[0])})


@dataclass(frozen=True)
class Blend:
    """The nine values that validation tunes."""

    values: np.ndarray = field(default_factory=FIRST_GUESS.copy)

    @property
    def variances(self) -> dict[str, float]:
        return dict(zip(OFFSETS, self.values[3:].tolist(), strict=True))

    def response(self, evidence: Evidence) -> Response:
        (temperature, practice_, constant), variance = self.values[:3], self.values[3:, None]
        offsets = (variance * evidence.score / (1 + variance * evidence.information)).sum(axis=0)
        logit = temperature * evidence.logit + practice_ * evidence.practice + constant + offsets
        return Response.at(logit, Shape(*evidence.asymptotes))

    @classmethod
    def tuned(cls, evidence: Evidence, correct: np.ndarray) -> Self:
        """The values of least log loss, held towards the first guess so that a few rows cannot move them far."""

        def loss(moved: np.ndarray) -> tuple[float, np.ndarray]:
            values = FIRST_GUESS + LEEWAY * moved
            response = cls(values).response(evidence)
            score = (correct - response.chance) * response.precision * response.slope
            by_variance = evidence.score / (1 + values[3:, None] * evidence.information) ** 2 @ score
            gradient = np.r_[evidence.logit @ score, evidence.practice @ score, score.sum(), by_variance]
            total = moved @ moved / 2 - np.log(np.abs(1 - correct - response.chance)).sum()
            return total / len(correct), (moved - LEEWAY * gradient) / len(correct)

        bounds = (np.array(BOUNDS) - FIRST_GUESS[:, None]) / LEEWAY[:, None]
        start = np.zeros(len(FIRST_GUESS))
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"gtol": 1e-6, "maxiter": 60})
        return cls(FIRST_GUESS + LEEWAY * best.x)


def clusters(vectors: np.ndarray | None, n_words: int, seed: int) -> np.ndarray:
    """Groups of words of a similar meaning, by a few rounds of spherical k-means."""
    cluster = np.full(n_words, NO_GROUP, dtype=np.int32)
    if vectors is None or (present := vectors.any(axis=1)).sum() < 2 * WORDS_A_CLUSTER:
        return cluster
    points = vectors[present].astype(np.float32)
    centres = np.random.default_rng(seed).permutation(points)[: min(len(points) // WORDS_A_CLUSTER, 1_000)]
    for _ in range(8):
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
        nearest = (points @ centres.T).argmax(axis=1)
        centres = np.zeros_like(centres)
        np.add.at(centres, nearest, points)
    cluster[present] = nearest
    return cluster

"""From a level to a vocabulary size: the expected number of ranked words recognised, guessing removed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...words import WordInputs
from ..config import (
    CURVE_ERROR,
    FLAT_SLOPE,
    FLOOR_BIAS,
    FLOOR_LEVERAGE,
    MOST_EXTRAPOLATED,
    MOST_FLOOR_BIAS,
    SHARED_ORDER,
    STEEPEST_SLOPE,
    USUAL_SLOPE,
    Z_90,
)
from .items import Items, Words
from .response import Shape, sigmoid

LEVELS = np.linspace(-16, 16, 257)
FURTHEST = 99.0  # a log rank beyond any word's


class Size(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Scale:
    """The ranked words, as `WordInputs` gives them, and how far the logs speak for them."""

    ease: np.ndarray
    gain: np.ndarray
    log_rank: np.ndarray
    weight: np.ndarray
    answered: np.ndarray
    slope: float  # of difficulty on log rank, among the logs' words
    edge: float  # the log rank up to which the logs speak for words that are not in them
    error: float  # the variance that the item side adds to every level
    floor_variance: float
    shape: np.ndarray  # of the reference format
    shared_order: float = 0.0  # see course.py
    closed: bool = False  # whether the words are those of `size_words`, which the questions sample

    @classmethod
    def of(cls, items: Items, inputs: WordInputs, reference: int, shared_order: float) -> Self:
        words, others = items.words, items.describe(inputs.others)
        # How much of each word's ease its answers have settled, from 0 to 1.
        settled = np.maximum(1 - words.variance / items.variances.new_word, 1e-6)
        order = np.argsort(words.log_rank)
        lowest, middle, highest = np.interp(
            [0.1, 0.5, 0.975], settled[order].cumsum() / settled.sum(), words.log_rank[order]
        )
        # The commonest words are known by all, which says nothing of the slope.
        covariance = np.cov(np.maximum(words.log_rank, lowest), words.ease, aweights=settled, ddof=0)
        slope = float(-covariance[0, 1] / (covariance[0, 0] + 0.01))
        counted = words.counted
        return cls(
            ease=np.r_[words.ease[counted], others.ease],
            gain=np.r_[words.gain(counted), others.gain(slice(None))],
            log_rank=np.r_[words.log_rank[counted], others.log_rank],
            weight=np.r_[np.ones(counted.sum()), inputs.others_weight],
            answered=np.arange(counted.sum() + len(others)) < counted.sum(),
            slope=slope,
            edge=FURTHEST if inputs.closed else float(highest if slope > FLAT_SLOPE else middle),
            error=0 if inputs.closed else CURVE_ERROR**2 + 4 * items.variances.new_word / (settled.sum() + 1),
            floor_variance=items.variances.floor,
            shape=items.formats.shape[:, reference].copy(),
            shared_order=shared_order,
            closed=inputs.closed,
        )

    @property
    def ceiling(self) -> int:
        return round(float(self.weight.sum()))

    @property
    def is_course(self) -> bool:
        """Whether the logs' words were chosen to be taught, and so are no sample of the language."""
        return (self.slope <= FLAT_SLOPE or self.shared_order >= SHARED_ORDER) and not self.closed

    def handicap(self, log_rank: np.ndarray, slope: float = USUAL_SLOPE) -> np.ndarray:
        """How much harder a word that nobody answered is taken to be than its features predict."""
        return max(slope - self.slope, 0) * np.maximum(log_rank - self.edge, 0)

    def expected(self, level: np.ndarray) -> np.ndarray:
        """The size at these levels, without the app."""
        return np.interp(level, LEVELS, self._curves[1])

    def chances(self, level: float) -> np.ndarray:
        """The chance that a learner of this level recognises each ranked word, without the app."""
        return self._ogive((level + self._ease(USUAL_SLOPE)) * self.gain)

    def rank_of(self, ease: np.ndarray) -> np.ndarray:
        """Where a word of this ease would stand, were the ranked words in order of ease."""
        difficulty = -self._ease(USUAL_SLOPE)
        order = np.argsort(difficulty)
        return np.interp(-ease, difficulty[order], self.weight[order].cumsum())

    def interval(self, level: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """(3, learners): the levels behind the low end of a 90% interval, the estimate and the high end."""
        # Had the floor been lower, more of the right answers would have been knowledge: the more so, the less is known.
        known = self.expected(level) / self.ceiling
        floor_error = self.floor_variance + min(FLOOR_BIAS * self.floor_variance, MOST_FLOOR_BIAS) ** 2
        from_floor = floor_error * (FLOOR_LEVERAGE * (1 - known) ** 2) ** 2
        half_width = Z_90 * np.sqrt(variance + self.error + from_floor)
        return np.stack([level - half_width, level, level + half_width])

    def sizes(self, levels: np.ndarray, gains: np.ndarray, settled: np.ndarray) -> Size:
        """At the levels of `interval`.

        `gains` is what the words met add to the number expected without the app,
        and `settled` what they take from its variance.
        """
        expected = [np.interp(at, LEVELS, curve) for at, curve in zip(levels, self._curves, strict=False)]
        low, estimate, high = np.clip(expected + gains, 0, self.ceiling)
        # Even at a known level, which words are known is a matter of chance.
        scatter = Z_90**2 * np.maximum(np.interp(levels[1], LEVELS, self._curves[4]) - settled, 0)
        low, high = (
            estimate - np.sqrt((estimate - low) ** 2 + scatter),
            estimate + np.sqrt((high - estimate) ** 2 + scatter),
        )
        return Size(estimate, np.maximum(low, 0), np.minimum(high, self.ceiling))

    def supports(self, level: np.ndarray) -> np.ndarray:
        size, extrapolated = (np.interp(level, LEVELS, self._curves[curve]) for curve in (1, 3))
        return (extrapolated <= MOST_EXTRAPOLATED * size) & (not self.is_course)

    def without_app(self, words: Words, word: np.ndarray, level: np.ndarray) -> np.ndarray:
        """The chance of recognising each word, as a size counts it."""
        return self._ogive((level + words.ease[word]) * words.gain(word))

    def _ogive(self, logit: np.ndarray) -> np.ndarray:
        return sigmoid(Shape(*self.shape).bend(logit))

    def _ease(self, slope: float) -> np.ndarray:
        return self.ease - self.handicap(self.log_rank, slope) * ~self.answered

    @cached_property
    def _curves(self) -> list[np.ndarray]:
        """Size by level at the steepest, the usual and the fitted slope; its part beyond the edge; its variance."""
        beyond = self.weight * (self.log_rank > self.edge) * ~self.answered
        cases = [
            (STEEPEST_SLOPE, self.weight),
            (USUAL_SLOPE, self.weight),
            (-np.inf, self.weight),
            (USUAL_SLOPE, beyond),
        ]
        chances = {slope: self._ogive((LEVELS[:, None] + self._ease(slope)) * self.gain) for slope in dict(cases)}
        scatter = chances[USUAL_SLOPE] * (1 - chances[USUAL_SLOPE]) @ self.weight
        return [*(chances[slope] @ weight for slope, weight in cases), scatter]

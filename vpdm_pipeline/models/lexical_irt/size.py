"""From a level to a vocabulary size: the expected number of ranked words recognised, guessing removed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..words import WordInputs
from .earlier import practice_terms
from .history import History
from .items import Items, Words
from .response import Shape, damping, sigmoid

Z_90 = 1.645
LEVELS = np.linspace(-16, 16, 257)

# In logits for each unit of log rank: how fast words get harder beyond the ranks that the logs cover.
USUAL_SLOPE, STEEPEST_SLOPE = 1.5, 4.0
FLAT_SLOPE = 0.4  # below it, the logs' words are known because they were taught, whatever their rank
MOST_EXTRAPOLATED = 0.25  # the share of a size that may lie beyond the logs' ranks, for the logs to support it
FLOOR_LEVERAGE = 12.0  # logits of level for each unit of floor, for a learner who knows nothing
CURVE_ERROR = 0.1  # logits: no number of answers removes the uncertainty about the shape of the curve


@dataclass(frozen=True)
class Size:
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    supported: np.ndarray


@dataclass(frozen=True)
class Scale:
    """The ranked words, as `WordInputs` gives them, and how far the logs speak for them."""

    ease: np.ndarray
    variance: np.ndarray
    log_rank: np.ndarray
    weight: np.ndarray
    answered: np.ndarray
    slope: float  # of difficulty on log rank, among the logs' words
    edge: float  # the log rank up to which the logs speak for words that are not in them
    error: float  # the variance that the item side adds to every level
    floor_variance: float
    shape: np.ndarray  # of the reference format

    @classmethod
    def of(cls, items: Items, inputs: WordInputs, reference: int) -> Self:
        words, others = items.words, items.describe(inputs.others)
        # How much of each word's ease its answers have settled, from 0 to 1.
        settled = np.maximum(1 - words.variance / items.widths.new_word, 1e-6)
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
            variance=np.r_[words.variance[counted], others.variance],
            log_rank=np.r_[words.log_rank[counted], others.log_rank],
            weight=np.r_[np.ones(counted.sum()), inputs.others_weight],
            answered=np.arange(counted.sum() + len(others)) < counted.sum(),
            slope=slope,
            edge=float(highest if slope > FLAT_SLOPE else middle),
            error=CURVE_ERROR**2 + 4 * items.widths.new_word / (settled.sum() + 1),
            floor_variance=items.widths.floor,
            shape=items.formats.shape[:, reference].copy(),
        )

    @property
    def ceiling(self) -> int:
        return round(float(self.weight.sum()))

    def handicap(self, log_rank: np.ndarray, slope: float = USUAL_SLOPE) -> np.ndarray:
        """How much harder a word that nobody answered is taken to be than its features predict."""
        return max(slope - self.slope, 0) * np.maximum(log_rank - self.edge, 0)

    def chances(self, level: float) -> np.ndarray:
        """The chance that a learner of this level recognises each ranked word, before any practice."""
        return self._ogive((level + self._ease(USUAL_SLOPE)) * damping(self.variance))

    def rank_of(self, ease: np.ndarray) -> np.ndarray:
        """Where a word of this ease would stand, were the ranked words in order of ease."""
        difficulty = -self._ease(USUAL_SLOPE)
        order = np.argsort(difficulty)
        return np.interp(-ease, difficulty[order], self.weight[order].cumsum())

    def sizes(
        self,
        level: np.ndarray,
        variance: np.ndarray,
        words: Words,
        practice: np.ndarray,
        history: History,
        now: np.ndarray,
    ) -> Size:
        """The posterior's median and its 90% interval. `practice` weighs its terms; `now` is each learner's tick."""
        # Had the floor been lower, more of the right answers would have been knowledge: the more so, the less is known.
        known = np.interp(level, LEVELS, self._curves[1]) / self.ceiling
        reach = Z_90 * np.sqrt(variance + self.error + self.floor_variance * (FLOOR_LEVERAGE * (1 - known) ** 2) ** 2)
        levels = np.stack([level - reach, level, level + reach])
        sizes = np.stack([np.interp(at, LEVELS, curve) for at, curve in zip(levels, self._curves, strict=False)])
        for learners, block in history.blocks():
            met = Met.of(block, words, now[learners])
            ease, flatter = words.ease[met.word], damping(words.variance[met.word])
            learnt = -np.expm1(-practice @ met.practice)
            for size, at in zip(sizes, levels, strict=True):
                gain = learnt * self._ogive(-(at[learners][met.learner] + ease) * flatter)
                size[learners] += np.bincount(met.learner, gain, block.n_learners)
        low, estimate, high = np.minimum(sizes, self.ceiling)
        extrapolated = np.interp(level, LEVELS, self._curves[3])
        return Size(estimate, low, high, (extrapolated <= MOST_EXTRAPOLATED * estimate) & (self.slope > FLAT_SLOPE))

    def _ogive(self, logit: np.ndarray) -> np.ndarray:
        return sigmoid(Shape(*self.shape).bend(logit))

    def _ease(self, slope: float) -> np.ndarray:
        return self.ease - self.handicap(self.log_rank, slope) * ~self.answered

    @cached_property
    def _curves(self) -> list[np.ndarray]:
        """Size by level: at the steepest slope, the usual one and the fitted one; then the part beyond the edge."""
        beyond = self.weight * (self.log_rank > self.edge) * ~self.answered
        cases = [
            (STEEPEST_SLOPE, self.weight),
            (USUAL_SLOPE, self.weight),
            (-np.inf, self.weight),
            (USUAL_SLOPE, beyond),
        ]
        flatter = damping(self.variance)
        return [self._ogive((LEVELS[:, None] + self._ease(slope)) * flatter) @ weight for slope, weight in cases]


@dataclass(frozen=True)
class Met:
    """The ranked words that each learner has met, one entry a pair, with their practice terms."""

    learner: np.ndarray
    word: np.ndarray
    practice: np.ndarray

    @classmethod
    def of(cls, history: History, words: Words, now: np.ndarray) -> Self:
        places = np.flatnonzero(words.counted[history.word])
        word, places = np.divmod(np.sort(history.word[places].astype(np.int64) << 32 | places), 2**32)
        learner = history.learner[places]
        last = np.flatnonzero(np.diff(word << 32 | learner, append=-1))
        since = now[learner[last]].astype(np.float64) - history.time[places[last]]
        return cls(learner[last], word[last], practice_terms(np.diff(last, prepend=-1), since))

"""The item side: all that the model knows apart from single learners. Requests leave it frozen."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ...words import WordFeatures
from .new_words import HeldOut, Regression, having
from .regression import Scaling
from .response import Shape, damping


@dataclass(frozen=True)
class Words:
    """One row a word. Ease is in logits, in the reference format, for the average learner on first meeting it."""

    ease: np.ndarray
    expected: np.ndarray  # the ease that its features predict
    variance: np.ndarray  # of the ease
    discrimination: np.ndarray  # multiplies the logit
    by_format: np.ndarray  # (words, formats): what is particular to each item
    log_rank: np.ndarray
    counted: np.ndarray  # whether it is one of the ranked words that a size counts

    def __len__(self) -> int:
        return len(self.ease)

    def gain(self, word: np.ndarray | slice, variance: np.ndarray | float = 0.0) -> np.ndarray:
        """What multiplies a mean logit, given the word's own variance and this further one."""
        discrimination = self.discrimination[word]
        return discrimination * damping(discrimination**2 * (self.variance[word] + variance))

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def joined(self, other: Self) -> Self:
        return type(self)(
            **{name: np.concatenate([ours, getattr(other, name)]) for name, ours in self.columns().items()}
        )


@dataclass(frozen=True)
class Formats:
    ease: np.ndarray
    shape: np.ndarray  # (4, formats): the fields of `Shape`
    rehearsal: np.ndarray  # (2, formats): how much each part of `rehearsed` raises a word's floor; see response.py

    def shapes(self, format_: np.ndarray | int) -> Shape:
        return Shape(*self.shape[:, format_])


@dataclass(frozen=True)
class Variances:
    """Learnt variances, in squared logits."""

    new_word: float
    item: float
    session: float
    day: float  # of the step that a level takes in a day
    drift: float  # what a day adds to that after a learner's span, in place of their trend
    floor: float  # of the reference format's floor, in squared chance


@dataclass(frozen=True)
class Items:
    words: Words
    formats: Formats
    variances: Variances
    scaling: Scaling
    weights: dict[str, np.ndarray]  # of the features that a new word has
    regressions: list[Regression]  # which take their place, for a word whose meaning is known
    held_out: HeldOut

    def describe(self, features: WordFeatures) -> Words:
        """Words that nobody has answered."""
        ease = np.sum([x @ self.weights[name] for name, x in self.scaling.groups(features).items()], axis=0)
        words, left = self._unanswered(ease, features.log_rank), np.ones(len(features), dtype=bool)
        for regression in self.regressions if features.meaning else ():
            if len(chosen := np.flatnonzero(left & having(features, regression.needs))):
                ease[chosen], left[chosen] = regression.ease(features, self.scaling, chosen), False
                words.variance[chosen] = regression.variance
        return words

    def extended(self, features: WordFeatures | None, n_words: int) -> Self:
        """With new words after the known ones. Those that `features` does not describe are taken as average."""
        words = self.words if features is None else self.words.joined(self.describe(features))
        if (missing := n_words - len(words)) > 0:
            ease, log_rank = (np.full(missing, values.mean()) for values in (self.words.ease, self.words.log_rank))
            words = words.joined(self._unanswered(ease, log_rank))
        return replace(self, words=words)

    def ease(self, word: np.ndarray, format_: np.ndarray) -> np.ndarray:
        return self.words.ease[word] + self.formats.ease[format_] + self.words.by_format[word, format_]

    def base(self, word: np.ndarray, format_: np.ndarray, logit: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The logit of knowing each item without the app, averaged over the learner's `variance` and the word's."""
        return np.clip(self.formats.shapes(format_).bend(logit * self.words.gain(word, variance)), -15, 15)

    def _unanswered(self, ease: np.ndarray, log_rank: np.ndarray) -> Words:
        n = len(ease)
        return Words(
            ease=ease,
            expected=ease,
            variance=np.full(n, self.variances.new_word),
            discrimination=np.ones(n),
            by_format=np.zeros((n, len(self.formats.ease))),
            log_rank=log_rank,
            counted=np.zeros(n, dtype=bool),
        )

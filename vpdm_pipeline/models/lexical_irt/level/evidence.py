"""What training has learnt of the items beyond their ease, so that a warm fit need not read the old answers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .inference import Likelihood
from .items import Items
from .learners import LONGEST_STEP

STEPS = 4


@dataclass(frozen=True)
class ItemEvidence:
    information: np.ndarray  # (formats, words): of the answers, on each item's ease
    word_ease: np.ndarray  # before the word's discrimination has turned its curve
    item_variance: np.ndarray  # (formats,): of the prior on what is particular to an item
    variances: dict[str, float]  # of the features' weights, and of the `residual` that they leave in a word

    def ease_variance(self) -> np.ndarray:
        """(formats, words), of the posterior."""
        own = 1 / (1 + self.information * self.item_variance[:, None])
        return own * (self.item_variance[:, None] + own * self._word_variance())

    def absorb(
        self, items: Items, word: np.ndarray, format_: np.ndarray, likelihood: Likelihood, logit: np.ndarray
    ) -> tuple[Items, Self]:
        """Newton's method on the words and items of new answers, to which their learners add `logit`."""
        old, variance, shape = items.words, self.item_variance[:, None], self.information.shape
        cell, after = np.ravel_multi_index((format_, word), shape), self
        of_word, of_item = np.zeros(shape[1]), np.zeros(shape)
        for _ in range(STEPS):
            derivatives = likelihood.derivatives(logit + (moved := of_word + of_item).ravel()[cell])
            score, information = (np.bincount(cell, each, moved.size).reshape(shape) for each in derivatives)
            after = replace(self, information=self.information + information)
            own = 1 / (1 + after.information * variance)
            pull = own * (score + information * moved)
            wanted = after._word_variance() * pull.sum(axis=0)
            of_item = variance * (pull - own * after.information * wanted)
            of_word += (wanted - of_word).clip(-LONGEST_STEP, LONGEST_STEP)
        surer = np.where(information.any(axis=0), after._word_variance(), old.variance)
        words = replace(old, ease=old.ease + of_word, by_format=old.by_format + of_item.T, variance=surer)
        return replace(items, words=words), replace(after, word_ease=self.word_ease + of_word)

    def _word_variance(self) -> np.ndarray:
        weight = self.information / (1 + self.information * self.item_variance[:, None])
        return 1 / (weight.sum(axis=0) + 1 / self.variances["residual"])

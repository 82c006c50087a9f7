"""The classical test by frequency bands, which the adaptive one is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vpdm_pipeline.diagnosis.tables import BAND


@dataclass(frozen=True)
class BandTest:
    """Nation and Beglar's Vocabulary Size Test: sample each band of 1,000 words, and scale up the share correct."""

    words: list[str]
    weights: np.ndarray  # how many words of its band each question stands for

    @classmethod
    def draw(cls, headwords: Sequence[str], per_band: int = 5, seed: int = 0) -> Self:
        """`headwords` are in rank order, up to the test's ceiling."""
        rng, words, weights = np.random.default_rng(seed), [], []
        for start in range(0, len(headwords), BAND):
            band = headwords[start : start + BAND]
            drawn = rng.choice(len(band), min(per_band, len(band)), replace=False)
            words += [band[i] for i in drawn]
            weights += [len(band) / len(drawn)] * len(drawn)
        return cls(words, np.array(weights))

    def size(self, correct: Sequence[int] | np.ndarray, guess: float = 0.0) -> float:
        """With `guess`, the chance of guessing an unknown word, it is the test's guess-corrected form."""
        return max(float(self.weights @ (np.asarray(correct) - guess)) / (1 - guess), 0.0)

"""The response curve.

A learner knows a word already, or has learnt it by practice: knows = 1 - (1 - sigmoid(logit)) * exp(-practice).
Then the chance of a right answer is floor + (1 - floor - slip) * knows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Response:
    knows: np.ndarray
    chance: np.ndarray
    headroom: np.ndarray  # the chance's derivative in practice
    slope: np.ndarray  # and in the logit
    precision: np.ndarray  # of the outcome

    @classmethod
    def at(cls, logit: np.ndarray, floor: np.ndarray, slip: np.ndarray, practice: np.ndarray | float = 0.0) -> Self:
        already, span = sigmoid(logit), 1 - floor - slip
        knows = already - (1 - already) * np.expm1(-practice)
        chance, headroom = floor + span * knows, span * (1 - knows)
        return cls(knows, chance, headroom, headroom * already, 1 / (chance * (1 - chance)))

    def derivatives(self, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood's slope in the logit, and its expected curvature."""
        gain = self.precision * self.slope
        return gain * (correct - self.chance), gain * self.slope

    def unexplained(self, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same in the logit of `knows`, practice included, which is where the offsets act."""
        slope = self.headroom * self.knows
        return self.precision * slope * (correct - self.chance), self.precision * slope**2


def sigmoid(logit: np.ndarray) -> np.ndarray:
    """Strictly between 0 and 1, in float32 too."""
    return 1 / (1 + np.exp(-np.clip(logit, -15, 15)))


def damping(variance: np.ndarray) -> np.ndarray:
    """The mean of a sigmoid over a Gaussian is about the sigmoid of its mean times this (MacKay 1992)."""
    return (1 + np.pi / 8 * variance) ** -0.5

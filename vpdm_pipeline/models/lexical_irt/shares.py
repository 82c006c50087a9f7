"""The share that learners know of each of some sets of words, counted as a size counts them."""

from typing import NamedTuple

import numpy as np

from .config import STEEPEST_SLOPE, USUAL_SLOPE, Z_90
from .level.size import LEVELS
from .posterior import Posterior
from .words_met import Meetings, forgotten, known, recalled

WIDEST = 0.4  # a share is withheld where its interval is wider
SHAPE_ERROR = 0.015  # of a share: what no number of answers tells of the curve's ends, as found on simulated learners


class Shares(NamedTuple):
    """Each is (learners, sets)."""

    low: np.ndarray
    estimate: np.ndarray
    high: np.ndarray

    @property
    def are_narrow(self) -> np.ndarray:
        return self.high - self.low <= WIDEST


def shares_known(
    posterior: Posterior, met: Meetings, time: np.ndarray, variance: np.ndarray, set_of: np.ndarray
) -> Shares:
    """`set_of` has each word's set, or -1. `time` and the level's `variance` are each learner's.

    A course's words are known because they are taught. So unless a test has shown that the learner knows untaught
    ones, the low end counts none that they have not met.
    """
    items, scale, level = posterior.items, posterior.scale, posterior.learners.mean[:-1, 0]
    levels, shape = scale.interval(level, variance), (len(level), int(set_of.max()) + 1)

    def unmet(word: np.ndarray, at: np.ndarray) -> list[np.ndarray]:
        """At the low end, the estimate and the high end."""
        slopes, is_new = (STEEPEST_SLOPE, USUAL_SLOPE, -np.inf), word >= posterior.n_answered
        handicaps = (scale.handicap(items.words.log_rank[word], slope) * is_new for slope in slopes)
        return [scale.without_app(items.words, word, own - less) for own, less in zip(at, handicaps, strict=True)]

    untaught, scatter, taught = np.zeros((3, *shape)), np.zeros(shape), np.zeros((3, *shape))
    for each in range(shape[1]):
        chances = unmet(np.flatnonzero(set_of == each), np.tile(LEVELS[:, None], (3, 1, 1)))
        untaught[..., each] = [np.interp(at, LEVELS, one.sum(axis=1)) for at, one in zip(levels, chances, strict=True)]
        scatter[:, each] = np.interp(levels[1], LEVELS, (chances[1] * (1 - chances[1])).sum(axis=1))
    is_tested = np.bincount(met.learner, met.is_tested, shape[0]) > 0
    met = met[set_of[met.word] >= 0]
    for places, base, recall, _ in recalled(posterior, met.learner, met.word, time[met.learner]):
        learner, word = met.learner[places], met.word[places]
        cells = np.arange(3)[:, None], learner, set_of[word]
        before = np.array(unmet(word, levels[:, learner]))
        after = known(posterior, recall, base) + forgotten(posterior, recall) * before
        np.subtract.at(untaught, cells, before)
        np.add.at(taught, cells, after)
        np.add.at(scatter, (learner, set_of[word]), after[1] * (1 - after[1]) - before[1] * (1 - before[1]))
    untaught[0] *= (is_tested | (not scale.is_course))[:, None]
    low, estimate, high = untaught + taught
    sizes = np.bincount(set_of[set_of >= 0]).clip(1)
    scatter = scatter.clip(0) + (SHAPE_ERROR * sizes) ** 2
    below, above = (np.sqrt((end - estimate) ** 2 + Z_90**2 * scatter) for end in (low, high))
    return Shares(*((count / sizes).clip(0, 1) for count in (estimate - below, estimate, estimate + above)))

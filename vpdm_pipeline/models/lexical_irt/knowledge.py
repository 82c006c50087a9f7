"""What learners know at a time: the words that they have met, when each is due, and how many they know in all.

To know a word is to recognise it, guessing removed, at the start of a sitting a day or more after meeting it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..protocol import Rows
from .history import DAY, History
from .learners import TREND
from .levels import smooth, wandering
from .memory import Recall
from .posterior import Posterior
from .response import sigmoid
from .size import Size
from .traces import Queries

MOST_POINTS = 60


@dataclass(frozen=True)
class Review:
    """Of words met, in ticks. A chance that outlasts the logs' gaps is `due` at their end, and not `supported`."""

    chance: np.ndarray
    last_met: np.ndarray
    due: np.ndarray
    supported: np.ndarray


@dataclass(frozen=True)
class Knowledge:
    size: Size
    words_met: np.ndarray
    words_known: np.ndarray  # the expected number, of those met


def words_met(history: History) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a learner and a word, in order."""
    pairs = [np.unique((block.learner + learners.start) << 32 | block.word) for learners, block in history.blocks()]
    return np.divmod(np.concatenate([np.zeros(0, dtype=np.int64), *pairs]), 2**32)


def recognition(posterior: Posterior, learner: np.ndarray, word: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The chance that the learner knows the word, just after each tick."""
    handicap = posterior.scale.handicap(posterior.items.words.log_rank[word]) * (word >= posterior.n_answered)
    chance = np.empty(len(word))
    for places, (base, recall) in posterior.map(_rows(posterior, learner, word, time), _recaller(posterior)):
        base = base - handicap[places]
        chance[places] = np.where(recall.met, _known(posterior, recall, base), sigmoid(base))
    return chance


def review(posterior: Posterior, learner: np.ndarray, word: np.ndarray, time: np.ndarray, retention: float) -> Review:
    last_met, due = np.empty((2, len(word)), dtype=np.int64)
    found = Review(np.empty(len(word)), last_met, due, np.empty(len(word), dtype=bool))
    soonest, horizon = _soonest(posterior), max(posterior.memory.horizon, 1)
    for places, (base, recall) in posterior.map(_rows(posterior, learner, word, time), _recaller(posterior)):

        def holds(elapsed: np.ndarray, base: np.ndarray = base, recall: Recall = recall) -> np.ndarray:
            return sigmoid(recall.logit(base, elapsed)) >= retention

        low, high = np.full(len(places), max(soonest, 1)), np.full(len(places), horizon)
        at_first, throughout = holds(low), holds(high)
        for _ in range(20):
            middle = np.sqrt(low * high)
            low, high = np.where(held := holds(middle), middle, low), np.where(held, high, middle)
        found.chance[places], found.supported[places] = _known(posterior, recall, base), ~throughout
        found.last_met[places] = time[places] + 1 - recall.elapsed
        found.due[places] = found.last_met[places] + np.rint(high * at_first)
    return found


def knowledge(posterior: Posterior, time: np.ndarray | None = None) -> Knowledge:
    """Of each learner, as of these ticks or else of their last answer."""
    learners, history = posterior.learners, posterior.learners.history
    latest = history.latest(posterior.clock.end)
    time = latest if time is None else time
    # The level stands still for the estimate, but may have wandered since.
    days, trend = np.maximum(time - latest, 0) / DAY * (np.diff(history.start) > 0), learners.mean[:-1, TREND]
    wandered = wandering(posterior.items, trend, learners.covariance[:-1, TREND, TREND], days)
    owner, word = words_met(history)
    return _count(posterior, learners.mean[:-1, 0], learners.covariance[:-1, 0, 0] + wandered, owner, word, owner, time)


@dataclass(frozen=True)
class Progress:
    time: np.ndarray
    knowledge: Knowledge
    traits: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        """Of its one learner: at the last sitting of each day, or of longer periods."""
        history = posterior.learners.history
        if not len(history):
            none = np.zeros(0, dtype=np.int64)
            return cls(none, _count(posterior, none, none, none, none, none, none), posterior.learners.mean[:0])
        smoothed = smooth(posterior.items, posterior.skills, posterior.learners.covariance[-1], history)
        end = smoothed.sittings.end.astype(np.int64)
        period = DAY * (1 + (end[-1] - end[0]) // (MOST_POINTS * DAY))
        chosen = np.flatnonzero(np.diff(posterior.clock.seconds(end) // period, append=2**40))
        chosen = np.union1d(0, chosen) if period > DAY else chosen
        mean, covariance = smoothed.sittings.traits_at(chosen, smoothed.mean, smoothed.covariance)
        words, first = np.unique(history.word, return_index=True)
        point, word = np.nonzero(history.time[first] <= end[chosen, None])
        found = _count(
            posterior, mean[:, 0], covariance[:, 0, 0], point, words[word], np.zeros_like(point), end[chosen]
        )
        return cls(end[chosen], found, mean)


def _count(
    posterior: Posterior,
    level: np.ndarray,
    variance: np.ndarray,
    point: np.ndarray,
    word: np.ndarray,
    learner: np.ndarray,
    time: np.ndarray,
) -> Knowledge:
    """A point is a learner at a `time`, with a `level`. `point`, `word` and `learner` list the words met by each."""
    items, scale, n = posterior.items, posterior.scale, len(level)
    levels, gains, (known, settled) = scale.reach(level, variance), np.zeros((3, n)), np.zeros((2, n))
    for places, (_, recall) in posterior.map(_rows(posterior, learner, word, time[point]), _recaller(posterior)):
        here, words, reference = point[places], word[places], np.full(len(places), posterior.skills.reference)
        base = items.base(words, reference, items.words.ease[words] + level[here], np.zeros(1))
        chance, counted = _known(posterior, recall, base), items.words.counted[words]
        expected = scale.without_app(items.words, words, levels[:, here])
        known += np.bincount(here, chance, n)
        gains += [np.bincount(here, (chance - at) * counted, n) for at in expected]
        settled += np.bincount(here, (expected[1] * (1 - expected[1]) - chance * (1 - chance)) * counted, n)
    return Knowledge(scale.sizes(levels, gains, settled), np.bincount(point, minlength=n), known)


def _rows(posterior: Posterior, learner: np.ndarray, word: np.ndarray, time: np.ndarray) -> Rows:
    reference = np.full(len(word), posterior.skills.reference, dtype=np.int16)
    return Rows(learner, word, reference, np.zeros(len(word), dtype=np.int8), posterior.clock.seconds(time + 1))


def _recaller(posterior: Posterior) -> Callable[[Queries], tuple[np.ndarray, Recall]]:
    return lambda queries: (queries.base, posterior.memory.recall(replace(queries, new_sitting=True), posterior.items))


def _known(posterior: Posterior, recall: Recall, base: np.ndarray) -> np.ndarray:
    return sigmoid(recall.logit(base, np.maximum(recall.elapsed, _soonest(posterior))))


def _soonest(posterior: Posterior) -> float:
    """A day, or less in logs that have no gap as long."""
    return min(DAY, posterior.memory.horizon)

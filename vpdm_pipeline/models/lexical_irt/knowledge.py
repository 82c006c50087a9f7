"""How many words learners know at a time, as far as their answers show it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from .config import DAY, FEWEST_WORDS, WIDEST_RATIO, WIDEST_SLACK, Z_90
from .level.inference import smooth, wandering
from .level.size import Size
from .posterior import Posterior
from .words_met import forgotten, known, pairs_met, recalled

MOST_POINTS = 60


class Support(IntEnum):
    """Whether the answers support a size, and if not, why."""

    FULL = 0
    COURSE = 1
    NO_ANSWERS = 2
    FEW_ANSWERS = 3
    ALL_WRONG = 4
    ALL_RIGHT = 5
    BEYOND_RANGE = 6
    TOO_WIDE = 7

    @property
    def bound(self) -> int:
        """-1 where the answers show only a lower bound, 1 where only an upper one, and otherwise 0."""
        return (self == Support.ALL_WRONG) - (self in (Support.COURSE, Support.ALL_RIGHT, Support.BEYOND_RANGE))


@dataclass(frozen=True)
class Knowledge:
    size: Size  # on a course, no more than `words_known`
    support: np.ndarray
    words_met: np.ndarray
    words_known: np.ndarray  # the expected number, of those that were right when last met


def knowledge(posterior: Posterior, time: np.ndarray | None = None) -> Knowledge:
    """Of each learner, as of these ticks or else of their last answer."""
    learners, (time, variance) = posterior.learners, as_of(posterior, time)
    everyone = np.arange(len(learners))
    return _count(posterior, everyone, time, learners.mean[:-1, 0], variance, *pairs_met(learners.history))


def as_of(posterior: Posterior, time: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each learner's tick, and the variance of their level then."""
    learners, history = posterior.learners, posterior.learners.history
    latest = history.latest(posterior.clock.end)
    time = latest if time is None else time
    # The level stands still for the estimate, but may have wandered since.
    days = np.maximum(time - latest, 0) / DAY * (np.diff(history.start) > 0)
    return time, learners.covariance[:-1, 0, 0] + wandering(posterior.items, days)


@dataclass(frozen=True)
class Progress:
    time: np.ndarray  # in Unix seconds
    knowledge: Knowledge
    skills: dict[str, np.ndarray]  # proficiencies

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        """Of its one learner: at the last session of each day, or of longer periods."""
        history = posterior.learners.history
        if not len(history):
            none = np.zeros(0, dtype=np.int64)
            found = _count(posterior, none, none, none, none, none, none)
            return cls(none, found, dict.fromkeys(posterior.skills.names, np.zeros(0)))
        smoothed = smooth(posterior.items, posterior.skills, posterior.learners.population, history, posterior.learners)
        end = smoothed.sessions.end.astype(np.int64)
        period = DAY * (1 + (end[-1] - end[0]) // (MOST_POINTS * DAY))
        chosen = np.flatnonzero(np.diff(posterior.clock.seconds(end) // period, append=2**40))
        chosen = np.union1d(0, chosen) if period > DAY else chosen
        mean, covariance = smoothed.sessions.traits_at(chosen, smoothed.mean, smoothed.covariance)
        words, first = np.unique(history.word, return_index=True)
        point, word = np.nonzero(history.time[first] <= end[chosen, None])
        found = _count(posterior, 0 * chosen, end[chosen], mean[:, 0], covariance[:, 0, 0], point, words[word])
        skills = dict(zip(posterior.skills.names, posterior.proficiencies(mean).T, strict=True))
        return cls(posterior.clock.seconds(end[chosen]), found, skills)


def _count(
    posterior: Posterior,
    learner: np.ndarray,
    time: np.ndarray,
    level: np.ndarray,
    variance: np.ndarray,
    point: np.ndarray,
    word: np.ndarray,
) -> Knowledge:
    """A point is a `learner` at a `time`, with a `level`. `point` and `word` list the words met by each."""
    items, scale, n = posterior.items, posterior.scale, len(level)
    levels, gains, (shown, count_variance, settled) = (
        scale.interval(level, variance),
        np.zeros((3, n)),
        np.zeros((3, n)),
    )
    for places, _, recall, missed in recalled(posterior, learner[point], word, time[point]):
        here, words, reference = point[places], word[places], np.full(len(places), posterior.skills.reference)
        base = items.base(words, reference, items.words.ease[words] + level[here], np.zeros(1))
        chance, counted = known(posterior, recall, base), items.words.counted[words]
        expected = scale.without_app(items.words, words, levels[:, here])
        shown += np.bincount(here, chance * ~missed, n)
        count_variance += np.bincount(here, chance * (1 - chance) * ~missed, n)
        in_size = chance + forgotten(posterior, recall) * expected
        gains += [np.bincount(here, gain * counted, n) for gain in in_size - expected]
        settled += np.bincount(here, (expected[1] * (1 - expected[1]) - in_size[1] * (1 - in_size[1])) * counted, n)
    met = np.bincount(point, minlength=n)
    if scale.is_course:
        floor = Size(shown, np.maximum(shown - Z_90 * np.sqrt(count_variance), 0), shown)
        return Knowledge(floor, np.full(n, Support.COURSE), met, shown)
    size = scale.sizes(levels, gains, settled)
    return Knowledge(size, _support(posterior, learner, level, met, size), met, shown)


def _support(posterior: Posterior, learner: np.ndarray, level: np.ndarray, met: np.ndarray, size: Size) -> np.ndarray:
    """A level rests on all of a learner's answers, whatever its time."""
    history, scale = posterior.learners.history, posterior.scale
    words = np.zeros(history.n_learners, dtype=np.int64)
    np.maximum.at(words, learner, met)
    answers, right = np.diff(history.start)[learner], history.totals(history.correct)[learner]
    causes = {
        Support.NO_ANSWERS: answers == 0,
        Support.FEW_ANSWERS: words[learner] < min(FEWEST_WORDS, scale.ceiling),
        # A list of words has two ends, which bound a size whatever the answers.
        Support.ALL_WRONG: (right == 0) & (not scale.closed),
        Support.ALL_RIGHT: (right == answers) & (not scale.closed),
        Support.BEYOND_RANGE: ~scale.supports(level),
        Support.TOO_WIDE: size.high > WIDEST_RATIO * size.low + WIDEST_SLACK,
    }
    return np.select(list(causes.values()), list(causes), Support.FULL)

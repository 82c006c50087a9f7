"""What the model believes of some learners at one time."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..protocol import Rows
from .config import Z_90
from .keys import pack
from .knowledge import Knowledge, Progress, Support, as_of, knowledge
from .level.learners import Learners
from .posterior import Posterior
from .schedule import ReviewSchedule
from .shares import Shares, shares_known
from .skill_estimates import SkillEstimates, overall_standing
from .words_met import Meetings, knowing_unmet, known, recalled, recognition, recognition_unmet


class RankedWords(NamedTuple):
    """The words that a size counts. Each entry stands for `weight` of them."""

    log_rank: np.ndarray
    weight: np.ndarray
    chance: np.ndarray


class Snapshot:
    """`LexicalIrt.snapshot` makes one. Its learners are numbered from 0, in the order that they were asked for.

    A `chance` here is that of knowing a word, with guessing removed. Where the model is not `timed`, times give only
    an order.
    """

    def __init__(self, posterior: Posterior, everyone: Learners, at: int | None, undated: np.ndarray) -> None:
        self._undated = undated
        self._posterior, self._everyone, self._history = posterior, everyone, posterior.learners.history
        self._at = None if at is None else np.maximum(self._history.latest(0), at)
        self._now = posterior.now()[:-1] - 1 if self._at is None else self._at

    @property
    def now(self) -> np.ndarray:
        """The time that each learner's advice is for: `at`, or the end of the training data or of later answers."""
        return self._posterior.clock.seconds(self._now)

    @property
    def as_of(self) -> np.ndarray:
        """The time that each learner's `knowledge` is of: `at`, or their last answer."""
        clock = self._posterior.clock
        return clock.seconds(self._history.latest(clock.end - 1) if self._at is None else self._at)

    @property
    def answers(self) -> np.ndarray:
        """How many each learner has given."""
        return np.diff(self._history.start)

    @property
    def level_variance(self) -> np.ndarray:
        return self._posterior.learners.covariance[:-1, 0, 0]

    @property
    def log_rank(self) -> np.ndarray:
        """Of each word, the new ones included."""
        return self._posterior.items.words.log_rank

    @cached_property
    def knowledge(self) -> Knowledge:
        return knowledge(self._posterior, self._at)

    @cached_property
    def met(self) -> Meetings:
        return Meetings.of(self._posterior, self._undated)

    @cached_property
    def cards(self) -> Meetings:
        """Without the words that were met only in a placement test."""
        return self.met if self.met.is_studied.all() else self.met[self.met.is_studied]

    def shares(self, set_of: np.ndarray) -> Shares:
        """Of each set of words. `set_of` has each word's, or -1."""
        return shares_known(self._posterior, self.met, *as_of(self._posterior, self._at), set_of)

    def skills(self) -> SkillEstimates:
        return SkillEstimates.of(self._posterior, self._everyone)

    def standing(self) -> tuple[np.ndarray, np.ndarray]:
        """As in `skills`, of all formats together: the standing and the tallies, each (3, learners)."""
        return overall_standing(self._posterior, self._everyone)

    def expected_correct(self) -> np.ndarray:
        """For each row of `met`: how many of its answers the learner's level predicts to be right."""
        history = self._history
        pair = np.searchsorted(pack(self.met.learner, self.met.word), pack(history.learner, history.word))
        return np.bincount(pair, history.correct - history.residual, len(self.met.word))

    def schedule(self, met: Meetings, retention: float) -> ReviewSchedule:
        """For some rows of `met`."""
        return ReviewSchedule.of(self._posterior, met, self._now, retention)

    def chance_unmet(self, learner: int, words: np.ndarray) -> np.ndarray:
        return recognition_unmet(self._posterior, learner, words)

    def chance_unmet_in(self, learner: int, words: np.ndarray, format_: int, sds: float) -> np.ndarray:
        """Were the learner this many standard deviations abler."""
        return knowing_unmet(self._posterior, learner, words, format_, sds)

    # The rest is for a snapshot of one learner.

    def chance_right(self, words: np.ndarray, formats: np.ndarray) -> np.ndarray:
        """Of a right answer to each item, were it asked now."""
        time = np.full(len(words), self.now[0] + 1)
        return self._posterior.chance(Rows(0 * words, words, formats.astype(np.int16), np.zeros(len(words)), time))

    def progress(self) -> Progress:
        return Progress.of(self._posterior)

    def information(self, words: np.ndarray, formats: np.ndarray) -> np.ndarray:
        """How much of the variance of the size, or on a course of the level, an answer to each item would remove."""
        return self._posterior.information(0, words, formats)

    def chance_of_met(self) -> np.ndarray:
        """For each row of `met`, as the number of words known counts it: 0 for a word that was last missed."""
        met, chance = self.met, np.zeros(len(self.met.word))
        for places, base, recall, missed in recalled(self._posterior, met.learner, met.word, self._now[met.learner]):
            chance[places] = known(self._posterior, recall, base) * ~missed
        return chance

    def chance_counted(self, words: np.ndarray) -> np.ndarray:
        """For any words, as the size counts them. Where that is only a bound, so are these."""
        chance = recognition(self._at_bound, 0 * words, words, np.full(len(words), self._now[0]))
        answered = (words < self._posterior.n_answered) | np.isin(words, self.met.word)
        return chance * (answered | self._within_range(self.log_rank[words]))

    def ranked_words(self) -> RankedWords:
        scale = self._posterior.scale
        chance = scale.chances(self._at_bound.learners.mean[0, 0]) * self._within_range(scale.log_rank)
        chance[scale.answered] = self.chance_counted(np.flatnonzero(self._posterior.items.words.counted))
        return RankedWords(scale.log_rank, scale.weight, chance)

    @cached_property
    def _at_bound(self) -> Posterior:
        """With the level at that end of its interval which the answers show, where they show only one."""
        learners = self._posterior.learners
        mean = learners.mean.copy()
        mean[0, 0] += Support(self.knowledge.support[0]).bound * Z_90 * np.sqrt(self.level_variance[0])
        return replace(self._posterior, learners=replace(learners, mean=mean))

    def _within_range(self, log_rank: np.ndarray) -> np.ndarray:
        """Whether words of these ranks count, if nobody answered them."""
        return (log_rank <= self._posterior.scale.edge) | (self.knowledge.support[0] != Support.BEYOND_RANGE)

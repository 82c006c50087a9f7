"""A learner's stability of a word: the days until its recall falls to 0.9. It changes at each visit to the word.

    recall(t)    (1 + c t / S)^(-decay), with c such that recall(S) = 0.9
    first visit  S = exp(first_right or first_wrong + first_familiarity * familiarity) / misses^by_misses
    pass         S = max(S, min(t, PROVEN)) + (growth - 1) * S * (1 - recall(t)) / 0.1
    lapse        S = exp(lapse + lapse_familiarity * familiarity) * S^lapse_power / misses^by_misses,
                     and at most S / LEAST_FALL

A pass on the day that recall is 0.9 multiplies S by `growth`, and one that is crammed adds next to nothing.
The bounds here hold whatever the logs say, since logs show little of gaps that their own scheduler never tried.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..config import DAY, SESSION_GAP
from ..earlier import latest_where
from ..history import History
from ..keys import pack, starts_run
from ..level.items import Items
from ..level.response import sigmoid

LEAST_GROWTH, MOST_GROWTH = 1.5, 4.6
LEAST_FALL = 2.5
SHORTEST, LONGEST_FIRST, LONGEST = 0.5, 365.0, 36_500.0  # days
PROVEN = 2.0  # days: a word that was recalled after a gap lasts that long again, up to this


class Trace(NamedTuple):
    """All that the law remembers of a learner's visits to a word."""

    stability: np.ndarray
    misses: np.ndarray
    familiarity: np.ndarray  # -log(1 - the probability of knowing the word before the first visit, by the level)


class LastPass(NamedTuple):
    """The gap that a word's last visit came after, and the stability in it. It is 0 for a lapse or a first visit."""

    days: np.ndarray
    stability: np.ndarray


class Law(NamedTuple):
    """How stability starts, grows and falls. The fields of `growth` add up to its logit within its bounds."""

    decay: float
    first_right: float
    first_wrong: float
    first_familiarity: float
    growth: float
    growth_familiarity: float
    growth_stability: float
    growth_misses: float
    lapse: float
    lapse_familiarity: float
    lapse_power: float
    by_misses: float

    def recall(self, days: np.ndarray | float, stability: np.ndarray) -> np.ndarray:
        return (1 + self._scale * days / stability) ** -self.decay

    def days_until(self, recall: np.ndarray | float, stability: np.ndarray) -> np.ndarray:
        return stability * (recall ** (-1 / self.decay) - 1) / self._scale

    def first(self, familiarity: np.ndarray, misses: np.ndarray) -> np.ndarray:
        """The stability after a first visit with this many misses."""
        familiar = np.minimum(self.first_familiarity * familiarity, np.log(LONGEST_FIRST) - self.first_right)
        log = np.where(misses, min(self.first_wrong, self.first_right), self.first_right) + familiar
        return (np.exp(log) / np.maximum(misses, 1) ** self.by_misses).clip(SHORTEST)

    def step(self, trace: Trace, days: np.ndarray, misses: np.ndarray | int) -> np.ndarray:
        """Likewise, after a visit this long after the last."""
        stability, log = trace.stability, np.log(trace.stability)
        logit = self.growth + self.growth_familiarity * trace.familiarity
        logit = logit - self.growth_stability * log - self.growth_misses * np.log1p(trace.misses)
        growth = LEAST_GROWTH + (MOST_GROWTH - LEAST_GROWTH) * sigmoid(logit)
        gain = (growth - 1) * stability * (1 - self.recall(days, stability)) / 0.1
        passed = np.maximum(stability, np.minimum(days, PROVEN)) + gain
        relearnt = np.exp(self.lapse + self.lapse_familiarity * trace.familiarity + self.lapse_power * log)
        lapsed = np.minimum(stability / LEAST_FALL, relearnt / np.maximum(misses, 1) ** self.by_misses)
        return np.where(misses, lapsed, passed).clip(SHORTEST, LONGEST)

    @property
    def _scale(self) -> float:
        return float(0.9 ** (-1 / self.decay) - 1)


@dataclass(frozen=True)
class Visits:
    """A visit is a learner's answers to one word, up to a break of `SESSION_GAP`. It is a pass if all were right.

    They are in order of word, learner and time.
    """

    days: np.ndarray  # since the visit before; 0 for a first one
    misses: np.ndarray
    earlier_misses: np.ndarray
    familiarity: np.ndarray
    rounds: list[np.ndarray]  # the first visits, the second ones, and so on
    # For each answer, in the same order:
    of_answer: np.ndarray  # its visit
    misses_so_far: np.ndarray  # in that
    begins: np.ndarray  # whether it is the learner's first answer to the word
    opens: np.ndarray  # or the first of its visit
    gap: np.ndarray  # the seconds since their last answer to the word

    @classmethod
    def of(cls, history: History, order: np.ndarray, items: Items, timed: bool) -> Self:
        """`order` sorts the answers by word, and is stable."""
        begins = starts_run(pack(history.word[order], history.learner[order]))
        gap = np.diff(history.time[order].astype(np.int64) * timed, prepend=0) * ~begins
        opens, misses = begins | (gap > SESSION_GAP), np.r_[0, np.cumsum(history.correct[order] == 0)]
        start, visit = np.flatnonzero(opens), opens.cumsum() - 1
        first = latest_where(begins[start])
        number = np.arange(len(start)) - first
        return cls(
            days=gap[start] / DAY,
            misses=np.diff(misses[np.r_[start, len(order)]]),
            earlier_misses=misses[start] - misses[start[first]],
            familiarity=_familiarity(history, order[start[first]], items),
            rounds=np.split(np.argsort(number, kind="stable"), np.bincount(number).cumsum()[:-1]),
            of_answer=visit,
            misses_so_far=misses[1:] - misses[start[visit]],
            begins=begins,
            opens=opens,
            gap=gap,
        )

    def stabilities(self, law: Law) -> np.ndarray:
        """After each visit that is in `rounds`."""
        after, (first, *later) = np.ones(len(self.days)), self.rounds
        after[first] = law.first(self.familiarity[first], self.misses[first])
        for here in later:  # a round takes one visit of each word
            after[here] = law.step(self._before(here, after), self.days[here], self.misses[here])
        return after

    def trace_after(self, answers: np.ndarray, law: Law) -> tuple[Trace, LastPass]:
        """Each of these answers ends its visit, as if no later one had come."""
        visit, misses = self.of_answer[answers], self.misses_so_far[answers]
        trace, days = self._before(visit, self.stabilities(law)), self.days[visit]
        stability = np.where(days > 0, law.step(trace, days, misses), law.first(trace.familiarity, misses))
        return Trace(stability, trace.misses + misses, trace.familiarity), LastPass(
            days * (misses == 0), trace.stability
        )

    def _before(self, visits: np.ndarray, after: np.ndarray) -> Trace:
        return Trace(after[visits - 1], self.earlier_misses[visits], self.familiarity[visits])


def _familiarity(history: History, places: np.ndarray, items: Items) -> np.ndarray:
    """From the chance that the level gave these answers, less what their formats add to the word's ease."""
    word, format_ = history.word[places], history.format[places]
    floor, slip = items.formats.shape[:2, format_]
    known = ((history.correct[places] - history.residual[places] - floor) / (1 - floor - slip)).clip(0.005, 0.995)
    logit = np.log(known / (1 - known)) - (items.ease(word, format_) - items.words.ease[word])
    return np.logaddexp(0, logit)

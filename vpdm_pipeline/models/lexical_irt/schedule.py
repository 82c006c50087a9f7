"""When the words that learners have met are due, what a review would save, and how many reviews are coming."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from .config import DAY
from .memory.stability import Law, Trace
from .posterior import Posterior
from .words_met import Meetings, recalled, seconds_on

HORIZON = 30.0  # days. What a review saves is the recall that it adds by then
FUTURES = 20_000  # the reviews to come are averaged over about this many futures of a word, in all


@dataclass(frozen=True)
class ReviewSchedule:
    """A row for each row of some `Meetings`. A word that was missed when last met is due at once."""

    chance: np.ndarray  # of a right answer, in the `format` that the row of `Meetings` has
    known: np.ndarray  # the same, with guesses and slips removed
    missed: np.ndarray
    lasts: np.ndarray  # the seconds from a pass until it is due
    elapsed: np.ndarray
    # What takes it through further reviews. Its chance is `floor + span * recall`.
    floor: np.ndarray
    span: np.ndarray
    stability: np.ndarray
    misses: np.ndarray
    familiarity: np.ndarray
    law: Law

    @classmethod
    def of(cls, posterior: Posterior, met: Meetings, now: np.ndarray, retention: float) -> Self:
        """As of each learner's tick."""
        columns = {field.name: np.empty(len(met.word)) for field in fields(cls)[:-1]}
        for places, base, recall, missed in recalled(posterior, met.learner, met.word, now[met.learner], met.format):
            elapsed = seconds_on(posterior, recall)
            found = {
                "chance": recall.chance(base, elapsed),
                "known": recall.known(base, elapsed),
                "missed": missed,
                "lasts": recall.lasts(base, retention),
                "elapsed": np.maximum(recall.elapsed - 1, 0),  # a query is a tick after the answers that it counts
                "floor": recall.floor,
                "span": recall.span(base),
            }
            for name, values in (found | recall.trace._asdict()).items():
                columns[name][places] = values
        columns["missed"] = columns["missed"].astype(bool)
        return cls(**columns, law=posterior.memory.law)

    def savings(self) -> np.ndarray:
        """How much likelier each word is to be recalled in `HORIZON` days, if it is reviewed now."""
        law, days, trace = self.law, self.elapsed / DAY, Trace(self.stability, self.misses, self.familiarity)
        passed, lapsed = (law.recall(HORIZON, law.step(trace, days, misses)) for misses in (0, 1))
        return self.chance * passed + (1 - self.chance) * lapsed - law.recall(days + HORIZON, self.stability)

    def reviews_by_day(self, first_day: np.ndarray, n_days: int) -> np.ndarray:
        """The number to expect on each day, if each word is reviewed on its `first_day` and then when due.

        Each word is taken through many futures, by draws that are always the same.
        """
        copies, rng = max(FUTURES // max(len(first_day), 1), 1), np.random.default_rng(0)
        row, day, total = np.arange(len(first_day)).repeat(copies), first_day.repeat(copies), np.zeros(n_days)
        stability, misses, days = self.stability[row], self.misses[row], self.elapsed[row] / DAY + day
        while (ahead := day < n_days).any():
            row, day, stability, misses, days = (values[ahead] for values in (row, day, stability, misses, days))
            total += np.bincount(day, minlength=n_days)
            missed = rng.random(len(row)) > self.floor[row] + self.span[row] * self.law.recall(days, stability)
            stability = self.law.step(Trace(stability, misses, self.familiarity[row]), days, missed)
            misses = misses + missed
            days = np.maximum(np.rint(stability * self.lasts[row] / DAY / self.stability[row]), 1)
            day = day + days.astype(np.int64)
        return total / copies

"""A fitted `lexical_irt` and its predictions. Nothing here changes it: new answers give a new one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from ..protocol import NO_TIME, Rows
from ..threads import in_threads
from ..words import WordFeatures
from .earlier import meetings
from .history import NEVER, Clock, History, optional_column, places_within, ranges, runs
from .keys import stable_sort, starts_run
from .level.inference import Likelihood, Path, filtered, learners_of
from .level.items import Items
from .level.learners import Learners, Skills
from .level.response import Response, sigmoid
from .level.size import Scale
from .memory.network import Memory
from .memory.traces import Queries
from .repeats import are_held

T = TypeVar("T")


@dataclass(frozen=True)
class Posterior:
    items: Items
    skills: Skills
    learners: Learners
    clock: Clock
    scale: Scale
    n_answered: int  # the words after these have an ease from their features alone
    memory: Memory
    path: Path | None = None  # in a replay, the traits as they were at each time
    looks_back: bool = False  # whether a query inside the training data gets the traits of its time, and not the last

    def knowing(self, rows: Rows) -> Self:
        """With the new words of these rows added to the known ones."""
        n_words = int(rows.word.max(initial=0)) + 1
        return (
            self
            if n_words <= len(self.items.words)
            else replace(self, items=self.items.extended(rows.new_words, n_words))
        )

    def with_words(self, words: WordFeatures) -> Self:
        return replace(self, items=self.items.extended(words, 0))

    def of(self, learners: np.ndarray) -> Self:
        """Just these learners, numbered from 0 in this order. An id may come twice, and may be new."""
        return replace(self, learners=self.learners.take(learners))

    def only_of(self, rows: Rows) -> tuple[Self, Rows]:
        """Just the learners of these rows, and the rows with their new numbers."""
        learners, learner = np.unique(rows.learner, return_inverse=True)
        return self.knowing(rows).of(learners), replace(rows, learner=learner)

    def dated(self, answers: Rows, by: int = NEVER) -> Rows:
        """Answers without a time are taken in their order, a second apart, from the end of the training data.

        They start sooner where that is needed to end `by` this tick, and before the learner's answers that have a time.
        """
        time = np.full(len(answers), NO_TIME) if answers.time is None else answers.time.copy()
        if (untimed := time == NO_TIME).any():
            learner, end = answers.learner[untimed], np.full(int(answers.learner.max()) + 1, by + 1)
            np.minimum.at(end, answers.learner[~untimed], self.clock.ticks(time[~untimed], np.zeros(1)))
            start = np.minimum(
                self.now()[np.minimum(learner, len(self.learners))], end[learner] - np.bincount(learner)[learner]
            )
            time[untimed] = self.clock.seconds(np.maximum(start, 0) + places_within(learner))
        return replace(answers, time=time)

    def lacks(self, answers: Rows) -> np.ndarray:
        """Whether each answer is new, and not one that it holds."""
        if not self.clock.timed or answers.time is None or not len(self.learners.history):
            return np.ones(len(answers), dtype=bool)
        return ~are_held(answers, self.learners.history, self.clock)

    def after(self, answers: Rows) -> Self:
        """With further answers, for a diagnosis: each learner's whole history is smoothed again."""
        self = self.knowing(answers)
        return self._smoothed(self.learners.history.merged(self._history_of(answers))[0])

    def until(self, tick: int) -> Self:
        """Without the answers after this tick."""
        history = self.learners.history
        return self._smoothed(history.until(tick)) if (history.time > tick).any() else self

    def replaying(self, answers: Rows) -> Self:
        """With further answers, for predictions: each uses only those from before its time."""
        self = self.knowing(answers)
        new = self._history_of(answers)
        history, places = self.learners.history.merged(new)
        likelihood = Likelihood.at(self.items, history, places)
        path = filtered(self.items, self.skills, self.learners, new, likelihood)
        logit, _ = self.skills.logits(path.mean, path.covariance, path.before(new.learner, new.time), new.format)
        history.record(places, likelihood.response(logit).chance)
        return replace(self, learners=replace(self.learners, history=history), path=path)

    def now(self) -> np.ndarray:
        """Each learner's tick for a request without a time, and then a stranger's.

        It is the end of the training data, or of the learner's later answers.
        """
        return np.maximum(np.r_[self.learners.history.latest(0) + 1, 0], self.clock.end)

    def map(self, rows: Rows, compute: Callable[[Queries], T]) -> Iterator[tuple[np.ndarray, T]]:
        """`compute` over the rows as queries, some learners at a time, with their positions. It knows their words."""
        learner = np.minimum(rows.learner, len(self.learners)).astype(np.int64)
        time = self.clock.ticks(rows.time, self.now()[learner])
        logit, variance = self._logits(learner, time, rows.format)
        learner, order = stable_sort(learner)
        first = np.flatnonzero(starts_run(learner))
        ids, counts = learner[first], np.diff(first, append=len(rows))

        def gather(run: slice) -> tuple[np.ndarray, T]:
            history, places = self.learners.history.take(ids[run]), order[ranges(first[run], counts[run])]
            some, member = rows[places], np.repeat(np.arange(history.n_learners), counts[run])
            question = optional_column(some, "question") if "question" in self.memory.columns else None
            ease = self.items.ease(some.word, some.format)
            base = self.items.base(some.word, some.format, ease + logit[places], variance[places])
            return places, compute(Queries(history, member, some.word, some.format, question, time[places], base, ease))

        return in_threads(gather, list(runs(counts + self.learners.history.sizes(ids))))

    def chance(self, rows: Rows) -> np.ndarray:
        """The chance of a right answer."""
        return self._chance_and_gap(rows)[0]

    def _chance_and_gap(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        self, (chance, gap) = self.knowing(rows), np.empty((2, len(rows)), dtype=np.float32)

        def compute(queries: Queries) -> tuple[np.ndarray, np.ndarray]:
            recall = self.memory.recall(queries, self.items)
            return recall.chance(queries.base, recall.elapsed), recall.elapsed

        for places, found in self.map(rows, compute):
            chance[places], gap[places] = found
        return chance, gap

    def forecast(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The same for answers that were all given, and whose outcomes are withheld; and the gaps that they end.

        The memory predicts a learner's next visit to a word. After that it would need the outcome, so the level, which
        reads only how often and how lately the word was met, predicts the later ones. Like any model under a random
        split, it uses all of a learner's training answers for their level.
        """
        (chance, gap), (self, rows) = self._chance_and_gap(rows), self.only_of(rows)
        if not self.clock.timed or rows.time is None:
            return chance, np.zeros_like(gap)
        held, ticks = self.learners.history, self.clock.ticks(rows.time, np.zeros(1))
        ahead = np.flatnonzero(ticks > held.latest(0)[rows.learner])
        ahead = ahead[np.lexsort([rows.format[ahead], rows.word[ahead], ticks[ahead], rows.learner[ahead]])]
        unseen = replace(rows[ahead], correct=np.zeros(len(ahead), dtype=np.int8), extra={})
        new = History.of(unseen, ticks[ahead], len(self.learners), self.memory.columns)  # in the order of `ahead`
        is_later = meetings(new, new.word)[0] > 0
        history, places = held.extended(new)
        logit = (self.learners.mean @ self.skills.by_format.T)[new.learner[is_later], new.format[is_later]]
        chance[ahead[is_later]] = Likelihood.at(self.items, history, places[is_later]).response(logit).chance
        gap[ahead[is_later]] = 0
        return chance, np.where(rows.time == NO_TIME, 0, gap)

    def proficiencies(self, traits: np.ndarray | None = None) -> np.ndarray:
        """Of these traits, or else of every learner and then a stranger."""
        return self.proficiency_at((self.learners.mean if traits is None else traits) @ self.skills.by_skill.T)

    def proficiency_at(self, logit: np.ndarray) -> np.ndarray:
        """The chance of knowing the logs' median word, at a level with a skill's contrast added.

        Nearly everyone recognises that word of a course, so there it is a word that the typical learner half knows.
        """
        return sigmoid(logit + np.median(self.items.words.ease[: self.n_answered]) * (not self.scale.is_course))

    def information(self, learner: int, word: np.ndarray, format_: np.ndarray) -> np.ndarray:
        """The variance of the learner's size that an answer to each item is expected to remove.

        A course has no size to narrow, so there it is the variance of the mean logit over the formats.
        """
        items, z = self.items, self.skills.by_format
        mean, covariance = self.learners.mean[learner], self.learners.covariance[learner]
        own = np.sqrt(np.einsum("fk,kj,fj->f", z, covariance, z))
        points = np.linspace(-3.5, 3.5, 21)[:, None]
        weights = np.exp(-(points[:, 0] ** 2) / 2)
        weights /= weights.sum()
        aim = z.mean(axis=0) if self.scale.is_course else np.eye(len(mean))[0]
        # (points, formats): as the format's logit implies it
        level = aim @ mean + points * (z @ covariance @ aim) / own
        target = level if self.scale.is_course else self.scale.expected(level)
        logit = items.ease(word, format_) + (z @ mean + points * own)[:, format_]
        # The steepest words tend to be of one kind, and so tell less together than each does alone.
        gain = items.words.gain(word) / np.sqrt(items.words.discrimination[word])
        chance = Response.at(logit * gain, items.formats.shapes(format_)).chance
        right, with_target = weights @ chance, weights @ (chance * (target - weights @ target)[:, format_])
        return with_target**2 / (right * (1 - right))

    def _logits(self, learner: np.ndarray, time: np.ndarray, format_: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each learner's traits add to the logit at a tick, and its variance."""
        traits, entry = (self.path, self.path.before(learner, time)) if self.path else (self.learners, learner)
        logit, variance = self.skills.logits(traits.mean, traits.covariance, entry, format_)
        if not self.looks_back:
            return logit, variance
        held = self.path.since if self.path else self.learners.history.latest(0)
        if len(past := np.flatnonzero(time < np.r_[held, 0][learner])):
            ids, member = np.unique(learner[past], return_inverse=True)
            some = self.learners.take(ids)
            start = replace(some.population.before(some.history), span=some.span)
            path = filtered(self.items, self.skills, start, some.history, Likelihood.of(self.items, some.history))
            entry = path.before(member, time[past])
            logit[past], variance[past] = self.skills.logits(path.mean, path.covariance, entry, format_[past])
        return logit, variance

    def _history_of(self, answers: Rows) -> History:
        ticks = self.clock.ticks(self.dated(answers).time, np.zeros(1))
        return History.of(answers, ticks, len(self.learners), self.memory.columns)

    def _smoothed(self, history: History) -> Self:
        learners = learners_of(self.items, self.skills, self.learners.population, history, self.learners)
        return replace(self, learners=learners)

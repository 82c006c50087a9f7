"""A fitted `lexical_irt` and the questions that it answers. Nothing here changes it: new answers give a new one."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..protocol import Rows
from ..words import WordFeatures
from .folding import fold
from .history import Clock, History, ranges, runs
from .items import Items
from .learners import Learners, Skills
from .offsets import OFFSETS, Blend, Evidence
from .response import Response, damping, sigmoid
from .size import Scale, Size

MOST_THREADS = 4


@dataclass(frozen=True)
class Posterior:
    items: Items
    skills: Skills
    learners: Learners
    clock: Clock
    scale: Scale
    blend: Blend
    n_answered: int  # the words after these have an ease from their features alone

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

    def after(self, answers: Rows) -> Self:
        """With further answers folded in. One without a time is taken at the end of the training data."""
        self = self.knowing(answers)
        history = History.of(answers, self.clock.ticks(answers, self.clock.end), len(self.learners))
        return replace(self, learners=fold(self.items, self.skills, self.learners, history))

    def now(self) -> np.ndarray:
        """Each learner's tick for a request without a time: the end of the training data, or of their later answers."""
        history = self.learners.history
        now = np.full(history.n_learners, self.clock.end, dtype=np.uint32)
        answered = np.flatnonzero(np.diff(history.start))
        now[answered] = np.maximum(history.time[history.start[answered + 1] - 1] + 1, self.clock.end)
        return now

    def evidence(self, rows: Rows) -> Iterator[tuple[np.ndarray, Evidence]]:
        """The evidence for the queries, some learners at a time, with the queries' positions."""
        items = self.knowing(rows).items
        keys = np.sort(np.minimum(rows.learner, len(self.learners)).astype(np.int64) << 32 | np.arange(len(rows)))
        order, first = keys & (2**32 - 1), np.flatnonzero(np.diff(keys >> 32, prepend=-1))
        ids, counts = keys[first] >> 32, np.diff(first, append=len(rows))

        def gather(run: slice) -> tuple[np.ndarray, Evidence]:
            some, places = self.of(ids[run]), order[ranges(first[run], counts[run])]
            queries, learner = rows[places], np.repeat(np.arange(len(some.learners)), counts[run])
            time = self.clock.ticks(queries, some.now()[learner])
            word, format_ = queries.word.astype(np.int64), queries.format.astype(np.int64)
            return places, Evidence.of(items, self.skills, some.learners, learner, word, format_, time)

        blocks = list(runs(counts + self.learners.history.sizes(ids)))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
            yield from (pool.map if len(blocks) > 1 else map)(gather, blocks)

    def chance(self, rows: Rows) -> np.ndarray:
        """The chance of a right answer."""
        chance = np.empty(len(rows), dtype=np.float32)
        for places, evidence in self.evidence(rows):
            chance[places] = self.blend.response(evidence).chance
        return chance

    def recognition(self, learner: np.ndarray, word: np.ndarray) -> np.ndarray:
        """The chance that the learner recognises the word now: no guess, no slip, and no luck of the sitting."""
        rows = Rows(learner, word, np.full(len(word), self.skills.reference), np.zeros(len(word)))
        handicap = self.scale.handicap(self.items.words.log_rank[word]) * (word >= self.n_answered)
        chance = np.empty(len(word))
        for places, evidence in self.evidence(rows):
            evidence.score[OFFSETS.index("sitting")] = 0
            chance[places] = self.blend.response(replace(evidence, logit=evidence.logit - handicap[places])).knows
        return chance

    def sizes(self) -> Size:
        learners = self.learners
        level, variance = learners.mean[:-1, 0], learners.covariance[:-1, 0, 0]
        weights = self.items.formats.practice[self.skills.reference]
        return self.scale.sizes(level, variance, self.items.words, weights, learners.history, self.now())

    def proficiencies(self) -> np.ndarray:
        """(learners + 1, skills): the chance of knowing the logs' median word, with that skill's contrast added."""
        median = np.median(self.items.words.ease[: self.n_answered])
        return sigmoid(self.learners.mean @ self.skills.by_skill.T + median)

    def information(self, learner: int, word: np.ndarray, format_: np.ndarray) -> np.ndarray:
        """The variance of the learner's level that an answer to each item is expected to remove."""
        items, z = self.items, self.skills.by_format
        mean, covariance = self.learners.mean[learner], self.learners.covariance[learner]
        shared, own = (z @ covariance[0])[format_], np.einsum("fk,kj,fj->f", z, covariance, z)[format_]
        points, weights = np.polynomial.hermite_e.hermegauss(9)
        logit = items.ease(word, format_) + (z @ mean)[format_] + points[:, None] * np.sqrt(own)
        chance = Response.at(logit * damping(items.words.variance[word]), items.formats.shapes(format_)).chance
        weights /= weights.sum()
        right, with_level = weights @ chance, (weights * points) @ chance * shared / np.sqrt(own)
        return with_level**2 / (right * (1 - right))

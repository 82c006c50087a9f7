"""The words that learners have met: how they answered, and how likely each is known.

To know a word is to recognise it, guessing removed, at the start of a session a day or more after meeting it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..protocol import Rows
from .config import DAY
from .earlier import Earlier, latest_where
from .history import Clock, History
from .keys import pack, unpack
from .level.response import sigmoid
from .memory.recall import Recall
from .memory.traces import Queries
from .posterior import Posterior


def pairs_met(history: History) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a learner and a word, in order."""
    pairs = [np.unique(pack(block.learner + learners.start, block.word)) for learners, block in history.blocks()]
    return unpack(np.concatenate([np.zeros(0, dtype=np.int64), *pairs]))


@dataclass(frozen=True)
class Meetings:
    """A row for each pair of a learner and a word, in order."""

    learner: np.ndarray
    word: np.ndarray
    answers: np.ndarray
    correct: np.ndarray
    last_met: np.ndarray  # in Unix seconds
    is_dated: np.ndarray  # whether that is the answer's own time
    is_fresh: np.ndarray  # whether the answer came with the request, and without a time
    missed_in: np.ndarray  # (pairs, formats): whether its last answer in the format was wrong
    format: np.ndarray  # that of a miss when it was last met, or else the reference format
    is_tested: np.ndarray  # whether an answer was of a placement test
    is_studied: np.ndarray  # whether one was not, which makes the word a card

    @classmethod
    def of(cls, posterior: Posterior, undated: np.ndarray) -> Self:
        """`undated` are the moments that were given to answers without a time."""
        parts, n_formats, clock = [], len(posterior.skills.by_format), posterior.clock
        for learners, block in posterior.learners.history.blocks():
            pairs, pair = np.unique(pack(block.learner + learners.start, block.word), return_inverse=True)
            # By pair and format: twice the last tick, plus one if there was a miss at it.
            last = np.full((len(pairs), n_formats), -2)
            np.maximum.at(last.ravel(), pair * n_formats + block.format, 2 * block.time.astype(int) + 1 - block.correct)
            tick, missed = np.divmod(last.max(axis=1), 2)
            is_fresh = np.isin(pack(unpack(pairs)[0], tick), undated)
            is_dated = clock.timed & (tick != clock.start) & ~is_fresh
            counts = np.bincount(pair), np.bincount(pair, block.correct).astype(np.int64)
            format_ = np.where(missed, last.argmax(axis=1), posterior.skills.reference)
            tests = np.bincount(pair, block.columns["placement"])
            last_met = clock.seconds(tick), is_dated, is_fresh, last % 2 == 1, format_
            parts.append((*unpack(pairs), *counts, *last_met, tests > 0, tests < counts[0]))
        none, no = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)
        return cls(
            *map(
                np.concatenate, zip((*[none] * 5, no, no, no.reshape(0, n_formats), none, no, no), *parts, strict=True)
            )
        )

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))


def recognition(posterior: Posterior, learner: np.ndarray, word: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The chance that the learner knows the word, met or not, just after each tick, as a size counts it."""
    chance = np.empty(len(word))
    for places, base, recall, _ in recalled(posterior, learner, word, time):
        unmet = sigmoid(base - _handicap(posterior, word[places]))
        chance[places] = np.where(
            recall.met, known(posterior, recall, base) + forgotten(posterior, recall) * unmet, unmet
        )
    return chance


def recognition_unmet(posterior: Posterior, learner: int, word: np.ndarray) -> np.ndarray:
    """The same for words that one learner has not met, which needs no history."""
    return knowing_unmet(posterior, learner, word, posterior.skills.reference, 0)


def knowing_unmet(posterior: Posterior, learner: int, word: np.ndarray, format_: int, sds: float) -> np.ndarray:
    """Likewise in any format, were the learner this many standard deviations abler."""
    items, formats, needs = posterior.items, np.full(len(word), format_), posterior.skills.by_format[format_]
    mean, variance = posterior.learners.mean[learner] @ needs, needs @ posterior.learners.covariance[learner] @ needs
    base = items.base(word, formats, items.ease(word, formats) + mean + sds * np.sqrt(variance), variance)
    return sigmoid(base - _handicap(posterior, word))


def recalled(
    posterior: Posterior, learner: np.ndarray, word: np.ndarray, time: np.ndarray, format_: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, Recall, np.ndarray]]:
    """Some rows at a time, just after each tick: places, base, recall in a new session, and whether last missed."""
    format_ = np.full(len(word), posterior.skills.reference) if format_ is None else format_
    rows = Rows(
        learner, word, format_.astype(np.int16), np.zeros(len(word), np.int8), posterior.clock.seconds(time + 1)
    )

    def recall(queries: Queries) -> tuple[np.ndarray, Recall, np.ndarray]:
        found = posterior.memory.recall(replace(queries, new_session=True), posterior.items)
        return queries.base, found, _missed_last(queries, posterior.clock)

    for places, (base, found, missed) in posterior.map(rows, recall):
        yield places, base, found, missed


def _missed_last(queries: Queries, clock: Clock) -> np.ndarray:
    """Whether an answer at the word's latest moment was wrong. Logs without times have none: there, half must be."""
    history, learner = queries.history, queries.learner
    if not len(history):
        return np.zeros(len(learner), dtype=bool)
    same = Earlier(history.word, queries.word, history.start[learner], history.before(learner, queries.time))
    miss, time = latest_where(history.correct[same.order] == 0)[same.high - 1], history.time[same.order]
    missed = (miss >= same.low) & (time[miss] == time[same.high - 1])
    if not clock.timed:
        missed = np.where(time[same.high - 1] < clock.end, 2 * same.total(history.correct) <= same.count, missed)
    return missed & (same.count > 0)


def known(posterior: Posterior, recall: Recall, base: np.ndarray) -> np.ndarray:
    return recall.known(base, seconds_on(posterior, recall))


def forgotten(posterior: Posterior, recall: Recall) -> np.ndarray:
    """The chance that the app's meetings have left no trace. A size then counts the word like one that was not met."""
    return 1 - recall.kept(seconds_on(posterior, recall))


def seconds_on(posterior: Posterior, recall: Recall) -> np.ndarray:
    """Since the word was met, but at least a day, or the longest gap in logs that have none as long."""
    return np.maximum(recall.elapsed, min(DAY, posterior.memory.horizon))


def _handicap(posterior: Posterior, word: np.ndarray) -> np.ndarray:
    return posterior.scale.handicap(posterior.items.words.log_rank[word]) * (word >= posterior.n_answered)

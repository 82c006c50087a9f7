"""When each word met is due for review, and how a learner's knowledge has moved."""

import numpy as np
import polars as pl

from ..fitting.diagnoser import size_unit
from ..logs.cells import TIME
from .group import Group
from .plan import Plan
from .support import caveat_columns


def review_table(group: Group, retention: float, count: int | None) -> pl.DataFrame:
    """Each learner's words: those that are due and then the rest, each the least likely to be right first."""
    plan = Plan.of(group, met := group.snapshot.cards, retention)
    order = np.lexsort([plan.schedule.chance, ~plan.is_due, met.learner])
    table = pl.DataFrame(
        {
            "learner": pl.Series(group.learners, dtype=pl.String).gather(met.learner),
            "word": pl.Series(group.words).gather(met.word),
            "chance": plan.schedule.chance.round(4),
            "due": _times(plan.due, met.is_dated),
            "due_supported": met.is_dated & (plan.due - met.last_met <= group.design.longest_gap),
            "last_met": _times(met.last_met, met.is_dated),
            "missed": plan.schedule.missed,
            "as_of": _times(plan.now, group.design.timed),
            "format": pl.Series(group.diagnoser.vocabulary.formats).gather(met.format),
            "is_due": plan.is_due,
            "answers": met.answers,
            "correct": met.correct,
        }
    )
    place = np.arange(len(order)) - np.searchsorted(met.learner, met.learner)
    return table[order[place < (count or len(order))]]


def progress_table(group: Group) -> pl.DataFrame:
    found = group.snapshot.progress()
    size = found.knowledge.size
    counts = {"vocabulary_size": size.estimate, "low": size.low, "high": size.high}
    return pl.DataFrame(
        {
            "time": _times(found.time, group.design.timed),
            **{name: np.rint(values).astype(np.int64) for name, values in counts.items()},
            "unit": pl.Series([size_unit(group.diagnoser)] * len(found.time), dtype=pl.String),
            **caveat_columns(found.knowledge.support).to_dict(),
            "words_met": found.knowledge.words_met,
            "words_known": np.rint(found.knowledge.words_known).astype(np.int64),
            **{f"skill_{name}": values for name, values in found.skills.items()},
        }
    )


def _times(seconds: np.ndarray, is_dated: np.ndarray | bool) -> pl.Series:
    return (pl.Series(seconds) * 10**6).cast(TIME).set(pl.Series(np.ones(len(seconds), dtype=bool) ^ is_dated), None)

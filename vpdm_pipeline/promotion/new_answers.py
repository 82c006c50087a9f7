"""Which of a log's answers are new to the champion, and which are old ones in another form."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from ..dataset.split import Dataset, Part, unsplit
from ..logs.schema import SCHEMA
from ..monitoring.groups import with_groups
from .evidence import Evidence

MAX_ROWS = 1_000_000  # of more, whole learners are sampled
FEWEST_SHIFTED = 50
SHIFTED_SHARE = 0.25  # of the new answers; summer time may part a file between two shifts
ZONE_SHIFTS = [minutes for minutes in range(-14 * 60, 14 * 60 + 1, 15) if abs(minutes) >= 60]


class Novelty(NamedTuple):
    """The counts are of the whole log, as far as a sample tells."""

    rows: pl.DataFrame  # that the champion lacks, with their groups. It has one that `is_changed` with another outcome
    new: int
    changed: int
    shared: int  # that it has with either outcome


def novelty(log: pl.LazyFrame, rows: int, evidence: Evidence, last_time: int | None, are_edits: bool) -> Novelty:
    """An export of all history is mostly old, so what it has after the champion's `last_time` is sampled apart."""
    if rows <= MAX_ROWS or last_time is None:
        return _of_sample(log, rows, evidence, are_edits)
    is_later = (pl.col("timestamp") > datetime.fromtimestamp(last_time + 1, UTC)).fill_null(False)
    later = log.select(is_later.sum()).collect(engine="streaming").item()
    parts = [(log.filter(is_later), later), (log.filter(~is_later), rows - later)]
    found, *counts = zip(*(_of_sample(*part, evidence, are_edits) for part in parts if part[1]), strict=True)
    return Novelty(pl.concat(found), *map(sum, counts))


def _of_sample(log: pl.LazyFrame, rows: int, evidence: Evidence, are_edits: bool) -> Novelty:
    step = rows // MAX_ROWS + 1
    log = log.filter(pl.col("learner").hash() % step == 0) if step > 1 else log
    sample = unsplit(log)
    inverted = replace(sample, rows=replace(sample.rows, correct=1 - sample.rows.correct))
    answers, same, other = sample.log(Part.TEST), _are_in(evidence, sample), _are_in(evidence, inverted)
    timed = answers["timestamp"].is_not_null().to_numpy() | are_edits
    # Without times, a new answer can look just like an old one, unless the whole file is an old one that has grown.
    is_new = ~same & ~other if are_edits else ~same | (~timed & (same.sum() < 0.8 * len(same)))
    is_changed = timed & other & ~same
    new = with_groups(answers, log).with_columns(is_changed=is_changed).filter(is_new).cast({pl.Enum: pl.String})
    return Novelty(new, *(step * int(each.sum()) for each in (is_new, is_changed, timed & (other | same))))


def _are_in(evidence: Evidence, sample: Dataset) -> np.ndarray:
    return evidence.has(sample.identities(Part.TEST))


def zone_shift(new: pl.DataFrame, evidence: Evidence) -> int | None:
    """The minutes by which these answers are later than the champion's own, if many are old ones in another zone."""
    timed = new.drop_nulls("timestamp").select(SCHEMA.names())
    if len(timed) < FEWEST_SHIFTED:
        return None
    sample = unsplit(timed.gather_every(len(timed) // 150 + 1).lazy())
    each = np.repeat(np.arange(len(sample.rows)), len(ZONE_SHIFTS))
    rows = sample.rows[each]
    assert rows.time is not None
    rows = replace(rows, time=rows.time - 60 * np.resize(ZONE_SHIFTS, len(rows)))
    shares = _are_in(evidence, replace(sample, rows=rows, part=sample.part[each])).reshape(-1, len(ZONE_SHIFTS)).mean(0)
    return ZONE_SHIFTS[shares.argmax()] if shares.max() > SHIFTED_SHARE else None

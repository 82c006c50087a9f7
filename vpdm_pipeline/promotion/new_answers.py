"""Which of a log's answers are new to the champion, and which are old ones in another form."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from ..dataset.split import Dataset, Part, unsplit
from ..logs.schema import SCHEMA
from ..monitoring.groups import with_groups
from .evidence import Evidence

MAX_ROWS = 1_000_000  # of more, whole learners are sampled
FEWEST_SHIFTED, FEWEST_REPEATED = 50, 200
SHIFTED_SHARE = 0.25  # of the new answers; summer time may part a file between two shifts
ZONE_SHIFTS = [minutes for minutes in range(-14 * 60, 14 * 60 + 1, 15) if abs(minutes) >= 60]
_IS_UNDATED = pl.col("timestamp").is_null()


class EarlierLogs(NamedTuple):
    """The champion's logs. Without times a new answer can look just like an old one, and only these tell them apart."""

    kept: Sequence[pl.LazyFrame] = ()  # in the inbox, beside the new log
    replaced: Sequence[pl.LazyFrame] = ()  # as far as they are still at hand
    is_replaced: bool = False  # whether the new log takes the place of any


class Novelty(NamedTuple):
    """The counts are of the whole log, as far as a sample tells."""

    rows: pl.DataFrame  # that the champion lacks, with their groups. It has one that `is_changed` with another outcome
    new: int
    changed: int
    shared: int  # that it has with either outcome
    alike: int  # of the new ones, those that only look like answers that it has


def novelty(
    log: pl.LazyFrame, rows: int, evidence: Evidence, last_time: int | None, earlier: EarlierLogs, are_edits: bool
) -> Novelty:
    """An export of all history is mostly old, so what it has after the champion's `last_time` is sampled apart."""
    if not are_edits:
        log, rows = _without_known_events(log, rows, earlier.kept)
    parts = [(log, rows)]
    if rows > MAX_ROWS and last_time is not None:
        is_later = (pl.col("timestamp") > datetime.fromtimestamp(last_time + 1, UTC)).fill_null(False)
        later = _count(log, is_later)
        parts = [(log.filter(is_later), later), (log.filter(~is_later), rows - later)]
    if not (samples := [_of_sample(*part, evidence, earlier, are_edits) for part in parts if part[1]]):
        return Novelty(pl.DataFrame(schema=SCHEMA), 0, 0, 0, 0)
    found, *counts = zip(*samples, strict=True)
    return Novelty(pl.concat(found), *map(sum, counts))


def repeats_everything(found: Novelty, evidence: Evidence) -> bool:
    """Whether so many of the new answers look like the champion's that they must be its own, exported again."""
    answers, slack = sum(map(len, evidence.parts)), 0.01 if found.new == len(found.rows) else 0.1
    return answers >= FEWEST_REPEATED and found.alike >= (1 - slack) * answers


def _without_known_events(log: pl.LazyFrame, rows: int, kept: Sequence[pl.LazyFrame]) -> tuple[pl.LazyFrame, int]:
    """Of the answers without a time, since their identities leave out the event's id."""
    key, has_id = ["event", "learner", "word", "correct"], [each for each in kept if "event" in each.collect_schema()]
    if not has_id or "event" not in log.collect_schema() or not _count(log, _IS_UNDATED):
        return log, rows
    known = pl.concat(each.select(*key, undated=True) for each in has_id)
    rest = log.with_columns(undated=_IS_UNDATED).join(known, [*key, "undated"], "anti", maintain_order="left")
    unknown = rest.drop("undated").collect(engine="streaming")
    return unknown.lazy(), len(unknown)


def _count(log: pl.LazyFrame, which: pl.Expr) -> int:
    return int(log.select(which.sum()).collect(engine="streaming").item())


def _of_sample(log: pl.LazyFrame, rows: int, evidence: Evidence, earlier: EarlierLogs, are_edits: bool) -> Novelty:
    step = rows // MAX_ROWS + 1
    log = log.filter(pl.col("learner").hash() % step == 0) if step > 1 else log
    sample = unsplit(log)
    inverted = replace(sample, rows=replace(sample.rows, correct=1 - sample.rows.correct))
    answers, same, other = sample.log(Part.TEST), _are_in(evidence, sample), _are_in(evidence, inverted)
    since = pl.col("timestamp") >= answers["timestamp"].min() if answers["timestamp"].count() else pl.lit(False)
    is_old = same | _were_left_out(sample, same, [each.filter(_IS_UNDATED | since) for each in earlier.replaced])
    timed = answers["timestamp"].is_not_null().to_numpy() | are_edits
    is_new = ~same & ~other if are_edits else ~(is_old & (timed | earlier.is_replaced))
    is_changed = timed & other & ~same
    new = with_groups(answers, log).with_columns(is_changed=is_changed).filter(is_new).cast({pl.Enum: pl.String})
    counted = is_new, is_changed, timed & (other | same), is_new & same
    return Novelty(new, *(step * int(each.sum()) for each in counted))


def _were_left_out(sample: Dataset, same: np.ndarray, replaced: Sequence[pl.LazyFrame]) -> np.ndarray:
    """The old answers of learners whom the champion was not trained on, as for having too few."""
    has_none = np.bincount(sample.rows.learner, same, len(sample.learners)) == 0
    is_theirs = pl.col("learner").is_in([*compress(sample.learners, has_none)])
    theirs = [each.filter(is_theirs).select(SCHEMA.names()) for each in replaced if has_none.any()]
    if not theirs or (before := pl.concat(theirs).collect()).is_empty():
        return np.zeros_like(same)
    return np.isin(sample.identities(Part.TEST), unsplit(before.lazy()).identities(Part.TEST))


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

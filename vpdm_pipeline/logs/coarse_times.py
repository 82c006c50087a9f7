"""Re-exports that have lost the fractions, the seconds or the whole time of day, as spreadsheets make them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from .summary import LogSummary

UNITS = (86_400 * 10**6, 60 * 10**6, 10**6, 1)  # in microseconds


def without_coarse_copies(logs: Sequence[LogSummary], tables: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """Each table, less the answers that another has with a finer time. Where both have ids, those decide."""
    time = pl.col("timestamp").dt.epoch("us")
    spans = {
        at: (datetime.fromisoformat(log.first_time), datetime.fromisoformat(log.last_time) + timedelta(days=1))
        for at, log in enumerate(logs)
        if log.first_time and log.last_time
    }

    @cache
    def unit(at: int) -> int:
        fits = (
            tables[at].select((time % each == 0).all().alias(str(each)) for each in UNITS).collect(engine="streaming")
        )
        return UNITS[fits.row(0).index(True)]

    def numbered(rows: pl.LazyFrame, unit: int) -> pl.LazyFrame:
        answer = pl.struct("learner", "word", "format", "correct", time // unit).hash()
        return rows.with_columns(answer=pl.when(time.is_not_null()).then(answer)).with_columns(
            copy=pl.int_range(pl.len()).over("answer")
        )

    kept = list(tables)
    for at, (start, end) in spans.items():
        near = [other for other, span in spans.items() if other != at and span[0] <= end and start <= span[1]]
        near = [other for other in near if not all("event" in logs[each].columns for each in (at, other))]
        if finer := [other for other in near if unit(other) < unit(at)]:
            known = pl.concat(numbered(tables[other], unit(at)).select("answer", "copy") for other in finer)
            rest = numbered(tables[at], unit(at)).join(known, ["answer", "copy"], "anti", maintain_order="left")
            kept[at] = rest.drop("answer", "copy").collect().lazy()
    return kept

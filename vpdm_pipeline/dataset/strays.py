"""Times that lie far from all others, as from a wrong clock or a typing error. One of them would date every learner."""

from datetime import date

import numpy as np
import polars as pl

GAP_DAYS, LONG_GAP_DAYS = 90, 730
FEW_ROWS, FEW_LEARNERS = 20, 3
MOST_SHARE, MOST_SHARE_AFTER_LONG_GAP = 0.05, 0.2


def stray_spans(log: pl.LazyFrame) -> list[tuple[date, date]]:
    """The first and last day of each run of stray days. Long gaps cut the days into runs; the ends are tried."""
    day = pl.col("timestamp").dt.date()
    days = log.group_by(day).len().drop_nulls().sort("timestamp").collect(engine="streaming")
    gap = pl.col("timestamp").diff().dt.total_days().fill_null(0)
    by_run = days.group_by(run=(gap > GAP_DAYS).cum_sum(), maintain_order=True)
    runs = by_run.agg(first=pl.min("timestamp"), last=pl.max("timestamp"), rows=pl.sum("len")).to_dicts()
    if len(runs) < 2:
        return []

    def learners(rows: pl.LazyFrame) -> int:
        return int(rows.select(pl.col("learner").n_unique()).collect(engine="streaming").item())

    total, many_learners = sum(run["rows"] for run in runs), learners(log) >= 10
    main, strays = int(np.argmax([run["rows"] for run in runs])), []
    for side in (runs[main:], runs[main::-1]):
        trusted, is_later = side[0], side[-1]["first"] > side[0]["first"]
        for run in side[1:]:
            distance = (run["first"] - trusted["last"] if is_later else trusted["first"] - run["last"]).days
            is_far = distance > LONG_GAP_DAYS and run["rows"] < MOST_SHARE_AFTER_LONG_GAP * total
            # An early pilot does no harm, and neither does a return of many learners after a holiday.
            is_lone = is_later and run["rows"] < MOST_SHARE * total
            is_lone = is_lone and (
                run["rows"] < FEW_ROWS
                or (many_learners and learners(log.filter(day.is_between(run["first"], run["last"]))) < FEW_LEARNERS)
            )
            if is_far or is_lone:
                strays.append((run["first"], run["last"]))
            else:
                trusted = run
    return sorted(strays)

"""The figures of each day: in all, by format and by group."""

from collections.abc import Iterator

import polars as pl

from ..logs.schema import GROUP, groups_among
from .departures import shifts
from .figures import RANGES, figures
from .groups import ALL

MOST_VALUES = 1_000  # of one column on one day; those with the most answers
MONITORING_TABLE = "monitoring.csv"  # the recent days, beside the report
KEYS = ("day", "version", "group", "value")
_COUNTS = ("answers", "learners", "reviews")
_ESTIMATES = ("expected", "recall_promised", "recall_observed", *RANGES)
_ENDS = tuple(f"{name}_{end}" for name in RANGES for end in ("low", "high"))
SERIES = pl.Schema(
    {"day": pl.Date(), "version": pl.Int32(), "group": pl.String(), "value": pl.String()}
    | dict.fromkeys(_COUNTS, pl.Int64())
    | dict.fromkeys((*_ESTIMATES, *_ENDS, "shift", "bounded", "precision"), pl.Float64())
)
PLOTTED = ("expected", "observed", "gap", "log_loss", "auc", "recall_promised", "recall_observed", "answers")
_EXPORTED = (
    *("answers", "expected", "observed", "log_loss", "auc", "alert", "began", "learners", "gap"),
    *("reviews", "recall_promised", "recall_observed", "recall_gap", *_ENDS),
)


def of_day(scores: pl.DataFrame) -> pl.DataFrame:
    """The rows of each version that scored some of a day's answers, and of the whole day, whose `version` is null."""
    tables, versions = [SERIES.to_frame()], scores["version"].unique()
    for group, rows in _by_group(scores):
        whole = figures(rows, ["value"]).join(shifts(rows), "value")
        parts = figures(rows, ["version", "value"]) if len(versions) > 1 else whole.with_columns(version=versions[0])
        tables += [table.with_columns(day=scores["day"][0], group=pl.lit(group)) for table in (whole, parts)]
    return pl.concat(tables, how="diagonal_relaxed").cast(SERIES)


def _by_group(scores: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = scores.select("version", pl.col("learner").hash(), "correct", "chance", "promised")
    yield ALL, rows.with_columns(value=pl.lit(ALL))
    for column in ("format", *groups_among(scores.columns)):
        if scores[column].count():
            values = scores[column].fill_null("").rename("value")
            kept = values.value_counts().sort("count", "value", descending=True).head(MOST_VALUES).select("value")
            yield column.removeprefix(GROUP), rows.with_columns(values).join(kept, "value", "semi")


def whole_days(series: pl.DataFrame, group: str | None = None) -> pl.DataFrame:
    days = series.filter(pl.col("version").is_null())
    return days if group is None else days.filter(group=group)


def last_days(series: pl.DataFrame, count: int) -> pl.DataFrame:
    """Of those with answers, so that a stray date hides nothing."""
    return series.filter(pl.col("day").is_in(series["day"].unique().sort().tail(count).implode()))


def exported(series: pl.DataFrame) -> pl.DataFrame:
    """As users get it: by version, each with its day's alert."""
    alerts = whole_days(series).select("day", "group", "value", "began")
    rows = series.drop_nulls("version").drop("began").join(alerts, ["day", "group", "value"], "left")
    return rows.with_columns(alert=pl.col("began").is_not_null()).select(*KEYS, *_EXPORTED).sort(KEYS)

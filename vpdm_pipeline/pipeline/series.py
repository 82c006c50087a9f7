"""The home's monitoring series, in monitoring/series.parquet. A day is worked out again only if its scores change."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import polars as pl

from ..monitoring.departures import with_alerts
from ..monitoring.series import KEYS, SERIES, of_day, whole_days
from ..storage import replacing, scan_parquet
from .code import Code
from .digests import value_digest
from .home import Home
from .scores import Scores

SERIES_CODE = Code(
    "evaluation/metrics.py",
    "logs/cells.py",
    "logs/schema.py",
    "monitoring/",
    "pipeline/scores.py",
    "pipeline/series.py",
)
# `digest` is of the day's scores, and `raised_in` of all scores when the alert was first found.
_STORED = pl.Schema(SERIES | {"began": pl.Date()} | dict.fromkeys(("digest", "code", "raised_in"), pl.String()))


@dataclass(frozen=True)
class Series:
    rows: pl.DataFrame
    changed: list[date]  # the days whose scores are new
    new_alerts: pl.DataFrame
    standing: pl.DataFrame  # the alerts that came with the last answers, and those of the last day
    is_saved: bool

    @classmethod
    def of(cls, home: Home) -> "Series":
        """Up to date with the scores, whatever the file has."""
        scores, old, code = Scores(home), _read(home), SERIES_CODE.version
        digests = scores.digests()
        known, batch = dict(old.select("day", "digest").unique().rows()), value_digest([*digests.values()])
        changed = [day for day in digests if known.get(day) != digests[day]]
        rows = old.filter(pl.col("day").is_in([*digests.keys() - changed]), code=code)
        if not (is_saved := not changed and len(rows) == len(old)):
            days = scores.of_days(sorted(digests.keys() - set(rows["day"].unique())))
            new = [of_day(table).with_columns(digest=pl.lit(digests[day])) for day, table in days]
            rows = _alerted(pl.concat([rows, *new], how="diagonal"), old, changed, batch).with_columns(
                code=pl.lit(code)
            )
        alerts, is_raised = whole_days(rows).drop_nulls("began"), pl.col("raised_in") == batch
        return cls(
            rows,
            changed,
            alerts.filter(is_raised, pl.col("day").is_in(changed)),
            alerts.filter(is_raised | (pl.col("day") == max(digests, default=date.min))),
            is_saved,
        )

    def save(self, home: Home) -> None:
        if not self.is_saved:
            with replacing(home.monitoring / "series.parquet") as draft:
                self.rows.write_parquet(draft)


def _alerted(rows: pl.DataFrame, old: pl.DataFrame, changed: list[date], batch: str) -> pl.DataFrame:
    keys = ["day", "group", "value"]
    before = whole_days(old).drop_nulls("raised_in").select(*keys, "raised_in")
    days = with_alerts(whole_days(rows).drop("began", "raised_in")).join(before, keys, "left")
    now = pl.when(pl.col("day").is_in(changed)).then(pl.lit(batch)).otherwise(pl.lit(""))
    days = days.with_columns(raised_in=pl.when(pl.col("began").is_not_null()).then(pl.coalesce("raised_in", now)))
    return pl.concat([rows.drop_nulls("version"), days], how="diagonal").sort(KEYS)


def _read(home: Home) -> pl.DataFrame:
    with suppress(FileNotFoundError, pl.exceptions.PolarsError):
        return scan_parquet(home.monitoring / "series.parquet").select(_STORED.names()).collect()
    return _STORED.to_frame()

"""The monitoring series in MLflow: one run, whose metrics have a point for each day."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import polars as pl
from mlflow.entities import Metric

from ..monitoring.groups import ALL
from ..monitoring.series import PLOTTED, whole_days
from ..pipeline.home import Home
from .tracking import NOTE, Tracking

KEY = "monitoring"
_ABOUT = "The champion against each day's answers. A step is a day since 1970. Each night's report has the groups."


def log_series(home: Home, series: pl.DataFrame, timezone: str) -> None:
    """A point cannot be changed, so a day gets its own once it is over."""
    tracking, today = Tracking(home), datetime.now(ZoneInfo(timezone)).date()
    client, run_id = tracking.client, tracking.keyed_run(KEY, KEY, {NOTE: _ABOUT}).info.run_id
    logged = [point.step for point in client.get_metric_history(run_id, "answers")]
    days = whole_days(series, ALL).with_columns(step=pl.col("day").dt.epoch("d"))
    points = [
        Metric(
            name, day[name], max(int(datetime.combine(day["day"], time(12), UTC).timestamp()), 0) * 1000, day["step"]
        )
        for day in days.filter(pl.col("day") < today, ~pl.col("step").is_in(logged)).iter_rows(named=True)
        for name in PLOTTED
        if day[name] is not None
    ]
    client.log_batch(run_id, points)
    client.set_terminated(run_id)

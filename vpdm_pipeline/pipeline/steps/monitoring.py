"""The served model against the answers that came after it."""

from typing import TypedDict

from ...monitoring.alerts import described
from ...monitoring.groups import ALL
from ...monitoring.series import last_days, whole_days
from ..code import Code
from ..run import Run
from ..scores import Scores
from ..series import SERIES_CODE, Series
from ..step import Check, Context, Finding, step
from .logs import raw_logs
from .screening import screened_logs

RECENT, RECENT_DAYS = "recent.parquet", 90


class DailyScores(TypedDict):
    days: int
    last_day: str | None
    alerts: list[str]
    days_changed: list[str]


def _as_expected(facts: DailyScores, _: Run) -> Finding:
    quiet = (
        f"Nothing departs, up to {facts['last_day']}."
        if facts["days"]
        else "No answers have come since the first champion."
    )
    return Finding(not facts["alerts"], "\n".join(facts["alerts"]) or quiet)


@step(
    "monitoring",
    inputs=(raw_logs, screened_logs),
    settings=("logs.timezone",),
    code=SERIES_CODE + Code("messages.py"),
    always=True,  # the scores are records of the home
    contained=True,
    transient=("days_changed",),
    checks=(
        Check(
            "as_expected",
            "Whether each day and each group is right as often as the champion expected.",
            _as_expected,
            tag="departure",
        ),
    ),
)
def daily_scores(context: Context) -> DailyScores:
    """Each day's answers against the probabilities that the champion gave them. `monitoring` shows the days."""
    home, logs = (
        context.home,
        [*context[raw_logs].facts["files"].values(), *context[screened_logs].facts["admitted"].values()],
    )
    with home.lock("ledger"):
        Scores(home).drop_pending(but={file["content"] for file in logs})
        series = Series.of(home)
        if not series.is_saved:
            from ...registry.monitoring import log_series

            log_series(home, series.rows, context.settings.logs.timezone)
        if len(series.new_alerts):
            context.alert("departure", "\n".join(described(series.rows, series.new_alerts)))
        series.save(home)  # last, so that a kill loses no alert
    days = whole_days(series.rows, ALL)["day"]
    recent = last_days(series.rows, RECENT_DAYS)
    recent.drop("digest", "code", "raised_in").rechunk().write_parquet(context.folder / RECENT)
    return DailyScores(
        days=len(days),
        last_day=str(days[-1]) if len(days) else None,
        alerts=described(series.rows, series.standing),
        days_changed=[*map(str, series.changed[-RECENT_DAYS:])],
    )

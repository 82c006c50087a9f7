"""The report's section on the served model, from the recent days of the monitoring series."""

from typing import Any

import polars as pl

from ..monitoring.alerts import latest, sentences
from ..monitoring.groups import ALL
from ..monitoring.series import last_days
from . import charts

TABLE_DAYS, RECALL_DAYS, MOST_VALUES, MOST_ALERTS = 7, 28, 6, 12
LEAST_RECALL_GAP = 0.03


def monitoring_section(recent: pl.DataFrame) -> dict[str, Any] | None:
    if (days := recent.filter(group=ALL)).is_empty():
        return None
    alerts = latest(recent.drop_nulls("began"))
    groups = _pooled(last_days(recent, TABLE_DAYS), "answers", "gap", "expected", "observed", "log_loss", "auc")
    shown = groups.sort("alert", "answers", "value", descending=True).group_by("group").head(MOST_VALUES)
    reviewed = days.filter(pl.col("reviews") > 0)
    recall = _pooled(last_days(reviewed, RECALL_DAYS), "reviews", "recall_gap", "recall_promised", "recall_observed")
    is_off = (pl.col("recall_gap").abs() > LEAST_RECALL_GAP) & (
        pl.col("recall_gap_low") * pl.col("recall_gap_high") > 0
    )
    marked = recent.drop_nulls("began")["day"].unique().sort().to_list()
    return {
        "first": days["day"].min(),
        "last": days["day"].max(),
        "answers": days["answers"].sum(),
        "alerts": [*sentences(recent, alerts.reverse().head(MOST_ALERTS))],
        "alerts_in_all": len(alerts),
        "shares": _against(days, "expected", "gap", ("expected", "observed"), "Share right", marked),
        "recall": next(iter(recall.with_columns(is_off=is_off).to_dicts()), None),
        "recall_chart": _against(
            reviewed, "recall_promised", "recall_gap", ("promised", "recalled"), "Recall at reviews"
        ),
        "log_loss": _course(days, "log_loss", "Log loss"),
        "auc": _course(days, "auc", "AUC"),
        "groups": shown.sort("group", maintain_order=True).to_dicts(),
        "not_shown": len(groups) - len(shown),
        "table_days": TABLE_DAYS,
        "recall_days": RECALL_DAYS,
    }


def _pooled(rows: pl.DataFrame, count: str, gap: str, *others: str) -> pl.DataFrame:
    """Means over days. The interval of the `gap` takes the days as independent."""
    weight = pl.col(count).cast(pl.Float64)
    half = ((weight * (pl.col(f"{gap}_high") - pl.col(f"{gap}_low")) / 2) ** 2).sum().sqrt() / weight.sum()
    means = ((pl.col(name) * weight).sum() / weight.filter(pl.col(name).is_not_null()).sum() for name in (gap, *others))
    table = rows.group_by("group", "value", maintain_order=True).agg(
        pl.sum(count), *means, half=half, alert=pl.count("began") > 0
    )
    return table.with_columns(
        **{f"{gap}_low": pl.col(gap) - pl.col("half"), f"{gap}_high": pl.col(gap) + pl.col("half")}
    )


def _against(
    days: pl.DataFrame, expected: str, gap: str, names: tuple[str, str], label: str, marked: list[Any] | None = None
) -> str | None:
    """The band is that of the gap, so the expected line leaves it where the day departs."""
    observed = days.select((pl.col(gap + end) + pl.col(expected)).clip(0, 1) for end in ("", "_low", "_high")).rows()
    series = {names[1]: observed, names[0]: [(value, None, None) for value in days[expected]]}
    return charts.by_day(days["day"].to_list(), series, label, marked or [], are_shares=True) if len(days) else None


def _course(days: pl.DataFrame, name: str, label: str) -> str | None:
    estimates = days.select(name, f"{name}_low", f"{name}_high").rows()
    return charts.by_day(days["day"].to_list(), {label: estimates}, label, []) if days[name].count() else None

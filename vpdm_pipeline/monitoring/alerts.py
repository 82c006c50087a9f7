"""An alert in words."""

from collections.abc import Iterator

import polars as pl

from ..messages import counted
from .groups import ALL, group_name
from .series import whole_days

MOST_TOLD = 8


def latest(alerts: pl.DataFrame) -> pl.DataFrame:
    """A row for each departure, that of its last alert, in order of day."""
    return alerts.sort("day").unique(["group", "value", "began"], keep="last", maintain_order=True)


def described(series: pl.DataFrame, alerts: pl.DataFrame) -> list[str]:
    """A sentence for each departure among these rows of the series, the surest group first, and all answers last."""
    strength = pl.col("shift").abs() * pl.col("precision").sqrt()
    alerts = latest(alerts).sort(pl.col("group") == ALL, -strength, maintain_order=True)
    more = [f"{counted(len(alerts) - MOST_TOLD, 'more alert')}: see `vpdm export monitoring`."]
    return [*sentences(series, alerts.head(MOST_TOLD)), *more * (len(alerts) > MOST_TOLD)]


def sentences(series: pl.DataFrame, alerts: pl.DataFrame) -> Iterator[str]:
    for group, value, began, day in alerts.select("group", "value", "began", "day").iter_rows():
        days = whole_days(series, group).filter(pl.col("day").is_between(began, day), value=value)
        answers = int(days["answers"].sum())
        observed, expected = ((days[name] * days["answers"]).sum() / answers for name in ("observed", "expected"))
        whose = f"The answers with {group_name(group, value)}" if group else "The answers as a whole"
        yield (
            f"{whose} have been right {'less' if observed < expected else 'more'} often than expected since {began}: "
            f"{observed:.1%} of {answers:,} {'on that day' if began == day else f'up to {day}'}, "
            f"where the champion expected {expected:.1%}."
        )

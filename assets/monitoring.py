"""The asset `monitoring`, with a partition for each day. `daily_scores` fills it, since a day cannot be made again."""

from typing import Any

import dagster as dg
import polars as pl

from vpdm_pipeline.monitoring.alerts import sentences
from vpdm_pipeline.monitoring.groups import ALL
from vpdm_pipeline.monitoring.series import PLOTTED, whole_days
from vpdm_pipeline.pipeline.steps.monitoring import RECENT, DailyScores, daily_scores
from vpdm_pipeline.pipeline.store import Stored
from vpdm_pipeline.storage import scan_parquet

from .naming import Naming

NAME, MOST_ROWS = "monitoring", 60
_COLUMNS = ("group", "value", "alert", "answers", "expected", "observed", "gap_low", "gap_high", "log_loss", "auc")


def monitoring_spec(naming: Naming) -> dg.AssetSpec:
    return dg.AssetSpec(
        naming.key(NAME),
        deps=[naming.key(daily_scores.name)],
        group_name=naming.name(daily_scores.group),
        description="Each day's answers, scored by the version that was champion before any model had seen them.",
        partitions_def=dg.DynamicPartitionsDefinition(name=naming.name("days")),
    ).with_io_manager_key(naming.name("io_manager"))


def report_days(instance: dg.DagsterInstance, naming: Naming, stored: Stored[DailyScores]) -> None:
    """Those that have changed, and any recent one that Dagster lacks."""
    recent, partitions = whole_days(scan_parquet(stored.folder / RECENT).collect()), naming.name("days")
    settled = set(instance.get_dynamic_partitions(partitions)) - set(stored.facts["days_changed"])
    for (day,), rows in recent.filter(~pl.col("day").cast(pl.String).is_in(settled)).group_by(
        "day", maintain_order=True
    ):
        instance.add_dynamic_partitions(partitions, [str(day)])
        event = dg.AssetMaterialization(naming.key(NAME), partition=str(day), metadata=_metadata(recent, rows))
        instance.report_runless_asset_event(event)


def _metadata(recent: pl.DataFrame, rows: pl.DataFrame) -> dict[str, Any]:
    """Numbers are what the UI plots."""
    whole, alerts = rows.filter(group=ALL).row(0, named=True), rows.drop_nulls("began")
    groups = rows.filter(pl.col("group") != ALL).with_columns(
        pl.selectors.float().round(3), alert=pl.col("began").is_not_null()
    )
    groups = groups.top_k(MOST_ROWS, by=["alert", "answers"]).sort(~pl.col("alert"), "group", "value").select(_COLUMNS)
    return {
        **{name: whole[name] for name in PLOTTED if whole[name] is not None},
        "alerts": len(alerts),
        **({"departures": " ".join(sentences(recent, alerts.head(MOST_ROWS)))} if len(alerts) else {}),
        "groups": dg.MetadataValue.table([dg.TableRecord(row) for row in groups.iter_rows(named=True)]),
    }

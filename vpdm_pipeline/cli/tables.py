"""`vpdm export`."""

import polars as pl

from ..errors import VpdmError
from ..messages import progress
from ..pipeline.home import Home
from ..pipeline.store import Store
from .output import check_destination, write_table


def export_table(
    home: Home,
    table: str,
    model: str | None,
    version: int | None,
    out: str | None,
    at: str | None,
    retention: float,
    count: int | None,
) -> None:
    check_destination(out)
    if table not in ("reviews", "recommendations") and (at or count):
        raise VpdmError(f"--at and --count are for `reviews` and `recommendations`, and not for `{table}`.")
    if table == "leaderboard":
        if version:
            raise VpdmError("The leaderboard is of the last run. That of a version is in its report, in MLflow.")
        write_table(pl.read_parquet(Store(home).require("leaderboard").folder / "leaderboard.parquet", glob=False), out)
        return
    if table == "monitoring":
        if model:
            raise VpdmError("Monitoring is of the versions that were served, so it takes --version and no --model.")
        write_table(_monitoring(home, version), out)
        return

    from ..api import load
    from ..diagnosis.parameters import item_table, proficiency_table

    vpdm = load(home.root, model, version)
    tables = {
        "proficiency": lambda: proficiency_table(vpdm.predictor),
        "items": lambda: item_table(vpdm.predictor),
        "reviews": lambda: vpdm.reviews(at, retention, count),
        "recommendations": lambda: vpdm.recommendations(at, count or 10),
        "sizes": vpdm.sizes,
        "words": vpdm.words,
    }
    write_table(tables[table](), out)


def _monitoring(home: Home, version: int | None) -> pl.DataFrame:
    from ..monitoring.series import exported
    from ..pipeline.series import Series
    from ..registry.versions import Registry

    if not home.monitoring.exists():
        Store(home).require("champion")
        progress.info("No answers have come since the first champion, so there is nothing to monitor yet.")
    rows = exported(Series.of(home).rows)
    if version is not None and (rows := rows.filter(version=version)).is_empty():
        Registry(home).find(version)  # one that has expired may still have rows
    return rows

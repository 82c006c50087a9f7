"""`vpdm predict` and `vpdm export`."""

from pathlib import Path

import polars as pl

from ..errors import VpdmError
from ..pipeline.home import Home
from ..pipeline.store import Store
from .output import check_destination, write_table


def predict_file(home: Home, queries: Path, model: str | None, out: str | None) -> None:
    from ..api import load
    from ..logs.read import read_queries

    check_destination(out)
    settings, vpdm = home.settings(), load(home.root, model)
    rows = read_queries(queries, columns=settings.columns, options=settings.logs, language=vpdm.language)
    if rows["timestamp"].null_count() == rows.height:
        rows = rows.drop("timestamp")
    write_table(vpdm.predict(rows), out)


def export_table(
    home: Home, table: str, model: str | None, out: str | None, at: str | None, retention: float, count: int | None
) -> None:
    check_destination(out)
    if table not in ("reviews", "recommendations") and (at or count):
        raise VpdmError(f"--at and --count are for `reviews` and `recommendations`, and not for `{table}`.")
    if table == "leaderboard":
        write_table(pl.read_parquet(Store(home).require("leaderboard").folder / "leaderboard.parquet", glob=False), out)
        return

    from ..api import load
    from ..diagnosis.parameters import item_table, proficiency_table

    vpdm = load(home.root, model)
    tables = {
        "proficiency": lambda: proficiency_table(vpdm.predictor),
        "items": lambda: item_table(vpdm.predictor),
        "reviews": lambda: vpdm.reviews(at, retention, count),
        "recommendations": lambda: vpdm.recommendations(at, count or 10),
        "sizes": vpdm.sizes,
        "words": vpdm.words,
    }
    write_table(tables[table](), out)

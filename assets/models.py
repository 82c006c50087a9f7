"""One training asset for each model of the catalog, and the leaderboard."""

from functools import partial
from typing import Any

import dagster as dg
import polars as pl

from vpdm_pipeline.home.store import Stored
from vpdm_pipeline.models.catalog import DIAGNOSER, MODELS
from vpdm_pipeline.steps import training
from vpdm_pipeline.steps.needs import model_inputs
from vpdm_pipeline.steps.run import Run

from .deployment import GPU
from .sources import training_settings
from .stage import stage

ON_GPU: dict[str, Any] = {"pool": GPU, "op_tags": {"dagster-celery/queue": GPU}}

trainings = [
    stage(
        partial(training.train, name),
        "models",
        entry.description,
        name=name,
        ins=["split", *model_inputs(name), *(["filtered_responses"] if name == DIAGNOSER else [])],
        optional=entry.prefers,
        contained=True,
        deps=[training_settings],
        kinds={"pytorch", "mlflow"},
        **ON_GPU,
    )
    for name, entry in MODELS.items()
]


def _table(_: Run, stored: Stored) -> dict[str, Any]:
    table = pl.read_parquet(stored.folder / "leaderboard.parquet", glob=False).select(
        "model", "auc", "log_loss", "acc", "mae", "rmse"
    )
    with pl.Config(tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
        pl.Config.set_tbl_rows(-1).set_float_precision(4)
        return {"table": dg.MetadataValue.md(str(table))}


leaderboard = stage(
    training.leaderboard,
    "results",
    "Every model on the test rows beside the item-mean baseline. The best on validation is the challenger.",
    ins=["split", *MODELS],
    metadata=_table,
)

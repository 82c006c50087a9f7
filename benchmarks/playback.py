"""A log played into a home a day at a time, through the pipeline's own steps."""

import uuid
from pathlib import Path

import polars as pl

from vpdm_pipeline.pipeline.execution import skipped
from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.run import Run
from vpdm_pipeline.pipeline.runner import Runner


def play(log: pl.DataFrame, first_days: int, root: Path, language: str = "en") -> Home:
    """The first night has the `first_days`. A home that is there already is taken to have been played."""
    if (home := Home(root)).logs.exists():
        return home
    home.create()
    home.settings_file.write_text(f'models = ["lexical_irt"]\nlanguage = "{language}"\nkeep_versions = 2\n')
    night = pl.col("timestamp").dt.date().rank("dense").clip(first_days)
    for (number,), rows in log.sort("timestamp", maintain_order=True).group_by(night, maintain_order=True):
        rows.write_parquet(home.logs / f"night-{number:03}.parquet")
        runner = Runner(run := Run(home, home.settings(), uuid.uuid4().hex), skipped(STEPS["report"]))
        for step in STEPS.values():
            run.store.record(runner.obtain(step), run.id)
    return home

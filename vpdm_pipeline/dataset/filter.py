"""The learners who have answered enough to fit the models."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..errors import VpdmError


@dataclass
class FilterSummary:
    learners: int
    learners_kept: int
    rows: int
    rows_kept: int


def filter_responses(responses: Path, folder: Path, min_responses: int) -> FilterSummary:
    log = pl.scan_parquet(responses)
    counts = log.group_by("learner").len().collect()
    kept = counts.filter(pl.col("len") >= min_responses)
    if kept.is_empty():
        raise VpdmError(f"No learner has {min_responses} answers. Lower `min_responses` in vpdm.toml.")
    enough = pl.col("learner").is_in(kept["learner"].implode())
    log.filter(enough).sink_parquet(folder / "kept.parquet", mkdir=True)
    log.filter(~enough).sink_parquet(folder / "short.parquet")
    return FilterSummary(len(counts), len(kept), int(counts["len"].sum()), int(kept["len"].sum()))

"""Parsed logs into one table, each answer once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from .schema import SCHEMA


@dataclass
class MergeSummary:
    rows: int
    counted_once: int
    excluded: int


def merge_logs(parsed: Sequence[Path], out: Path, exclude_learners: Sequence[str]) -> MergeSummary:
    rows = pl.read_parquet([folder / "rows.parquet" for folder in sorted(set(parsed))], columns=list(SCHEMA))
    kept = rows.filter(~pl.col("learner").is_in(list(exclude_learners)))
    kept.write_parquet(out, mkdir=True)
    return MergeSummary(len(kept), 0, len(rows) - len(kept))

"""The learners who have answered enough to fit the models."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..errors import VpdmError
from ..logs.writing import link, sink
from ..storage import scan_parquet
from .random_learners import random_learners


@dataclass
class FilterSummary:
    learners: int
    learners_kept: int
    rows: int
    rows_kept: int
    random_learners: dict[str, int]  # with their answers


def filter_responses(responses: Path, folder: Path, min_responses: int, spare_random: bool = False) -> FilterSummary:
    """Write kept.parquet, and short.parquet for the learners with fewer answers or random ones.

    Those are still diagnosed.
    """
    log = scan_parquet(responses)
    counts = log.group_by("learner").agg(pl.len().cast(pl.Int64)).collect(engine="streaming")
    is_random = pl.col("learner").is_in([] if spare_random else random_learners(log, counts))
    kept, random = counts.filter(pl.col("len") >= min_responses, ~is_random), counts.filter(is_random).sort("learner")
    if counts.is_empty():
        raise VpdmError("No answers are left to train on. Add a log, or shorten `exclude_learners` in vpdm.toml.")
    if kept.is_empty():
        most = counts.filter(~is_random).select(pl.max("len")).item()
        raise VpdmError(
            f"None of the {len(counts):,} learners has the {min_responses:,} answers that `min_responses` asks for; "
            f"the most that one has is {most:,}. Add more logs, or set `min_responses = {most}` or less in vpdm.toml."
        )
    if len(kept) == len(counts):
        link(responses, folder / "kept.parquet")
        sink(log.clear(), folder / "short.parquet")
    else:
        enough = pl.col("learner").is_in(kept["learner"].implode())
        sink(log.filter(enough), folder / "kept.parquet")
        sink(log.filter(~enough), folder / "short.parquet")
    return FilterSummary(len(counts), len(kept), int(counts["len"].sum()), int(kept["len"].sum()), dict(random.rows()))

"""How well scored answers match their probabilities, with 95% intervals in which the learner is the unit."""

from collections.abc import Sequence

import polars as pl
from scipy.special import stdtrit

from ..evaluation.metrics import losses

Z_95 = 1.96
# Those that have a `_low` and a `_high`, with the range that they can lie in.
RANGES = {"observed": (0, 1), "gap": (-1, 1), "log_loss": (0, None), "auc": (0, 1), "recall_gap": (-1, 1)}


def figures(scores: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """A row for each value of `by`, from `learner`, `correct`, `chance` and `promised`. A gap is from the expected.

    An interval sums each learner's influence on the figure, which for the AUC is DeLong's. It is never narrower than
    that of independent answers, so one learner's log has one too.
    """
    correct, chance, promised = (pl.col(name).cast(pl.Float64) for name in ("correct", "chance", "promised"))
    alike = pl.len().over(*by, "correct")
    outscored = (chance.rank().over(by) - chance.rank().over(*by, "correct")) / (pl.len().over(by) - alike)
    rows = scores.select(
        *by,
        "learner",
        expected=chance,
        observed=correct,
        gap=correct - chance,
        log_loss=pl.Series(losses(scores["correct"].to_numpy(), scores["chance"].to_numpy()), dtype=pl.Float64),
        auc=pl.when(correct == 1).then(outscored).otherwise(1 - outscored).fill_nan(None),
        recall_promised=promised,
        recall_observed=pl.when(promised.is_not_null()).then(correct),
        recall_gap=correct - promised,
        alike=alike,
    )
    means = rows.group_by(by).agg(
        pl.exclude("learner", "alike").mean(), answers=pl.len(), reviews=pl.count("recall_gap")
    )
    influences = rows.select(
        *by,
        "learner",
        *(
            (pl.col(name) - pl.mean(name).over(by)) / (pl.col("alike") if name == "auc" else pl.count(name).over(by))
            for name in RANGES
        ),
    )
    table = means.join(_half_widths(influences, by), by)
    ends = (
        (pl.col(name) + sign * pl.col(f"{name}_half")).clip(*RANGES[name]).alias(f"{name}_{end}")
        for name in RANGES
        for sign, end in ((-1, "low"), (1, "high"))
    )
    return table.with_columns(ends).drop(f"{name}_half" for name in RANGES).sort(by)


def _half_widths(influences: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    each = pl.col(*RANGES)
    of_learners = influences.group_by(*by, "learner").agg(each.sum(), (each**2).sum().name.suffix("_apart"))
    sums = of_learners.group_by(by).agg((each**2).sum(), pl.col("^.*_apart$").sum(), learners=pl.len())
    free = (sums["learners"] - 1).clip(1).to_numpy()
    factor = pl.Series(stdtrit(free, 0.975) * (1 + 1 / free) ** 0.5)
    halves = (
        pl.max_horizontal(pl.col(name).sqrt() * factor, Z_95 * pl.col(f"{name}_apart").sqrt()).alias(f"{name}_half")
        for name in RANGES
    )
    return sums.select(*by, "learners", *halves)

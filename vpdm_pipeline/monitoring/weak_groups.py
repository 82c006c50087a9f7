"""For which values of a group a model does worse than for the others."""

import polars as pl
from scipy.special import ndtri

from ..evaluation.metrics import FEWEST_OF_EACH_OUTCOME, Z_95
from .figures import figures

LEAST_GAP, LEAST_AUC_LOST = 0.03, 0.03
FALSE_ALARMS = 0.01  # for a column, however many values it has


def by_value(scores: pl.DataFrame) -> pl.DataFrame:
    """The `figures` of each `value`, with whether its probabilities are `off`, and whether it is `told_apart` worse.

    Each is compared with the mean of the other values: an AUC within a group is lower than that over all groups.
    """
    table = figures(scores.with_columns(promised=None), ["value"])
    rarer = pl.col("answers") * pl.min_horizontal("observed", 1 - pl.col("observed"))
    table = table.filter(rarer.round() >= FEWEST_OF_EACH_OUTCOME)
    threshold = -ndtri(FALSE_ALARMS / 2 / max(len(table), 1))

    def beyond_the_others(name: str, least: float) -> pl.Expr:
        """-1, 0 or 1."""
        error, weight = (
            (pl.col(f"{name}_high") - pl.col(f"{name}_low")) / (2 * Z_95),
            pl.col("answers").cast(pl.Float64),
        )

        def of_others(terms: pl.Expr) -> pl.Expr:
            return terms.sum() - terms

        difference = pl.col(name) - of_others(weight * pl.col(name)) / of_others(weight)
        error = (error**2 + of_others((weight * error) ** 2) / of_others(weight) ** 2).sqrt()
        return (
            pl.when(pl.len() > 1, difference.abs() > least, difference.abs() > threshold * error)
            .then(difference.sign())
            .otherwise(0)
        )

    side = beyond_the_others("gap", LEAST_GAP)
    return table.with_columns(
        off=side * pl.col("gap") > LEAST_GAP, told_apart_worse=beyond_the_others("auc", LEAST_AUC_LOST) < 0
    )

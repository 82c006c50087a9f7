"""Simulated scores, whose probabilities are true but for each learner's good and bad days."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

from vpdm_pipeline.monitoring.departures import with_alerts
from vpdm_pipeline.monitoring.series import of_day, whole_days

FIRST = date(2024, 1, 1)


def night(rng, day=0, learners=500, each=20, groups=50, wrong=0.0, shift=0.0):
    """`wrong` is the share of right answers that are marked wrong, and may be an expression."""
    learner = np.repeat(np.arange(learners), each)
    logit = rng.normal(1.4, 1.1, len(learner))
    is_right = rng.random(len(learner)) < expit(logit + shift + rng.normal(0, 0.25, learners)[learner])
    rows = pl.DataFrame({"learner": learner, "group:g": learner % groups}).cast(pl.String)
    rows = rows.with_columns(
        day=FIRST + timedelta(day),
        version=1,
        format=pl.lit("F1"),
        chance=expit(logit),
        promised=pl.lit(None, pl.Float32),
    )
    return rows.with_columns(
        correct=(pl.lit(pl.Series(is_right)) & (pl.Series(rng.random(len(rows))) >= wrong)).cast(pl.Int8)
    )


def alerts(*nights):
    """Each as its value, the day that it began, and its day, counted from 0."""
    found = with_alerts(pl.concat(whole_days(of_day(rows)) for rows in nights)).drop_nulls("began")
    return [
        (value, (began - FIRST).days, (day - FIRST).days) for value, began, day in found["value", "began", "day"].rows()
    ]

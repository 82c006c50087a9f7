"""Predictions that each use the new answers from before their own time."""

from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl

from ..fitting.diagnoser import in_known_formats, posterior_of
from ..fitting.fitted import Fitted
from ..models.lexical_irt.history import ranges, runs
from ..models.lexical_irt.model import LexicalIrt
from ..models.protocol import NO_TIME


def probability_after(diagnoser: Fitted, queries: pl.DataFrame, answers: pl.DataFrame) -> np.ndarray:
    """An answer without a time comes before every query, and a query without one after every answer."""
    rows = diagnoser.encode(pl.concat([answers, queries.with_columns(correct=pl.lit(0, pl.Int8))], how="diagonal"))
    assert rows.time is not None
    posterior = posterior_of(diagnoser).knowing(rows)
    given, asked = in_known_formats(diagnoser, rows[: len(answers)]), rows[len(answers) :]

    time = rows.time.copy()
    time[len(answers) :][time[len(answers) :] == NO_TIME] = np.iinfo(np.int64).max
    moment = rows.learner.astype(np.int64) << 32 | np.unique(time, return_inverse=True)[1]
    order = np.argsort(moment[: len(answers)], kind="stable")
    last = np.searchsorted(moment[order], moment[len(answers) :])
    # Queries of one learner that follow the same answers share one posterior.
    stages, stage = np.unique(asked.learner.astype(np.int64) << 32 | last, return_inverse=True)
    learner, last = np.divmod(stages, 2**32)
    first = np.searchsorted(moment[order], learner << 32)
    by_stage = np.argsort(stage, kind="stable")
    edges = np.r_[0, np.bincount(stage).cumsum()]

    chance, model = np.empty(len(queries), dtype=np.float32), copy(diagnoser.model)
    assert isinstance(model, LexicalIrt)
    for run in runs(1 + last - first + posterior.learners.history.sizes(learner)):
        sizes = (last - first)[run]
        earlier = replace(given[order[ranges(first[run], sizes)]], learner=np.repeat(np.arange(len(sizes)), sizes))
        model.posterior = posterior.of(learner[run]).after(earlier)
        places = by_stage[edges[run.start] : edges[run.stop]]
        staged = replace(asked[places], learner=stage[places] - run.start)
        chance[places] = replace(diagnoser, model=model).probability(staged)
    return chance

"""The chance of a right answer to each query, given the new answers from before its time."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..errors import RequestError
from ..fitting.diagnoser import model_of
from ..fitting.fitted import Fitted
from ..requests.cells import require_filled
from .group import NAMELESS, are_first, attributed


def prediction_table(fitted: Fitted, queries: pl.DataFrame, answers: pl.DataFrame | None) -> pl.DataFrame:
    """With `answers`, `fitted` is the diagnoser, and a query need not name its learner."""
    table = named = queries.drop("correct") if "correct" in queries else queries
    if table["learner"].has_nulls():
        if answers is None:
            require_filled("queries.learner", table["learner"])
        named = table.with_columns(pl.col("learner").fill_null(NAMELESS))
    rows = fitted.encode(named)
    if table.is_empty():
        chance = np.zeros(0, dtype=np.float32)
    elif answers is None or answers.is_empty():
        chance = fitted.probability(rows)
    else:
        given = attributed(answers, named["learner"].unique().to_list())
        chance = _probability_after(fitted, named, given, is_replay(queries, answers))
    found = [
        pl.Series("probability", chance.astype(np.float64)),
        pl.Series("learner_seen", rows.learner < len(fitted.learners)),
        pl.Series("word_seen", fitted.are_answered(rows.word)),
    ]
    return table.hstack(found)


def is_replay(queries: pl.DataFrame, answers: pl.DataFrame) -> bool:
    """Whether the queries are the answers' own rows, some of which have no time.

    One row without its outcome is no replay: it asks what follows from that answer.
    """
    if not answers["timestamp"].has_nulls() or len(queries) > len(answers):
        return False
    item, outcomes = ["learner", "word", "format"], "correct" in queries
    if queries.select(item).equals(answers.select(item)):
        timed_alike = queries["timestamp"].equals(answers["timestamp"]) if "timestamp" in queries else True
        if timed_alike and (outcomes or len(queries) > 1):
            return True
    untimed = "timestamp" not in queries or queries["timestamp"].has_nulls()
    if outcomes and untimed and len(queries) > 1 and _is_among(queries.select(item), answers.select(item)):
        raise RequestError(
            "`queries` look like some of `answers`, and have no times, so each could see its own answer. Give both "
            "timestamps, or pass the same rows as both. To predict after all answers, leave `correct` out of `queries`."
        )
    return False


def _is_among(rows: pl.DataFrame, others: pl.DataFrame) -> bool:
    """By their hashes, which take a fraction of the time and the memory of a join."""
    return bool(rows.hash_rows().is_in(others.hash_rows().implode()).all())


def _probability_after(diagnoser: Fitted, queries: pl.DataFrame, answers: pl.DataFrame, is_replay: bool) -> np.ndarray:
    is_new = are_first(answers)
    if not is_replay and not is_new.all():
        answers, is_new = answers.filter(is_new), is_new[is_new]
    rows = diagnoser.encode(pl.concat([answers, queries.with_columns(correct=pl.lit(0, pl.Int8))], how="diagonal"))
    model, asked = model_of(diagnoser).given(rows, is_new, is_replay)
    return replace(diagnoser, model=model).probability(asked)

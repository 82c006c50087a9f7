"""The champion's probabilities for answers that it has not seen. Screening and monitoring read the same ones."""

import numpy as np
import polars as pl

from ..fitting.diagnoser import model_of
from ..fitting.fitted import Fitted

REVIEW_GAP = 12 * 3_600  # seconds since a word was last met, from which an answer to it is a review


def scored(answers: pl.DataFrame, predictor: Fitted, diagnoser: Fitted | None) -> pl.DataFrame:
    """With `chance`, and with what the champion knows of each row. It is shown none of their outcomes.

    `promised` is the diagnoser's chance at a review, and null elsewhere. `is_seen` marks what that holds after all.
    """
    rows = predictor.encode(answers)
    known_format, chance = rows.format < len(predictor.vocabulary.formats), np.full(len(rows), np.nan, np.float32)
    promised, is_seen = chance.copy(), np.zeros(len(rows), dtype=bool)
    if diagnoser:
        own, model = rows if diagnoser is predictor else diagnoser.encode(answers), model_of(diagnoser)
        found, gap = model.forecast_with_gaps(own[known_format])
        promised[known_format], is_seen = np.where(gap >= REVIEW_GAP, found, np.nan), model.holds(own)
        chance[known_format] = found if diagnoser is predictor else np.nan
    if (rest := np.isnan(chance)).any():
        chance[rest] = predictor.forecast(rows[rest])
    return answers.with_columns(
        chance=chance,
        promised=pl.Series(promised, nan_to_null=True),
        is_seen=is_seen,
        known_learner=rows.learner < len(predictor.learners),
        known_word=rows.word < len(predictor.vocabulary.words),
        known_format=known_format,
    )

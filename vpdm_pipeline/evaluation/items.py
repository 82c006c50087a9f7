"""Items for content authors to check. It reads the answers alone, so it does not depend on the night's models."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from ..dataset.scored import of_some_learners
from ..dataset.split import Dataset
from .item_statistics import item_statistics

FEWEST_SAMPLED, ROWS_BY_ITEM = 2_000_000, 300  # a log with more than both is judged on a sample of its learners
MIN_LEARNERS = 30
MIN_OF_EACH_OUTCOME = 5
MIN_ITEMS = 10  # with fewer there is no usual item to compare with
DEVIATIONS = 3.0
WEAK_SHARE = 0.25  # of the usual slope
LEAST_RESIDUAL = 1.0  # logits
INVERTED_ODDS = 6.0  # how much likelier an item's answers must be with the key inverted
_TAILS = 8  # degrees of freedom: real items are odd more often than a normal distribution has it

INVERTED, NO_SEPARATION = "key looks inverted", "does not separate learners"
HARDER, EASIER = "harder than predicted", "easier than predicted"
FINDINGS = {"inverted": INVERTED, "flat": NO_SEPARATION, "harder": HARDER, "easier": EASIER}
COLUMNS = pl.Schema(
    dict.fromkeys(("word", "format", "finding"), pl.String())
    | {"learners": pl.Int64()}
    | dict.fromkeys(("share_correct", "predicted_share", "share_weaker", "share_stronger", "deviations"), pl.Float64())
    | {"question": pl.String()}
)


def items_to_check(
    dataset: Dataset, ranks: np.ndarray | None, questions: Sequence[str] = ()
) -> tuple[pl.DataFrame, int, int]:
    """A row a finding, the surest first; how many items had enough learners to be judged, and how many had not.

    `ranks` has the frequency rank of each word of the vocabulary, and `questions` the names of the rows' questions.
    """
    words, formats = dataset.vocabulary.words, dataset.vocabulary.formats
    enough = max(FEWEST_SAMPLED, ROWS_BY_ITEM * len(words) * max(len(formats), len(questions) / len(words)))
    answered = item_statistics(of_some_learners(dataset, enough).rows, len(formats), questions)
    items = answered.filter(pl.col("learners") >= MIN_LEARNERS)
    if items.height < MIN_ITEMS:
        return pl.DataFrame(schema=COLUMNS), 0, answered.height
    word, format_, learners, share = (
        items[name].to_numpy() for name in ("word", "format", "learners", "share_correct")
    )
    smoothed = (share * learners + 0.5) / (learners + 1)
    # A mean over a learner's several answers is less noisy than one answer.
    dispersion = (items["outcome_variance"].to_numpy() * learners + smoothed * (1 - smoothed) * 2) / (learners + 2)
    information = learners * (smoothed * (1 - smoothed)) ** 2 / dispersion

    def slope_on(predictor: str) -> tuple[np.ndarray, np.ndarray]:
        """That of a logistic regression of the outcome, after one Newton step from zero; and its precision."""
        variance = items[f"{predictor}_variance"].to_numpy() + 1e-9
        covariance = items[f"{predictor}_covariance"].to_numpy()
        return covariance / (smoothed * (1 - smoothed) * variance), information * variance

    slope, precision = slope_on("strength")
    mixed = np.minimum(share, 1 - share) * learners >= MIN_OF_EACH_OUTCOME
    usual = max(float(np.median(slope[mixed])), 0.0) if mixed.any() else 0.0
    shortfall = (usual - slope) * np.sqrt(precision)
    flat = mixed & (usual > 0) & (slope < WEAK_SHARE * usual) & (shortfall > DEVIATIONS)

    audience = usual * items["strength"].to_numpy()  # an item that only strong learners reach is harder than it looks
    logit, one_hot = np.log(smoothed / (1 - smoothed)), np.eye(len(formats))[format_]
    features = [*one_hot.T, np.log([len(words[i]) + 1 for i in word])]
    features += [] if ranks is None else [np.log(ranks[word]), np.log(ranks[word]) ** 2]
    design, noise = np.column_stack(features), 1 / information
    predicted = design @ _robust_weights(design, logit - audience, noise) + audience
    residual, sd = logit - predicted, _error_sd(logit - predicted, noise)
    far = (np.abs(residual) > DEVIATIONS * sd) & (np.abs(residual) > LEAST_RESIDUAL)

    # An inverted key turns round both the slope and the logit. Where half get it right, the slope alone tells.
    by_slope, slope_deviations = _odds_by_slope(slope, 1 / precision, logit, one_hot)
    # The word's other items say more of its ease and of who knows it, unless they are inverted too.
    closer = predicted + _from_siblings(word, residual, sd)
    by_ease = [_log_odds(logit, each, -each, _error_sd(logit - each, noise)) for each in (predicted, closer)]
    word_slope, word_precision = slope_on("word_strength")
    by_word_slope = _odds_by_slope(word_slope, 1 / word_precision, logit, one_hot)[0]
    inverted = by_slope + np.maximum(by_ease[0], by_ease[1] + by_word_slope) > np.log(INVERTED_ODDS)
    inverted |= flat & (slope < -usual / 2) & (slope * np.sqrt(precision) < -DEVIATIONS)

    items = items.with_columns(
        word=pl.Series(words).gather(word), format=pl.Series(formats).gather(format_), predicted_share=expit(predicted)
    )
    findings = [
        (INVERTED, inverted, np.hypot(slope_deviations, residual / sd)),
        (NO_SEPARATION, flat & ~inverted, shortfall),
        (HARDER, far & (residual < 0) & ~inverted, -residual / sd),
        (EASIER, far & (residual > 0) & ~inverted, residual / sd),
    ]
    tables = [
        items.with_columns(finding=pl.lit(finding), deviations=size).filter(found).sort("deviations", descending=True)
        for finding, found, size in findings
    ]
    return pl.concat(tables).select(COLUMNS.names()).cast(COLUMNS), items.height, answered.height - items.height


def _odds_by_slope(
    slope: np.ndarray, noise: np.ndarray, logit: np.ndarray, formats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds of an inverted key, and the slope's deviations. Items that most can only guess have little slope."""

    def design(logit: np.ndarray) -> np.ndarray:
        return np.column_stack([formats, np.tanh(logit), np.tanh(logit) ** 2])

    weights = _robust_weights(design(logit), slope, noise)
    sound, inverted = (np.maximum(design(side * logit) @ weights, 0) * side for side in (1, -1))
    sd = _error_sd(slope - sound, noise)
    return _log_odds(slope, sound, inverted, sd), (slope - sound) / sd


def _from_siblings(word: np.ndarray, residual: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The part of each item's residual that the other items of its word share."""
    capped = np.clip(residual, -2 * sd, 2 * sd)
    others = (np.bincount(word, capped)[word] - capped) / np.bincount(word)[word]
    return others * max(others @ capped, 0) / (others @ others + 1e-9)


def _robust_weights(design: np.ndarray, values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Least squares in which items far from the fit lose weight, so that the faulty ones do not move it."""
    root = (noise + np.median(noise)) ** -0.5
    for _ in range(4):
        weights = np.linalg.lstsq(design * root[:, None], values * root)[0]
        error = values - design @ weights
        root = (_error_sd(error, noise) ** 2 + error**2 / _TAILS) ** -0.5
    return weights


def _error_sd(error: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Each error's standard deviation: its own noise, and how items differ. The median keeps the faulty ones out."""
    return np.sqrt(max((1.4826 * np.median(np.abs(error))) ** 2 - float(np.median(noise)), 0) + noise)


def _log_odds(value: np.ndarray, sound: np.ndarray, inverted: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Of an inverted key, given what the value is expected to be in each case."""
    from_sound, from_inverted = (np.log1p(((value - centre) / sd) ** 2 / _TAILS) for centre in (sound, inverted))
    return (_TAILS + 1) / 2 * (from_sound - from_inverted)  # by Student's t

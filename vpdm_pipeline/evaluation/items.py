"""Items for content authors to check. It reads the answers alone, so it does not depend on the night's models."""

import numpy as np
import polars as pl
from scipy.special import expit

from ..dataset.encoding import learner_blocks
from ..dataset.split import Dataset
from ..models.protocol import Rows

MIN_LEARNERS = 30
MIN_OF_EACH_OUTCOME = 5
MIN_ITEMS = 10  # with fewer there is no usual item to compare with
DEVIATIONS = 3.0
WEAK_SHARE = 0.25  # of the usual slope
LEAST_SURPRISE = 1.0  # logits
_PRIOR_ANSWERS = 10

NO_SEPARATION, HARDER, EASIER = "does not separate learners", "harder than predicted", "easier than predicted"
COLUMNS = pl.Schema(
    dict.fromkeys(("word", "format", "finding"), pl.String())
    | {"learners": pl.Int64()}
    | dict.fromkeys(("share_correct", "predicted_share", "share_weaker", "share_stronger", "deviations"), pl.Float64())
)


def items_to_check(dataset: Dataset, ranks: np.ndarray | None) -> tuple[pl.DataFrame, int]:
    """A row a finding, the surest first, and how many items had enough learners to be judged.

    `ranks` has the frequency rank of each word of the vocabulary.
    """
    words, formats = dataset.vocabulary.words, dataset.vocabulary.formats
    items = _statistics(dataset.rows, len(words), len(formats)).filter(pl.col("learners") >= MIN_LEARNERS)
    if items.height < MIN_ITEMS:
        return pl.DataFrame(schema=COLUMNS), 0
    word, format_ = np.divmod(items["item"].to_numpy(), len(formats))
    learners, share = items["learners"].to_numpy(), items["share_correct"].to_numpy()
    smoothed = (share * learners + 0.5) / (learners + 1)
    information = learners * smoothed * (1 - smoothed)

    # The slope of a logistic regression of the outcome on strength, after one Newton step from zero.
    precision = information * (items["variance"].to_numpy() + 1e-9)
    slope = learners * items["covariance"].to_numpy() / precision
    mixed = np.minimum(share, 1 - share) * learners >= MIN_OF_EACH_OUTCOME
    usual = float(np.median(slope[mixed])) if mixed.any() else 0.0
    shortfall = (usual - slope) * np.sqrt(precision)
    flat = mixed & (usual > 0) & (slope < WEAK_SHARE * usual) & (shortfall > DEVIATIONS)

    audience = usual * items["strength"].to_numpy()  # an item that only strong learners reach is harder than it looks
    ease = np.log(smoothed / (1 - smoothed)) - audience
    features = [*np.eye(len(formats))[format_].T, np.log([len(words[i]) + 1 for i in word])]
    features += [] if ranks is None else [np.log(ranks[word]), np.log(ranks[word]) ** 2]
    surprise, deviations = _surprise(ease, np.column_stack(features), 1 / information)
    far = (np.abs(deviations) > DEVIATIONS) & (np.abs(surprise) > LEAST_SURPRISE)

    items = items.with_columns(
        word=pl.Series(words).gather(word),
        format=pl.Series(formats).gather(format_),
        predicted_share=expit(ease - surprise + audience),
    )
    findings = [
        (NO_SEPARATION, flat, shortfall),
        (HARDER, far & (surprise < 0), -deviations),
        (EASIER, far & (surprise > 0), deviations),
    ]
    tables = [
        items.with_columns(finding=pl.lit(finding), deviations=size).filter(found).sort("deviations", descending=True)
        for finding, found, size in findings
    ]
    return pl.concat(tables).select(COLUMNS.names()).cast(COLUMNS), items.height


def _surprise(ease: np.ndarray, features: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the features leave unexplained, in logits and in deviations of all that makes items differ."""
    weight = (noise + noise.mean()) ** -0.5
    surprise = ease - features @ np.linalg.lstsq(features * weight[:, None], ease * weight)[0]
    spread = (1.4826 * np.median(np.abs(surprise))) ** 2  # from the median, so that the faulty items do not widen it
    return surprise, surprise / np.sqrt(max(spread - float(np.median(noise)), 0) + noise)


def _statistics(rows: Rows, n_words: int, n_formats: int) -> pl.DataFrame:
    """Each learner counts once an item. Their strength is how far they beat the mean on their other items."""
    blocks, size = list(learner_blocks(rows.learner)), n_words * n_formats
    asked, right = np.zeros(size), np.zeros(size)
    for block in (rows[span] for span in blocks):
        asked += np.bincount(block.word * n_formats + block.format, minlength=size)
        right += np.bincount(block.word * n_formats + block.format, block.correct, size)
    means, sums = right / np.maximum(asked, 1), np.zeros((7, size))
    for block in (rows[span] for span in blocks):
        first = (block.learner - block.learner[0]).astype(np.int64)
        keys = np.sort((first * size + block.word * n_formats + block.format) * 2 + block.correct)
        starts = np.flatnonzero(np.diff(keys >> 1, prepend=-1))
        outcome = np.add.reduceat(keys & 1, starts) / np.diff(starts, append=len(keys))
        learner, item = np.divmod(keys[starts] >> 1, size)
        gain = outcome - means[item]
        strength = (np.bincount(learner, gain)[learner] - gain) / (np.bincount(learner)[learner] - 1 + _PRIOR_ANSWERS)
        above = strength > np.median(strength)
        terms = (None, outcome, strength, strength**2, strength * outcome, above, above * outcome)
        sums += [np.bincount(item, term, size) for term in terms]
    count = sums[0]
    with np.errstate(invalid="ignore", divide="ignore"):
        share, strength, square, product, stronger, stronger_right = sums[1:] / count
        columns = {
            "share_correct": share,
            "strength": strength,
            "variance": np.maximum(square - strength**2, 0),
            "covariance": product - strength * share,
            "share_stronger": stronger_right / stronger,
            "share_weaker": np.where(stronger < 1, (share - stronger_right) / (1 - stronger), np.nan),
        }
    return pl.DataFrame({"item": np.arange(size), "learners": count.astype(np.int64), **columns}).fill_nan(None)

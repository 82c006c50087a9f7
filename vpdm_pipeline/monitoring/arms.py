"""The arms of an experiment against each other, with the learner as the unit."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ..models.lexical_irt import DAY
from .scoring import REVIEW_GAP

MOST_ARMS, FEWEST_LEARNERS = 8, 10
LOYAL_SHARE = 0.9  # of the learners, who keep one value throughout
CONTROLS = ("control", "ctrl", "baseline", "holdout", "off", "false")
ANSWER_CORRELATION = 0.05  # of one learner's reviews, which limits how much a busy learner counts
PRIOR_ANSWERS = 10


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float


class Effect(NamedTuple):
    """An arm's mean, and how far it lies above the baseline's. The baseline has no differences."""

    mean: float
    plain: Difference | None
    adjusted: Difference | None


class Arm(NamedTuple):
    value: str
    learners: int
    recall: Effect | None
    reviews_a_day: Effect | None


def with_reviews(answers: pl.DataFrame) -> pl.DataFrame:
    """The answers, in order of learner and time, with `time` in seconds and the `gap` since their word was last met."""
    time, pair = pl.col("timestamp").dt.epoch("s"), pl.struct("learner", "word").hash()
    by_pair = answers.select(pair=pair, time=time).with_row_index().sort("pair", maintain_order=True)
    gaps = by_pair.select(gap=pl.when(pl.col("pair") == pl.col("pair").shift()).then(pl.col("time").diff()))["gap"]
    return answers.with_columns(time=time, gap=gaps.clone().scatter(by_pair["index"], gaps))


def compare_arms(answers: pl.DataFrame) -> list[Arm]:
    """From `with_reviews`, and each answer's `value`. The baseline comes first. Empty if these are no arms."""
    if not 2 <= answers["value"].drop_nulls().n_unique() <= MOST_ARMS:
        return []
    learners = _learners(answers.drop_nulls("time"))
    if learners.is_empty() or learners["is_loyal"].to_numpy().mean() < LOYAL_SHARE:
        return []
    learners = learners.filter(pl.len().over("value") >= FEWEST_LEARNERS)
    values = sorted(learners["value"].unique(), key=lambda value: (value.casefold() not in CONTROLS, value))
    if len(values) < 2 or not learners["reviews"].sum():
        return []
    reviews = pl.col("reviews")
    tested = learners.filter(reviews > 0).with_columns(
        outcome=pl.col("recalled") / reviews, weight=reviews / (1 + ANSWER_CORRELATION * (reviews - 1))
    )
    recall = _effects(tested, values) if min((tested["value"] == each).sum() for each in values) > 2 else {}
    pace = _effects(learners.with_columns(outcome=reviews / pl.col("days"), weight=1.0), values)
    return [Arm(each, int((learners["value"] == each).sum()), recall.get(each), pace[each]) for each in values]


def _learners(answers: pl.DataFrame) -> pl.DataFrame:
    """Each counts for the arm that they began in, from then to the experiment's end, whether or not they went on.

    Their level is from the answers before it. For someone who has none, it is from the words that they met on their
    first day, at first sight.
    """
    time, is_in = pl.col("time"), pl.col("value").is_not_null()
    start, end = time.filter(is_in).min().over("learner"), time.filter(is_in).max()
    item = "word", "format"
    gain = pl.col("correct") - (pl.sum("correct").over(item) + pl.mean("correct")) / (pl.len().over(item) + 1)
    rows = answers.with_columns(start=start, end=end, gain=gain).drop_nulls("start")
    is_before, is_review = time < pl.col("start"), (pl.col("gap") >= REVIEW_GAP).fill_null(False)
    is_new = pl.col("gap").is_null() & (time < pl.col("start") + DAY)
    rows = rows.with_columns(
        tells_level=pl.when(is_before.any().over("learner")).then(is_before).otherwise(is_new),
        is_counted=is_review & time.is_between("start", "end"),
        is_earlier=is_review & is_before & (time >= pl.col("start") - 28 * DAY),
    )
    return rows.group_by("learner", maintain_order=True).agg(
        value=pl.col("value").drop_nulls().first().cast(pl.String),
        is_loyal=pl.col("value").drop_nulls().n_unique() == 1,
        level=(pl.col("gain") * pl.col("tells_level")).sum() / (pl.sum("tells_level") + PRIOR_ANSWERS),
        earlier_reviews=pl.sum("is_earlier").sqrt(),
        reviews=pl.sum("is_counted"),
        recalled=(pl.col("is_counted") & (pl.col("correct") == 1)).sum(),
        days=((pl.col("end") - pl.col("start")).first() / DAY).clip(1),
    )


def _effects(learners: pl.DataFrame, values: list[str]) -> dict[str, Effect]:
    outcome, weight = (learners[name].to_numpy().astype(float) for name in ("outcome", "weight"))
    is_of = np.column_stack([(learners["value"] == each).to_numpy() for each in values]).astype(float)
    arms = np.column_stack([np.ones(len(outcome)), is_of[:, 1:]])
    before = [column for column in learners.select("level", "earlier_reviews").to_numpy().T if np.ptp(column)]
    plain, adjusted = (_regression(design, outcome, weight) for design in (arms, np.column_stack([arms, *before])))
    means = (weight * outcome) @ is_of / (weight @ is_of)
    return {
        value: Effect(float(means[at]), plain[at] if at else None, adjusted[at] if at else None)
        for at, value in enumerate(values)
    }


def _regression(design: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> list[Difference]:
    """Weighted least squares, with 95% intervals that need no equal variances (HC3)."""
    influence = np.linalg.pinv(design.T @ (weight[:, None] * design)) @ (design.T * weight)
    estimates, leverage = influence @ outcome, (design * influence.T).sum(axis=1)
    errors = np.linalg.norm(influence * (outcome - design @ estimates) / (1 - leverage.clip(max=0.99)), axis=1)
    halves = errors * stdtrit(max(len(outcome) - design.shape[1], 1), 0.975)
    return [
        Difference(*map(float, (each, each - half, each + half))) for each, half in zip(estimates, halves, strict=True)
    ]

"""Whether a day, or a group, departs from what the champion expected by more than chance.

Each learner's answers of a day give a shift in logits. Learners have good and bad days, and so has the app, so neither
a learner nor a day can prove much alone. The shifts are then averaged over the last day, the last two, and so on.
"""

import numpy as np
import polars as pl
from scipy.special import ndtri

from .groups import ALL

MISGRADED = 0.3  # answers are weighted as suits a test for this share of the right ones marked wrong
SUREST = 0.9  # the most that a probability counts for
LEARNER_SD, LEAST_LEARNER_SD = 0.35, 0.15  # logits: how far a learner's day departs for no reason
DAY_SD = 0.04  # the same for all learners together
DAY_CORRELATION = 0.05  # of a group's days, since the same learners come back
TOLERANCE = 0.03  # a lasting shift that any model may have
# The chance of a false alarm, for all answers and again for all groups: from a day's fall, and from each other test.
FALSE_FALLS, FALSE_OTHERS = 0.007, 0.0003
FEWEST_ANSWERS = 100
SPANS = (1, 2, 4, 7, 14, 21, 28)  # of days with answers
MOST_OF_ONE = 3.0  # standard deviations that one learner's day counts for
PRIOR_LEARNERS, ROUNDS = 20, 4
UNBROKEN = 0.8  # of the best span's evidence, which all days since the last alert have if it is the same departure


def shifts(scores: pl.DataFrame) -> pl.DataFrame:
    """For each `value` of one day: its learners' mean `shift`, the same with each `bounded`, and their `precision`.

    How far learners depart for no reason is learnt from how those of one value differ on the day.
    """
    chance = pl.col("chance").cast(pl.Float64)
    sure = chance.clip(0.01, SUREST)
    weight, noise = (1 + MISGRADED * sure / (1 - sure)).log() - np.log(1 - MISGRADED), sure * (1 - sure)
    learners = scores.group_by("value", "learner").agg(
        shift=(weight * (pl.col("correct") - chance)).sum() / (weight * noise).sum(),
        noise=(weight**2 * noise).sum() / (weight * noise).sum() ** 2,
    )
    variance = LEARNER_SD**2
    for _ in range(ROUNDS):  # few learners move it little
        values, dispersion = _by_value(learners, variance)
        variance = max(
            variance + (dispersion - 1) * len(learners) / float(values["precision"].sum()), LEAST_LEARNER_SD**2
        )
    return values.select("value", "shift", "bounded", pl.col("precision") / dispersion)


def _by_value(learners: pl.DataFrame, variance: float) -> tuple[pl.DataFrame, float]:
    """With how much more the learners of one value vary than their noise and this variance explain."""
    precision = 1 / (pl.col("noise") + variance)
    bounded = pl.col("shift").clip(-MOST_OF_ONE / precision.sqrt(), MOST_OF_ONE / precision.sqrt())
    shift, mean = ((each * precision).sum() / precision.sum() for each in (pl.col("shift"), bounded))
    values = learners.group_by("value").agg(
        shift=shift, bounded=mean, precision=precision.sum(), squares=((bounded - mean) ** 2 * precision).sum()
    )
    return values, (float(values["squares"].sum()) + PRIOR_LEARNERS) / (len(learners) - len(values) + PRIOR_LEARNERS)


def with_alerts(days: pl.DataFrame) -> pl.DataFrame:
    """The rows of whole days, with the day on which a departure `began`, or null where there is none.

    After an alert the evidence starts afresh, so what lasts is told again only when it has been shown again.
    """
    precision, pull, column = pl.col("precision"), pl.col("precision") * pl.col("bounded"), ("day", "group")
    rest = precision.sum().over(column) - precision + 1e-9
    is_group = (pl.col("group") != ALL) & (pl.len().over(column) > 1)
    days = days.sort("group", "value", "day")
    tests = days.select(
        "answers",
        "shift",
        weight=1 / (1 / precision + DAY_SD**2),
        apart=pl.col("bounded") - (pull.sum().over(column) - pull) / rest,
        apart_weight=1 / (1 / precision + is_group / rest + DAY_SD**2),
        is_tested=is_group | (pl.col("group") == ALL),
        tests=pl.when(is_group).then(is_group.sum().over("day")).otherwise(1),
        history=pl.int_range(1, pl.len() + 1).over("group", "value"),
    )
    evidence, began, last = _Evidence(tests), np.full(len(days), -1), -1
    rows, history = np.arange(len(days)), tests["history"].to_numpy()
    for row in np.flatnonzero(
        np.max([evidence.of(rows, np.minimum(span, history)) for span in SPANS], axis=0) > 1
    ).tolist():
        longest = min(history[row], row - last, SPANS[-1])
        found = evidence.of(np.full(longest, row), np.arange(1, longest + 1))
        if found[np.minimum(SPANS, longest) - 1].max() > 1:
            is_unbroken = row - last == longest < history[row] and found[-1] > UNBROKEN * found.max()
            began[row] = began[last] if is_unbroken and evidence.agree(row, last) else row - found.argmax()
            last = row
    return days.with_columns(began=days["day"].gather(pl.Series(began).replace(-1, None)))


class _Evidence:
    """Of the rows of a series, which are in order of group and day."""

    def __init__(self, tests: pl.DataFrame) -> None:
        self._is_tested, self._shift = tests["is_tested"].to_numpy(), tests["shift"].to_numpy()
        self._thresholds = -ndtri(np.array([FALSE_OTHERS, FALSE_FALLS]) / tests.select("tests").to_numpy())
        terms = tests.select(
            "answers",
            "weight",
            pl.col("shift") * pl.col("weight"),
            "apart_weight",
            pl.col("apart") * pl.col("apart_weight"),
        )
        self._totals = np.vstack([np.zeros(terms.width), terms.to_numpy().cumsum(axis=0)])

    def of(self, rows: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Over the span that ends with each row, as a share of what an alert takes."""
        answers, weight, pull, apart_weight, apart = (self._totals[rows + 1] - self._totals[rows + 1 - spans]).T
        own = (np.abs(pull) - TOLERANCE * weight) / np.sqrt(weight + 1e-9)
        apart = np.sign(pull) * apart / np.sqrt((apart_weight + 1e-9) * (1 + DAY_CORRELATION * (spans - 1)))
        deviations = np.minimum(own, apart) * self._is_tested[rows]
        return (
            deviations * (answers >= FEWEST_ANSWERS) / self._thresholds[rows, ((spans == 1) & (pull < 0)).astype(int)]
        )

    def agree(self, row: int, other: int) -> bool:
        return bool(self._shift[row] * self._shift[other] > 0)

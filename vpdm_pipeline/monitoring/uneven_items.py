"""Items that are harder for one group than for others of the same level: differential item functioning."""

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

FEWEST_LEARNERS = 15  # who answered the item, in the group and outside it
LEAST_SHIFT = 1.0  # logits
FALSE_ALARMS = 0.01  # items expected by chance, for a column
ROUNDS = 5


def uneven_items(firsts: pl.DataFrame) -> pl.DataFrame:
    """From each learner's first answer to each item, in order of time, with the group's `value`. The surest first.

    A word is tried as a whole too, and is then listed with no format, in place of its items.
    """
    firsts = firsts.select("learner", "word", "format", "value", "correct", "is_first_of_word").drop_nulls("value")
    sizes = firsts.group_by("value").agg(pl.n_unique("learner"))["learner"]
    if len(sizes) < 2 or not (sizes >= FEWEST_LEARNERS).any():
        return pl.DataFrame()
    firsts = firsts.with_columns(chance=_by_level_and_difficulty(firsts))
    words = _harder(firsts.filter("is_first_of_word"), ["word"])
    items = _harder(firsts, ["word", "format"]).join(words, ["word", "value"], "anti")
    return pl.concat([words, items], how="diagonal").sort("deviations", "word", "value", descending=True)


def _by_level_and_difficulty(firsts: pl.DataFrame) -> np.ndarray:
    """A Rasch model, in which a group may also find a whole format easier or harder."""
    learner, word, format_, value = (
        firsts[name].to_physical().to_numpy().astype(np.int64) for name in ("learner", "word", "format", "value")
    )
    formats, correct = format_.max() + 1, firsts["correct"].to_numpy().astype(np.float32)
    factors = [value * formats + format_, word * formats + format_, learner]
    effects, logit = [np.zeros(ids.max() + 1) for ids in factors], np.zeros(len(firsts), np.float32)
    for _ in range(ROUNDS):
        for ids, effect in zip(factors, effects, strict=True):
            chance = expit(logit)
            step = (np.bincount(ids, correct - chance) - effect / 2) / (np.bincount(ids, chance * (1 - chance)) + 1 / 2)
            effect += (step := step.clip(-1.5, 1.5))
            logit += step.astype(np.float32)[ids]
    return expit(logit)


def _harder(firsts: pl.DataFrame, item: list[str]) -> pl.DataFrame:
    chance = pl.col("chance").cast(pl.Float64)
    totals = {
        "learners": pl.len(),
        "right": pl.sum("correct"),
        "expected": chance.sum(),
        "noise": (chance * (1 - chance)).sum(),
    }
    cells = firsts.group_by(*item, "value").agg(**totals)
    cells = cells.with_columns((pl.sum(name).over(item) - pl.col(name)).alias(f"other_{name}") for name in totals)
    cells = cells.filter(pl.min_horizontal("learners", "other_learners") >= FEWEST_LEARNERS)
    shift, other_shift = (
        (pl.col(f"{side}right") - pl.col(f"{side}expected")) / pl.col(f"{side}noise") for side in ("", "other_")
    )
    error = (1 / pl.col("noise") + 1 / pl.col("other_noise")).sqrt()
    continuity = 0.5 * error**2  # half an answer, as in the test of Mantel and Haenszel
    share, other_share = pl.col("right") / pl.col("learners"), pl.col("other_right") / pl.col("other_learners")
    found = cells.with_columns(deviations=(other_shift - shift - continuity) / error).filter(
        other_shift - shift > LEAST_SHIFT,
        pl.col("deviations") > -ndtri(FALSE_ALARMS / max(len(cells), 1)),
        share < other_share,
    )
    return found.select(*item, "value", "learners", "deviations", share_correct=share, others_share_correct=other_share)

"""The columns of `[columns] groups`, which answers lose on their way to a model."""

import numpy as np
import polars as pl

from ..logs.schema import GROUP, groups_among
from ..messages import printable

ALL = ""  # the `group` and the `value` of a row that is of all answers
LONGEST_NAME = 80


def with_groups(answers: pl.DataFrame, log: pl.LazyFrame) -> pl.DataFrame:
    """Decoded `answers`, which are all those of some learners, with the groups that they have in the canonical `log`.

    Like answers take theirs in the order of the log.
    """
    if not (groups := groups_among(log.collect_schema())):
        return answers
    names = pl.col("learner", "word", "format").cast(pl.String)
    key = pl.struct(names, "correct", pl.col("timestamp").dt.epoch("s")).hash().alias("key")
    is_theirs = pl.col("learner").is_in(answers["learner"].unique().cast(pl.String).implode())
    found = log.filter(is_theirs).select(key, *groups).collect().sort("key", maintain_order=True)
    own = answers.select(key).with_row_index().sort("key", maintain_order=True)
    keys, theirs = own["key"].to_numpy(), found["key"].to_numpy()
    at = theirs.searchsorted(keys) + np.arange(len(own)) - keys.searchsorted(keys)
    place = np.empty(len(own), dtype=np.intp)
    place[own["index"].to_numpy()] = np.where(at < theirs.searchsorted(keys, "right"), at, -1)
    return answers.hstack(found.select(pl.col(groups).gather(pl.Series(place).replace(-1, None))))


def group_name(column: str, value: str) -> str:
    """As in a sentence: platform "ios", or no platform."""
    name = column.removeprefix(GROUP)
    return printable(f'{name} "{value[:LONGEST_NAME]}"' if value else f"no {name}")


def members(log: pl.LazyFrame) -> pl.DataFrame:
    """From `learner`, `timestamp` and a group: each `learner`, and the `value` of their latest answer that has one."""
    rows = log.select("learner", "timestamp", value=pl.last()).drop_nulls("value")
    latest = rows.group_by("learner", "value").agg(pl.max("timestamp"), pl.len()).collect(engine="streaming")
    latest = latest.sort("learner", "timestamp", "len", "value")
    return latest.unique("learner", keep="last", maintain_order=True).select("learner", "value")

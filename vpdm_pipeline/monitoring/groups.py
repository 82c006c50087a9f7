"""The columns of `[columns] groups`, which answers lose on their way to a model."""

import polars as pl

from ..logs.schema import GROUP, groups_among
from ..messages import printable

LONGEST_NAME = 80


def with_groups(answers: pl.DataFrame, log: pl.LazyFrame) -> pl.DataFrame:
    """Decoded `answers` with the groups that they have in the canonical `log`."""
    if not (groups := groups_among(log.collect_schema())):
        return answers
    keys = [pl.col("learner", "word").cast(pl.String), "correct", pl.col("timestamp").dt.epoch("s")]
    log = log.select(pl.struct(keys).hash().alias("key"), *groups)
    found = log.collect().unique("key", keep="first")
    return (
        answers.with_columns(key=pl.struct(keys).hash()).join(found, "key", "left", maintain_order="left").drop("key")
    )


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

"""The report's comparison of the groups of `[columns] groups`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..dataset.encoding import decode
from ..dataset.split import Dataset, Part
from ..logs.schema import GROUP, groups_among
from ..monitoring.arms import Arm, compare_arms, with_reviews
from ..monitoring.groups import with_groups
from ..monitoring.uneven_items import uneven_items
from ..monitoring.weak_groups import by_value

MOST_SHOWN = 12


@dataclass(frozen=True)
class Comparison:
    name: str
    values: list[dict[str, Any]]  # where the model is worse, and then the largest
    not_shown: int
    worse: list[str]
    items: list[dict[str, Any]]
    arms: list[Arm]


def comparisons(
    scored: Dataset, chance: np.ndarray, log: pl.LazyFrame, test_log: pl.LazyFrame | None = None
) -> list[Comparison]:
    """`chance` is of the test rows of `scored`. The logs are the canonical rows that it was made of."""
    if not (columns := groups_among(log.collect_schema())):
        return []
    answers = with_groups(decode(scored.rows, scored.learners, scored.vocabulary), log)
    test = (
        answers.filter(scored.part == Part.TEST.value)
        if test_log is None
        else with_groups(scored.log(Part.TEST), test_log)
    )
    test = test.with_columns(
        *(pl.lit(None, pl.String).alias(name) for name in columns if name not in test), chance=chance
    )
    answers = with_reviews(answers.with_columns(_as_enum(answers[column]) for column in columns))
    firsts = answers.filter(pl.struct("learner", "word", "format").hash().is_first_distinct())
    firsts = firsts.with_columns(is_first_of_word=pl.struct("learner", "word").hash().is_first_distinct())
    return [_of_column(column, test, answers, firsts) for column in columns]


def _of_column(column: str, test: pl.DataFrame, answers: pl.DataFrame, firsts: pl.DataFrame) -> Comparison:
    test, answers, firsts = (table.rename({column: "value"}) for table in (test, answers, firsts))
    values = by_value(test.drop_nulls("value")).with_columns(is_worse=pl.col("off") | pl.col("told_apart_worse"))
    values = values.sort("is_worse", "answers", descending=True, maintain_order=True)
    return Comparison(
        column.removeprefix(GROUP),
        values.head(MOST_SHOWN).to_dicts(),
        max(len(values) - MOST_SHOWN, 0),
        values.filter("is_worse")["value"].to_list(),
        uneven_items(firsts).to_dicts(),
        compare_arms(answers),
    )


def _as_enum(values: pl.Series) -> pl.Series:
    return values.cast(pl.Enum(values.drop_nulls().unique().sort()))

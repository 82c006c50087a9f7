"""What monitoring and groups keep of a learner: their scores, a group of their own, and their place in a class."""

import re
from contextlib import suppress
from itertools import chain

import polars as pl

from ..logs.schema import groups_among
from ..pipeline.home import Home
from ..pipeline.scores import Scores
from ..pipeline.series import Series
from ..reports.classes import page_name
from ..storage import scan_parquet
from .mentions import Mentions, is_distinctive
from .records import redact_file


def scored_among(home: Home, learners: set[str]) -> set[str]:
    """Their logs may be long gone."""
    return {learner for scores in Scores(home).files() for learner in scores["learner"].unique() if learner in learners}


def own_groups(home: Home, learners: set[str]) -> set[str]:
    """The values that nobody else has, where such a value could name them, as an e-mail address does."""
    logs = map(scan_parquet, home.store.glob("parsed/*/content/rows.parquet"))
    theirs, others = set[str](), set[str]()
    for table in chain(logs, map(pl.DataFrame.lazy, Scores(home).files())):
        with suppress(pl.exceptions.PolarsError, OSError):
            for column in groups_among(table.collect_schema()):
                pairs = table.select(pl.col("learner").is_in([*learners]), pl.selectors.by_name(column))
                for is_theirs, value in pairs.drop_nulls().unique().collect().iter_rows():
                    (theirs if is_theirs else others).add(value)
    return set(filter(is_distinctive, theirs - others))


def erase_scores(home: Home, learners: set[str], mentions: Mentions) -> None:
    """The series follows at once, and raises no alert."""
    if not home.monitoring.exists():
        return
    with home.lock("ledger"):
        Scores(home).erase(learners, mentions.in_name)
        Series.of(home).save(home)


def remove_pupils(home: Home, learners: set[str]) -> None:
    """From the class pages in `reports/`: their rows, and their own pages."""
    names = {*map(page_name, learners)}
    rows = re.compile(rf'(?s)<tr data-pupil="(?:{"|".join(names)})">.*?</tr>')
    for page in home.reports.rglob("*.html"):
        if page.stem in names:
            page.unlink()
        else:
            redact_file(page, lambda html: rows.sub("", html))

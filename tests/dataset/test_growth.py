"""Tonight's split as last night's with rows added, and the sample that is scored."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from vpdm_pipeline.dataset import scored
from vpdm_pipeline.dataset.encoding import decode
from vpdm_pipeline.dataset.growth import NotGrownError, grown
from vpdm_pipeline.dataset.split import Part, split
from vpdm_pipeline.simulation.cohort import simulate

LOG = simulate(learners=30, words=40, answers=3_000, days=20, seed=2).log().sort("timestamp")
FIRST = LOG["learner"].min()


def rows_of(log):
    return sorted(log.cast({pl.Enum: pl.String}).select(LOG.columns).rows(), key=str)


def named(rows, dataset):
    return rows_of(decode(rows, dataset.learners, dataset.vocabulary))


def seen_by_the_evaluation_fit(dataset):
    return set(dataset.identities(Part.TRAIN, Part.VALIDATION, by_minute=False))


NIGHTS = {
    "later": pl.int_range(pl.len()) >= 2_700,
    "backdated": (pl.int_range(pl.len()) < 1_500) & (pl.col("learner") < "sim-00010"),
    "scattered": pl.int_range(pl.len()) % 7 == 0,
    "a learner who sorts first": pl.col("learner") == FIRST,
    "a word and a format": (pl.col("word") == LOG["word"].min()) | (pl.col("format") == "F1"),
}


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("is_new", NIGHTS.values(), ids=NIGHTS)
def test_the_added_rows_are_the_new_ones_and_no_fit_is_tested_on_what_it_has_seen(is_new, timed):
    log = LOG.with_columns(new=is_new, timestamp=pl.when(timed).then("timestamp"))
    old, new = (log.filter(pl.col("new") == side).drop("new") for side in (False, True))
    parent = split(old.lazy())
    dataset, added = grown(split(log.drop("new").lazy()), parent)
    assert len(new) and named(added.to_all, dataset) == rows_of(new)
    trained = named(parent.only(Part.TRAIN), parent) + named(added.to_train, dataset)
    assert sorted(trained, key=str) == named(dataset.only(Part.TRAIN), dataset)
    assert seen_by_the_evaluation_fit(parent) <= seen_by_the_evaluation_fit(dataset)


def test_a_split_without_a_parent_would_test_on_rows_that_were_trained_on():
    parent = split(LOG.filter(~NIGHTS["backdated"]).lazy())
    assert not seen_by_the_evaluation_fit(parent) <= seen_by_the_evaluation_fit(split(LOG.lazy()))


def one(column, change):
    return pl.when(pl.int_range(pl.len()) == 5).then(change).otherwise(column).alias(column)


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log[1:],
        lambda log: log.filter(pl.col("learner") != FIRST),
        lambda log: log.with_columns(one("correct", 1 - pl.col("correct"))),
        lambda log: log.with_columns(one("word", pl.lit("another"))),
        lambda log: log.with_columns(one("timestamp", pl.col("timestamp") + timedelta(seconds=1))),
        lambda log: log.with_columns(one("response_time", pl.lit(9.0, pl.Float32))),
        lambda log: log.drop("response_time"),
    ],
)
def test_any_answer_that_is_removed_or_edited_is_noticed_among_new_ones(change):
    log = LOG.with_columns(response_time=pl.when(pl.col("correct") == 1).then(pl.lit(2.0, pl.Float32)))
    parent = split(log[:2_500].lazy())
    grown(split(log.lazy()), parent)
    with pytest.raises(NotGrownError):
        grown(split(change(log).lazy()), parent)


def test_a_large_log_is_scored_on_whole_learners_who_stay_the_same_overnight(monkeypatch):
    whole, before = split(LOG.lazy()), split(LOG[:2_950].lazy())
    assert scored.scored(whole) is whole
    monkeypatch.setattr(scored, "MOST_TEST_ROWS", 200)
    sample = scored.scored(whole)
    chosen = np.unique(sample.rows.learner)
    assert 1_000 <= len(sample.rows) == whole.sizes()[chosen].sum() < 1_500
    assert len(set(chosen) ^ set(scored.scored(before).rows.learner)) <= 1

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.monitoring import marked_wrong
from vpdm_pipeline import RequestError


@pytest.fixture(scope="module")
def school(served, small_log):
    """One word is badly taught to the first 20 learners. One of them guesses, and one has stopped."""
    pupils, rng = small_log["learner"].unique().sort().to_list()[:20], np.random.default_rng(0)
    word = small_log.group_by("word").agg(pl.n_unique("learner")).sort("learner", "word")["word"][-12]
    log = marked_wrong(small_log, 0.85 * (pl.col("learner").is_in(pupils) & (pl.col("word") == word)), rng)
    log = marked_wrong(log, 0.6 * (pl.col("learner") == pupils[0]), rng)
    log = log.filter((pl.col("learner") != pupils[1]) | (pl.col("timestamp") < pl.max("timestamp") - timedelta(55)))
    return served(log), log, pupils, word


def test_the_badly_taught_word_heads_the_list_with_its_true_counts(school):
    model, log, pupils, word = school
    first = model.group(pupils)["words"][0]
    theirs = log.filter(pl.col("learner").is_in(pupils), word=word)
    counts = theirs.filter(correct=0)["learner"].n_unique(), theirs["learner"].n_unique()
    assert (first["word"], first["missed_by"], first["met_by"]) == (word, *counts)
    assert word not in [each["word"] for each in model.group(model.learners[20:])["words"]]


def test_it_says_who_is_behind_and_who_has_stopped(school):
    model, log, pupils, _ = school
    rows = {row["learner"]: row for row in model.group(pupils)["learners"]}
    assert [*rows][-1] == pupils[0] and rows[pupils[0]]["behind"] and rows[pupils[1]]["stopped"]
    for row in rows.values():
        idle = log["timestamp"].max() - log.filter(learner=row["learner"])["timestamp"].max()
        assert row["correct"] < row["typical_correct"] or not row["behind"]
        assert idle > timedelta(7) or not row["stopped"]


def test_an_earlier_day_knows_nothing_of_later_answers(school):
    model, log, pupils, _ = school
    reply = model.group(pupils, at="2024-01-31")
    assert sum(row["answers"] for row in reply["learners"]) == len(
        log.filter(pl.col("learner").is_in(pupils), pl.col("timestamp").dt.month() == 1)
    )
    met = [point["words_met"] for point in reply["over_time"]]
    assert met == sorted(met) and met[0] < met[-1] and reply["over_time"][-1]["time"] == reply["as_of"]


def test_unknown_ids_are_named_and_a_pupil_counts_once(school):
    model, _, pupils, _ = school
    reply = model.group([pupils[3], "nobody", pupils[3], 7])
    assert [row["learner"] for row in reply["learners"]] == [pupils[3]] and reply["unknown"] == ["nobody", "7"]
    assert model.group(["nobody"])["learners"] == []
    with pytest.raises(RequestError, match="learners"):
        model.group([])


@pytest.mark.slow
def test_a_real_pupil_who_is_mostly_right_on_few_words_is_not_last(real):
    model, log, _ = real("slam_es_en")
    record = log.group_by("learner").agg(pl.len(), pl.mean("correct")).sort("len", "learner")
    few = record.filter(pl.col("correct").is_between(0.83, 0.85))["learner"][0]
    order = [row["learner"] for row in model.group([few, *record["learner"][-240::10]])["learners"]]
    assert len(order) == 25 and order.index(few) < 20

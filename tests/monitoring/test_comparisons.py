import numpy as np
import polars as pl
import pytest

from benchmarks.monitoring import drawn, marked_wrong, real
from tests.monitoring.nights import night
from vpdm_pipeline.dataset.split import Part, split
from vpdm_pipeline.monitoring.arms import compare_arms, with_reviews
from vpdm_pipeline.monitoring.weak_groups import by_value
from vpdm_pipeline.reports.groups import comparisons
from vpdm_pipeline.simulation.cohort import simulate

IS_B = (pl.col("value") == "1").fill_null(False)


@pytest.fixture(scope="module")
def log():
    return simulate(learners=200, words=60, answers=40_000, days=20, seed=3).log().sort("learner", "timestamp")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_only_the_value_that_the_model_fails_is_marked(rng):
    rows = night(rng, groups=5).rename({"group:g": "value"})
    assert not by_value(rows).select(pl.any_horizontal("off", "told_apart_worse").any()).item()
    found = by_value(marked_wrong(rows, 0.3 * IS_B, rng))
    assert found.filter("off")["value"].to_list() == found.filter("told_apart_worse")["value"].to_list() == ["1"]


def uneven(log):
    dataset = split(log.lazy())
    [found] = comparisons(dataset, np.full(dataset.count(Part.TEST), 0.5), log.lazy())
    return [(item["word"], item["format"], item["value"]) for item in found.items]


def test_a_word_that_is_harder_for_one_group_is_listed_and_a_weaker_group_alone_is_not(log, rng):
    share = pl.mean("correct").over("learner")
    assert uneven(log.with_columns((share > share.median()).cast(pl.String).alias("group:g"))) == []
    word, log = log["word"].mode().min(), log.with_columns(drawn(log, 2, rng))
    is_faulty = (pl.col("word") == word) & (pl.col("group:g") == "1")
    assert uneven(marked_wrong(log, 0.7 * is_faulty, rng)) == [(word, None, "1")]


@pytest.mark.parametrize("has_test_log", [False, True])
def test_answers_without_times_keep_their_own_groups(log, rng, has_test_log):
    log = log.with_columns(timestamp=pl.lit(None, log.schema["timestamp"]))
    log = log.with_columns(pl.Series("group:g", rng.choice(["a", "b"], len(log), p=[0.7, 0.3])))
    test_log = log.tail(8_000).lazy() if has_test_log else None
    dataset = split(log.lazy(), test_log=test_log)
    [found] = comparisons(dataset, rng.random(dataset.count(Part.TEST)), log.lazy(), test_log)
    a, b = found.values
    assert b["answers"] / a["answers"] == pytest.approx(3 / 7, abs=0.03) and found.worse == []
    assert a["observed"] == pytest.approx(b["observed"], abs=0.03)


def in_arms(answers, rng):
    return answers.with_columns(value=pl.when(pl.col("time") > pl.median("time")).then(drawn(answers, 2, rng)))


def test_a_planted_effect_is_found_at_its_size_though_one_arm_began_stronger(log, rng):
    answers = with_reviews(log)
    before = pl.col("correct").filter(pl.col("time") <= answers["time"].median()).mean().over("learner")
    luck = drawn(answers, 100, rng).cast(int) / 100
    arm = (before + 0.3 * luck > (before + 0.15).median()).cast(pl.Int8).cast(pl.String)
    answers = answers.with_columns(value=pl.when(pl.col("time") > pl.median("time")).then(arm))
    share = 0.1 / pl.col("correct").filter(IS_B & (pl.col("gap") >= 12 * 3_600)).mean() * IS_B
    baseline, treated = compare_arms(marked_wrong(answers, share, rng))
    assert baseline.recall.adjusted is None and treated.recall.plain.low > -0.1
    assert treated.recall.adjusted.low < -0.1 + 0.02 and treated.recall.adjusted.high < -0.03


def test_an_arm_whose_learners_quit_has_fewer_reviews_a_day(log, rng):
    answers = in_arms(with_reviews(log), rng).with_columns(pl.col("value").replace("1", "Control"))
    has_quit = (pl.col("value") == "0") & (pl.col("time") > pl.quantile("time", 0.75))
    control, treated = compare_arms(answers.filter(~has_quit.fill_null(False)))
    assert control.value == "Control" and treated.reviews_a_day.adjusted.high < -0.25 * control.reviews_a_day.mean


def test_a_column_that_changes_within_learners_is_no_experiment(log, rng):
    assert compare_arms(with_reviews(log).with_columns(value=rng.integers(2, size=len(log)).astype(str))) == []


@pytest.mark.slow
def test_random_arms_of_real_learners_hold_zero_95_times_in_100(real_data, rng):
    answers = with_reviews(real(real_data, "slam_es_en").sort("learner", "timestamp"))
    found = [compare_arms(in_arms(answers, rng))[1].recall.adjusted for _ in range(200)]
    assert 0.91 <= np.mean([each.low <= 0 <= each.high for each in found]) <= 0.99

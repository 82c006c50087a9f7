import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tests.monitoring.nights import night
from vpdm_pipeline.evaluation.metrics import Resampler, interval
from vpdm_pipeline.monitoring.figures import figures
from vpdm_pipeline.monitoring.series import exported, of_day


def test_the_figures_are_scikit_learns_and_the_intervals_a_bootstraps():
    rows = night(np.random.default_rng(0), learners=400, each=40, groups=2).with_columns(pl.col("chance").round(2))
    rows = rows.with_columns(pl.col("correct") * (pl.col("learner").cast(int) % 20 > 1).cast(pl.Int8))
    for found in figures(rows, ["group:g"]).to_dicts():
        own = rows.filter(pl.col("group:g") == found["group:g"])
        correct, chance = own["correct"].to_numpy(), own["chance"].to_numpy()
        assert found["auc"] == pytest.approx(roc_auc_score(correct, chance))
        assert found["log_loss"] == pytest.approx(log_loss(correct, chance), abs=0.02)
        resampler = Resampler(own["learner"].cast(int).to_numpy())
        for name, values in (("auc", resampler.aucs(correct, chance)), ("gap", resampler.means(correct - chance))):
            assert found[f"{name}_high"] - found[f"{name}_low"] == pytest.approx(np.ptp(interval(values)), rel=0.2)


def test_one_learner_has_the_interval_of_independent_answers_and_one_outcome_no_auc():
    rows = night(np.random.default_rng(0), learners=1, each=400)
    [found], share = figures(rows, ["day"]).to_dicts(), rows["correct"].mean()
    assert found["observed_high"] - share == pytest.approx(1.96 * (share * (1 - share) / 400) ** 0.5)
    assert figures(rows.filter(correct=1), ["day"])["auc", "auc_low"].row(0) == (None, None)


def test_a_day_of_two_versions_has_rows_for_each_and_recall_counts_only_reviews():
    rows = night(np.random.default_rng(0), learners=10, each=10, groups=2)
    is_review = pl.int_range(pl.len()) % 10 == 0
    rows = rows.with_columns(version=1 + pl.int_range(pl.len()) // 70, promised=pl.when(is_review).then(0.9))
    table = exported(of_day(rows).with_columns(began=None)).filter(group="")
    assert table["version", "answers", "reviews", "alert"].rows() == [(1, 70, 7, False), (2, 30, 3, False)]
    assert table["recall_observed"][0] == pytest.approx(rows.head(70).filter(is_review)["correct"].mean())

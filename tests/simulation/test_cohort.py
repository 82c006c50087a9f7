from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.simulation import cohort as cohort_module
from vpdm_pipeline.simulation.cohort import START, simulate
from vpdm_pipeline.simulation.world import GUESS, SLIP


@pytest.fixture(scope="module")
def cohort():
    return simulate(learners=300, words=2000, answers=300_000)


@pytest.fixture(scope="module")
def log(cohort):
    return cohort.log()


def test_the_log_is_canonical_and_of_the_size_asked(cohort, log):
    assert log.schema == SCHEMA and len(log) == 300_000
    assert set(log["word"]) == set(cohort.words) and len(cohort.words) == 2000
    assert log["learner"].unique(maintain_order=True).equals(cohort.truth["learner"])
    assert set(log["format"]) == {"F1", "F2", "F3", "F4", "F5"} and log["learner"][0] == "sim-00001"
    counts = log["learner"].value_counts()["count"]
    assert 50 <= counts.min() < counts.max() / 5
    assert log["timestamp"].min() >= START and log["timestamp"].max() <= START + timedelta(days=90)
    assert log.select(pl.col("timestamp").diff().over("learner").min()).item() > timedelta(0)


def test_answers_show_the_true_sizes_and_contrasts(cohort, log):
    shares = log.pivot("format", index="learner", values="correct", aggregate_function="mean")
    both = cohort.truth.join(shares, on="learner")
    assert both["vocabulary_size"].min() < 1000 and both["vocabulary_size"].max() > 10_000
    assert both.select(pl.corr("vocabulary_size", pl.sum_horizontal("^F.$"), method="spearman")).item() > 0.9
    for skill, format_ in [("listening", "F3"), ("spelling", "F4"), ("reading", "F5")]:
        assert both.select(pl.corr(skill, pl.col(format_) - pl.col("F1"))).item() > 0.6


def test_practice_helps_and_is_forgotten(log):
    gaps = log.with_columns(gap=pl.col("timestamp").diff().over("learner", "word")).filter(format="F1")
    first, soon, late = (
        gaps.filter(when)["correct"].mean()
        for when in (pl.col("gap").is_null(), pl.col("gap") < timedelta(days=1), pl.col("gap") > timedelta(days=20))
    )
    assert soon > late + 0.04 and soon > first + 0.08


def test_the_true_size_is_what_a_test_on_every_word_measures():
    crammers = simulate(learners=6, words=20_000, answers=600_000, days=1000)
    fresh = simulate(learners=6, words=20_000, answers=6, days=1000)
    assert (crammers.truth["vocabulary_size"] > fresh.truth["vocabulary_size"]).all()
    first = crammers.log().unique(["learner", "word"], keep="first", maintain_order=True).filter(format="F1")
    shares = first.group_by("learner").agg(pl.col("correct").mean()).sort("learner")["correct"].to_numpy()
    measured = 20_000 * (shares - GUESS[0]) / (1 - SLIP[0] - GUESS[0])
    np.testing.assert_allclose(measured, fresh.truth["vocabulary_size"], atol=800)


def test_newcomers_answer_by_their_true_size(cohort):
    newcomers = cohort.newcomers(5, seed=1)
    for learner, size in newcomers.truth.select("learner", "vocabulary_size").iter_rows():
        share = newcomers.ask(learner, newcomers.words).mean()
        assert 20_000 * (share - GUESS[0]) / (1 - SLIP[0] - GUESS[0]) == pytest.approx(size, abs=300)
    assert newcomers.ask("sim-new-00001", ["cat", "dog"], ["F3", "F4"]).shape == (2,)
    assert not newcomers.truth.equals(cohort.newcomers(5, seed=2).truth)


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.parquet"])
def test_a_written_log_is_the_log_and_repeats_byte_for_byte(tmp_path, monkeypatch, name):
    monkeypatch.setattr(cohort_module, "_ROWS_AT_ONCE", 500)
    one, same, other = (simulate(learners=20, words=30, answers=2000, seed=seed) for seed in (1, 1, 2))
    one.write(tmp_path / name)
    same.write(tmp_path / "again" / name)
    assert (tmp_path / name).read_bytes() == (tmp_path / "again" / name).read_bytes()
    written = pl.read_parquet(tmp_path / name) if "parquet" in name else pl.read_csv(tmp_path / name, schema=SCHEMA)
    assert_frame_equal(written, one.log())
    assert not written.equals(other.log())
    assert_frame_equal(one.truth, simulate(learners=20, words=30, answers=2000, seed=1).truth)


@pytest.mark.parametrize("fault", [{"learners": 0}, {"words": 20_001}, {"answers": 1}, {"days": 0}, {"seed": -1}])
def test_impossible_sizes_are_refused(fault):
    with pytest.raises(VpdmError, match=next(iter(fault))):
        simulate(**{"learners": 2, "words": 5, "answers": 10} | fault)


def test_an_unknown_file_type_is_refused(cohort, tmp_path):
    with pytest.raises(VpdmError, match="parquet"):
        cohort.write(tmp_path / "log.xlsx")

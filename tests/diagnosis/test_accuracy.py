"""The diagnosis against simulated learners' truth, and against real answers."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from benchmarks.band_test import BandTest
from vpdm_pipeline.diagnosis.service import Vpdm
from vpdm_pipeline.evaluation.metrics import point_metrics
from vpdm_pipeline.fitting.fits import final_fit
from vpdm_pipeline.logs.options import Columns, LogOptions
from vpdm_pipeline.logs.read import read_log

pytestmark = pytest.mark.slow


def read(path):
    return read_log(path, columns=Columns(), options=LogOptions(), language="en")


def test_sizes_follow_the_truth_and_their_intervals_hold_it(vpdm, simulated):
    sizes, true = vpdm.sizes(), simulated.truth["vocabulary_size"]
    assert spearmanr(sizes["vocabulary_size"], true)[0] > 0.95
    assert sizes["vocabulary_size"].median() == pytest.approx(true.median(), rel=0.25)
    assert 0.85 <= ((sizes["low"] <= true) & (true <= sizes["high"])).mean() <= 0.95
    assert sizes["supported"].all()


def test_skill_contrasts_follow_the_truth(vpdm, simulated):
    skills = pl.DataFrame([each["skills"] for each in vpdm.diagnose()]).select((pl.all() / (1 - pl.all())).log())
    for skill in ("listening", "spelling", "reading"):
        assert np.corrcoef(skills[skill] - skills["recognition"], simulated.truth[skill])[0, 1] > 0.75


def test_thirty_adaptive_questions_beat_the_classical_hundred(vpdm, simulated):
    newcomers, errors = simulated.newcomers(10), []
    for i, (learner, true) in enumerate(newcomers.truth.select("learner", "vocabulary_size").iter_rows()):
        answers, test = [], BandTest.draw(newcomers.words, seed=i)
        for _ in range(30):
            question = vpdm.next(answers)
            answers.append(question | {"correct": newcomers.ask(learner, [question["word"]], question["format"])[0]})
        estimates = vpdm.next(answers)["vocabulary_size"]["estimate"], test.size(newcomers.ask(learner, test.words))
        errors.append(np.abs(np.array(estimates) - true))
    adaptive, classical = np.mean(errors, axis=0)
    assert adaptive < classical


def test_the_band_test_scales_up_the_share_correct():
    test = BandTest.draw([str(rank) for rank in range(2_500)])
    assert [int(word) // 1_000 for word in test.words] == [0] * 5 + [1] * 5 + [2] * 5
    assert test.size([1] * 7 + [0] * 7 + [1]) == 7 * 200 + 100
    assert test.size([1] * 15, guess=0.25) == 2_500
    assert test.size([1, 0, 0, 0, 0] * 3, guess=0.2) == pytest.approx(0, abs=1e-9)


def test_vocab_size_is_the_rank_at_which_the_chance_is_one_half(fit, simulated):
    vpdm = Vpdm(final_fit(fit(simulated.log(), "vocab_size")), None)
    sizes, words = vpdm.sizes(), vpdm.words()
    assert spearmanr(sizes["vocabulary_size"], simulated.truth["vocabulary_size"])[0] > 0.8
    learner, size = sizes.sort("vocabulary_size").row(100)[:2]
    word = words["word"][(words["estimated_rank"] - size).abs().arg_min()]
    assert vpdm.predict([{"learner": learner, "word": word}])["probability"][0] == pytest.approx(0.5, abs=0.01)


def test_logs_of_common_words_alone_do_not_support_a_size(fit, vpdm, simulated):
    common = vpdm.words().filter(pl.col("rank") < 800)["word"].to_list()
    fitted = final_fit(fit(simulated.log().filter(pl.col("word").is_in(common))))
    narrow, wide = Vpdm(fitted, fitted).sizes(), vpdm.sizes()
    assert narrow["supported"].mean() < 0.2
    assert (narrow["high"] / narrow["low"]).median() > 1.5 * (wide["high"] / wide["low"]).median()


def test_duolingo_answers_are_predicted_and_folding_in_helps(real):
    vpdm, _, later = real("slam_es_en")
    frozen, folded = (
        point_metrics(later["correct"].to_numpy(), vpdm.predict(later, answers)["probability"].to_numpy())
        for answers in (None, later)
    )
    assert frozen["auc"] >= 0.740 and frozen["calibration_error"] < 0.02
    assert folded["auc"] > frozen["auc"] and folded["log_loss"] < frozen["log_loss"]
    assert not vpdm.sizes()["supported"].any()


def test_words_that_were_never_seen_are_predicted(fit, real_data):
    seen, unseen = (read(real_data / f"word_complexity/{name}_words.csv") for name in ("seen", "unseen"))
    predicted = Vpdm(fit(seen, test_log=unseen).fitted, None).predict(unseen)
    assert not predicted["word_seen"].any()
    assert point_metrics(unseen["correct"].to_numpy(), predicted["probability"].to_numpy())["auc"] >= 0.81

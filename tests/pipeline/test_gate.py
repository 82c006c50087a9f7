from copy import copy
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.promotion import faults
from vpdm_pipeline import load
from vpdm_pipeline.dataset.split import Dataset, Part
from vpdm_pipeline.evaluation.assessment import Assessment
from vpdm_pipeline.fitting.fitted import Fitted
from vpdm_pipeline.promotion.gate import decide
from vpdm_pipeline.promotion.losses import Excuses
from vpdm_pipeline.promotion.screening import profile, screen
from vpdm_pipeline.promotion.trial import DIAGNOSER, PREDICTOR, Challenger, try_out
from vpdm_pipeline.promotion.verdict import Verdict
from vpdm_pipeline.settings import Gate


def judged(challenger, incumbent=None):
    return decide(try_out(challenger, incumbent, Excuses()), Gate())


@pytest.fixture(scope="module")
def incumbent(trained):
    return trained.registry.incumbent(trained.registry.champion())


@pytest.fixture(scope="module")
def challenger(trained, incumbent):
    """The champion itself."""
    folders = {PREDICTOR: trained.last(incumbent.fitted.name).folder, DIAGNOSER: trained.last("lexical_irt").folder}
    return Challenger(
        (dataset := Dataset.load(trained.last("split").folder)).learners,
        dataset,
        {role: Assessment.load(folder).chance for role, folder in folders.items()},
        {role: Fitted.load(folder / "final") for role, folder in folders.items()},
        incumbent.evidence,
    )


def test_an_equal_challenger_passes(challenger, incumbent):
    decision = judged(challenger, incumbent)
    assert decision.promoted and judged(challenger).promoted
    for figure in ("difference", "trusted_predictor_difference", "trusted_diagnoser_difference", "answers_lost"):
        assert decision.figures[figure] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("role", [PREDICTOR, DIAGNOSER])
def test_either_model_is_refused_if_its_final_fit_strays_or_it_is_worse_on_trusted_rows(challenger, incumbent, role):
    final = challenger.finals[role]
    shuffled = replace(final, vocabulary=replace(final.vocabulary, words=final.vocabulary.words[::-1]))
    decision = judged(replace(challenger, finals=challenger.finals | {role: shuffled}))
    assert not decision.promoted and "is worse than its evaluation fit" in decision.reason
    blunt = challenger.chances | {role: 0.25 + challenger.chances[role] / 2}
    decision = judged(replace(challenger, chances=blunt), incumbent)
    assert not decision.promoted and "the champion was tested on too" in decision.reason


@pytest.mark.parametrize("counts_the_same", [True, False])
def test_sizes_that_shift_are_refused_unless_they_count_other_words(challenger, incumbent, counts_the_same):
    final = challenger.finals[DIAGNOSER]
    posterior, final = final.model._posterior, replace(final, model=copy(final.model))
    scale = replace(posterior.scale, ease=posterior.scale.ease + 0.5)
    scale = scale if counts_the_same else replace(scale, weight=2 * scale.weight)
    final.model._posterior = replace(posterior, scale=scale)
    decision = judged(replace(challenger, finals=challenger.finals | {DIAGNOSER: final}), incumbent)
    assert decision.promoted != counts_the_same and ("Vocabulary sizes move by +" in decision.reason) == counts_the_same


def test_rows_that_the_champion_trained_on_are_no_evidence(challenger, incumbent):
    seen = np.sort(challenger.scored.identities(*Part))
    evidence = replace(incumbent.evidence, trained_on=seen, tested_on=seen[:0])
    decision = judged(challenger, replace(incumbent, evidence=evidence))
    assert "rows" not in decision.figures and "cannot be compared" in decision.reason


@pytest.mark.slow
def test_a_worse_challenger_is_refused_though_a_learner_is_excluded(site, webhook):
    learner = load(site.root).predictor.learners[0]
    site.configure('models = ["nmf"]', f'exclude_learners = ["{learner}"]', webhook.setting)
    assert "refused" in site.night()
    refused = site.registry.versions()[0]
    assert (refused.number, refused.decision, site.registry.champion().number) == (2, "refused", 1)
    assert refused.figures["trusted_predictor_difference"] > refused.figures["margin"]
    assert [event["event"] for event in webhook.events] == ["challenger_refused"]
    assert not load(site.root).predict([{"learner": learner, "word": "cat"}])["learner_seen"].item()


@pytest.fixture(scope="module")
def judge(incumbent, cohort):
    earlier = [Verdict("log.csv", "passed", profile(cohort.log().lazy()))]
    return lambda *parts: screen("new.csv", pl.concat(parts).lazy(), earlier, incumbent, datetime.now(UTC))[0]


@pytest.fixture(scope="module")
def next_days(cohort):
    """Two days' answers, given again later."""
    log = cohort.log().sort("timestamp").with_columns(pl.col("timestamp") + timedelta(days=3))
    return log[-2_000:-1_000], log[-1_000:]


def test_good_answers_old_or_new_do_not_hide_a_bad_day(judge, cohort, next_days):
    first, second = next_days
    assert judge(cohort.log(), first, second).status == "passed"
    assert judge(cohort.log(), faults.flipped(first, True)).status == "held"
    assert judge(cohort.log(), faults.flipped(pl.concat(next_days), faults.every(3))).status == "held"
    assert "its answers of 2024-01-1" in judge(faults.flipped(first.head(150), True), *[second] * 3).reasons[0]


def test_a_year_typed_wrongly_throughout_is_held(judge, next_days):
    assert "over a year ahead" in judge(faults.misdated(next_days[0], 2099, 1_000)).reasons[0]


def test_new_words_and_formats_only_earn_a_warning(judge, cohort):
    verdict = judge(cohort.log()[:2000].with_columns(pl.col("word") + "ish", format=pl.lit("dictation")))
    assert verdict.status == "passed"
    assert verdict.warnings[:2] == ["New formats: dictation.", "100% of its answers are to new words."]

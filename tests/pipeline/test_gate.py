from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from vpdm_pipeline import load
from vpdm_pipeline.dataset.split import Dataset, Part, split
from vpdm_pipeline.evaluation.assessment import Assessment
from vpdm_pipeline.evaluation.gate import decide
from vpdm_pipeline.evaluation.screening import profile, screen
from vpdm_pipeline.fitting.fitted import Fitted
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.pipeline.ledger import Verdict
from vpdm_pipeline.settings import Gate


@pytest.fixture(scope="module")
def contest(trained):
    """The champion challenging itself."""
    champion = trained.registry.champion()
    folder = trained.last(champion.model).folder
    return {
        "dataset": Dataset.load(trained.last("split").folder),
        "chance": Assessment.load(folder).chance,
        "final": Fitted.load(folder / "final"),
        "incumbent": trained.registry.incumbent(champion),
        "rules": Gate(),
    }


def test_an_equal_challenger_passes(contest):
    decision = decide(**contest)
    assert decision.promoted
    assert decision.figures["difference"] == pytest.approx(0, abs=1e-6)


def test_a_final_fit_that_strays_is_refused(contest):
    shuffled = replace(contest["final"].vocabulary, words=contest["final"].vocabulary.words[::-1])
    decision = decide(**contest | {"final": replace(contest["final"], vocabulary=shuffled)})
    assert not decision.promoted
    assert "final fit disagrees" in decision.reason


def test_rows_that_the_champion_trained_on_are_no_evidence(contest):
    seen = np.sort(contest["dataset"].identities(*Part))
    decision = decide(**contest | {"incumbent": replace(contest["incumbent"], trained_on=seen)})
    assert (decision.promoted, decision.figures["rows"]) == (False, 0)


@pytest.mark.slow
def test_a_worse_challenger_is_registered_and_refused_until_a_learner_must_be_forgotten(site, webhook):
    site.configure('models = ["nmf"]', webhook.setting)
    assert "refused" in site.ok("run").err
    refused = site.registry.versions()[0]
    assert (refused.number, refused.decision, site.registry.champion().number) == (2, "refused", 1)
    assert refused.figures["difference"] > refused.figures["margin"]
    assert [event["event"] for event in webhook.events] == ["challenger_refused"]

    learner = load(site.root).predictor.learners[0]
    site.configure('models = ["nmf"]', f'exclude_learners = ["{learner}"]')
    site.ok("run")
    assert not load(site.root).predict([{"learner": learner, "word": "cat"}])["learner_seen"].item()
    assert "lexical_irt" in site.vpdm("diagnose", learner).err


def test_a_bad_day_at_the_end_of_a_grown_file_is_held(contest, cohort):
    log = cohort.log().sort("timestamp")
    old, day = log[:-500], log[-500:]
    earlier = [Verdict("log.csv", "passed", profile(old.lazy()))]
    grown = pl.concat([old, day.with_columns(correct=1 - pl.col("correct"))]).lazy()
    assert screen("log.csv", log.lazy(), earlier, contest["final"]).status == "passed"
    assert (
        screen(
            "log.csv", grown.with_columns(timestamp=pl.lit(None, log["timestamp"].dtype)), earlier, contest["final"]
        ).status
        == "held"
    )
    assert screen("another export.csv", grown, earlier, contest["final"]).status == "held"


def test_a_held_day_stays_held_when_the_next_export_adds_a_good_one(contest, cohort):
    log, day = cohort.log().sort("timestamp"), pl.int_range(pl.len()).is_between(13_000, 13_499)
    log = log.with_columns(correct=pl.when(day).then(1 - pl.col("correct")).otherwise("correct"))
    verdicts = [Verdict("all.csv", "passed", profile(log[:13_000].lazy()))]
    for name, rows in (("all.csv", 13_500), ("renamed.csv", 14_000)):
        verdicts.append(screen(name, log[:rows].lazy(), verdicts, contest["final"]))
    assert [verdict.status for verdict in verdicts] == ["passed", "held", "held"]
    assert screen("today.csv", log[13_500:].lazy(), verdicts, contest["final"]).status == "passed"


def test_a_champion_that_trained_on_the_new_test_logs_gives_way(contest):
    dataset = contest["dataset"]
    log = dataset.log(Part.TRAIN).cast(SCHEMA).lazy()
    held_out = split(dataset.log(Part.TEST).cast(SCHEMA).lazy(), test_log=log)
    chance = contest["final"].probability(contest["final"].encode(held_out.log(Part.TEST)))
    decision = decide(**contest | {"dataset": held_out, "chance": chance})
    assert (decision.promoted, decision.figures["rows"]) == (True, 0)


def test_new_words_and_formats_only_earn_a_warning(contest, cohort):
    log = cohort.log()
    novel = log[:2000].with_columns(pl.col("word") + "ish", format=pl.lit("dictation"))
    verdict = screen("new.csv", novel.lazy(), [Verdict("log.csv", "passed", profile(log.lazy()))], contest["final"])
    assert verdict.status == "passed"
    assert verdict.warnings[:2] == ["New formats: dictation.", "100% of its answers are to new words."]

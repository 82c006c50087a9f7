from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.advice import planted_items
from vpdm_pipeline.dataset import encoding
from vpdm_pipeline.dataset.identity import name_hashes
from vpdm_pipeline.dataset.split import Dataset, Part
from vpdm_pipeline.dataset.vocabulary import Vocabulary
from vpdm_pipeline.evaluation.items import EASIER, HARDER, INVERTED, NO_SEPARATION, items_to_check
from vpdm_pipeline.models.protocol import Rows
from vpdm_pipeline.reports import charts
from vpdm_pipeline.simulation.cohort import simulate

WORDS = [f"w{number:02}" for number in range(60)]
RANKS = np.geomspace(10, 10_000, len(WORDS)).round()


def cohort(learners=500, slopes=(), shifts=()):
    rng = np.random.default_rng(0)
    slope, ease = np.ones(len(WORDS)), 3 - 0.5 * np.log(RANKS) + rng.uniform(-0.3, 0.3, len(WORDS))
    for word, value in slopes:
        slope[word] = value
    for word, value in shifts:
        ease[word] += value
    learner, word = np.indices((learners, len(WORDS)), dtype=np.int32).reshape(2, -1)
    correct = rng.random(len(word)) < expit(slope[word] * rng.normal(size=learners)[learner] + ease[word])
    rows = Rows(learner, word, np.zeros(len(word), np.int16), correct.astype(np.int8))
    part = rng.choice(list(Part), len(word)).astype(np.int8)
    return Dataset([f"u{i}" for i in range(learners)], Vocabulary(WORDS, ["F1"]), rows, part, "random")


@pytest.mark.parametrize("block", [1_000, 500_000])
def test_it_finds_the_planted_faults_and_no_others(block, monkeypatch):
    monkeypatch.setattr(encoding, "BLOCK_ROWS", block)
    items, judged, unjudged = items_to_check(cohort(slopes=[(20, 0), (30, -1)], shifts=[(10, -2.5), (50, 2.5)]), RANKS)
    assert (judged, unjudged) == (len(WORDS), 0)
    assert items.select("word", "finding").rows() == [
        ("w30", INVERTED),
        ("w20", NO_SEPARATION),
        ("w10", HARDER),
        ("w50", EASIER),
    ]
    assert items[0, "share_weaker"] > items[0, "share_stronger"] + 0.2
    assert items[2, "predicted_share"] > items[2, "share_correct"] + 0.3


def test_sound_items_and_those_that_few_answered_are_left_alone():
    assert items_to_check(cohort(), RANKS)[0].is_empty()
    items, *counts = items_to_check(cohort(learners=20, slopes=[(30, -3)]), RANKS)
    assert items.is_empty() and counts == [0, len(WORDS)]


@pytest.mark.parametrize("halfway", [False, True])
def test_nine_in_ten_inverted_items_are_found(halfway):
    found = planted_items(simulate(learners=300, words=100, answers=60_000, seed=3).log(), "en", 3, halfway)
    assert found["listed as inverted"] >= 0.9 and found["others listed as inverted"] < 0.01


def test_each_question_is_judged_and_named():
    dataset, names = cohort(learners=800), ["plain", "=odd"]
    rows, odd = dataset.rows, dataset.rows.learner % 2
    inverted = (rows.word == 30) & (odd == 1)
    question = np.where(rows.learner == 0, 0, name_hashes(names)[odd])
    rows = replace(rows, correct=rows.correct ^ inverted, extra={"question": question})
    items, judged, unjudged = items_to_check(replace(dataset, rows=rows), RANKS, names)
    assert items.select("word", "question", "finding").rows() == [("w30", "=odd", INVERTED)]
    assert (judged, unjudged) == (2 * len(WORDS), len(WORDS))


def test_a_chart_of_learners_does_not_grow_with_their_number():
    sizes = np.random.default_rng(0).lognormal(8, 0.5, 100_000).round()
    assert len(charts.histogram(sizes, "size")) < 1.5 * len(charts.histogram(sizes[:100], "size")) < 50_000

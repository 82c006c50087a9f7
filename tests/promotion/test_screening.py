"""Screening, against a stand-in champion."""

import numpy as np
import polars as pl
import pytest

from tests.promotion import faults
from tests.promotion.app import classes
from tests.promotion.stand_in import NOW, HomeInMemory
from vpdm_pipeline.promotion.flips import flipped_share
from vpdm_pipeline.promotion.screening import screen
from vpdm_pipeline.simulation.cohort import simulate


def reasons(home, rows):
    return screen("new", rows.lazy(), home.verdicts, home.champion, NOW)[0].reasons


@pytest.fixture(scope="module")
def home(log):
    return HomeInMemory(main=log[:10_000])


@pytest.mark.slow
def test_small_classes_of_new_learners_pass_unless_they_are_inverted():
    log = simulate(learners=172, words=400, answers=34_400).log()
    is_old = pl.col("learner").is_in(log["learner"].unique().sort()[:72].implode())
    home = HomeInMemory(main=log.filter(is_old))
    assert sum(bool(reasons(home, rows)) for rows in classes(log.filter(~is_old), 60)) == 0
    assert sum(bool(reasons(home, faults.flipped(rows, True))) for rows in classes(log.filter(~is_old), 20)) >= 19


@pytest.mark.parametrize("correct", [0, 1])
def test_a_small_class_may_know_all_or_none_of_a_long_checklist(correct):
    learner, chance = np.repeat(np.arange(8), 600), np.tile(np.linspace(0.02, 0.7, 600), 8)
    outcomes, chance = np.full(len(learner), correct), chance if correct else 1 - chance
    assert flipped_share(learner, np.zeros(len(learner), dtype=bool), outcomes, chance) is None


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: faults.flipped(rows, True), "its new answers do not follow"),
        (lambda rows: faults.flipped(rows, faults.every(3)), "of the labels were flipped"),
        (lambda rows: faults.flipped(rows, pl.col("format") == "F2"), "in the format F2"),
        (lambda rows: faults.flipped(rows, pl.col("learner").str.contains("[0-2]$")), "do not follow"),
        (lambda rows: faults.flipped(rows, True).with_columns(pl.col("word") + "ish"), "inverted"),
        (lambda rows: rows.with_columns(pl.col("learner") + " too", correct=pl.lit(1, pl.Int8)), "100% of its"),
        (lambda rows: faults.flipped(rows, (pl.col("correct") == 0) & ~faults.every(9)), "is usual"),
    ],
    ids=["inverted", "a third", "a format", "some learners", "new words", "all right", "few wrong"],
)
def test_a_fault_in_the_labels_is_held(home, logs, spoil, cause):
    assert reasons(home, logs["next"]) == []
    assert cause in " ".join(reasons(home, spoil(logs["next"])))


@pytest.mark.parametrize("answers", [500, 50_000])
def test_no_file_is_held_for_one_learner_who_answers_at_random(home, logs, answers):
    log = faults.with_bot(logs["next"], answers)
    assert reasons(home, log) == reasons(home, log.tail(answers)) == []


@pytest.mark.parametrize(("column", "value"), [("platform", "1"), ("class", "4")])
def test_of_groups_that_lie_within_each_other_the_faulty_one_is_named(home, logs, column, value):
    number = pl.col("learner").rank("dense")
    groups = {"group:class": (number % 6).cast(pl.String), "group:platform": (number % 3).cast(pl.String)}
    rows = faults.flipped(logs["next"].with_columns(**groups), pl.col(f"group:{column}") == value)
    (reason,) = reasons(home, rows)
    assert f'with {column} "{value}"' in reason

"""Which answers of the second night are scored, where the logs have no times."""

import polars as pl
import pytest

from tests.pipeline.conftest import Site
from vpdm_pipeline.pipeline.scores import Scores
from vpdm_pipeline.simulation.cohort import simulate

pytestmark = pytest.mark.slow

OLD, NEW = 6_000, 3_000


@pytest.fixture(scope="module")
def log():
    """Of so few words that most new answers look like old ones. One learner has too few to be trained on."""
    rows = simulate(learners=30, words=12, answers=OLD + NEW, seed=2).log().sort("timestamp").drop("timestamp")
    learner = pl.when(pl.int_range(pl.len()) % 400 == 0).then(pl.lit("rare")).otherwise("learner")
    return rows.with_columns(learner=learner).with_row_index("event_id")


def first_night(root, log):
    site = Site(root).create()
    site.configure('models = ["irt"]')
    log.head(OLD).write_csv(site.home.logs / "first.csv")
    site.night()
    return site


@pytest.fixture(scope="module")
def first(tmp_path_factory, log):
    return first_night(tmp_path_factory.mktemp("first"), log.drop("event_id"))


def scored(site, name, rows):
    rows.write_csv(site.home.logs / name)
    site.materialise("raw_logs", "screened_logs")
    return sorted(row for scores in Scores(site.home).files() for row in scores["learner", "correct"].rows())


@pytest.mark.parametrize(
    ("name", "since", "removed"),
    [("day.csv", OLD, []), ("day.csv", OLD + NEW - 300, []), ("first.csv", 0, []), ("all.csv", 0, ["first.csv"])],
    ids=["a day", "a small day", "all again", "all under another name"],
)
def test_each_new_answer_is_scored_and_no_old_one(first, log, tmp_path, name, since, removed):
    site = first.copy(tmp_path / "home")
    for each in removed:
        (site.home.logs / each).unlink()
    assert scored(site, name, log[since:].drop("event_id")) == sorted(
        log[max(since, OLD) :]["learner", "correct"].rows()
    )
    assert not site.last("screened_logs").facts["held"]


def test_all_answers_again_beside_the_old_ones_are_held(first, log, tmp_path):
    site = first.copy(tmp_path / "home")
    assert scored(site, "all.csv", log.drop("event_id")) == []
    assert "would count twice" in site.last("screened_logs").facts["held"]["all.csv"]


def test_ids_tell_the_old_answers_of_an_overlap(log, tmp_path):
    site = first_night(tmp_path / "home", log)
    assert scored(site, "overlap.csv", log[OLD - 500 :]) == sorted(log[OLD:]["learner", "correct"].rows())
    scored(site, "nothing new.csv", log[:500])
    assert not site.last("screened_logs").facts["held"] and not site.last("screened_logs").facts["screened_now"]

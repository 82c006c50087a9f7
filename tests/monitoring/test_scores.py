from datetime import UTC, datetime

import polars as pl
import pytest

from vpdm_pipeline.erasure.monitoring import own_groups
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.monitoring.series import exported
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.scores import Scores
from vpdm_pipeline.pipeline.series import Series
from vpdm_pipeline.settings import Settings

MIDNIGHT = datetime(2024, 1, 1, tzinfo=UTC)


def answers(outcomes, time, learner="ann"):
    return pl.DataFrame([(learner, "cat", "F1", each, time) for each in outcomes], SCHEMA, orient="row")


def outcomes(scores):
    return sorted(each for _, day in scores.of_days(scores.digests()) for each in day["correct"])


@pytest.mark.parametrize(("time", "expected"), [(MIDNIGHT, [0, 1, 1]), (None, [0, 1, 1, 1])])
def test_like_answers_of_two_files_count_as_they_do_in_the_logs(tmp_path, time, expected):
    scores = Scores(Home(tmp_path))
    for content, own in (("a", [1, 1]), ("b", [1, 0])):
        scores.put(content, answers(own, time), 1, Settings())
    assert outcomes(scores) == expected
    pending = (file := tmp_path / "monitoring" / "pending" / "a.parquet").read_bytes()
    scores.settle({"a"})
    file.write_bytes(pending)  # as if a kill had kept it from being deleted
    scores.settle({"a", "b"})
    scores.drop_pending(but=())
    assert outcomes(scores) == expected


def test_a_log_that_no_champion_holds_takes_its_scores_with_it_and_the_excluded_have_none(tmp_path):
    scores = Scores(Home(tmp_path))
    scores.put("bad", answers([0, 0], MIDNIGHT), 1, Settings())
    scores.put(
        "mended",
        pl.concat([answers([1], MIDNIGHT), answers([0], MIDNIGHT, "bot")]),
        1,
        Settings(exclude_learners=["bot"]),
    )
    scores.drop_pending(but={"mended"})
    assert outcomes(scores) == [1]


def test_only_a_distinctive_value_that_nobody_else_has_is_a_learners_own(tmp_path):
    rows = pl.concat([answers([1, 1, 1], MIDNIGHT), answers([1], MIDNIGHT, "bob")])
    rows = rows.with_columns(pl.Series("group:g", ["ann@example.org", "ios", "class-5b", "class-5b"]))
    Scores(Home(tmp_path)).put("a", rows, 1, Settings())
    assert own_groups(Home(tmp_path), {"ann"}) == {"ann@example.org"}


def test_the_series_empties_when_its_only_log_goes(tmp_path):
    home = Home(tmp_path)
    Scores(home).put("a", answers([0, 1], MIDNIGHT).with_columns(chance=0.5, promised=None), 1, Settings())
    (series := Series.of(home)).save(home)
    assert exported(series.rows)["group", "answers"].rows() == [("", 2), ("format", 2)] and Series.of(home).is_saved
    Scores(home).drop_pending(but=())
    assert exported(Series.of(home).rows).is_empty()

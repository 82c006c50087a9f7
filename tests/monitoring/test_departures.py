import numpy as np
import polars as pl
import pytest

from tests.monitoring.nights import alerts, night

IN_GROUP = pl.col("group:g") == "3"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_fault_on_200_answers_is_named_that_night_and_no_other_group_is(rng):
    found = [{value for value, *_ in alerts(night(rng, wrong=0.3 * IN_GROUP))} - {""} for _ in range(20)]
    assert found.count({"3"}) >= 18


def test_sound_nights_of_50_groups_raise_no_alert(rng):
    assert alerts(*(night(rng, day, learners=200) for day in range(50))) == []


def test_a_fault_that_lasts_keeps_the_day_that_it_began_and_ends_when_it_is_mended(rng):
    nights = (night(rng, day, groups=10, wrong=0.3 * IN_GROUP * (3 <= day < 6)) for day in range(9))
    assert [alert for alert in alerts(*nights) if alert[0]] == [("3", 3, 3), ("3", 3, 4), ("3", 3, 5)]


def test_the_only_value_of_a_column_is_compared_with_the_answers_that_have_none(rng):
    rows = night(rng, groups=20, wrong=0.3 * IN_GROUP).with_columns(pl.when(IN_GROUP).then("group:g"))
    assert ("3", 0, 0) in alerts(rows)


def test_a_shift_of_everyone_blames_no_group(rng):
    assert alerts(night(rng, groups=4, shift=-0.5)) == [("", 0, 0)]


def test_a_shift_too_small_for_one_day_adds_up(rng):
    found = alerts(*(night(rng, day, learners=100, groups=1, shift=-0.12 * (day >= 10)) for day in range(35)))
    assert all(value == "" and day >= 10 for value, _, day in found) and any(
        day - began >= 4 for _, began, day in found
    )


def test_one_learners_bad_day_proves_nothing(rng):
    rows = night(rng, learners=100, each=100, groups=20, wrong=pl.col("learner") == "3")
    assert alerts(rows) == []

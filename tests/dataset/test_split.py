from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from vpdm_pipeline.dataset.split import Dataset, Part, split, unsplit
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.schema import SCHEMA


def made_up_log(rows=6000, seed=0, times=40):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(size, size=rows) for size in (30, 12, 2, 2, times)]
    return pl.DataFrame(columns, SCHEMA.names()).with_columns(pl.col("timestamp") * 3_600_000_000).cast(SCHEMA)


def counted(dataset, part):
    return dataset.log(part).cast(SCHEMA).group_by(pl.all()).len()


def test_the_time_split_cuts_between_timestamps():
    dataset = split(made_up_log().lazy())
    assert dataset.method == "time"
    assert [dataset.count(part) / 6000 for part in Part] == pytest.approx([0.72, 0.08, 0.2], abs=0.01)
    time = pl.col("timestamp")
    spans = [
        dataset.log(part).group_by("learner").agg(first=time.min(), last=time.max()).sort("learner") for part in Part
    ]
    assert (spans[0]["last"] < spans[1]["first"]).all()
    assert (spans[1]["last"] < spans[2]["first"]).all()


@pytest.mark.parametrize("timed", [True, False])
def test_appending_a_log_moves_no_row_of_the_random_split(timed):
    old, new = made_up_log(), made_up_log(seed=1).with_columns(pl.col("learner").replace("3", "a newcomer"))
    if not timed:
        old, new = (log.with_columns(timestamp=pl.lit(None, SCHEMA["timestamp"])) for log in (old, new))
    before, after = split(old.lazy(), "random"), split(pl.concat([new, old]).lazy(), "random")
    assert before.count(Part.TEST) / 6000 == pytest.approx(0.2, abs=0.02)
    for part in Part:
        assert np.isin(before.identities(part), after.identities(part)).all()
        both = counted(before, part).join(counted(after, part), on=SCHEMA.names(), how="left", nulls_equal=True)
        assert (both["len"] <= both["len_right"].fill_null(0)).all()


def test_a_rows_identity_is_the_same_in_every_release():
    """Registered versions hold the first two, and the random split rests on the others."""
    row = pl.DataFrame([("ann", "café", "F1", 1, datetime(2024, 1, 2, tzinfo=UTC))] * 2, SCHEMA, orient="row")
    dataset = split(made_up_log().lazy(), test_log=row.lazy())
    assert dataset.identities(Part.TEST).tolist() == [2333834386758623045, 3567101412712642143]
    assert dataset.identities(Part.TEST, by_minute=False).tolist() == [16558203961817744988, 16819071063656739102]


def test_the_order_of_rows_changes_nothing_that_is_stored(tmp_path):
    log = made_up_log()
    split(log.lazy()).save(tmp_path / "a")
    split(log.reverse().lazy()).save(tmp_path / "b")
    assert (tmp_path / "a" / "rows.safetensors").read_bytes() == (tmp_path / "b" / "rows.safetensors").read_bytes()
    again = pl.concat(Dataset.load(tmp_path / "a").log(part) for part in Part).cast(SCHEMA)
    assert again.sort(pl.all()).equals(log.sort(pl.all()))


def test_one_session_each_cannot_be_split_by_time():
    log = made_up_log(times=1).lazy()
    assert split(log).method == "random"
    with pytest.raises(VpdmError, match='split = "random"'):
        split(log, "time")


def test_a_few_returning_learners_do_not_make_a_time_split():
    log = pl.concat([made_up_log(times=1), made_up_log(rows=60).with_columns(learner=pl.lit("came back"))]).lazy()
    assert (split(log).method, split(log, "time").method) == ("random", "time")


@pytest.mark.parametrize("years", [0, 200])
def test_rows_are_sorted_by_every_column_across_blocks(years, monkeypatch):
    monkeypatch.setattr("vpdm_pipeline.dataset.encoding.BLOCK_ROWS", 300)
    learner, word, second, correct, taken = np.random.default_rng(0).integers(
        [[9], [3], [4], [2], [5]], size=(5, 2_000)
    )
    log = pl.DataFrame({"learner": learner, "word": word, "format": "a", "correct": correct, "timestamp": second})
    time = pl.when(pl.col("timestamp") > 0).then(pl.col("timestamp") * (1 + years * 10**7) * 10**6)
    log = log.with_columns(time).cast(SCHEMA).with_columns(response_time=pl.Series(taken, dtype=pl.Float32))
    found = unsplit(log.lazy()).log(Part.TEST).cast({pl.Enum: pl.String})
    assert found.equals(log.sort("learner", "timestamp", "word", "correct", "response_time"))

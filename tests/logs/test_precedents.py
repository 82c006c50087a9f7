"""A home reads a file like those before it."""

from datetime import UTC, datetime

import polars as pl
import pytest

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.inbox import Inbox
from vpdm_pipeline.pipeline.run import Run
from vpdm_pipeline.pipeline.runner import Runner
from vpdm_pipeline.pipeline.steps.logs import raw_logs
from vpdm_pipeline.settings import Settings

DATED = "user,word,correct,date\nu,oak,1,{}/2024\n"


@pytest.fixture
def night(exports, tmp_path):
    def read(content, **settings):
        stored = Inbox(Home(tmp_path), Settings(**settings)).parse(exports.save(content))
        return pl.read_parquet(stored.folder / "rows.parquet"), " ".join(stored.facts["warnings"])

    return read


def test_dates_before_the_13th_are_read_like_the_earlier_ones(night):
    with pytest.raises(VpdmError, match="day and month"):
        night(DATED.format("01/02"))
    night(DATED.format("01/31"))
    rows, warnings = night(DATED.format("02/01"))
    assert (rows["timestamp"][0], warnings) == (datetime(2024, 2, 1, tzinfo=UTC), "")


def test_a_run_reads_a_file_by_the_plan_of_one_that_sorts_after_it(tmp_path):
    (home := Home(tmp_path)).logs.mkdir()
    for name, date in (("a.csv", "02/01"), ("b.csv", "02/13")):
        (home.logs / name).write_text(DATED.format(date))
    facts = Runner(Run(home, Settings(), "night")).obtain(raw_logs).facts
    assert ([*facts["files"]], facts["refused"]) == (["a.csv", "b.csv"], {})


def test_once_files_disagree_on_the_order_it_is_asked_for(night):
    night(DATED.format("01/31"))
    assert "order dmy, and were in mdy" in night(DATED.format("31/01"))[1]
    with pytest.raises(VpdmError, match="day and month"):
        night(DATED.format("02/01"))


def test_an_id_stays_the_learner_on_a_night_when_it_does_not_repeat(night):
    night("id,word,correct\n7,oak,1\n7,elm,0\n")
    assert night("word,id,correct\noak,7,1\nelm,8,0\n")[0]["learner"].to_list() == ["7", "8"]


def test_times_do_not_turn_into_an_ignored_column(night):
    night("user,word,correct,time\nu,oak,1,2024-01-31 10:00\n")
    with pytest.raises(VpdmError, match=r'the time "3\.2" is not a date'):
        night("user,word,correct,time\nu,oak,1,3.2\n")


def test_a_word_with_spoilt_cells_is_not_dropped_from_a_later_table(night):
    night("id,oak,elm,ash\na,1,0,1\nb,0,0,1\n")
    with pytest.raises(VpdmError, match='"x" for "oak"'):
        night("id,oak,elm,ash\nc,x,0,1\nd,z,0,1\n")


def test_a_new_column_that_takes_over_a_role_is_told_once(night):
    night("name,word,correct\nAnn,oak,1\n")
    assert "'name' is ignored, and was read as the learner" in night("name,user_id,word,correct\nAnn,7,oak,1\n")[1]
    assert night("name,user_id,word,correct\nAnn,7,elm,1\n")[1] == ""


def test_other_settings_start_afresh(night):
    content = "user,word,lemma,correct\nu,oaks,oak,{}\n"
    assert night(content.format(1), columns={"word": "lemma"})[0]["word"].item() == "oak"
    assert night(content.format(0))[0]["word"].item() == "oaks"

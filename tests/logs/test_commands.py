"""The files that commands take: a log to inspect, one person's answers, and queries."""

import polars as pl
import pytest

from vpdm_pipeline.cli.inspecting import inspect_log
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.options import Columns, LogOptions
from vpdm_pipeline.logs.read import read_log, read_queries
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.settings import Settings

HEAD = "user,word,correct,timestamp\n"
MAPPED = {"columns": Columns(learner="kid", word="lexis", wrong="label", event="row"), "options": LogOptions()}


def test_inspect_describes_a_folder_and_writes_its_rows(tmp_path, capsys):
    folder, out = tmp_path / "logs", tmp_path / "rows.jsonl"
    folder.mkdir()
    (folder / "a.csv").write_text(HEAD + "007,Apple,1,2024-01-01\n007,pear,0,2024-01-02\n7,fig,maybe,\nx,fig,1,\n")
    (folder / "b.csv").write_text(HEAD + "007,pear,0,2024-01-02\n7,fig,1,2024-01-03\n")
    (folder / ".DS_Store").write_text("clutter")
    inspect_log(folder, Settings(min_responses=2, exclude_learners=["x"], logs=LogOptions(max_bad_share=0.5)), str(out))
    said = " ".join(capsys.readouterr().out.split())
    for line in (
        "layout long, CSV columns learner <- user",
        'rows 4 read, 3 kept, 1 set aside set aside line 4: the outcome "maybe"',
        "counted once 1 ",
        "excluded 1 ",
        "share correct 66.7% time span 2024-01-01 00:00:00 to 2024-01-03 00:00:00 UTC",
        "after filter 1 learners with 2 or more answers (2 answers)",
    ):
        assert line in said
    assert sorted(pl.read_ndjson(out)[:, :2].rows()) == [("007", "apple"), ("007", "pear"), ("7", "fig")]

    out.unlink()
    with pytest.raises(VpdmError, match=r"a\.csv: 1 of 4 rows"):
        inspect_log(folder, Settings(), str(out))
    assert "b.csv" in capsys.readouterr().out and not out.exists()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("word,correct\nApple,1\npear,no\n", [(None, "apple", 1), (None, "pear", 0)]),
        ("word,correct\nright,1\n", [(None, "right", 1)]),
        ("kid,lexis,label\nu,apple,1\n", [("u", "apple", 0)]),
        ("word,correct\n", []),
        ("learner,word,format,correct,timestamp", []),
    ],
)
def test_one_persons_answers(exports, caplog, text, rows):
    log = read_log(exports.save(text), **MAPPED, language="en")
    assert log.schema == SCHEMA and log.select("learner", "word", "correct").rows() == rows
    assert not caplog.text


def test_an_answer_with_no_header_is_not_taken_for_no_answers(exports):
    with pytest.raises(VpdmError, match="usual name for `word`"):
        read_log(exports.save("apple,1\n"), **MAPPED, language="en")


def test_a_column_that_may_name_learners_is_pointed_out(exports, caplog):
    read_log(exports.save("child,word,correct\nu,a,1\nv,a,0\n"), **MAPPED, language="en")
    assert 'If one of "child" names learners' in caplog.text


@pytest.mark.parametrize("header", ["learner,word,format", "kid,lexis,format"])
def test_queries_take_canonical_or_mapped_headers(exports, caplog, header):
    queries = read_queries(exports.save(f"{header}\n007,Apple,F1\n007,Apple,F1\n7,no,\n"), **MAPPED)
    assert queries.rows() == [("007", "apple", "F1", None)] * 2 + [("7", "no", "default", None)]
    assert not caplog.text


def test_no_query_is_passed_over(exports):
    with pytest.raises(VpdmError, match="line 3: the word is empty"):
        read_queries(exports.save("learner,word\nu,a\nu,\n"), **MAPPED)

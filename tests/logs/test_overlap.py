"""What counts once, what counts twice, and that every row is accounted for."""

import gzip
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vpdm_pipeline.dataset.filter import filter_responses
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs import merge

TIMED, BARE = "user,word,correct,timestamp\n", "user,word,correct\n"
IDS, BOTH = "user,word,correct,event_id\n", "user,word,correct,event_id,timestamp\n"
A, B, C = "u,a,1,2024-01-01\n", "u,b,1,2024-01-02\n", "v,c,0,2024-01-03\n"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        pytest.param([TIMED + A + B, TIMED + B + C], "abc", id="times"),
        pytest.param(
            [TIMED + A + B, '{"student":"u","token":"B","score":true,"ts":1704153600}\n'], "ab", id="two forms"
        ),
        pytest.param([TIMED + A + B + B, TIMED + B + C], "abbc", id="a true repeat"),
        pytest.param([BARE + "u,a,1\n", BARE + "u,a,1\nu,b,1\n"], "aab", id="no times"),
        pytest.param([BARE + "u,a,1\nu,a,1\n"] * 2, "aa", id="identical"),
        pytest.param([BARE + "u,a,1\n", gzip.compress(BARE.encode() + b"u,a,1\n")], "a", id="its gzip"),
        pytest.param([IDS + "u,a,1,e1\nu,a,1,e2\n", IDS + "u,a,1,e2\nu,a,1,e3\n"], "aaa", id="ids"),
        pytest.param([IDS + "u,a,1,e1\n", BOTH + "u,a,1,e1,2024-01-01\n"], "a", id="one has times"),
        pytest.param([BOTH + "u,a,1,e1,2024-01-01\n", TIMED + A], "a", id="one has ids"),
        pytest.param([BOTH + f"u,a,1,e1,2024-01-01 10:05{end}\n" for end in ("", ":42.5")], "a", id="seconds lost"),
        pytest.param(
            [TIMED + "u,a,1,2024-01-01 10:05:42\nu,a,1,2024-01-01 10:05:50\n", TIMED + "u,a,1,2024-01-01 10:05\n" * 3],
            "aaa",
            id="seconds lost, with no ids",
        ),
        pytest.param([TIMED + "u,a,1,2024-01-01 23:05:42\n", TIMED + A + B], "ab", id="time of day lost"),
        pytest.param([TIMED + f"u,a,1,2024-01-01 10:05:{end}\n" for end in (10, 42)], "aa", id="other seconds"),
        pytest.param([BOTH + f"u,a,1,{id_},2024-01-01\n" for id_ in ("e1", "e2")], "aa", id="other ids"),
        pytest.param([BOTH + f"u,a,1,1,2024-01-0{day}\n" for day in (1, 8)], "aa", id="numbered afresh"),
    ],
)
def test_overlap(exports, files, words):
    assert "".join(sorted(exports.merge(*files)[0]["word"])) == words


def test_wide_tables_without_ids_never_merge_people(exports):
    rows, summary = exports.merge("a,b\n1,0\n1,0\n", "a,b\n1,0\n1,0\n0,0\n", "a;b\r\n1;0\r\n1;0\r\n")
    assert (rows["learner"].n_unique(), len(rows), summary.counted_once) == (5, 10, 4)


lines = st.sampled_from([A, B, C, "v,d,1,\n", "\n", TIMED, "u,x,maybe,\n", ",x,1,\n", "u,x,1,never\n", "u,x,1,,9\n"])


@settings(max_examples=10)
@given(st.lists(st.lists(lines, max_size=10), min_size=2, max_size=3))
def test_rows_read_are_kept_set_aside_or_counted_once(exports, files):
    # The first row makes each file differ from the others.
    texts = [f"{TIMED}w,first,1,2023-01-0{day}\n" + "".join(file) for day, file in enumerate(files, 1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merge, "COMPARED_ROWS", 3)
        rows, summary = exports.merge(*texts, max_bad_share=1)
    timed = {line[2]: [file.count(line) for file in files] for line in (A, B, C)}
    expected = {word: max(counts) for word, counts in timed.items()}
    assert Counter(rows["word"]) == Counter(expected, first=len(files), d="".join(texts).count("v,d"))
    assert summary.counted_once == sum(sum(counts) - max(counts) for counts in timed.values())


def test_a_bad_row_keeps_its_file_line_and_reason(exports):
    path = exports.save(TIMED + A + 'u,"x\ny",0,\n\nu,c,maybe,\n' + TIMED + "u,d,1,,9\n", "march.csv")
    summary, folder = exports.parse(path, max_bad_share=0.5)
    assert (summary.rows_read, summary.rows_kept) == (4, 2)
    assert pl.read_parquet(folder / "set_aside.parquet").rows() == [
        ("march.csv", 6, 'the outcome "maybe" is not 1/0, true/false, yes/no or correct/wrong', "u,c,maybe,"),
        ("march.csv", 8, "it has 5 cells, and the header has 4", "u,d,1,,9"),
    ]


def test_excluded_learners_are_left_out(exports):
    rows, summary = exports.merge(TIMED + A + B, TIMED + B + C, exclude=["u"])
    assert (rows["learner"].to_list(), summary.counted_once, summary.excluded) == (["v"], 1, 2)


def test_the_filter_sets_short_learners_apart(exports, tmp_path):
    log = exports.parse(TIMED + A + B + C)[1] / "rows.parquet"
    for least, kept, short in ((1, "uuv", ""), (2, "uu", "v")):
        assert filter_responses(log, tmp_path, least).rows_kept == len(kept)
        learners = ["".join(pl.read_parquet(tmp_path / f"{name}.parquet")["learner"]) for name in ("kept", "short")]
        assert learners == [kept, short]
    with pytest.raises(VpdmError, match="min_responses = 2"):
        filter_responses(log, tmp_path, 3)

import gzip
import random
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs import source
from vpdm_pipeline.logs.merge import merge_logs
from vpdm_pipeline.logs.options import Columns, LogOptions
from vpdm_pipeline.logs.read import parse_log, read_log
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.logs.times import parse_times

HOW = {"columns": Columns(), "options": LogOptions(max_bad_share=1), "language": "es"}
HEAD = "user,word,correct,timestamp\n"
SLAM = "# user:a days:0.5 format:listen\nx1 Yo P _ n 2 0\nx2 soy V _ R 0 1\nx3 un D _ d 2 0\n"


def saved(folder, content, name="log"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["007", "7"]),
            st.sampled_from(["null", "true", "give up", 'a, "b"']),
            st.just("F1"),
            st.integers(0, 1),
            st.integers(10**9, 2 * 10**9).map(lambda second: datetime.fromtimestamp(second, UTC)),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_every_form_gives_the_same_rows(tmp_path_factory, rows):
    folder, log = tmp_path_factory.mktemp("forms"), pl.DataFrame(rows, schema=SCHEMA, orient="row")
    unix = log.with_columns(pl.col("timestamp").dt.epoch("ms"), pl.col("correct") == 1).rename({"learner": "User ID"})
    log.write_parquet(folder / "parquet")
    log.with_columns(pl.col("timestamp").dt.replace_time_zone(None)).write_excel(folder / "log.xlsx")
    forms = [log.write_csv(), unix.write_ndjson(), unix.write_json(), gzip.compress(unix.write_csv().encode())]
    forms += [log.write_csv(separator="\t").encode("utf-16"), "Export\r\n\r\n" + unix.write_csv(separator=";")]
    for index, form in enumerate(forms):
        saved(folder, form, str(index))
    for path in folder.iterdir():
        assert read_log(path, **HOW).equals(log), path.name


def test_rows_add_up_and_bad_ones_keep_their_lines(tmp_path):
    a, b = "u,a,1,2024-01-01\n", "u,b,1,2024-01-02\n"
    texts = [HEAD + a + b + b + 'u,"x\ny",0,\n\nu,c,maybe,\n' + HEAD + "u,d,1,,9\n", HEAD + b + "u,c,0,2024-01-03\n"]
    folders = [tmp_path / "0", tmp_path / "1"]
    read = [parse_log(saved(tmp_path, text), folder, **HOW) for text, folder in zip(texts, folders, strict=True)]
    merged = merge_logs(folders, tmp_path / "out.parquet", [])
    assert pl.read_parquet(folders[0] / "set_aside.parquet")["line"].to_list() == [8, 10]
    assert (sum(each.rows_read for each in read), merged.rows, merged.counted_once) == (8, 5, 1)


@pytest.mark.parametrize(
    "text",
    [
        "31/01/2024 3:05 PM",
        "2024年2月1日 0時05分 JST",
        "Jan 31, 2024 15:05",
        "45322.628472222",
        "2024-02-01T00:05:00+09:00",
    ],
)
def test_spellings_of_a_time(text):
    assert parse_times(pl.Series([text]))[0] == datetime(2024, 1, 31, 15, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "u,a,1,01/02/2024\n", "date_order"),
        ("user,word,label\nu,a,1\n", 'wrong = "label"'),
        ("user,word,token,correct\nu,a,b,1\n", "could each be"),
        (HEAD + "u,a,1,2024-01-01\nu,b", "half written"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, text, cause):
    with pytest.raises(VpdmError, match=cause):
        read_log(saved(tmp_path, text), **HOW)


def test_a_slam_label_marks_a_mistake(tmp_path):
    assert read_log(saved(tmp_path, SLAM), **HOW)["correct"].to_list() == [1, 0, 1]
    saved(tmp_path, "x2 0\nx1 1\n", "log.key")
    unlabelled = saved(tmp_path, "# user:a days:0.5\nx1 Yo P _ n 2\nx2 soy V _ R 0\n")
    assert read_log(unlabelled, **HOW)["correct"].to_list() == [0, 1]


@pytest.mark.parametrize(("name", "shape"), [("ecpe", (2922, 28)), ("lsat", (1000, 5))])
def test_real_wide_tables(real_data, name, shape):
    log = read_log(real_data / name / "responses.csv", **HOW)
    assert (log["learner"].n_unique(), log["word"].n_unique(), len(log)) == (*shape, shape[0] * shape[1])


def test_block_boundaries_change_nothing(tmp_path, monkeypatch):
    path = saved(tmp_path, HEAD + 'u,a,1,\r\n\r\nv,"b\r\nc",0,\r\nu,é,1,\r\n' * 8)
    whole = read_log(path, **HOW)
    monkeypatch.setattr(source, "BLOCK_BYTES", 53)
    assert len(whole) == 24 and read_log(path, **HOW).equals(whole)


def test_a_runaway_gzip_is_refused(tmp_path):
    with pytest.raises(VpdmError, match="decompressed size"):
        read_log(saved(tmp_path, gzip.compress(b"u,a,1\n" * 10**6) * 200), **HOW)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + 'u,"a",1,2024-01-31 10:00\n' * 3,
        "id,a,b\nx,1,0\ny,0,1\n",
        SLAM,
        '{"user":"u","word":"a","correct":1}\n' * 3,
        '[{"user":"u","word":"a","correct":1}]',
    ],
)
def test_damaged_files_are_read_or_refused(tmp_path, text):
    chance = random.Random(0)
    for _ in range(50):
        content = bytearray(text.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content))
            content[at : at + chance.randint(0, 4)] = bytes([chance.choice(b'",;\n\r\t {}[]:#019-\xe9\0')])
        with suppress(VpdmError):
            assert read_log(saved(tmp_path, bytes(content)), **HOW).schema == SCHEMA

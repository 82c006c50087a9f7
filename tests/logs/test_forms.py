"""However a log is saved, its canonical rows are the same."""

import gzip
import io
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs import source
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.logs.tables import read_cells, read_text
from vpdm_pipeline.logs.times import parse_times

START = datetime(2016, 1, 1, tzinfo=UTC)
HEAD = "user,word,correct\n"
LATIN, JAPANESE = ["élève", "café", "niño", "über", "l'été"], ["学校へ行く", "りんご"]
PHRASES = ["give up", 'a, "b"']
answers = st.tuples(
    st.sampled_from(["007", "7", "nan"]),
    st.sampled_from(["null", "true", "word", *PHRASES, *LATIN, *JAPANESE]),
    st.just("default"),
    st.integers(0, 1),
    st.integers(0, 10**8).map(lambda second: START + timedelta(seconds=second)),
)


def workbook(**sheets):
    content = io.BytesIO()
    with Workbook(content, {"remove_timezone": True}) as book:
        for name, sheet in sheets.items():
            sheet.write_excel(book, name)
    return content.getvalue()


def forms(log):
    """Each form, with the rows that it can hold."""
    correct, time = pl.col("correct"), pl.col("timestamp")
    app = log.with_columns(time.dt.epoch("ms"), correct == 1).rename({"learner": "userId", "correct": "is_correct"})
    typed = log.with_columns(
        " " + pl.col("word").str.to_uppercase() + " ",
        correct.replace_strict({1: "Correct", 0: "Wrong"}),
        time.dt.convert_time_zone("Asia/Tokyo").dt.strftime("%d %b %Y %H:%M:%S %z"),
    ).rename({"learner": "Student", "word": "Token", "correct": "Result"})
    parquet = io.BytesIO()
    log.write_parquet(parquet)
    yield from ((form, log) for form in (log.write_csv(), app.write_ndjson(), app.write_json(), parquet.getvalue()))
    yield workbook(log=log.with_columns(time.dt.replace_time_zone(None))), log
    yield gzip.compress(log.with_columns(correct.cast(float), time.dt.epoch("s")).write_csv().encode("utf-8-sig")), log
    yield log.with_columns(correct.replace_strict({1: "yes", 0: "no"})).write_csv(separator="\t").encode("utf-16"), log
    yield "Export\r\n\r\n" + typed.write_csv(separator=";", line_terminator="\r\n;;;;\r\n"), log
    for encoding, foreign in (("cp1252", JAPANESE), ("cp932", LATIN)):
        some = log.filter(~pl.col("word").is_in(foreign))
        yield some.write_csv().encode(encoding), some

    wide = log.select(
        "learner",
        "timestamp",
        *(pl.when(pl.col("word") == word).then(correct).alias(word) for word in log["word"].unique()),
    )
    yield wide.write_csv(), log

    traces = (
        "timestamp,user_id,learning_language,lexeme_string,session_seen,session_correct\n1700000000,x,de,a/a<n>,2,1\n"
    )
    slam, tokens = "", log.filter(~pl.col("word").is_in(PHRASES))
    for number, (learner, word, _, right, when) in enumerate(tokens.iter_rows()):
        traces += f"{when.timestamp():.0f},{learner},es,{word}/lemma<n>,1,{right}\n"
        slam += f"# user:{learner} days:{(when - START) / timedelta(days=1)}\nx{number} {word} N _ d 0 {1 - right}\n\n"
    yield from ((traces, tokens), (slam, tokens))


@settings(max_examples=5)
@example([("007", word, "default", at % 2, START) for at, word in enumerate(["null", *PHRASES, *LATIN, *JAPANESE])])
@given(st.lists(answers, min_size=2, max_size=10).filter(lambda rows: len({row[1] for row in rows}) > 1))
def test_every_form_gives_the_same_rows(exports, rows):
    for form, log in forms(pl.DataFrame(rows, schema=SCHEMA, orient="row")):
        assert log.is_empty() or exports.read(form).equals(log), form


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1252", word) for word in [*LATIN, "don’t", "ça", "œuf", "l’eau", "ação", "“hi”"]]
    + [("cp932", word) for word in ["りんご", "山田", "tシャツ"]]
    + [("utf-8", "a\ufffdb")],
)
def test_one_word_is_enough_to_tell_the_encoding(exports, encoding, word):
    assert read_text(exports.save(f"{HEAD}u,{word},1\n".encode(encoding))) == f"{HEAD}u,{word},1\n"


@pytest.mark.parametrize(("encoding", "word"), [("cp932", "籠"), ("cp1251", "яблоко"), ("gbk", "苹果")])
def test_a_guessed_encoding_shows_a_line_and_takes_a_setting(exports, encoding, word):
    content = f"{HEAD}u,{word},1\n".encode(encoding)
    assert "as in 'u," in exports.parse(content)[0].warnings[0]
    assert exports.read(content, encoding=encoding)["word"].to_list() == [word]


def test_an_accent_stored_apart_makes_no_second_learner(exports):
    assert exports.read(HEAD + "René,a,1\nRene\u0301,a,1\n")["learner"].to_list() == ["René", "René"]


@pytest.mark.parametrize(
    "text", ["31/01/2024 3:05 PM", "2024年2月1日 0時05分 JST", "Jan 31, 2024 15:05", "45322.628472222", "1706713500"]
)
def test_spellings_of_a_time(text):
    assert parse_times(pl.Series([text]), date_order="dmy")[0] == datetime(2024, 1, 31, 15, 5, tzinfo=UTC)


def test_settings_settle_a_local_time(exports):
    log = exports.read("user,word,correct,date\nu,a,1,01/02/2024 9:00\n", date_order="dmy", timezone="Asia/Tokyo")
    assert log["timestamp"][0] == datetime(2024, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize("kind", [pl.Datetime("us", "Asia/Tokyo"), pl.Datetime("ns")])
def test_an_infinite_time_is_set_aside(exports, kind):
    content, times = io.BytesIO(), pl.concat([pl.Series([START]).cast(kind), pl.Series([2**63 - 1]).cast(kind)])
    pl.DataFrame({"user": "u", "word": "a", "correct": 1, "timestamp": times}).write_parquet(content)
    summary, _ = exports.parse(content.getvalue(), max_bad_share=1)
    assert (summary.last_time, summary.rows_set_aside) == (START.isoformat(), 1)


def test_a_duration_is_no_timestamp(exports):
    summary, _ = exports.parse("user,word,correct,time\nu,a,1,3.2\nu,b,0,45000\n")
    assert summary.rows_timed == 0 and 'Ignored "time"' in summary.warnings[0]


def test_block_boundaries_change_nothing(exports, monkeypatch):
    text = HEAD + 'u,a,1\r\n\r\nv,"b\r\nc",0\r\nu,é,1\r\n' * 8
    monkeypatch.setattr(source, "BLOCK_BYTES", 53)
    assert exports.read(text)["word"].to_list() == ["a", "b c", "é"] * 8


def test_a_workbook_gives_its_one_log_or_the_sheets_named(exports):
    march = pl.DataFrame({"user": ["u"], "word": ["a"], "correct": [1]})
    april = march.with_columns(word=pl.lit("b"), event_id=pl.lit("e1"))
    assert exports.read(workbook(notes=pl.DataFrame({"Notes": ["x", "y"]}), march=march))["word"].to_list() == ["a"]
    both = workbook(march=march, april=april)
    with pytest.raises(VpdmError, match=r'sheets = \["march", "april"\]'):
        exports.read(both)
    assert exports.read(both, sheets="april")["word"].to_list() == ["b"]
    rows, _ = exports.merge(both, april.write_csv(), sheets=["march", "april"])
    assert sorted(rows["word"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "learners"),
    [
        ("id,class,apple,pear\n1,A,1,0\n2,A,,1\n", 2),
        ("name,school,apple,pear,TOEIC\nAnn,X,1,0,650\nBob,X,NA,1,720\n", 2),
        ("class,apple,pear\nA,1,0\nA,,1\n", 2),
        ("student,date,apple,pear\na,2024-01-13,1,0\na,2024-01-20,,1\n", 1),
    ],
)
def test_a_small_wide_table_may_have_other_columns(exports, text, learners):
    log = exports.read(text)
    assert log.select("word", "correct").rows() == [("apple", 1), ("pear", 0), ("pear", 1)]
    assert log["learner"].n_unique() == learners


@pytest.mark.parametrize(("name", "shape"), [("ecpe", (2922, 28)), ("lsat", (1000, 5))])
def test_real_wide_tables(exports, real_data, name, shape):
    path = real_data / name / "responses.csv"
    log, table = exports.read(path), pl.read_csv(path)
    assert (log["learner"].n_unique(), log["word"].n_unique(), len(log)) == (*shape, shape[0] * shape[1])
    assert log["correct"].to_list() == table[:, -shape[1] :].to_numpy().ravel().tolist()


def test_a_slam_key_gives_the_labels_and_one_is_a_mistake(exports):
    path = exports.save("# prompt:I am\n# user:a days:0.5 format:listen\nx1 Yo P _ n 2\nx2 soy V _ R 0\n", "es.dev")
    with pytest.raises(VpdmError, match=r"es\.dev\.key"):
        exports.read(path)
    exports.save("x2 0\nx1 1\n", "es.dev.key")
    assert exports.read(path).select("word", "format", "correct").rows() == [("yo", "listen", 0), ("soy", "listen", 1)]


def test_a_trace_is_as_many_answers_as_were_seen(exports):
    header = "timestamp,user_id,learning_language,lexeme_string,session_seen,session_correct\n"
    log = exports.read(header + "1700000000,u,es,<*sf>/gato<n><*numb>,3,2\n")
    assert log.select("word", "correct").rows() == [("gato", 1), ("gato", 1), ("gato", 0)]


def test_a_small_table_is_its_cells_with_their_lines(exports):
    text = 'Counts\r\n\r\nword;n\r\n" café ";007\r\nnull;\r\n'
    expected = [(1, "Counts", None), (3, "word", "n"), (4, "café", "007"), (5, "null", None)]
    for content in (text.encode("utf-8-sig"), text.encode("cp1252"), gzip.compress(text.encode("utf-16"))):
        assert read_cells(exports.save(content)).rows() == expected
    sheet = workbook(list=pl.DataFrame({"word": ["café"], "n": [7]}))
    assert read_cells(exports.save(sheet)).rows() == [(1, "word", "n"), (2, "café", "7")]

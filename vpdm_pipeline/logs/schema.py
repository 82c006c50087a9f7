"""The columns of a log. Files, requests, `[columns]` and the rows that models see all follow from here."""

from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass

import polars as pl

from .cells import TIME, parse_durations, parse_formats, parse_learners, parse_names, parse_outcomes, parse_words
from .times import parse_times


@dataclass(frozen=True)
class Column:
    """Headers are separated by spaces, and written in lower case without punctuation: `userid` finds `User ID`."""

    name: str
    dtype: pl.DataType
    parse: Callable[[pl.Series], pl.Series]  # gives null where it cannot read a cell
    fault: str  # what is said of such a cell
    headers: str
    weak_headers: str = ""  # these count only where none of `headers` is there, and those after a `|` come last
    in_queries: bool = True  # false for what is known only once the question is answered


def _with_ids(names: str) -> str:
    return " ".join(name + ending for name in names.split() for ending in ("", "id"))


MOST_GRADES = 12  # a column with more values than this holds no outcomes
_SPOILT = "has been spoilt by a spreadsheet or an encoding"

LEARNER = Column(
    "learner",
    pl.String(),
    parse_learners,
    _SPOILT,
    _with_ids("learner user student examinee participant respondent pupil person testtaker anonstudent")
    + " participantprivateid uid 学習者 学習者id 生徒 生徒id 学生 学生id 学籍番号 ユーザー ユーザーid ユーザid 受験者",
    _with_ids("subject account member player candidate")
    + " username studentname learnername studentnumber studentno email emailaddress name 氏名 名前 id"
    " | subj subjid workerid pid",
)
WORD = Column(
    "word",
    pl.String(),
    parse_words,
    _SPOILT,
    "word token item targetword headword vocab vocabulary term 単語 英単語 語彙",
    "lemma lexeme phrase wordtext itemname stimulus target question wordid itemid questionid tokenid",
)
FORMAT = Column(
    "format",
    pl.String(),
    parse_formats,
    _SPOILT,
    _with_ids("format") + " questionformat itemformat testformat questiontype exercisetype itemtype tasktype "
    "quiztype testtype 形式 出題形式 問題形式",
    "type mode task exercise",
)
CORRECT = Column(
    "correct",
    pl.Int8(),
    parse_outcomes,
    "is not 1/0, true/false, yes/no or correct/wrong",
    "correct iscorrect wascorrect answeredcorrectly answercorrect correctness result score outcome right isright "
    "success known knows recalled 正誤 正解 結果",
    "passed accuracy acc",
    in_queries=False,
)
TIMESTAMP = Column(
    "timestamp",
    TIME,
    parse_times,
    "is not a date, a Unix time or an Excel date",
    "timestamp datetime ts answeredat respondedat answertimestamp eventtimestamp eventtime timestamputc "
    "utctimestamp timestampms unixtime 日時 回答日時 解答日時 タイムスタンプ",
    "createdat created submittedat completedat reviewedat occurredat loggedat date answerdate when epoch day "
    "time answertime starttime startedat 日付 時刻 | reviewtime startedon",
)

# Every canonical log has these.
CORE = (LEARNER, WORD, FORMAT, CORRECT, TIMESTAMP)
# A canonical log has one of these only where a file had it. A model finds it in `Rows.extra`.
OPTIONAL: tuple[Column, ...] = (
    Column("question", pl.String(), parse_names, _SPOILT, "question questionid"),
    Column(
        "response_time",
        pl.Float32(),
        parse_durations,
        "is not a length of time, such as 2.5 or 2500",
        "responsetime responsetimems responsems reactiontime rt latency timetaken reviewduration",
        in_queries=False,
    ),
    Column("placement", pl.Int8(), parse_outcomes, "is not true or false", "placement isplacement", in_queries=False),
)

# A column of `[columns] groups` is kept as text, under this and its name in the setting. No model reads it.
GROUP = "group:"

COLUMNS = (*CORE, *OPTIONAL)
QUERY_FIELDS = [column.name for column in COLUMNS if column.in_queries]
SCHEMA = pl.Schema({column.name: column.dtype for column in CORE})
SET_ASIDE = pl.Schema({"line": pl.Int64(), "reason": pl.String(), "text": pl.String()})

# What a file's header can stand for, with its usual names: a column, an outcome the other way round, the number
# of answers of which `correct` counts the right ones, or the id by which an answer that two exports share is known.
ROLES: dict[str, list[list[str]]] = {
    column.name: [tier.split() for tier in (column.headers, *column.weak_headers.split("|"))] for column in COLUMNS
} | {
    "wrong": [["wrong", "iswrong", "incorrect", "isincorrect", "mistake", "ismistake"], []],
    "total": [[], []],
    "event": [
        [f"{name}id" for name in ("event", "answer", "response", "attempt", "review", "log", "record", "interaction")]
        + ["eventuuid"],
        ["uuid", "id"],
    ],
}


def optional_among(names: Container[str]) -> list[Column]:
    return [column for column in OPTIONAL if column.name in names]


def groups_among(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.startswith(GROUP))


def schema_with(names: Collection[str]) -> pl.Schema:
    """Of a canonical log with those optional columns and groups that are among `names`."""
    columns = {column.name: column.dtype for column in (*CORE, *optional_among(names))}
    return pl.Schema(columns | dict.fromkeys(groups_among(names), pl.String()))

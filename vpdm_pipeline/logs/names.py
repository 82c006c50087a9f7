"""The usual names of each column, and the row that holds them."""

import re
import unicodedata
from collections.abc import Sequence

from .cells import TRUTHS, VERDICTS
from .grid import Row
from .options import Columns


def _with_ids(names: str) -> str:
    return " ".join(name + ending for name in names.split() for ending in ("", "id"))


# For each role: the names that say it plainly, then those that count only in their absence.
_NAMES = {
    "learner": (
        _with_ids("learner user student examinee participant respondent pupil person testtaker anonstudent")
        + " uid 学習者 学習者id 生徒 生徒id 学生 学生id 学籍番号 ユーザー ユーザーid ユーザid 受験者",
        _with_ids("subject account member player candidate")
        + " username studentname learnername studentnumber studentno email emailaddress name 氏名 名前 id",
    ),
    "word": (
        "word token item targetword headword vocab vocabulary term 単語 英単語 語彙",
        "lemma lexeme phrase wordtext itemname stimulus target question wordid itemid questionid tokenid",
    ),
    "format": (
        _with_ids("format") + " questionformat itemformat testformat questiontype exercisetype itemtype tasktype "
        "quiztype testtype 形式 出題形式 問題形式",
        "type mode task exercise",
    ),
    "correct": (
        "correct iscorrect wascorrect answeredcorrectly answercorrect correctness result score outcome right isright "
        "success known knows recalled 正誤 正解 結果",
        "passed accuracy acc",
    ),
    "wrong": ("wrong iswrong incorrect isincorrect mistake ismistake", ""),
    "timestamp": (
        "timestamp datetime ts answeredat respondedat answertimestamp eventtimestamp eventtime timestamputc "
        "timestampms unixtime 日時 回答日時 解答日時 タイムスタンプ",
        "createdat created submittedat completedat reviewedat occurredat loggedat date answerdate when epoch day "
        "time answertime starttime startedat 日付 時刻",
    ),
    "event": ("eventid answerid responseid attemptid reviewid logid recordid interactionid eventuuid", "uuid id"),
}
NAMES = {role: [tier.split() for tier in tiers] for role, tiers in _NAMES.items()}

# These may hold the outcome, but do not say whether 1 is right or wrong.
UNDIRECTED = ["label", "response", "answer", "y", "target", "value", "status", "flag", "error", "grade", "mark"]


def plain(header: str | None) -> str:
    """`User ID`, `userId` and `user_id` are one name, and so are `Time (UTC)` and `time`."""
    text = unicodedata.normalize("NFKC", header or "").casefold()
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=.)\([^()]*\)\s*$", "", text))


def find_header(rows: Sequence[Row], columns: Columns) -> int:
    """The first row that names the most required columns or, failing that, has the most cells that are not outcomes."""
    required = [
        {plain(header) for role in roles for header in [getattr(columns, role)] if header}
        | {name for role in roles for tier in NAMES[role] for name in tier}
        for roles in (["learner"], ["word"], ["correct", "wrong"])
    ]

    def promise(row: Row) -> tuple[int, int]:
        cells = {cell.strip().lower() for cell in row if cell and cell.strip()}
        names = {plain(cell) for cell in cells}
        named = sum(not names.isdisjoint(usual) for usual in required)
        # A data row can hold the word `student` and the outcome `correct`; it will hardly hold all three.
        if named == 3:
            return 2, 0
        texts = cells - TRUTHS.keys() - VERDICTS.keys()
        return (int(named == 2 and not any(map(_is_number, cells))), len(texts))

    return max(range(len(rows)), key=lambda at: promise(rows[at]))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,:/ tz]+", cell))

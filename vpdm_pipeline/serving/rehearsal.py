"""Finding what a large request would be refused for, before its values are made canonical, which takes seconds.

The model's own readers judge it, and are spared whatever is sound at a glance.
"""

import polars as pl

from ..diagnosis.predictions import is_replay
from ..diagnosis.service import Vpdm
from ..errors import RequestError
from ..requests.cells import read_column, require_filled
from ..requests.fields import MAX_WORD
from ..requests.tables import TABLES
from .answering import answer, require_few_learners
from .bodies import Arguments

MAX_UNUSUAL = 250_000  # bytes, in the different values of one field that only its parser can judge

_CELL = pl.first()
_NUMBER = _CELL.cast(pl.Float64, strict=False)
_ISO_TIME = (
    r"^(19[1-9][0-9]|20[0-9]{2}|21[0-8][0-9])[-/][0-9]{2}[-/][0-9]{2}"
    r"([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)?(Z| UTC| ?[+-][01][0-9](:?[0-5][0-9])?)?)?$"
)
_UNIX_TIME = pl.any_horizontal(
    _NUMBER.is_between(0, 41e8) & ~_CELL.str.contains("[eE]"),
    _NUMBER.is_between(21e10, 41e11) & ~_CELL.str.contains("[eE]"),
    *(_CELL.cast(pl.Int64, strict=False).is_between(10**power, 41 * 10**power) for power in (14, 17)),
)
_VISIBLE = _CELL.str.contains(r"[^\s\x{ad}\x{200b}\x{2060}\x{feff}]")
# By field, the tests of which any shows a value to be sound.
_SOUND = {
    "learner": [_VISIBLE],
    "word": [_VISIBLE & (_CELL.str.len_chars() <= MAX_WORD)],
    "timestamp": [
        *(
            _CELL.str.contains(_ISO_TIME) & _CELL.str.head(10).str.to_date(form, strict=False).is_not_null()
            for form in ("%Y-%m-%d", "%Y/%m/%d")
        ),
        _UNIX_TIME,
    ],
    "response_time": [_NUMBER.is_between(0, 1e38)],
    "format": [],
    "correct": [_CELL.is_in(["0", "1", "true", "false"])],
    "placement": [_CELL.is_in(["0", "1", "true", "false"])],
}


def rehearse(model: Vpdm, name: str, arguments: Arguments) -> None:
    """Raises what `answer` would."""
    require_few_learners(arguments)
    tables = {field: table for field, table in arguments.items() if isinstance(table, pl.DataFrame)}
    for field, table in tables.items():
        _check_cells(field, table, learner_required=field == "queries" and arguments["answers"] is None)
    word = model.predictor.vocabulary.words[0]  # a new one might have to be encoded
    brief = {field: _in_brief(field, table, word) for field, table in tables.items()}
    answer(model, name, arguments | brief | ({"text": "a"} if "text" in arguments else {}))
    if "queries" in tables and "answers" in tables and "correct" in tables["queries"]:
        queries, answers = (_with(tables[field], "learner", "format", "timestamp") for field in ("queries", "answers"))
        is_replay(queries, answers)


def _check_cells(field: str, table: pl.DataFrame, learner_required: bool) -> None:
    required = {*TABLES[field].required, *["learner"] * learner_required}
    for column in TABLES[field].columns:
        if column.name in table and column.name in _SOUND:
            label, unusual = f"{field}.{column.name}", table.select(column.name, row=pl.row_index())
            for is_sound in (_CELL.is_null(), *_SOUND[column.name]):
                unusual = unusual.filter(~is_sound.fill_null(False))
            _require_few(label, unusual[column.name])
            unusual = unusual.unique(column.name, keep="first", maintain_order=True)
            values = read_column(label, column, unusual[column.name], rows=unusual["row"])
            if column.name in required:
                require_filled(label, table[column.name])
                require_filled(label, values, unusual["row"])


def _require_few(label: str, cells: pl.Series) -> None:
    if any(some.unique().str.len_bytes().sum() > MAX_UNUSUAL for some in (cells.head(50_000), cells)):
        raise RequestError(
            f"`{label}` has over {MAX_UNUSUAL:,} bytes of different values that are malformed or unusual. "
            "Keep ids short, and write a time as 2024-05-31T09:30:00Z, an outcome as 1 or 0, and a number as 2.5."
        )


def _in_brief(field: str, table: pl.DataFrame, word: str) -> pl.DataFrame:
    """Rows that name the same learners, or the same formats of candidates, and little else."""
    if (kept := "format" if field == "candidates" else "learner") not in table:
        return pl.DataFrame({"word": [word]} | ({"correct": [1]} if field == "answers" else {}))
    names = table[kept]
    if field == "queries":  # it matters only whether they are several
        names = pl.concat([names.head(1), names.filter(names.ne_missing(names[0])).head(1)])
    _require_few(f"{field}.{kept}", names)
    rows = names.unique(maintain_order=True).to_frame().with_columns(word=pl.lit(word))
    return rows.with_columns(correct=1) if field == "answers" else rows


def _with(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    return table.with_columns(pl.lit(None, pl.String).alias(name) for name in names if name not in table)

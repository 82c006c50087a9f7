"""The fields of a request, checked and made canonical. Every refusal names its field."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from ..errors import RequestError
from ..logs.schema import DEFAULT_FORMAT, SCHEMA, canonical_word

# A polars or pandas frame, or a list of objects.
Table = Any

_OUTCOMES = {"1": 1, "0": 0, "true": 1, "false": 0}
_UNIX_TIME = re.compile(r"(?!(19|20)\d{6}$)-?\d+(\.\d*)?(e\+?\d+)?")  # 20240531 is a date
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_queries(queries: Table, learner_required: bool) -> pl.DataFrame:
    """`learner`, `word`, `format`, and `timestamp` where it was given."""
    return _read("queries", queries, required=("learner", "word") if learner_required else ("word",))


def read_answers(answers: Table | None) -> pl.DataFrame:
    """A canonical log, in which `learner` may be null."""
    if answers is None:
        return pl.DataFrame(schema=SCHEMA)
    log = _read("answers", answers, required=("word", "correct"))
    return log if "timestamp" in log else log.with_columns(timestamp=pl.lit(None, SCHEMA["timestamp"]))


def read_candidates(candidates: Any) -> pl.DataFrame:
    """Words, or items with `word` and `format`."""
    if isinstance(candidates, str | Mapping):
        raise RequestError("`candidates` must be a list of words, or of objects with `word` and `format`.")
    if not hasattr(candidates, "columns"):
        listed = _list("candidates", candidates)
        candidates = [each if isinstance(each, Mapping) else {"word": each} for each in listed]
    items = _read("candidates", candidates, required=("word",)).select("word", "format").unique(maintain_order=True)
    if items.is_empty():
        raise RequestError("`candidates` is empty. Give at least one word, or leave it out for the words of the logs.")
    return items


def read_learners(learner: Any) -> list[str]:
    """One id or several."""
    several = not isinstance(learner, str | bytes | Mapping) and hasattr(learner, "__iter__")
    ids = _text("learner", _series("learner", _list("learner", learner) if several else [learner]))
    if ids.has_nulls():
        raise RequestError("`learner` has an empty id.")
    return ids.unique(maintain_order=True).to_list()


def read_count(count: Any) -> int:
    text = _as_text("count", count) or ""
    if not (text.isascii() and text.isdigit() and 0 < len(text.lstrip("0")) < 10):
        raise RequestError(f"`count` is {_shown(count)}. It must be a whole number, 1 or more.")
    return int(text)


def _read(name: str, table: Table, required: Sequence[str]) -> pl.DataFrame:
    fields = [field for field in SCHEMA if field != "correct" or field in required]
    given, height = _columns(name, table, fields)
    columns = {}
    for field in fields:
        label = f"{name}.{field}"
        if field not in given and field in required and height:
            raise RequestError(f"`{label}` is missing. Each row of `{name}` needs {' and '.join(required)}.")
        if field in given or field != "timestamp":
            cells = given.get(field, pl.Series(dtype=pl.String).extend_constant(None, height))
            column = {"word": _words, "correct": _outcomes, "timestamp": _times}.get(field, _text)(label, cells)
            if field in required and column.has_nulls():
                raise RequestError(f"`{label}` is empty in row {column.is_null().arg_true()[0] + 1}.")
            columns[field] = column.fill_null(DEFAULT_FORMAT) if field == "format" else column
    return pl.DataFrame(columns)


def _columns(name: str, table: Table, fields: Sequence[str]) -> tuple[dict[str, pl.Series], int]:
    if isinstance(table, pl.DataFrame):
        return {field: table[field] for field in fields if field in table}, len(table)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return {field: _from_pandas(f"{name}.{field}", table[field]) for field in fields if field in table}, len(table)
    if not isinstance(table, list | tuple) or not all(isinstance(row, Mapping) for row in table):
        raise RequestError(f'`{name}` must be a data frame, or a list of objects such as {{"word": "cat", ...}}.')
    present = [field for field in fields if any(field in row for row in table)]
    return {field: _series(f"{name}.{field}", [row.get(field) for row in table]) for field in present}, len(table)


def _from_pandas(label: str, column: Any) -> pl.Series:
    if column.ndim > 1:
        raise RequestError(f"`{label}` is given twice.")
    if column.dtype == object:
        return _series(label, column.where(column.notna(), None).tolist())
    return pl.Series(pl.from_pandas(column))


def _list(label: str, values: Any) -> list[Any]:
    try:
        return list(values)
    except TypeError:
        raise RequestError(f"`{label}` is {_shown(values)}. It must be a list.") from None


def _series(label: str, values: list[Any]) -> pl.Series:
    try:
        return pl.Series([value if type(value) is str else _as_text(label, value) for value in values], dtype=pl.String)
    except UnicodeError:
        raise RequestError(f"`{label}` holds text that is not valid Unicode.") from None


def _as_text(label: str, value: Any) -> str | None:
    if isinstance(value, date | np.datetime64):
        return None if value != value else str(value)
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | int | float):
        return str(value)
    raise RequestError(f"`{label}` is {_shown(value)}. It must be text or a number.")


def _text(label: str, cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = _series(label, cells.to_list())
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    return text if text.str.len_bytes().equals(text.str.len_chars()) else text.str.normalize("NFC")  # as logs are read


def _words(label: str, cells: pl.Series) -> pl.Series:
    words = _text(label, cells)
    distinct = words.unique().drop_nulls()
    canonical = pl.select(canonical_word(pl.lit(distinct))).to_series().replace("", None)
    return words if canonical.equals(distinct) else words.replace(distinct, canonical)


def _outcomes(label: str, cells: pl.Series) -> pl.Series:
    text = _text(label, cells).str.to_lowercase().str.strip_suffix(".0")
    outcomes = text.replace_strict(_OUTCOMES, default=None, return_dtype=pl.Int8)
    if len(rows := (outcomes.is_null() & text.is_not_null()).arg_true()):
        raise RequestError(
            f"`{label}` is {_shown(cells[rows[0]])} in row {rows[0] + 1}. It must be 1 or 0, true or false."
        )
    return outcomes


def _times(label: str, cells: pl.Series) -> pl.Series:
    """A time without a zone is in UTC."""
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return cells.dt.epoch("us").cast(SCHEMA["timestamp"])
    texts = _text(label, cells).to_list()
    times = {text: _microseconds(label, text) for text in dict.fromkeys(texts) if text is not None}
    return pl.Series([times.get(text) for text in texts], dtype=pl.Int64).cast(SCHEMA["timestamp"])


def _microseconds(label: str, text: str) -> int:
    try:
        if not _UNIX_TIME.fullmatch(text):
            time = datetime.fromisoformat(text)
        else:
            number = float(text)
            # Seconds this large would lie beyond the year 5000, so they are milliseconds, or smaller still.
            unit = next((unit for unit in (1, 1e3, 1e6) if abs(number) < 1e11 * unit), 1e9)
            time = _EPOCH + timedelta(seconds=number / unit)
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    except (ValueError, OverflowError):
        remedy = "It must be an ISO time, such as 2024-05-31T09:30:00Z, or a Unix time."
        raise RequestError(f"`{label}` is {_shown(text)}. {remedy}") from None


def _shown(value: Any) -> str:
    return text if len(text := repr(value)) <= 60 else f"{text[:57]}..."

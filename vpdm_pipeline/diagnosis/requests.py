"""The fields of a request, checked and made canonical. Every refusal names its field."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from ..errors import RequestError, VpdmError
from ..logs.cells import DEFAULT_FORMAT, are_absent, canonical_word
from ..logs.schema import COLUMNS, FORMAT, LEARNER, OPTIONAL, SCHEMA, TIMESTAMP, WORD, Column

# A polars or pandas frame, or a list of objects.
Table = Any

_UNIX_TIME = re.compile(r"(?!(19|20)\d{6}$)-?\d+(\.\d*)?(e\+?\d+)?")  # 20240531 is a date
_SMALL_NUMBER = r"^\s*\d{1,7}(\.\d*)?\s*$"
_TIME_REMEDY = "It must be an ISO time, such as 2024-05-31T09:30:00Z, or a Unix time."
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_queries(queries: Table, learner_required: bool) -> pl.DataFrame:
    """`learner`, `word`, `format`, and those other fields of a query that were given."""
    return _read("queries", queries, required=("learner", "word") if learner_required else ("word",))


def read_answers(answers: Table | None) -> pl.DataFrame:
    """A canonical log, in which `learner` may be null."""
    if answers is None:
        return pl.DataFrame(schema=SCHEMA)
    log = _read("answers", answers, required=("word", "correct"))
    return log if "timestamp" in log else log.with_columns(timestamp=pl.lit(None, SCHEMA["timestamp"]))


def is_replay(given: Table, queries: pl.DataFrame, answers: pl.DataFrame) -> bool:
    """Whether the queries are the answers' own rows, some of which have no time. `queries` is `given`, read.

    One row without its outcome is no replay: it asks what follows from that answer.
    """
    if not answers["timestamp"].has_nulls() or len(queries) > len(answers):
        return False
    item, (outcomes, _) = ["learner", "word", "format"], _columns("queries", given, ["correct"])
    if queries.select(item).equals(answers.select(item)):
        timed_alike = queries["timestamp"].equals(answers["timestamp"]) if "timestamp" in queries else True
        if timed_alike and (outcomes or len(queries) > 1):
            return True
    untimed = "timestamp" not in queries or queries["timestamp"].has_nulls()
    if outcomes and untimed and len(queries) > 1 and queries.join(answers, item, "anti", nulls_equal=True).is_empty():
        raise RequestError(
            "`queries` look like some of `answers`, and have no times, so each could see its own answer. Give both "
            "timestamps, or pass the same rows as both. To predict after all answers, leave `correct` out of `queries`."
        )
    return False


def read_time(at: Any) -> int | None:
    """In Unix seconds."""
    time: int | None = None if at is None else _times("at", _series("at", [at])).dt.epoch("s")[0]
    return time


def read_retention(retention: Any) -> float:
    try:
        if 0 < (share := float(_as_text("retention", retention) or "")) < 1:
            return share
    except ValueError:
        pass
    raise RequestError(f"`retention` is {_shown(retention)}. It must lie between 0 and 1, such as 0.9.")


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
    ids = _parse("learner", LEARNER, _series("learner", _list("learner", learner) if several else [learner]))
    if ids.has_nulls():
        raise RequestError("`learner` has an empty id.")
    return ids.unique(maintain_order=True).to_list()


def read_count(count: Any) -> int:
    text = _as_text("count", count) or ""
    if not (text.isascii() and text.isdigit() and 0 < len(text.lstrip("0")) < 10):
        raise RequestError(f"`count` is {_shown(count)}. It must be a whole number, 1 or more.")
    return int(text)


def _read(name: str, table: Table, required: Sequence[str]) -> pl.DataFrame:
    wanted = [column for column in COLUMNS if column.in_queries or "correct" in required]
    given, height = _columns(name, table, [column.name for column in wanted])
    parsed = {}
    for column in wanted:
        field, label = column.name, f"{name}.{column.name}"
        if field not in given and field in required and height:
            raise RequestError(f"`{label}` is missing. Each row of `{name}` needs {' and '.join(required)}.")
        if field in given:
            parsed[field] = _parse(label, column, given[field])
            if field in required and parsed[field].has_nulls():
                raise RequestError(f"`{label}` is empty in row {parsed[field].is_null().arg_true()[0] + 1}.")
        elif column not in (TIMESTAMP, *OPTIONAL):
            parsed[field] = pl.repeat(
                DEFAULT_FORMAT if column is FORMAT else None, height, dtype=column.dtype, eager=True
            )
    return pl.DataFrame(parsed)


def _parse(label: str, column: Column, cells: pl.Series) -> pl.Series:
    """As in a file. A program's values have been through no spreadsheet, so some that a file may not hold are taken."""
    if column is TIMESTAMP:
        return _times(label, cells)
    cells = cells if cells.dtype == pl.Duration and column in OPTIONAL else _as_texts(label, cells)
    values = column.parse(cells).cast(column.dtype)
    if values.null_count() <= cells.null_count():
        return values
    text = _text(label, cells)
    if column is LEARNER:
        return values.fill_null(text.str.normalize("NFC"))
    if column is WORD:
        return values.fill_null(pl.select(canonical_word(pl.lit(text))).to_series().replace("", None))
    if len(rows := (values.is_null() & ~are_absent(text)).arg_true()):
        raise RequestError(f"`{label}` in row {rows[0] + 1}: {_shown(cells[rows[0]])} {column.fault}.")
    return values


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
    if values and label.endswith("timestamp") and all(type(value) is datetime for value in values):
        return pl.Series([_since_epoch(value) for value in values], dtype=pl.Int64).cast(TIMESTAMP.dtype)
    try:
        return pl.Series([value if type(value) is str else _as_text(label, value) for value in values], dtype=pl.String)
    except UnicodeError:
        raise RequestError(f"`{label}` holds text that is not valid Unicode.") from None


def _as_text(label: str, value: Any) -> str | None:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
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
    return _as_texts(label, cells).str.strip_chars().replace("", None)


def _as_texts(label: str, cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = _series(label, cells.to_list())
    return cells if cells.dtype == pl.String else cells.cast(pl.String)


def _times(label: str, cells: pl.Series) -> pl.Series:
    """A time without a zone is in UTC. A small number is a count of seconds, and never a day of Excel's."""
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return cells.dt.epoch("us").cast(TIMESTAMP.dtype)
    text = _as_texts(label, cells)
    small = text.str.contains(_SMALL_NUMBER)
    try:
        times = TIMESTAMP.parse(text.set(small.fill_null(False), None) if small.any() else text)
    except VpdmError:
        raise RequestError(f"`{label}` has a date whose day and month cannot be told apart. {_TIME_REMEDY}") from None
    if times.null_count() > text.null_count():
        text = _text(label, text)
        rest = text.filter(times.is_null()).drop_nulls().unique(maintain_order=True)
        others = {each: _microseconds(label, each) for each in rest}
        times = times.fill_null(pl.Series([others.get(each) for each in text], dtype=pl.Int64).cast(TIMESTAMP.dtype))
    return times


def _microseconds(label: str, text: str) -> int:
    try:
        if not _UNIX_TIME.fullmatch(text):
            time = datetime.fromisoformat(text)
        else:
            number = float(text)
            # Seconds this large would lie beyond the year 5000, so they are milliseconds, or smaller still.
            unit = next((unit for unit in (1, 1e3, 1e6) if abs(number) < 1e11 * unit), 1e9)
            time = _EPOCH + timedelta(seconds=number / unit)
        return _since_epoch(time)
    except (ValueError, OverflowError):
        raise RequestError(f"`{label}` is {_shown(text)}. {_TIME_REMEDY}") from None


def _since_epoch(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def _shown(value: Any) -> str:
    return text if len(text := repr(value)) <= 60 else f"{text[:57]}..."

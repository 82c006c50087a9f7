"""One column of a request, checked and made canonical. Every refusal names its field."""

import unicodedata
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, cast
from uuid import UUID

import numpy as np
import polars as pl

from ..cleaning import clean_words
from ..errors import RequestError, VpdmError
from ..logs.cells import are_absent, parse_words
from ..logs.schema import COLUMNS, FORMAT, LEARNER, OPTIONAL, TIMESTAMP, WORD, Column
from ..logs.times import find_date_order, parse_times
from .fields import MAX_FORMATS, MAX_WORD, YEARS

RowNumbers = range | pl.Series

_FIRST_UNIX_TIME = 1e8  # that a file may hold
_TIME_REMEDY = "It must be an ISO time, such as 2024-05-31T09:30:00Z, or a Unix time."
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EVERY_ROW = range(2**62)
_FEW = 1_000  # cells, for which Polars' own overhead is most of the cost


def read_column(
    label: str, column: Column, cells: pl.Series, language: str = "", rows: RowNumbers = _EVERY_ROW
) -> pl.Series:
    """As in a file. A program's values have been through no spreadsheet, so some that a file may not hold are taken.

    `rows` has the row of each cell, for a message.
    """
    if column is TIMESTAMP:
        return read_times(label, cells, rows)
    cells = cells if cells.dtype == pl.Duration and column in OPTIONAL else _as_texts(label, cells)
    if column in (LEARNER, WORD) and len(cells) < _FEW and all(_is_plain(column, text) for text in cells.to_list()):
        return cells
    if column is WORD:
        check_word_length(label, cast(int, cells.str.len_chars().max() or 0))
    if column is FORMAT and len(cells) > MAX_FORMATS:
        require_within(label, cells.n_unique(), MAX_FORMATS, "different values")
    values = parse_words(cells, language) if column is WORD else _parse_cells(column, cells)
    if values.null_count() <= cells.null_count():
        return values
    text = _text(label, cells.set(values.is_not_null(), None))
    if column is LEARNER:
        return values.fill_null(text.str.normalize("NFC"))
    if column is WORD:
        return values.fill_null(clean_words(text, language).replace("", None))
    if column.dtype == pl.String:
        return values.fill_null(text.set(are_absent(text), None))
    if len(unread := (~are_absent(text)).arg_true()):
        raise RequestError(f"`{label}` in row {rows[unread[0]] + 1}: {shown(cells[unread[0]])} {column.fault}.")
    return values


def check_word_length(label: str, longest: int) -> None:
    require_within(label, longest, MAX_WORD, "characters in one word")


def require_filled(label: str, values: pl.Series, rows: RowNumbers = _EVERY_ROW) -> None:
    if values.has_nulls():
        raise RequestError(f"`{label}` is empty in row {rows[values.is_null().arg_true()[0]] + 1}.")


def require_within(label: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise RequestError(f"`{label}` has {count:,} {unit}, and the limit is {limit:,}.")


def _is_plain(column: Column, text: str | None) -> bool:
    """Whether an id or a word is canonical at a glance."""
    if not text or len(text) > MAX_WORD or "ʼ" in text or not unicodedata.is_normalized("NFKC", text):
        return False
    return text.replace("-", "").replace("_", "").isalnum() and (column is LEARNER or text == text.lower())


def _parse_cells(column: Column, cells: pl.Series) -> pl.Series:
    """Small requests bring the same few formats and outcomes, and a parser's own overhead is most of their cost."""
    if column.name in ("format", "correct") and len(cells) < _FEW:
        texts = cells.to_list()
        if len(set(texts)) < 10 and all(len(text or "") < 100 for text in texts):
            return pl.Series(cells.name, [_parse_one(column.name, text) for text in texts], column.dtype)
    return column.parse(cells).cast(column.dtype)


@lru_cache(maxsize=256)
def _parse_one(name: str, text: str | None) -> Any:
    column = next(column for column in COLUMNS if column.name == name)
    return column.parse(pl.Series([text], dtype=pl.String)).item()


def as_list(label: str, values: Any) -> list[Any]:
    try:
        return list(values)
    except TypeError:
        raise RequestError(f"`{label}` is {shown(values)}. It must be a list.") from None


def as_series(label: str, values: list[Any]) -> pl.Series:
    if values and label.endswith("timestamp") and all(type(value) is datetime for value in values):
        return pl.Series([_since_epoch(value) for value in values], dtype=pl.Int64).cast(TIMESTAMP.dtype)
    try:
        return pl.Series([value if type(value) is str else as_text(label, value) for value in values], dtype=pl.String)
    except UnicodeError:
        raise RequestError(f"`{label}` holds text that is not valid Unicode.") from None


def as_text(label: str, value: Any) -> str | None:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, date | np.datetime64):
        return None if value != value else str(value)
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | int | float | UUID):
        return str(value)
    raise RequestError(f"`{label}` is {shown(value)}. It must be text or a number.")


def _text(label: str, cells: pl.Series) -> pl.Series:
    return _as_texts(label, cells).str.strip_chars().replace("", None)


def _as_texts(label: str, cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = as_series(label, cells.to_list())
    return cells if cells.dtype == pl.String else cells.cast(pl.String)


def read_times(label: str, cells: pl.Series, rows: RowNumbers = _EVERY_ROW) -> pl.Series:
    times = _any_times(label, cells)
    first, last = (_since_epoch(datetime(year, 1, 1)) for year in YEARS)
    if len(outside := (~times.to_physical().is_between(first, last)).arg_true()):
        raise RequestError(f"`{label}` in row {rows[outside[0]] + 1} is not within the years {YEARS[0]} to {YEARS[1]}.")
    return times


def _any_times(label: str, cells: pl.Series) -> pl.Series:
    """As in a file, with UTC where no zone is named. Programs also count seconds from 0, which no file may."""
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return cells.dt.epoch("us").cast(TIMESTAMP.dtype)
    text = _as_texts(label, cells)
    try:
        if (times := parse_times(text)).null_count() > text.null_count():
            rest = text.set(times.is_not_null(), None)
            times = (
                times.fill_null(parse_times(rest, date_order=order)) if (order := find_date_order([rest])) else times
            )
    except VpdmError:
        raise RequestError(f"`{label}` has a date whose day and month cannot be told apart. {_TIME_REMEDY}") from None
    if times.null_count() == text.null_count() or not (unread := times.is_null() & ~are_absent(text)).any():
        return times
    seconds = text.str.strip_chars().cast(pl.Float64, strict=False)
    if (counted := (seconds < _FIRST_UNIX_TIME) & (seconds > -100 * _FIRST_UNIX_TIME)).filter(unread).any():
        times = pl.select(
            pl.when(counted).then((seconds * 1e6).cast(pl.Int64, strict=False).cast(TIMESTAMP.dtype)).otherwise(times)
        )[:, 0]
    others = {
        each: _iso_time(label, each) for each in text.filter(unread & times.is_null()).unique(maintain_order=True)
    }
    return times.fill_null(pl.Series([others.get(each) for each in text], dtype=pl.Int64).cast(TIMESTAMP.dtype))


def _iso_time(label: str, text: str) -> int:
    """One that a file may not hold, such as a time before 1970."""
    try:
        return _since_epoch(datetime.fromisoformat(text.strip()))
    except (ValueError, OverflowError):
        raise RequestError(f"`{label}` is {shown(text)}. {_TIME_REMEDY}") from None


def _since_epoch(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def shown(value: Any) -> str:
    return text if len(text := repr(value)) <= 60 else f"{text[:57]}..."

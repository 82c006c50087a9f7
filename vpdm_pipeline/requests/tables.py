"""A request's answers, queries or candidates: a Polars or pandas frame, or a list of dicts."""

from collections.abc import Iterable, Mapping, Sized
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from ..errors import RequestError
from ..logs.cells import DEFAULT_FORMAT, TIME, parse_names
from ..logs.schema import COLUMNS, CORRECT, FORMAT, OPTIONAL, SCHEMA, TIMESTAMP, WORD, Column
from .cells import as_list, as_series, read_column, require_filled, require_within
from .fields import MAX_ANSWERS, MAX_CANDIDATES, MAX_WORDS

# The id by which a repeat is known. No model keeps it.
EVENT = Column("event", pl.String(), parse_names, "is not an id", "", in_queries=False)
_ENTRY = ("translation", "pos", "level", "unit")
NO_ANSWERS = pl.DataFrame(schema=SCHEMA)


class TableKind(NamedTuple):
    """Its rows may have further columns, which are ignored."""

    columns: tuple[Column, ...]
    required: tuple[str, ...]


TABLES = {
    "answers": TableKind((*COLUMNS, EVENT), ("word", "correct")),
    "queries": TableKind(tuple(column for column in COLUMNS if column.in_queries), ("word",)),
    "candidates": TableKind((WORD, FORMAT), ("word",)),
    "words": TableKind(
        (WORD, *(Column(name, pl.String(), parse_names, "is not text", "") for name in _ENTRY)), ("word",)
    ),
}
WORD_LISTS = {"candidates": MAX_CANDIDATES, "words": MAX_WORDS}  # whose rows may be bare words, and their limits


def read_queries(name: str, queries: Any, language: str = "") -> pl.DataFrame:
    """`learner`, `word`, `format`, and those other fields of a query that were given.

    Where they come with outcomes, as in a replay, they have a column `correct`, which is empty.
    """
    table = _read(name, queries, TABLES["queries"], language)
    has_outcomes = CORRECT.name in _column_names(name, queries)
    return table.hstack([constant(None, len(table), CORRECT.dtype).alias("correct")]) if has_outcomes else table


def read_answers(name: str, answers: Any, language: str = "") -> pl.DataFrame:
    """A canonical log, in which `learner` may be null."""
    require_within(name, _length(answers), MAX_ANSWERS, "rows")
    log = _read(name, answers, TABLES["answers"], language)
    return log if "timestamp" in log else log.hstack([constant(None, len(log), TIMESTAMP.dtype).alias("timestamp")])


def read_candidates(name: str, candidates: Any, language: str = "") -> pl.DataFrame:
    """Words, or items with `word` and `format`."""
    if (items := read_word_list(name, candidates, "candidates", language)).is_empty():
        raise RequestError(f"`{name}` is empty. Give at least one word, or leave it out for the words of the logs.")
    return items.unique(maintain_order=True)


def read_word_list(name: str, words: Any, kind: str, language: str = "") -> pl.DataFrame:
    if isinstance(words, str | Mapping):
        others = ", ".join(f"`{column.name}`" for column in TABLES[kind].columns[1:])
        raise RequestError(f"`{name}` must be a list of words, or of objects with `word` and {others}.")
    require_within(name, _length(words), WORD_LISTS[kind], "entries")
    if not hasattr(words, "columns"):
        words = [each if isinstance(each, Mapping) else {"word": each} for each in as_list(name, words)]
    return _read(name, words, TABLES[kind], language)


def as_json(reply: Any) -> Any:
    """A frame as a list of dicts, with its times and dates as text. Any other reply is JSON already."""
    if not isinstance(reply, pl.DataFrame):
        return reply
    forms = {TIME: "%Y-%m-%dT%H:%M:%S%.fZ", pl.Date(): "%Y-%m-%d"}
    as_text = [pl.col(dtype).dt.strftime(form) for dtype, form in forms.items() if dtype in reply.dtypes]
    return (reply.with_columns(as_text) if as_text else reply).to_dicts()


def with_constants(table: pl.DataFrame, **texts: str | None) -> pl.DataFrame:
    return pl.DataFrame(table.to_dict() | {key: constant(text, len(table), pl.String()) for key, text in texts.items()})


def constant(value: str | None, length: int, dtype: pl.DataType) -> pl.Series:
    """`pl.repeat` plans a query, which costs a small request more than its model does."""
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def misspellings(names: Iterable[Any], kind: TableKind) -> dict[str, str]:
    """Those of a table's column names that look like a slip for one of its fields, each with that field."""
    fields = [column.name for column in kind.columns]
    others = sorted(name for name in names if isinstance(name, str) and name not in fields)
    return {name: field for name in others for field in fields if _is_slip(name[:60], field)}


def misspelt(table: str, row: int, name: str, field: str) -> RequestError:
    return RequestError(f"`{table}[{row}].{name}` is not a field. Did you mean `{field}`?")


@lru_cache(maxsize=1_024)
def _is_slip(name: str, field: str) -> bool:
    """Whether they differ only in case and separators, in one letter more or less, or in two letters swapped."""
    a, b = ("".join(filter(str.isalnum, text.lower())) for text in (name, field))
    shorter_a, shorter_b = ({text[:i] + text[i + 1 :] for i in range(len(text))} for text in (a, b))
    return a in shorter_b or b in shorter_a or (sorted(a) == sorted(b) and bool(shorter_a & shorter_b))


def _read(name: str, table: Any, kind: TableKind, language: str) -> pl.DataFrame:
    names, parsed = _column_names(name, table), {}
    for slip, field in misspellings(names, kind).items():  # ignoring it would silently lose the field
        for place, row in enumerate(table if isinstance(table, list | tuple) else [names]):
            if slip in row and field not in row:
                raise misspelt(name, place, slip, field)
    for column in kind.columns:
        field, label = column.name, f"{name}.{column.name}"
        if field in names:
            parsed[field] = read_column(label, column, _cells(label, table, field), language)
            if field in kind.required:
                require_filled(label, parsed[field])
        elif field in kind.required and len(table):
            raise RequestError(f"`{label}` is missing. Each row of `{name}` needs {' and '.join(kind.required)}.")
        elif column not in (TIMESTAMP, EVENT, *OPTIONAL):
            parsed[field] = constant(DEFAULT_FORMAT if column is FORMAT else None, len(table), column.dtype)
    return pl.DataFrame(parsed)


def _column_names(name: str, table: Any) -> set[Any]:
    if isinstance(table, pl.DataFrame) or (hasattr(table, "iloc") and hasattr(table, "columns")):
        return set(table.columns)
    if not isinstance(table, list | tuple) or not all(isinstance(row, Mapping) for row in table):
        raise RequestError(f'`{name}` must be a data frame, or a list of objects such as {{"word": "cat", ...}}.')
    return {key for row in table for key in row}


def _cells(label: str, table: Any, field: str) -> pl.Series:
    if isinstance(table, list | tuple):
        return as_series(label, [row.get(field) for row in table])
    return table[field] if isinstance(table, pl.DataFrame) else _from_pandas(label, table[field])


def _from_pandas(label: str, column: Any) -> pl.Series:
    if column.ndim > 1:
        raise RequestError(f"`{label}` is given twice.")
    if column.dtype == object:
        return as_series(label, column.where(column.notna(), None).tolist())
    return pl.Series(pl.from_pandas(column.dt.tz_convert("UTC") if getattr(column.dtype, "tz", None) else column))


def _length(table: Any) -> int:
    return len(table) if isinstance(table, Sized) else 0

"""Canonical rows as ids, in an order that does not depend on the files they came from."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from ..logs.schema import optional_among
from ..models.protocol import NO_TIME, Rows
from ..models.threads import in_threads
from .identity import name_hashes
from .vocabulary import Vocabulary

BLOCK_ROWS = 200_000


def seconds() -> pl.Expr:
    return pl.col("timestamp").dt.epoch("s").fill_null(NO_TIME)


def seconds_of(times: pl.Series) -> np.ndarray:
    if times.null_count() == len(times):
        return np.full(len(times), NO_TIME)
    return times.to_frame("timestamp").select(seconds()).to_series().to_numpy()


def extra_columns(log: pl.DataFrame) -> dict[str, np.ndarray]:
    """The log's optional columns, as `Rows.extra` has them."""
    return {column.name: _as_numbers(log[column.name]) for column in optional_among(log.columns)}


def _as_numbers(cells: pl.Series) -> np.ndarray:
    if cells.dtype == pl.String:
        names = cells.unique().drop_nulls()
        cells = cells.replace_strict(names, pl.Series(name_hashes(names.to_list())), default=0, return_dtype=pl.UInt64)
    return (cells.fill_null(0) if cells.dtype == pl.UInt64 else cells.cast(pl.Float32)).to_numpy()


def encode(log: pl.LazyFrame, learners: list[str], vocabulary: Vocabulary) -> Rows:
    """The log's rows, sorted by learner, time, word, format and outcome."""

    def ids(column: str, names: list[str]) -> pl.Expr:
        return pl.col(column).cast(pl.Enum(names)).to_physical()

    table = log.select(
        ids("learner", learners).cast(pl.Int32),
        ids("word", vocabulary.words).cast(pl.Int32),
        ids("format", vocabulary.formats).cast(pl.Int16),
        pl.col("correct"),
        seconds(),
        *(column.name for column in optional_among(log.collect_schema())),
    ).collect(engine="streaming")
    extra = extra_columns(table)
    learner, word, format_, correct, time = (table.drop_in_place(name).to_numpy() for name in table.columns[:5])
    rows = Rows(learner, word, format_, correct, time if (time != NO_TIME).any() else None, extra=extra)
    return _sorted(rows, len(learners))


def _sorted(rows: Rows, n_learners: int) -> Rows:
    """By learner, and then some learners at a time, which keeps the work in the processor's cache."""
    order = rows.learner.astype(np.int64) << 32
    order |= np.arange(len(rows), dtype=np.uint32)
    order.sort()
    learner = np.repeat(
        np.arange(n_learners, dtype=np.int32), np.diff(np.searchsorted(order, np.arange(n_learners + 1) << 32))
    )
    columns = {name: np.empty_like(values) for name, values in as_arrays(rows).items() if name != "learner"}

    def arrange(block: slice) -> None:
        some = rows[order[block] & 0xFFFF_FFFF]
        for name, values in as_arrays(some[_order(some)]).items():
            columns.get(name, learner)[block] = values

    list(in_threads(arrange, [*learner_blocks(learner)]))
    return as_rows(columns | {"learner": learner})


def _order(rows: Rows) -> np.ndarray:
    """One packed key sorts several times faster than five. Only the rows that it leaves tied take the rest."""
    keys = [rows.learner - rows.learner[0], rows.word, rows.format, rows.correct]
    if rows.time is not None:
        before = int(rows.time.min(where=rows.time != NO_TIME, initial=2**62)) - 1
        keys.insert(1, np.maximum(rows.time, before) - before)
    sizes = [int(key.max()) + 1 for key in keys]
    if math.prod(sizes) >= 2**63:
        return np.lexsort([*rows.extra.values(), *reversed(keys)])
    packed = np.zeros(len(rows), dtype=np.int64)
    for key, size in zip(keys, sizes, strict=True):
        packed *= size
        packed += key
    order = np.argsort(packed, kind="stable")  # which is quick on a log that was in order of time
    if rows.extra:
        is_like = np.diff(packed[order], prepend=-1, append=-1) == 0
        tied = order[places := np.flatnonzero(is_like[1:] | is_like[:-1])]
        order[places] = tied[np.lexsort([*(values[tied] for values in rows.extra.values()), packed[tied]])]
    return order


def learner_blocks(learner: np.ndarray) -> Iterator[slice]:
    """Slices of sorted rows that hold whole learners, and are small enough to work on at once."""
    edges = [*np.unique(np.searchsorted(learner, learner[::BLOCK_ROWS])), len(learner)]
    return map(slice, edges, edges[1:])


def decode(rows: Rows, learners: list[str], vocabulary: Vocabulary) -> pl.DataFrame:
    """Rows as a canonical log, with categories in place of text to save memory. Optional text stays hashed."""

    def names(values: list[str], ids: np.ndarray) -> pl.Series:
        return pl.Series(values, dtype=pl.Enum(values)).gather(ids)

    time = pl.Series(np.full(len(rows), NO_TIME) if rows.time is None else rows.time)
    return pl.DataFrame(
        {
            "learner": names(learners, rows.learner),
            "word": names(vocabulary.words, rows.word),
            "format": names(vocabulary.formats, rows.format),
            "correct": rows.correct,
            "timestamp": (time.replace(NO_TIME, None) * 1_000_000).cast(pl.Datetime("us", "UTC")),
            **rows.extra,
        }
    )


def as_arrays(rows: Rows) -> dict[str, np.ndarray]:
    return {name: values for name, values in vars(rows).items() if isinstance(values, np.ndarray)} | rows.extra


def as_rows(arrays: Mapping[str, np.ndarray]) -> Rows:
    extra = dict(arrays)
    learner, word, format_, correct = (extra.pop(name) for name in ("learner", "word", "format", "correct"))
    return Rows(learner, word, format_, correct, extra.pop("time", None), extra=extra)

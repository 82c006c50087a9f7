"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from ...errors import VpdmError
from ..cells import as_text
from ..grid import Grid, check_width, framed, header_of
from ..source import HALF_WRITTEN, Source

MARK = b"PAR1"
BATCH_CELLS = 5_000_000
A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
FURTHEST_DAY = 100_000  # from 1970, which nanoseconds can still count


def open_parquet(source: Source) -> Grid:
    with source.path.open("rb") as stored:
        packed = stored.read(len(MARK)) != MARK
    with _damage_explained():
        table = pl.scan_parquet(source.whole() if packed else source.path, glob=False, hive_partitioning=False)
        header = table.collect_schema().names()
        check_width(len(header))
        height = table.select(pl.len()).collect().item()
    if not header:
        raise VpdmError("it is empty. Export it again, or remove it.")
    step = BATCH_CELLS // len(header)

    def batches() -> Iterator[pl.DataFrame]:
        for start in range(0, height, step):
            with _damage_explained():
                columns = table.slice(start, step).collect().get_columns()
                cells = {str(at): _cells(column) for at, column in enumerate(columns)}
            yield framed(pl.DataFrame(cells), start + 1)

    return Grid("Parquet", header_of(header), batches)


def _cells(column: pl.Series) -> pl.Series:
    """A database's "infinity" becomes the furthest time that can be written out, and is later set aside."""
    if column.dtype not in (pl.Datetime, pl.Date):
        return as_text(column)
    a_day = A_DAY[column.dtype.time_unit] if isinstance(column.dtype, pl.Datetime) else 1
    return column.to_physical().clip(-a_day * FURTHEST_DAY, a_day * FURTHEST_DAY).cast(column.dtype)


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise VpdmError(f"it is not a whole Parquet file ({cause}). {HALF_WRITTEN}") from None

"""Small files, such as frequency lists and Q-matrices, as text or as a grid of cells."""

from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from ..errors import VpdmError
from .formats import workbook
from .formats.delimited import find_separator, read_records
from .formats.kinds import open_grids
from .grid import Row, check_width, framed
from .names import listed, plain, without_fillers
from .options import Columns, LogOptions, Outcomes, Rules
from .source import Source, naming


def read_text(path: Path) -> str:
    """Unpacked and decoded, with no byte-order mark, and with every line break as a line feed."""
    with naming(path):
        return _text(Source(path))


def read_cells(path: Path) -> pl.DataFrame:
    """`line`, then `column_1`, `column_2`...: stripped text, null where a cell is empty. No header is assumed.

    Empty rows are dropped. Of a workbook, this is the sheet with the most rows.
    """
    source = Source(path)
    with naming(path):
        if source.head().startswith(workbook.MARKS):
            cells = max(workbook.read_sheets(source).values(), key=len)
        else:
            lines = _text(source).split("\n")
            rows = [(line, cells) for line, _, cells in read_records(lines, find_separator(lines))]
            width = max((len(cells) for _, cells in rows), default=0)
            check_width(width)
            columns = {str(at): [cells[at] if at < len(cells) else None for _, cells in rows] for at in range(width)}
            cells = pl.DataFrame(
                {"line": [line for line, _ in rows], **columns}, schema_overrides=dict.fromkeys(columns, pl.String)
            )
    texts = pl.exclude("line").str.strip_chars().replace("", None).name.map(lambda at: f"column_{int(at) + 1}")
    return cells.select(pl.col("line").cast(pl.Int64), texts)


def read_columns(path: Path, usual: Collection[str]) -> pl.DataFrame:
    """A table of any kind that a log may be, as text. Its header is the first row with one of the `usual` names."""

    def find_header(rows: Sequence[Row]) -> int:
        return next((at for at, row in enumerate(rows) if any(plain(cell) in usual for cell in row)), 0)

    with naming(path):
        (source := Source(path)).digest()  # refuses a runaway gzip before any of it is held
        grids = open_grids(source, Rules(Columns(), LogOptions(), Outcomes(), ""), find_header)
        if not (grid := next((each for each in grids if any(plain(cell) in usual for cell in each.header)), None)):
            raise VpdmError(f'no column is called "{next(iter(usual))}". The header is {listed(grids[0].header)}.')
        none = framed(pl.DataFrame(schema=dict.fromkeys(grid.names, pl.String)), 1)
        rows = pl.concat([none, *(without_fillers(batch, grid) for batch in grid.batches())], how="diagonal_relaxed")
        for line, fault in rows.drop_nulls("fault").select("line", "fault").head(1).iter_rows():
            raise VpdmError(f"line {line:,}: {fault}. Mend or remove that row.")
    return pl.DataFrame({header: rows[name] for name, header in reversed(grid.headers.items()) if header})


def _text(source: Source) -> str:
    source.digest()  # refuses a runaway gzip before any of it is held
    return source.whole(decoded=True).decode()

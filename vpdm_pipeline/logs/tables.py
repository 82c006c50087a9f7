"""Small files, such as frequency lists and Q-matrices, as text or as a grid of cells."""

from pathlib import Path

import polars as pl

from .formats import workbook
from .formats.delimited import find_separator, read_records
from .grid import check_width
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


def _text(source: Source) -> str:
    source.digest()  # refuses a runaway gzip before any of it is held
    return source.whole(decoded=True).decode()

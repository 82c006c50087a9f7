"""Small files as text, or as a grid of cells."""

import csv
import gzip
import io
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from ..errors import VpdmError


def read_text(path: Path) -> str:
    data = path.read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp932", "cp1252"], threshold=1.0).best()
    if match is None:
        raise VpdmError(f"{path} is not text. Save it as UTF-8.")
    return str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_cells(path: Path) -> pl.DataFrame:
    """`line`, then `column_1`, `column_2`...: stripped text, null where a cell is empty. No header is assumed."""
    if path.suffix.lower() == ".xlsx":
        import fastexcel

        rows = list(
            enumerate(fastexcel.read_excel(path).load_sheet(0, header_row=None, dtypes="string").to_polars().rows(), 1)
        )
    else:
        text = read_text(path)
        reader = csv.reader(io.StringIO(text), delimiter=max(",\t;", key=text[:10000].count))
        rows = [(reader.line_num, tuple(row)) for row in reader]
    width = max((len(row) for _, row in rows), default=0)
    cells = [
        [line, *((cell or "").strip() or None for cell in row), *[None] * (width - len(row))] for line, row in rows
    ]
    schema = {"line": pl.Int64, **{f"column_{at + 1}": pl.String for at in range(width)}}
    return pl.DataFrame([row for row in cells if any(row[1:])], schema=schema, orient="row")

"""CSV files that a spreadsheet opens with their text intact."""

from pathlib import Path

import polars as pl


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    text = pl.selectors.by_dtype(pl.String, pl.Categorical) | pl.selectors.enum()
    return frame.with_columns(text.cast(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    # Excel reads a CSV as UTF-8 only when it starts with the mark.
    spreadsheet_safe(frame).write_csv(path, include_bom=not _is_ascii(frame))


def _is_ascii(frame: pl.DataFrame) -> bool:
    columns = (column.cast(pl.String) for column in frame if not column.dtype.is_numeric())
    return not any(column.str.contains(r"[^\x00-\x7f]").any() for column in columns)

"""Tables out: to a file in the format of its extension, or to standard output."""

import sys
from pathlib import Path

import polars as pl

from ..errors import VpdmError
from ..spreadsheets import spreadsheet_safe, write_csv
from ..storage import replacing

SUFFIXES = (".parquet", ".jsonl", ".csv", ".xlsx")
EXCEL_ROWS = 1_048_575


def check_destination(out: Path | None) -> None:
    if out and out.suffix.lower() not in SUFFIXES:
        raise VpdmError(f"Cannot tell a format from the name {out.name!r}. End it with one of {', '.join(SUFFIXES)}.")


def write_table(frame: pl.DataFrame, out: Path | None) -> None:
    """With no file, write CSV to standard output, guarded like a .csv file since it often becomes one."""
    check_destination(out)
    if out is None:
        sys.stdout.write(spreadsheet_safe(frame).write_csv())
        return
    with replacing(out) as draft:
        match out.suffix.lower():
            case ".parquet":
                frame.write_parquet(draft)
            case ".jsonl":
                frame.write_ndjson(draft)
            case ".csv":
                write_csv(frame, draft)
            case _:
                _write_workbook(frame, draft)


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if frame.height > EXCEL_ROWS:
        raise VpdmError(
            f"A worksheet holds {EXCEL_ROWS:,} rows, and this table has {frame.height:,}. Use .parquet or .csv."
        )
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "remove_timezone": True,
        "nan_inf_to_errors": True,
    }
    with Workbook(path, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        # `write` takes "{=...}" for an array formula whatever the options say.
        sheet.add_write_handler(str, lambda sheet, row, column, text, *_: sheet.write_string(row, column, text))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for number, row in enumerate(frame.iter_rows(), start=1):
            sheet.write_row(number, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.autofit()

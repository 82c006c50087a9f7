"""What kind of file a log is, and which layout it has. The content decides, never the name."""

from collections.abc import Callable
from functools import partial
from itertools import chain

import polars as pl

from ..errors import VpdmError
from .formats import parquet, records, workbook
from .formats.delimited import open_delimited
from .formats.duolingo import SLAM_START, is_traces, read_slam, read_traces
from .formats.long import read_long
from .formats.wide import is_wide, read_wide
from .grid import Grid
from .mapping import Warn, listed
from .names import find_header
from .options import Columns, LogOptions
from .reading import Batches, Reading
from .source import HALF_WRITTEN, Source

OTHER_KINDS = {
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"SQLite format": "a SQLite database",
    b"\x1f\x8b": "gzipped twice",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"7z\xbc\xaf": "a 7z archive",
    b"ARROW1": "an Arrow file",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
}


def read_answers(source: Source, columns: Columns, options: LogOptions, language: str, *, personal: bool) -> Reading:
    """A `personal` log needs no column for the learner, and no rows under its header."""
    digest = source.digest()
    if _is_text(source) and SLAM_START.match(_start(source)):
        return read_slam(source, digest)

    def read(grid: Grid, warn: Warn) -> Reading:
        _check_rows(grid, required=not personal)
        if is_traces(grid):
            reading = read_traces(grid, language, warn)
        elif is_wide(grid, columns, options):
            reading = read_wide(grid, columns, options, warn)
        else:
            reading = read_long(grid, columns, options, warn, personal=personal)
        reading.layout += f", {grid.kind}"
        reading.digest = reading.digest or digest
        return reading

    return _read_sheets(source, columns, options, read)


def read_questions(source: Source, columns: Columns, options: LogOptions) -> Reading:
    def read(grid: Grid, warn: Warn) -> Reading:
        _check_rows(grid, required=True)
        return read_long(grid, columns, options, warn, outcomes=False)

    source.digest()  # refuses a runaway gzip before any of it is held
    return _read_sheets(source, columns, options, read)


def _is_text(source: Source) -> bool:
    head = source.head()
    for mark, kind in OTHER_KINDS.items():
        if head.startswith(mark):
            raise VpdmError(f"it is {kind}. A log is CSV, TSV, JSON, Parquet or xlsx, and may be gzipped once.")
    return not head.startswith((parquet.MARK, *workbook.MARKS))


def _start(source: Source) -> bytes:
    return next(source.utf8(), b"")


def _open(source: Source, columns: Columns) -> list[Grid]:
    header = partial(find_header, columns=columns)
    if not _is_text(source):
        is_parquet = source.head().startswith(parquet.MARK)
        return [parquet.open_parquet(source)] if is_parquet else workbook.open_workbook(source, header)
    start = _start(source)
    return [records.open_json(source, start) if records.START.match(start) else open_delimited(source, header)]


def _read_sheets(
    source: Source, columns: Columns, options: LogOptions, read: Callable[[Grid, Warn], Reading]
) -> Reading:
    """The file's one table. Of a workbook, the sheets in the settings, or else the only one that is a log."""
    grids = _open(source, columns)
    chosen = [grid for grid in grids if grid.sheet in options.sheets]
    if chosen and (absent := sorted(set(options.sheets) - {grid.sheet for grid in grids})):
        source.warn(f"`sheets` names {listed(absent)}, but this workbook has no such sheet.")
    readings: dict[str, Reading] = {}
    refusals = []
    for grid in chosen or grids:
        warnings: list[str] = []
        try:
            readings[grid.sheet or ""] = read(grid, source.warn if len(grids) == 1 else warnings.append)
            source.warnings += warnings
        except VpdmError as error:
            refusal = VpdmError(f"sheet {grid.sheet!r}: {error}") if len(grids) > 1 else error
            if chosen:
                raise refusal from None
            refusals.append((len(grid.sample), refusal))
    if not readings:
        raise max(refusals, key=lambda refused: refused[0])[1]
    if len(readings) > 1 and not chosen:
        raise VpdmError(
            "several sheets look like logs, and one may be a copy of another. Keep those to read in vpdm.toml:\n\n"
            f"[logs]\nsheets = [{listed(list(readings), len(readings))}]"
        )
    if left := [grid.sheet or "" for grid in grids if (grid.sheet or "") not in readings]:
        source.warn(f"Read the sheet {listed(list(readings))}, and not {listed(left)}.")
    first, *others = readings.values()
    if others:
        batches = chain.from_iterable(_of_sheet(name, reading.batches) for name, reading in readings.items())
        found = {role: header for each in readings.values() for role, header in each.columns.items()} | first.columns
        return Reading(first.layout, found, batches, "".join(str(each.digest) for each in readings.values()))
    return first


def _check_rows(grid: Grid, *, required: bool) -> None:
    if grid.sample.is_empty():
        for batch in grid.batches():
            for line, fault in batch.drop_nulls("fault").select("line", "fault").head(1).iter_rows():
                raise VpdmError(
                    f"no row fits the header, {listed(grid.header)}. Line {line:,}: {fault}. Mend the export."
                )
        if required:
            raise VpdmError(f"it has no rows under its header, {listed(grid.header)}, so it is empty. {HALF_WRITTEN}")


def _of_sheet(name: str, batches: Batches) -> Batches:
    for kept, aside in batches:
        yield kept, aside.with_columns(reason=pl.lit(f"sheet {name!r}: ") + pl.col("reason"))

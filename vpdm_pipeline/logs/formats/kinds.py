"""Which kind of file a log is. The content decides, and never the name."""

from functools import partial

from ...errors import VpdmError
from ..grid import Grid, HeaderFinder
from ..names import find_header
from ..options import Rules
from ..source import Source
from . import anki, duolingo, parquet, records, workbook, xapi
from .delimited import open_delimited

OTHER_KINDS = {
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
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


def open_grids(source: Source, rules: Rules, header: HeaderFinder | None = None) -> list[Grid]:
    """One for each sheet of a workbook, and otherwise one."""
    head, header = source.head(), header or partial(find_header, columns=rules.columns)
    for mark, kind in OTHER_KINDS.items():
        if head.startswith(mark):
            raise VpdmError(f"it is {kind}. A log is CSV, TSV, JSON, Parquet, xlsx or Anki's, and may be gzipped once.")
    if anki.is_anki(source):
        return [anki.open_collection(source)]
    if head.startswith(parquet.MARK):
        grids = [parquet.open_parquet(source)]
    elif head.startswith(workbook.MARKS):
        grids = workbook.open_workbook(source, header)
    elif duolingo.SLAM_START.match(start := next(source.utf8(), b"")):
        return [duolingo.open_slam(source)]
    else:
        grids = [records.open_json(source, start) if records.START.match(start) else open_delimited(source, header)]
    return [recognised(grid, rules) for grid in grids]


def recognised(grid: Grid, rules: Rules) -> Grid:
    """With what is `known` of it, if its header is that of a published layout."""
    return duolingo.as_traces(grid, rules.language) or xapi.as_statements(grid, rules) or grid

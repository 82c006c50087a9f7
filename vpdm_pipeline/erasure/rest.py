"""A log's other rows, written as the kind of file that it is. The same rows always give the same bytes."""

import gzip
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from io import BytesIO
from itertools import chain, compress
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl

from ..errors import VpdmError
from ..logs.cells import parse_learners
from ..logs.files import companions, learner_in_name, partition_columns, path_columns
from ..logs.formats import anki, parquet, records, workbook
from ..logs.formats.duolingo import SLAM_START
from ..logs.formats.kinds import OTHER_KINDS, open_grids, recognised
from ..logs.grid import Grid
from ..logs.infer import PlannedTable, infer, owner_of
from ..logs.names import find_header
from ..logs.options import Rules
from ..logs.source import Source, naming
from ..storage import scan_parquet
from .rows import Search, their_rows, with_names

_LINE = re.compile(rb"[^\r\n]*(?:\r\r\n|\r\n|\r|\n)|[^\r\n]+")  # as the reader counts lines
_ONE_A_LINE = re.compile(rb"\s*\{.*\}\s*\n")

Sheet = list[tuple[str | None, ...]]


class UnreadableError(Exception):
    """A file cannot be split into rows."""


@dataclass(frozen=True)
class Rest:
    """`theirs` marks the rows that go. `write` takes the new file's path, and puts a key beside a SLAM file."""

    theirs: np.ndarray
    write: Callable[[Path], None]


def rest_of(path: Path, rules: Rules, search: Search) -> Rest:
    try:
        with naming(path):
            return _rest_of(Source(path, rules.options.encoding), rules, search)
    except VpdmError:
        if search.by_any_cell([[learner_in_name(path, True), *partition_columns(path).values()]]).all():
            return Rest(np.array([True]), lambda _: None)
        raise UnreadableError from None


def _rest_of(source: Source, rules: Rules, search: Search) -> Rest:
    head, tables = source.head(), list[PlannedTable]()
    source.digest()  # refuses a runaway gzip
    if anki.is_anki(source):
        owner = owner_of(source, grid := anki.open_collection(source), rules)
        theirs = search.by_learner(pl.Series([owner.learner])).repeat(len(next(grid.batches())))
        return Rest(theirs, partial(_copy, source))
    with suppress(VpdmError):
        tables = infer(source, rules, "training")
    header = next((table.plan.roles.get("learner") for table in tables if table.plan), None)
    nameless = {table.grid.sheet: table for table in tables if table.plan and table.plan.digest}
    if head.startswith(workbook.MARKS):
        return _of_workbook(source, rules, header, nameless, search)
    try:
        if nameless:
            theirs, rows = _named(nameless[None], rules, search)
            return Rest(theirs, partial(write_table, rows, source))
        if not head.startswith((parquet.MARK, *OTHER_KINDS)) and SLAM_START.match(next(source.utf8(), b"")):
            return _of_slam(source, search)
        grid = open_grids(source, rules)[0].adding(path_columns(source.path, rules.options.learner_from_file_name))
        return _of_grid(source, grid, their_rows(grid, rules, header, search))
    except VpdmError:
        is_document = head.strip() and records.START.match(head) and not _ONE_A_LINE.match(head)
        if is_document or head.startswith((parquet.MARK, *OTHER_KINDS)):
            raise
    # Text that is cut short or garbled still has a row on each line.
    theirs = search.by_text(line.decode(errors="replace") for lines in _lines(source) for line in lines)
    return Rest(theirs, partial(_write_lines, source, lambda numbers: theirs[numbers - 1]))


def _of_grid(source: Source, grid: Grid, rows: pl.DataFrame) -> Rest:
    theirs, first_lines = rows["theirs"].to_numpy(), rows["line"].to_numpy()

    def goes(numbers: np.ndarray) -> np.ndarray:
        """A row lasts until the next one begins."""
        return np.r_[False, theirs][np.searchsorted(first_lines, numbers, "right")]

    def write_parquet(path: Path) -> None:
        table = pl.read_parquet(source.whole()) if _is_packed(source) else scan_parquet(source.path).collect()
        with _writing(path, source) as file:
            table.filter(~theirs).rechunk().write_parquet(file)

    if grid.kind == "JSON":
        return Rest(theirs, partial(_write_elements, source, theirs))
    return Rest(theirs, write_parquet if grid.kind == "Parquet" else partial(_write_lines, source, goes))


def _named(table: PlannedTable, rules: Rules, search: Search) -> tuple[np.ndarray, Sheet]:
    """A table without ids names its learners after its content. So that an edit renames none, they are written in."""
    rows = with_names(table)
    theirs = search.by_learner(rows["learner"])
    return theirs, [(rules.columns.learner or "learner", *table.grid.header), *rows.filter(~theirs).rows()]


def _of_workbook(
    source: Source, rules: Rules, header: str | None, nameless: Mapping[str | None, PlannedTable], search: Search
) -> Rest:
    hidden, marks, sheets = workbook.read_sheets(source, hidden=True), [], {}
    for name, cells in (workbook.read_sheets(source) | hidden).items():
        if name in nameless:
            theirs, sheets[name] = _named(nameless[name], rules, search)
        else:
            grid = recognised(workbook.sheet_grid(name, cells, partial(find_header, columns=rules.columns)), rules)
            grid = grid.adding(path_columns(source.path, rules.options.learner_from_file_name))
            rows = their_rows(grid, rules, header, search)
            theirs, lines = rows["theirs"].to_numpy(), rows.filter("theirs")["line"].to_list()
            sheets[name] = cells.filter(~pl.col("line").is_in(lines)).drop("line").rows()
        marks.append(theirs)
    return Rest(np.concatenate(marks), partial(_write_workbook, sheets, set(hidden), source))


def _of_slam(source: Source, search: Search) -> Rest:
    lines = pl.Series([line.decode(errors="replace") for lines in _lines(source) for line in lines]).str.strip_chars()
    user = lines.str.extract(r"^\x{feff}?# ?user:(\S+)")
    # An exercise begins with its prompt, if it has one, and takes the empty line after it along.
    user = user.zip_with(~lines.str.contains(r"^\x{feff}?# ?prompt:"), user.shift(-1)).forward_fill()
    theirs = search.by_learner(parse_learners(user))
    tokens = set(lines.filter(theirs).str.extract(r"^([^#\s]\S*)").drop_nulls())

    def write(path: Path) -> None:
        _write_lines(source, lambda numbers: theirs[numbers - 1], path)
        for key in companions(source.path):
            with _writing(path.with_name(key.name), Source(key)) as file:
                for line in chain.from_iterable(_lines(Source(key))):
                    if tokens.isdisjoint(line.decode(errors="replace").split()[:1]):
                        file.write(line)

    is_token = lines.str.contains(r"^[^#\x{feff}]").to_numpy()
    return Rest(theirs[is_token], write)


def _copy(source: Source, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source.path, path)


def _lines(source: Source) -> Iterator[list[bytes]]:
    """As they are, with their breaks, unless the text is UTF-16."""
    head, last = source.head(), b""
    is_wide_text = head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head[:2]
    for chunk in source.utf8() if is_wide_text else source.chunks():
        lines = _LINE.findall(last + chunk)
        held = 2 if lines[-2:] and lines[-1] == b"\r" else 1  # which the next chunk may complete
        yield lines[:-held]
        last = b"".join(lines[-held:])
    yield _LINE.findall(last)


def _write_lines(source: Source, goes: Callable[[np.ndarray], np.ndarray], path: Path) -> None:
    done = 0
    with _writing(path, source) as file:
        for lines in _lines(source):
            file.write(b"".join(compress(lines, ~goes(np.arange(len(lines)) + done + 1))))
            done += len(lines)


def _write_elements(source: Source, theirs: np.ndarray, path: Path) -> None:
    text = source.whole(decoded=True).decode()
    elements = [element for _, _, element in records.json_elements(text)]
    before, after = text[: text.index(elements[0])], text[text.rindex(elements[-1]) + len(elements[-1]) :]
    with _writing(path, source) as file:
        file.write((before + ",\n".join(compress(elements, ~theirs)) + after).encode())


def write_table(rows: Sheet, like: Source, path: Path, sheet: str = "answers") -> None:
    """A header and rows of text. A file that is neither Parquet nor a workbook becomes CSV."""
    if like.head().startswith(workbook.MARKS):
        return _write_workbook({sheet: rows}, set(), like, path)
    with _writing(path, like) as file:
        if like.head().startswith(parquet.MARK):
            pl.DataFrame(rows[1:], dict.fromkeys(map(str, rows[0]), pl.String), orient="row").write_parquet(file)
        else:
            names = dict.fromkeys(map(str, range(len(rows[0]))), pl.String)
            file.write(pl.DataFrame(rows, names, orient="row").write_csv(include_header=False).encode())


def _write_workbook(sheets: Mapping[str, Sheet], hidden: set[str], like: Source, path: Path) -> None:
    """Every cell as the text that it is read as."""
    import xlsxwriter

    content = BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if cell is not None:
                        sheet.write_string(row, column, cell)
            if name in hidden:
                sheet.hide()
    with _writing(path, like) as file:
        file.write(content.getvalue())


@contextmanager
def _writing(path: Path, like: Source) -> Iterator[IO[bytes]]:
    """Gzipped if the original is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if not _is_packed(like):
            yield file
            return
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            yield cast(IO[bytes], packed)


def _is_packed(source: Source) -> bool:
    with source.path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"

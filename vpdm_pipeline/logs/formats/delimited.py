"""CSV and its kin. Polars splits the regular lines; the rest go one by one, so that each keeps its line number."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

import polars as pl

from ...errors import VpdmError
from ..grid import HEADER_ROWS, Grid, HeaderFinder, cell_names, check_width, framed, header_of, split_lines
from ..limits import MAX_LINES_IN_A_ROW
from ..source import Source

SEPARATORS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
UNCLOSED = "a quote is opened and not closed"
FOOTER = re.compile(r"\W*(end of (file|data|report)|\d+ rows?( affected| selected)?)\W*", re.IGNORECASE)


def read_record(lines: Sequence[str] | pl.Series, start: int, separator: str) -> tuple[list[str] | None, int]:
    """The cells of the row that begins at `start`, and how many lines it takes. None where a quote is left open."""
    end = min(len(lines), start + MAX_LINES_IN_A_ROW)
    feed = chain((lines[at] + "\n" for at in range(start, end)), ["\n"])
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None, 1
    taken = reader.line_num
    if taken == 1:
        return cells, 1
    if start + taken > end:
        return None, 1
    # A stray quote would otherwise swallow every row up to the next quote.
    parts = [lines[at] for at in range(start, start + taken)]
    whole_rows = len(cells) > 1 and all(part.count(separator) >= len(cells) - 1 for part in parts if part)
    closed = re.match(rf'(?:[^"]|"")*+" *(?:{re.escape(separator)}|$)', parts[-1])
    return (cells, taken) if closed and not whole_rows else (None, 1)


def read_records(lines: Sequence[str] | pl.Series, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, the last line and the cells of each row that is not empty. An open quote is plain text here."""
    at = 0
    while at < len(lines):
        cells, taken = read_record(lines, at, separator)
        cells = lines[at].split(separator) if cells is None else cells
        if any(map(str.strip, cells)):
            yield at + 1, at + taken, cells
        at += taken


def find_separator(lines: Sequence[str] | pl.Series) -> str:
    """The one that splits the most rows into the same number of cells."""

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(cells) for *_, cells in islice(read_records(lines, separator), 2 * HEADER_ROWS))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    return max(SEPARATORS, key=regularity)


def open_delimited(source: Source, find_header: HeaderFinder) -> Grid:
    start = next(source.blocks(), b"")
    lines = [line.decode() for line in start.split(b"\n", 20 * HEADER_ROWS)[: 20 * HEADER_ROWS]]
    check_width(max(line.count(separator) + 1 for line in lines for separator in SEPARATORS))
    separator = find_separator(lines)
    records = list(islice(read_records(lines, separator), HEADER_ROWS))
    if not records:
        raise VpdmError("it is empty. Export it again, or remove it.")
    _, header_line, header = records[find_header([cells for *_, cells in records])]
    return Grid(SEPARATORS[separator], header_of(header), lambda: _batches(source, separator, len(header), header_line))


def _batches(source: Source, separator: str, width: int, header_line: int) -> Iterator[pl.DataFrame]:
    line, carried = header_line + 1, b""
    for index, (block, following) in enumerate(pairwise(chain(source.blocks(), [b""]))):
        block = b"".join(block.split(b"\n", header_line)[header_line:]) if index == 0 else carried + block
        if not block:
            continue
        cells = _plain_cells(block, separator, width)
        if cells is not None:
            batch, taken, carried = framed(cells, line), len(cells), b""
        else:
            lines = split_lines(block)
            batch, taken = _mixed_batch(lines, line, separator, width, more=bool(following))
            carried = "".join(text + "\n" for text in lines.slice(taken)).encode()
        line += taken
        yield batch if block.endswith(b"\n") else batch.with_columns(unended=pl.col("line") == line - 1)


def _split(block: bytes, separator: str, width: int) -> pl.DataFrame:
    header = separator.join(cell_names(width)).encode() + b"\n"
    return pl.read_csv(header + block, separator=separator, infer_schema=False, truncate_ragged_lines=False)


def _plain_cells(block: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """The cells of a block with no quotes in which every line is a full row."""
    if b'"' in block or b"\0" in block or width == 1:
        return None
    try:
        cells = _split(block, separator, width)
    except pl.exceptions.PolarsError:
        return None
    # Polars refuses a long row and pads a short one, which then ends in a null. It keeps empty lines.
    full = cells[:, -1].null_count() == 0 or block.count(separator.encode()) == len(cells) * (width - 1)
    return cells if full and not (block.endswith(separator.encode())) else None


def _mixed_batch(lines: pl.Series, first: int, separator: str, width: int, *, more: bool) -> tuple[pl.DataFrame, int]:
    """The rows of these lines, and how many lines they took: a row that may go on in the next block is left."""
    mark = re.escape(separator) if separator == "|" else separator
    cell = f'(?:(?:"[^"]*")+|[^"{mark}]*)'
    text = pl.first()
    separators = text.str.replace_all('"[^"]*"', "").str.count_matches(separator, literal=True)
    is_regular = text.str.contains(f"^{cell}(?:{mark}{cell})*$") & (separators == width - 1) & (text != "")
    is_regular &= ~text.str.contains("\0", literal=True)
    regular = lines.to_frame().select(is_regular).to_series()

    odd: list[list[object]] = []
    inner: list[int] = []
    taken, resume = len(lines), 0
    for at in (~regular & (lines != "")).arg_true():
        if at < resume:
            continue
        cells, length = ([], 1) if FOOTER.fullmatch(lines[at][:100]) else read_record(lines, at, separator)
        if cells is None and more and len(lines) - at < MAX_LINES_IN_A_ROW:
            taken = at
            break
        resume = at + length
        inner += range(at + 1, resume)
        fault = UNCLOSED if cells is None else "it holds a zero byte" if "\0" in lines[at] else None
        cells = cells or []
        if any(map(str.strip, cells[width:])):
            fault = f"it has {len(cells)} cells, and the header has {width}"
        padded = [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
        if cells or fault:
            odd.append([*padded, first + at, fault, lines[at].replace("\0", ""), len(cells), False])

    keep = (regular.scatter(inner, False) if inner else regular).head(taken).arg_true()
    body = (lines.gather(keep) + "\n").str.join("").item().encode()
    batch = framed(_split(body, separator, width), keep.cast(pl.Int64) + first)
    if odd:
        batch = pl.concat([batch, pl.DataFrame(odd, schema=batch.schema, orient="row")]).sort("line")
    return batch, taken

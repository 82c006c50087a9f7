"""Headers, and the row that holds them."""

import json
import re
import unicodedata
from collections.abc import Sequence

import polars as pl

from ..errors import VpdmError
from .cells import ABSENT, TRUTHS, VERDICTS
from .grid import Grid, Row
from .options import Columns
from .schema import ROLES

# These may hold the outcome, but do not say whether 1 is right or wrong.
UNDIRECTED = ["label", "response", "answer", "y", "target", "value", "status", "flag", "error", "grade", "mark"]
UNDIRECTED += ["rating", "reviewrating", "ease", "quality"]


def plain(header: str | None) -> str:
    """`User ID`, `userId` and `user_id` are one name, and so are `Time (UTC)` and `time`."""
    text = unicodedata.normalize("NFKC", header or "").casefold()
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=.)\([^()]*\)\s*$", "", text))


def find_header(rows: Sequence[Row], columns: Columns) -> int:
    """The first row that names the most required columns or, failing that, looks least like data."""
    required = [
        {plain(header) for role in roles for header in [getattr(columns, role)] if header}
        | {name for role in roles for tier in ROLES[role] for name in tier}
        for roles in (["learner"], ["word"], ["correct", "wrong"])
    ]
    widest = max(sum(bool(cell and cell.strip()) for cell in row) for row in rows)

    def promise(row: Row) -> tuple[int, int]:
        cells = {cell.strip().lower() for cell in row if cell and cell.strip()}
        names = {plain(cell) for cell in cells}
        named = sum(not names.isdisjoint(usual) for usual in required)
        # A data row can hold the word `student` and the outcome `correct`; it will hardly hold all three.
        if named == 3:
            return 3, 0
        texts = cells - TRUTHS.keys() - VERDICTS.keys()
        if any(map(_is_number, cells)):
            return 0, len(texts)
        only_names = cells.isdisjoint([*TRUTHS, *ABSENT]) and len(texts) > max(len(cells) / 2, widest - 3)
        return 2 if named == 2 else int(only_names), len(texts)

    return max(range(len(rows)), key=lambda at: promise(rows[at]))


def named(grid: Grid, header: str) -> list[str]:
    """The columns with exactly this header or, failing that, with it in another case or spacing."""
    exact = [name for name, cell in grid.headers.items() if cell == header.strip()]
    found = exact or [name for name, cell in grid.headers.items() if plain(cell) == plain(header) != ""]
    return [name for name in found if name not in grid.added] or found


def without_fillers(rows: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Drop empty rows, and the header where exports were joined. Neither is an answer, good or bad."""
    rows = rows.filter(pl.col("fault").is_not_null() | grid.text().str.contains("[^,]"))
    header = [plain(cell) for cell in grid.header]
    first = pl.col(grid.names[-1]).cast(pl.String).fill_null("")
    names = [cell for cell in rows.select(first.unique()).to_series() if plain(cell) in header]
    repeats = []
    for line, *cells in rows.filter(first.is_in(names)).select("line", pl.col(grid.names).cast(pl.String)).iter_rows():
        cells = [plain(cell) for cell in cells]
        if cells == header:
            repeats.append(line)
        elif sorted(cells) == sorted(header):
            raise VpdmError(
                f"line {line:,} is a second header, with the columns in another order. "
                "Put each export in a file of its own."
            )
    return rows.filter(~pl.col("line").is_in(repeats))


def quoted(header: str) -> str:
    """As TOML takes it."""
    return json.dumps(header[:200], ensure_ascii=False)


def listed(headers: Sequence[str], limit: int = 12) -> str:
    return ", ".join(map(quoted, headers[:limit])) + (f" and {len(headers) - limit:,} more" * (len(headers) > limit))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,:/ tz]+", cell))

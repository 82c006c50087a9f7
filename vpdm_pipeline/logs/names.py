"""Headers, and the row that holds them."""

import re
import unicodedata
from collections.abc import Sequence

from .cells import TRUTHS, VERDICTS
from .grid import Row
from .options import Columns
from .schema import ROLES

# These may hold the outcome, but do not say whether 1 is right or wrong.
UNDIRECTED = ["label", "response", "answer", "y", "target", "value", "status", "flag", "error", "grade", "mark"]


def plain(header: str | None) -> str:
    """`User ID`, `userId` and `user_id` are one name, and so are `Time (UTC)` and `time`."""
    text = unicodedata.normalize("NFKC", header or "").casefold()
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=.)\([^()]*\)\s*$", "", text))


def find_header(rows: Sequence[Row], columns: Columns) -> int:
    """The first row that names the most required columns or, failing that, has the most cells that are not outcomes."""
    required = [
        {plain(header) for role in roles for header in [getattr(columns, role)] if header}
        | {name for role in roles for tier in ROLES[role] for name in tier}
        for roles in (["learner"], ["word"], ["correct", "wrong"])
    ]

    def promise(row: Row) -> tuple[int, int]:
        cells = {cell.strip().lower() for cell in row if cell and cell.strip()}
        names = {plain(cell) for cell in cells}
        named = sum(not names.isdisjoint(usual) for usual in required)
        # A data row can hold the word `student` and the outcome `correct`; it will hardly hold all three.
        if named == 3:
            return 2, 0
        texts = cells - TRUTHS.keys() - VERDICTS.keys()
        return (int(named == 2 and not any(map(_is_number, cells))), len(texts))

    return max(range(len(rows)), key=lambda at: promise(rows[at]))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,:/ tz]+", cell))

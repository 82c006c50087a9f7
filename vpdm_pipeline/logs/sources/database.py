"""The new rows of a SQL query, as Parquet files in the inbox.

What has been fetched is kept as ranges of the cursor, each with a tally of its rows and their hashes. A run reads
the rows beyond the last range. It also has the database count each range again, and sum its cursors: where either
has changed, rows may have come late, and that range is read once more and compared by hash.

A file waits in `pending/` until the state names it, and then moves to the inbox. So a kill neither loses nor doubles.
"""

import calendar
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import polars as pl
import sqlalchemy as sa
import xxhash

from ...errors import VpdmError
from ...storage import read_json, replacing, scan_parquet, write_json
from .connection import with_connection
from .options import Source

BATCH_ROWS = 250_000  # in a file, and so the most that one late row makes a run read again
MOST_CHANGED = 0.02  # the share of the fetched rows that an edited query may no longer give
_MODULUS = 1_000_003  # keeps a sum of ids within 64 bits
_CURSOR_TYPES: dict[str, Callable[[str], Any]] = {
    **{kind.__name__: kind for kind in (int, float, str, Decimal, UUID)},
    **{"datetime": datetime.fromisoformat, "date": date.fromisoformat},
}
Row = Sequence[Any]


@dataclass
class Range:
    """The rows after the range before it, up to and with the cursor `last`."""

    last: list[str]  # its type and its text
    tally: list[int]  # the number of rows, and the sum of their cursors
    files: list[str]

    @property
    def bound(self) -> sa.BindParameter[Any]:
        return sa.literal(_CURSOR_TYPES[self.last[0]](self.last[1]), sa.types.NullType())


@dataclass
class State:
    cursor: str
    columns: list[str]  # that a hash covers: those of the first fetch, so that the query may gain others
    query: str  # a hash of it
    ranges: list[Range] = field(default_factory=list)


def fetch_rows(source: Source, folder: Path, inbox: Path, root: Path) -> int:
    """Returns how many rows came. `folder` is where this source keeps its state, and `root` where paths start."""
    return with_connection(source.url, root, lambda connection: _Fetch(source, connection, folder, inbox).run())


class _Fetch:
    def __init__(self, source: Source, connection: sa.Connection, folder: Path, inbox: Path) -> None:
        assert source.query and source.cursor
        self._connection, self._folder, self._inbox = connection, folder, inbox
        text = source.query.strip().rstrip(";").replace(":", r"\:") + "\n"  # the line may end in a comment
        query = sa.text(text).columns(sa.column(source.cursor)).subquery("answers")
        self._cursor = query.c[source.cursor]
        self._all: sa.Select[Any] = sa.select(sa.literal_column("*")).select_from(query)
        self._columns = list(connection.execute(self._all.where(sa.false())).keys())
        if source.cursor not in self._columns or len(set(self._columns)) < len(self._columns):
            raise VpdmError(
                f"its query gives the columns {', '.join(self._columns)}. "
                f"They must differ, and the `cursor`, {source.cursor}, must be among them."
            )
        self._query = xxhash.xxh3_64_hexdigest(" ".join(text.split()).encode())
        self._afresh = f"To fetch all of it afresh, delete {folder} and {inbox}."
        self._has_epoch = connection.dialect.name == "postgresql"
        self._place, self._state = self._columns.index(source.cursor), self._load(source.cursor)

    def run(self) -> int:
        self._deliver()
        if self._state.query != self._query:
            self._require_same_rows()
        ranges, tallies, fetched = self._state.ranges, self._tallies(), 0
        for number, each in enumerate(ranges):
            if tallies.get(number, [0, 0]) != each.tally:
                rows = list(self._rows(ranges[number - 1] if number else None, each))
                each.tally = self._tally(rows)
                fetched += self._store(rows, each, held=each.files)
        # A driver may cut a cursor's last digits, and so bring the last rows once more.
        held = list(ranges[-1].files) if ranges else []
        for rows in self._batches(self._rows(ranges[-1] if ranges else None)) if len(ranges) in tallies else ():
            if (kind := type(last := rows[-1][self._place]).__name__) not in _CURSOR_TYPES:
                raise VpdmError(f"its `cursor` holds {kind}. Name a column of numbers, times or text.")
            if ranges and ranges[-1].last == [kind, str(last)]:
                fetched += self._store(rows, ranges[-1], held)
            else:
                ranges.append(Range([kind, str(last)], self._tally(rows), []))
                fetched += self._store(rows, ranges[-1], held)
        return fetched

    def _require_same_rows(self) -> None:
        """Of an edited query, which may now give other outcomes, or another course's rows."""
        ranges, held, lost = self._state.ranges, 0, 0
        for before, each in zip([None, *ranges], ranges, strict=False):
            known = self._held(each.files)
            held += known.total()
            lost += (known - Counter(self._hashes(self._rows(before, each)))).total()
        if lost > MOST_CHANGED * held:
            raise VpdmError(
                f"its `query` was edited, and no longer gives {lost:,} of the {held:,} rows that were fetched. "
                f"{self._afresh} To keep those rows as well, give the source a new `name`."
            )
        self._state.query = self._query
        write_json(self._folder / "state.json", asdict(self._state))

    def _hashes(self, rows: Iterable[Row]) -> list[int]:
        places = [self._columns.index(name) for name in self._state.columns]
        return [xxhash.xxh3_64_intdigest(ascii([_text(row[at]) for at in places]).encode()) for row in rows]

    def _held(self, files: list[str]) -> Counter[int]:
        return Counter(
            each for name in files for each in scan_parquet(self._folder / "hashes" / name).collect()["hash"]
        )

    def _tally(self, rows: list[Row]) -> list[int]:
        """As `_tallies` has the database make it. The sum shows a late row where an old one was deleted."""
        cursors = [row[self._place] for row in rows]
        if cursors and type(cursors[0]) is datetime and self._has_epoch:
            return [len(rows), sum(calendar.timegm(each.utctimetuple()) for each in cursors)]
        return [len(rows), sum(abs(each) % _MODULUS for each in cursors if type(each) is int)]

    def _tallies(self) -> dict[int, list[int]]:
        """By the number of the range. The rows beyond the last have the next number."""
        ranges = self._state.ranges

        def number(low: int, high: int) -> sa.ColumnElement[Any]:  # by halving, since ranges run into thousands
            if low == high:
                return sa.literal_column(str(low))
            middle = (low + high) // 2
            return sa.case((self._cursor <= ranges[middle].bound, number(low, middle)), else_=number(middle + 1, high))

        part = sa.case((self._cursor.is_(None), sa.literal_column("-1")), else_=number(0, len(ranges)))
        summands: dict[str, Any] = {"int": sa.cast(sa.func.abs(self._cursor), sa.BigInteger) % _MODULUS}
        summands |= {"datetime": sa.func.floor(sa.extract("epoch", self._cursor))} if self._has_epoch else {}
        summand = summands.get(ranges[0].last[0] if ranges else "", sa.literal_column("0"))
        parts = sa.select(part.label("part"), summand.label("summand")).subquery("parts")
        total = sa.func.sum(parts.c.summand, type_=sa.types.NullType())
        found = self._connection.execute(sa.select(parts.c.part, sa.func.count(), total).group_by(parts.c.part))
        tallies = {place: [count, int(sum_ or 0)] for place, count, sum_ in found}
        if -1 in tallies:
            raise VpdmError(
                f"{tallies[-1][0]:,} rows have no `{self._state.cursor}`, and would never be fetched. "
                "Name another `cursor`, or give them a value in the query with COALESCE."
            )
        return tallies

    def _rows(self, after: Range | None, through: Range | None = None) -> Iterable[Row]:
        query = self._all.where(self._cursor > after.bound) if after else self._all.where(self._cursor.is_not(None))
        query = query.where(self._cursor <= through.bound) if through else query
        return self._connection.execute(query.order_by(self._cursor).execution_options(yield_per=10_000))

    def _batches(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """Rows of one cursor stay together."""
        batch: list[Row] = []
        for row in rows:
            if len(batch) >= BATCH_ROWS and row[self._place] != batch[-1][self._place]:
                yield batch
                batch = []
            batch.append(row)
        yield from filter(None, [batch])

    def _store(self, rows: list[Row], within: Range, held: list[str]) -> int:
        """Deliver the rows that the files `held` lack, and save the state. Like rows are counted."""
        columns = {name: [_text(row[place]) for row in rows] for place, name in enumerate(self._columns)}
        hashes, known, is_new = self._hashes(rows), self._held(held), []
        for each in hashes:
            is_new.append(known[each] <= 0)
            known[each] -= 1
        if any(is_new):
            number = 1 + sum(len(each.files) for each in self._state.ranges)
            within.files.append(name := f"{number:06}-{datetime.now(UTC):%Y%m%dT%H%M%S}.parquet")
            tables = {
                "hashes": pl.DataFrame({"hash": hashes}, {"hash": pl.UInt64}),
                "pending": pl.DataFrame(columns, dict.fromkeys(columns, pl.String)),
            }
            for place, table in tables.items():
                with replacing(self._folder / place / name) as draft:
                    table.filter(pl.Series(is_new)).write_parquet(draft)
        write_json(self._folder / "state.json", asdict(self._state))
        self._deliver()
        return sum(is_new)

    def _deliver(self) -> None:
        recorded = {name for each in self._state.ranges for name in each.files}
        for file in (self._folder / "pending").glob("*"):
            if file.name in recorded:
                self._inbox.mkdir(parents=True, exist_ok=True)
                shutil.move(file, self._inbox / file.name)
            else:
                file.unlink()

    def _load(self, cursor: str) -> State:
        file = self._folder / "state.json"
        if not file.exists():
            return State(cursor, self._columns, self._query)
        afresh = self._afresh
        try:
            stored = read_json(file)
            state = State(
                stored["cursor"], stored["columns"], stored["query"], [Range(**each) for each in stored["ranges"]]
            )
        except (ValueError, KeyError, TypeError):
            raise VpdmError(f"{file} is damaged, or is that of another kind of source. {afresh}") from None
        if not all((self._folder / "hashes" / name).exists() for each in state.ranges for name in each.files):
            raise VpdmError(f"files are missing from {self._folder / 'hashes'}. {afresh}")
        if state.cursor != cursor:
            raise VpdmError(f"its `cursor` was {state.cursor}, and is now {cursor}. Change it back. {afresh}")
        if lost := [name for name in state.columns if name not in self._columns]:
            raise VpdmError(f"its query no longer gives {', '.join(lost)}. Bring that back, with AS. {afresh}")
        return state


def _text(value: Any) -> str | None:
    """As an export would have it, so that the one parser reads it. It must stay as it is, since hashes rest on it."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat(timespec="microseconds")
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)

"""What every kind of file is read into: a header, and batches of cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl

from ..errors import VpdmError
from .limits import MAX_COLUMNS

SAMPLE_ROWS = 5000
HEADER_ROWS = 50
BATCH_CELLS = 2_000_000

Row = Sequence[str | None]
HeaderFinder = Callable[[Sequence[Row]], int]


class Known(NamedTuple):
    """What a kind of file says of itself, so that nothing is inferred. Its fields are those of a plan."""

    columns: dict[str, str]
    where: dict[str, tuple[str, ...]]
    outcomes: dict[str, int | None] | None  # None where the settings say
    name: str = ""


@dataclass
class Grid:
    """A batch has the cells, under their positions as names, and what `framed` adds. `batches` can be read again.

    It also has the columns that were `added` to the file's own, each as `/HEADER`.
    """

    kind: str
    header: list[str]
    batches: Callable[[], Iterator[pl.DataFrame]]
    sheet: str | None = None
    added: list[str] = field(default_factory=list)
    known: Known | None = None

    @property
    def names(self) -> list[str]:
        return cell_names(len(self.header))

    @cached_property
    def headers(self) -> dict[str, str]:
        """Of every column, by its name."""
        return dict(zip(self.names, self.header, strict=True)) | {name: name[1:] for name in self.added}

    def adding(self, columns: Mapping[str, pl.Expr | str], known: Known | None = None) -> Self:
        """A text is the cell of every row."""
        new = {f"/{header}": pl.lit(each) if isinstance(each, str) else each for header, each in columns.items()}

        if not new:
            return self

        def batches() -> Iterator[pl.DataFrame]:
            return (batch.with_columns(**new) for batch in self.batches())

        return replace(self, batches=batches, added=[*dict.fromkeys([*self.added, *new])], known=known or self.known)

    @cached_property
    def first(self) -> pl.DataFrame:
        """The sound rows of the first batch that has any that are neither empty nor the header again."""
        is_filled = pl.any_horizontal(pl.col(self.names).cast(pl.String).str.contains(r"\S"))
        for batch in self.batches():
            rows = batch.filter(pl.col("fault").is_null())
            if len(rows.head(SAMPLE_ROWS).filter(is_filled, self.text() != ",".join(self.header))):
                return rows
        return pl.DataFrame(schema=dict.fromkeys(self.headers, pl.String))

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first sound rows as stripped text, null where empty, for telling what the columns are."""
        rows = self.first.head(SAMPLE_ROWS).select(
            pl.col(*self.headers).cast(pl.String).str.strip_chars().replace("", None)
        )
        return rows.filter(pl.any_horizontal(pl.col(self.names).is_not_null()), self.text() != ",".join(self.header))

    def batches_ahead(self) -> Iterator[pl.DataFrame]:
        """The batches, each read and split on another core while the caller converts the one before."""
        batches = self.batches()
        with ThreadPoolExecutor(1) as reader:
            following = reader.submit(next, batches, None)
            while (batch := following.result()) is not None:
                following = reader.submit(next, batches, None)
                yield batch

    def width_for(self, names: Iterable[str]) -> int:
        """How many cells a row needs, to have these columns."""
        return 1 + max((int(name) for name in names if name not in self.added), default=0)

    def text(self) -> pl.Expr:
        return pl.concat_str(pl.col(self.names).cast(pl.String).str.strip_chars().fill_null(""), separator=",")


def cell_names(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise VpdmError(
            f"it has {width:,} columns, over the limit of {MAX_COLUMNS:,}. Export it with one row an answer."
        )


def header_of(row: Iterable[str | None]) -> list[str]:
    return [(cell or "").strip() for cell in row]


def framed(cells: pl.DataFrame, lines: int | pl.Series) -> pl.DataFrame:
    """Add to sound rows their `line`, and the columns that mark unsound ones.

    `fault` is why a row could not be split into cells, and `text` that row. `width` is the number of cells that a
    row had. `unended` marks a last line with no line break.
    """
    return cells.with_columns(
        line=pl.int_range(lines, lines + len(cells)) if isinstance(lines, int) else lines.cast(pl.Int64),
        fault=pl.lit(None, pl.String),
        text=pl.lit(None, pl.String),
        width=pl.lit(cells.width, pl.Int64),
        unended=pl.lit(False),
    )


def split_lines(block: bytes) -> pl.Series:
    # The line in front keeps Polars from taking the first bytes for those of a compressed file.
    return pl.read_lines(b"-\n" + block).to_series().slice(1)

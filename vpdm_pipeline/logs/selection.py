"""`where`: only the rows that have certain values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from ..errors import VpdmError
from .cells import spellings
from .grid import Grid
from .names import listed, named, plain, quoted

Where = Mapping[str, tuple[str, ...]]


def path_is_selected(from_path: Mapping[str, str], where: Where) -> bool:
    found = {plain(header): spellings(pl.Series([value]))[0] for header, value in from_path.items()}
    return all(found[plain(header)] in wanted for header, wanted in where.items() if plain(header) in found)


def by_name(grid: Grid, where: Where, *, required: bool) -> dict[str, tuple[str, ...]]:
    """From the setting, which has headers."""
    for header in where if required else ():
        if not named(grid, header):
            raise VpdmError(
                f"`where` under [logs] names the column {quoted(header)}, which it lacks, so its rows cannot be "
                f"chosen. The header is {listed(grid.header)}. Correct `where`, or export that column."
            )
    return {names[0]: wanted for header, wanted in where.items() if (names := named(grid, header))}


class Selection:
    """`grid` has the chosen rows, and those too broken to tell. The counts are those of its last whole reading."""

    def __init__(self, grid: Grid, where: Where) -> None:
        self._whole, self._where, self.left_out = grid, where, 0
        self._found: dict[str, set[str]] = {}
        self.grid = replace(grid, batches=self._batches) if where else grid

    def values_found(self) -> str:
        return "; ".join(f"{quoted(header)} has {listed(sorted(found))}" for header, found in self._found.items())

    def _batches(self) -> Iterator[pl.DataFrame]:
        header, left_out = self._whole.header, 0
        headers = spellings(pl.Series(header)).to_list()
        cut = pl.col("unended") & (pl.col("width") < self._whole.width_for(self._where))
        filled = pl.any_horizontal(pl.col(self._whole.names).cast(pl.String) != "")
        for batch in self._whole.batches():
            cells = {name: spellings(batch[name]).fill_null("") for name in self._where}
            chosen = pl.all_horizontal(cells[name].is_in(wanted) for name, wanted in self._where.items())
            # Where exports were joined, the reader must see each header, whose columns may be in another order.
            first = pl.lit(next(iter(cells.values())))
            second_header = first.is_in(headers) & (first != "") & pl.lit(spellings(batch[:, 0])).is_in(headers)
            batch = batch.with_columns(fault=pl.coalesce("fault", pl.when(cut).then(pl.lit("it stops short"))))
            keep = batch.select(chosen | second_header | pl.col("fault").is_not_null()).to_series().fill_null(False)
            left_out += batch.filter(~keep).select(filled.sum()).item()
            for name, values in cells.items():
                self._found.setdefault(self._whole.headers[name], set()).update(values.unique().head(20))
            yield batch.filter(keep)
        self.left_out = left_out

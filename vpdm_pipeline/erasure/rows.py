"""Which rows of a table are by forgotten learners. It looks at all of them, also those that a run does not read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..errors import VpdmError
from ..logs.cells import as_text, parse_learners
from ..logs.formats.delimited import SEPARATORS
from ..logs.grid import Grid
from ..logs.infer import PlannedTable
from ..logs.mapping import Mapping
from ..logs.names import without_fillers
from ..logs.options import Rules
from ..logs.parse import unnamed_learners
from .forgotten import Forgotten
from .mentions import is_distinctive

_CELL_ENDS = re.compile(r'[,;|\t"{}\[\]]')


@dataclass
class Search:
    """Of one file. `ambiguous` are ids that stand where they may not be the row's learner."""

    forgotten: Forgotten
    found: set[str] = field(default_factory=set)
    ambiguous: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)

    def by_learner(self, learners: pl.Series) -> np.ndarray:
        names = set(learners.drop_nulls().unique())
        self.found |= self.forgotten.among(names - self.others)
        self.others |= names - self.found
        return learners.is_in([*self.found]).fill_null(False).to_numpy()

    def by_any_cell(self, rows: Iterable[Iterable[str | None]]) -> np.ndarray:
        """For rows in which no cell is known to be the learner's."""
        cells = [{cell.strip() for cell in row if cell} for row in rows]
        named = self.forgotten.among(set[str]().union(*cells))
        self.found |= (sure := set(filter(is_distinctive, named)))
        self.ambiguous |= named - sure
        return np.array([not sure.isdisjoint(row) for row in cells], dtype=bool)

    def by_text(self, lines: Iterable[str]) -> np.ndarray:
        return self.by_any_cell([*_CELL_ENDS.split(line), *line.split()] for line in lines)


def learner_column(grid: Grid, rules: Rules, header: str | None) -> tuple[Mapping, str | None]:
    """Its name in the mapping. `header` is the one that a run reads, where the file is not refused."""
    mapping = Mapping(grid, rules)
    named = [grid.known.columns["learner"]] if grid.known else [n for n in mapping.among if mapping.header(n) == header]
    if named:
        mapping.found["learner"] = named[0]
        return mapping, named[0]
    with suppress(VpdmError):
        mapping.take_settings(["learner"])
        mapping.find_learner(required=False, fits=lambda name: not mapping.has_outcomes(name))  # of a word, "pupil"
    return mapping, mapping.found.get("learner")


def their_rows(grid: Grid, rules: Rules, header: str | None, search: Search) -> pl.DataFrame:
    """Each row's `line`, and whether it is `theirs`."""
    mapping, column = learner_column(grid, rules, header)
    floats, parts = mapping.has_float_ids(), [pl.DataFrame(schema={"line": pl.Int64, "theirs": pl.Boolean})]
    for batch in grid.batches():
        if column is None:  # an id in any one column may as well be a teacher's
            cells = pl.concat(as_text(batch[name]).unique() for name in grid.names).drop_nulls()
            search.ambiguous |= search.forgotten.among(cells)
            theirs = np.zeros(len(batch), dtype=bool)
        else:
            theirs = search.by_learner(parse_learners(_learner_cells(batch, grid, column), floats=floats))
        is_broken = (batch["fault"].is_not_null() | (batch["width"] < len(grid.header))).to_numpy()
        broken, theirs = np.flatnonzero(is_broken & ~theirs), theirs.copy()
        sure = replace(search, ambiguous=set()) if column else search
        theirs[broken] = sure.by_text(batch[broken].select(pl.coalesce("text", grid.text())).to_series())
        parts.append(batch.select("line", theirs=theirs))
    return pl.concat(parts)


def _learner_cells(batch: pl.DataFrame, grid: Grid, column: str) -> pl.Series:
    """A line with an open quote has no cells, and is split as if it had no quotes."""
    for separator, kind in SEPARATORS.items():
        if kind == grid.kind and column not in grid.added:
            cell = pl.col("text").str.split(separator).list.get(int(column), null_on_oob=True).str.strip_chars('" ')
            return batch.select(pl.coalesce(column, pl.when(pl.col("fault").is_not_null()).then(cell))).to_series()
    return batch[column]


def with_names(table: PlannedTable) -> pl.DataFrame:
    """The cells of a wide table that has no ids, after the `learner` that each row is read as."""
    assert table.plan and table.plan.digest
    grid, read = table.grid, table.selection.grid
    rows, every = (pl.concat(without_fillers(batch, grid) for batch in each.batches()) for each in (read, grid))
    rows = rows.with_columns(learner=unnamed_learners(table.plan.digest, 0, len(rows)))
    if len(rows) < len(every):
        rows = every.join(rows.select("line", "learner").unique("line"), "line", "left", maintain_order="left")
    return rows.select(pl.col("learner", *grid.names).cast(pl.String))
